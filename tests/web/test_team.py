"""Several people on the page, in headless Chromium. The tests share a worker and two `serve`s."""

import json
import random
import string
import time
import uuid
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from streamnb.broker.ports import free_port
from tests.support.browser import expect_idle, expect_message, expect_nothing_to_review, nginx
from tests.support.cluster import Cluster
from tests.support.site import Site
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

LESSONS = [("see you at lunch", "not spam"), ("rain and wind today", "weather")] * 5
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def site(bootstrap_servers, tmp_path_factory):
    name, folder = f"test-{uuid.uuid4().hex[:12]}", tmp_path_factory.mktemp("site")
    with Site(Cluster(bootstrap_servers), name, folder) as site:
        site.teach(LESSONS)
        yield site


@pytest.fixture
def send(site):
    """A function that sends a message unlike any other. The queue is left empty."""
    ids = []

    def send(words=""):
        ids.append(id := uuid.uuid4().hex)
        text = f"{words} {''.join(random.Random(id).choices(string.ascii_lowercase, k=40))}".strip()
        site.post("predict", {"id": id, "text": text})
        return SimpleNamespace(id=id, text=text)

    yield send
    for id in ids:
        site.http.post("/v1/feedback", json={"id": id, "label": "weather", "source": "tidier"})


def exported(site):
    rows = map(json.loads, site.service.command("export").splitlines())
    return {row["id"]: (row["label"], row.get("source")) for row in rows}


def answer(page, key, message):
    expect_message(page, message.text)
    page.keyboard.press(key)
    expect(page.locator("#answers li").first).to_contain_text(message.text)


def test_two_labellers_never_share_a_message_also_with_a_second_serve_behind_nginx(
    site, visit, send, tmp_path
):
    def holder(message):
        return next(
            (x for x in (ann, bob) if x.locator("#text").inner_text() == message.text), None
        )

    port = free_port()
    flags = "--http-labeller-header", "X-Forwarded-User", "--http-allowed-host", f"127.0.0.1:{port}"
    server, address = site.launch_server(*flags)
    with nginx(tmp_path, port, address, "bob", "sesame") as proxied:
        ann = visit(site, "Ann")
        expect_nothing_to_review(ann)
        login = {"username": "bob", "password": "sesame"}
        bob = visit(SimpleNamespace(address=proxied), http_credentials=login)
        expect(bob.locator("#who")).to_have_text("bob")
        expect_nothing_to_review(bob)

        first = send()
        has_first = until(lambda: holder(first), "somebody to get it")
        other = bob if has_first is ann else ann
        for _ in range(2):
            other.wait_for_event("response", lambda each: each.url.endswith("/review"))
        expect(other.locator("#text")).to_be_empty()
        expect_message(other, (second := send()).text)
        answer(has_first, "1", first)
        answer(other, "1", second)
        bobs = first if has_first is bob else second
        until(lambda: site.label_of(bobs.id) == ("not spam", "bob"), "the proxy's name on it")
        bob.keyboard.press("u")
        expect_message(bob, bobs.text)
        until(lambda: site.label_of(bobs.id) is None, "the undo")
        bob.goto("about:blank")
        expect_message(ann, bobs.text)
    server.stop()


def test_a_message_answered_elsewhere_goes_and_undo_leaves_anothers_label(site, visit, send):
    page, first = visit(site, "Ann"), send()
    expect_message(page, first.text)
    site.produce("feedback", {"id": first.id, "label": "weather", "source": "Bob"})
    expect(page.locator("#saving")).to_have_text("Bob has answered that message.")
    expect_nothing_to_review(page)

    answer(page, "1", second := send())
    site.post("feedback", {"id": second.id, "label": "weather", "source": "Bob"})
    page.keyboard.press("u")
    expect(page.locator("#saving")).to_contain_text("Not undone. Meanwhile, Bob has labelled")
    assert exported(site)[second.id] == ("weather", "Bob")


def test_an_edit_is_shown_and_a_stale_row_spares_a_newer_label(site, visit, send):
    page, message = visit(site, "Eve"), send()
    expect_message(page, message.text)
    message.text += " edited"
    site.post("predict", {"id": message.id, "text": message.text})
    answer(page, "1", message)
    until(lambda: site.label_of(message.id), "the label")
    page.get_by_role("link", name="All your labels").click()
    expect(row := page.locator("#rows li")).to_have_count(1)
    site.produce("feedback", {"id": message.id, "label": "weather", "source": "Bob"})
    until(lambda: site.label_of(message.id) == ("weather", "Bob"), "Bob's label")
    for note, label in ("Not saved. Meanwhile", "weather"), ("Taken back.", "No label"):
        row.get_by_role("button", name="Take back").click()
        expect(row).to_contain_text(note)
        expect(row.locator(".given")).to_have_text(label)


def test_an_undo_leaves_a_label_that_is_still_on_its_way(site, visit, send):
    page, message = visit(site, "Ann"), send()
    answer(page, "1", message)
    given = round(time.time() * 1000) + 1
    expect_idle(page)
    page.keyboard.press("u")
    expect_message(page, message.text)
    late = {"id": message.id, "label": "weather", "source": "Bob"}
    site.produce("feedback", late, timestamp=given)
    until(lambda: site.label_of(message.id) == ("weather", "Bob"), "Bob's label to stand")


def test_quick_keys_do_what_was_meant(site, visit, send):
    page = visit(site, "Ann")
    for _ in range(3):
        send()
    expect(page.locator("#counts")).to_contain_text("3 waiting")
    expect(page.locator("#text")).not_to_be_empty()
    expect_idle(page)
    shown, saved = page.locator("#text").inner_text(), page.locator("#answers strong")

    page.keyboard.type("1u")
    expect(page.locator("#saving")).to_be_empty()
    expect_idle(page)
    expect_message(page, shown)
    expect(saved).to_have_count(0)

    page.keyboard.press("1")
    page.keyboard.type("/current", delay=120)
    expect_idle(page)
    expect(page.locator("#search")).to_have_value("current")
    expect(saved).to_have_count(1)

    page.keyboard.press("Escape")
    shown = page.locator("#text").inner_text()
    # The second tap comes just as the next message has appeared.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        observer.disconnect();
        setTimeout(() => document.querySelector(".choice").click(), 50);
    }).observe(document.getElementById("text"), { childList: true })""")
    page.locator(".choice").first.click()
    expect(page.locator("#text")).not_to_have_text(shown)
    page.wait_for_timeout(300)
    expect_idle(page)
    expect(saved).to_have_count(2)


def test_enter_takes_no_class_by_accident_and_keys_keep_their_classes(site, visit, send):
    page = visit(site, "Ann")
    for words in ("rain and wind", "see you at lunch"):
        expect_message(page, (message := send(words)).text)
        expect(page.locator(".choice .label")).to_have_text(["not spam", "weather"])
        for typed, offered in ("spam", "not spam"), ("wether", "weather"):
            page.keyboard.type(f"/{typed}\n\n")
            expect(page.get_by_role("option")).to_have_text([offered, f"New class{typed}"])
            expect(page.locator("#search-hint")).to_contain_text("No class has this name")
            page.keyboard.press("Escape")
        page.keyboard.type("/wea\n")
        until(lambda id=message.id: site.label_of(id) == ("weather", "Ann"), "the label")
    assert set(site.examples()) == {"not spam", "weather"}


def test_an_answer_whose_reply_was_lost_ends_as_saved(site, visit, send):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page, message = visit(site, "Ann"), send()
    page.route(lambda url: url.endswith(("/answer", "/feedback")), lose_the_reply)
    answer(page, "2", message)
    expect(page.locator("#saving")).to_be_empty()
    expect_nothing_to_review(page)


def test_retracted_answers_return_and_an_erasure_blanks_only_its_own_row(site, visit, send):
    page = visit(site, "Cy")
    answer(page, "1", kept := send())
    answer(page, "1", gone := send("Zebulon"))
    until(lambda: gone.id in exported(site), "both labels")
    site.service.command("erase", "--containing", "Zebulon")
    expect(page.locator("body")).not_to_contain_text("Zebulon")
    expect(page.locator("#answers li").last).to_contain_text(kept.text)
    site.service.command("retract", "--source", "Cy")
    expect_message(page, kept.text)


def test_after_a_reload_any_label_can_be_found_changed_and_taken_back(site, visit, send):
    page = visit(site, "Dee")
    rows = page.locator("#rows li")
    answer(page, "1", wrong := send("rain and wind today"))
    answer(page, "1", other := send("GRÜSSE 100%"))
    until(lambda: other.id in exported(site), "the labels")
    page.reload()
    page.get_by_role("link", name="All your labels").click()
    expect(rows).to_contain_text([other.text, wrong.text])
    page.get_by_label("Labeller", exact=True).fill("")
    for query, found in ("grüße 100%", other), (wrong.id, wrong):
        page.get_by_label("Text or id").fill(query)
        expect(rows.locator(".text")).to_have_text([found.text])
    page.get_by_label("Class", exact=True).select_option("weather")
    expect(page.locator("#found")).to_have_text("No label matches.")

    page.get_by_label("Class", exact=True).select_option("")
    page.get_by_label("Text or id").fill("")
    page.get_by_label("Only suspects").check()
    suspect = rows.filter(has_text=wrong.text)  # other tests leave wrong labels too
    expect(suspect).to_contain_text(f"{wrong.text}not spamLikelier: weather")
    suspect.get_by_role("button", name="Use the likelier").click()
    expect(suspect).to_contain_text("Saved.")
    assert site.label_of(wrong.id) == ("weather", "Dee")

    page.get_by_label("Only suspects").uncheck()
    page.get_by_label("Text or id").fill(other.id)
    expect(rows.locator(".text")).to_have_text([other.text])
    page.get_by_role("button", name="Change").last.click()
    page.get_by_label("New class").select_option("weather")
    page.get_by_role("button", name="Save").click()
    expect(rows.locator("strong")).to_have_text("weather")
    page.get_by_role("button", name="Take back").click()
    expect(rows).to_contain_text("Taken back.")
    listed = site.post("labels", {"limit": 1_000})["rows"]
    assert {row["id"]: (row["label"], row["source"]) for row in listed} == exported(site)
    assert site.label_of(other.id) is None


def test_the_small_things_on_a_phone(site, visit, send):
    page, message = visit(site, "Ann", **PHONE), send("iPhone لا يعمل منذ يومين")
    expect_message(page, message.text)
    expect(page.locator("#text > div")).to_have_css("direction", "rtl")
    page.get_by_role("button", name="Skip").tap()
    expect_nothing_to_review(page)
    page.get_by_role("button", name="Undo").tap()
    answer(page, "1", message)
    site.post("predict", {"id": "blank", "text": " "})
    expect_message(page, "This message has no text.")
    site.post("feedback", {"id": "blank", "label": "weather"})

    page.get_by_role("link", name="Overview").tap()
    page.get_by_label("Period").select_option("10m")
    page.reload()
    expect(page.get_by_label("Period")).to_have_value("10m")
    page.get_by_role("button", name="Ann").tap()
    page.get_by_label("Your name").fill("Nobody")
    page.get_by_role("button", name="Cancel").tap()
    expect(page.locator("#who")).to_have_text("Ann")
    expect(page.locator("#overview")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_answer_after_the_feedback_window_is_not_called_saved(
    bootstrap_servers, name, tmp_path, visit
):
    with Site(Cluster(bootstrap_servers), name, tmp_path, "--feedback-window", "10s") as site:
        site.teach(LESSONS)
        expect_nothing_to_review(page := visit(site, "Ann"))
        site.post("predict", {"id": "m1", "text": "wind"})
        expect_message(page, "wind")
        time.sleep(10)
        page.keyboard.press("1")
        expect(page.locator("#saving")).to_contain_text("Not saved. The message is older than")
        expect(page.locator("#answers li")).to_have_count(0)
