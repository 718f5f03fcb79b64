"""The real page in headless Chromium, with a worker and `streamnb serve` on Apache Kafka."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.browser import expect_message, name_class, sign_in
from tests.support.cluster import Cluster
from tests.support.site import Site
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

MARKUP = '<script>document.title = "ran"</script><img src=x onerror="document.title = 1"><b>x</b>'
LATER = {"id": "m3", "text": "has the courier come"}


def test_from_no_labels_a_person_makes_two_classes_by_keyboard(
    bootstrap_servers, name, tmp_path, visit
):
    with Site(Cluster(bootstrap_servers), name, tmp_path) as site:

        def arrives(id, text):
            site.produce("messages", {"id": id, "text": text})
            expect_message(page, text)

        page = visit(site)
        sign_in(page, "Ann")
        expect(page.locator("#empty")).to_contain_text(f"Publish some to {name}.messages")
        for view, advice in [
            ("Labels", "There are no labels yet. Answer some"),
            ("Overview", "No message has come yet. Publish some"),
            ("Try it", "The model has learnt nothing yet"),
            ("Review", "Nothing to review"),
        ]:
            page.get_by_role("navigation").get_by_role("link", name=view, exact=True).click()
            expect(page.locator("main > :visible")).to_contain_text(advice)
        arrives("m1", "please refund my invoice")
        expect(page.locator("#hint")).to_contain_text("no classes yet")
        name_class(page, "billing")
        arrives("m2", "where is the parcel 包裹")
        name_class(page, "shipping")
        until(lambda: site.examples() == {"billing": 1, "shipping": 1}, "both labels")

        arrives("m3", "I need a Refund")
        expect(page.locator(".choice .label")).to_have_text(["billing", "shipping"])
        expect(page.locator("#text mark")).to_have_text(["Refund"])
        page.keyboard.press("2")
        until(lambda: site.examples()["shipping"] == 2, "the slip")
        expect(page.get_by_role("heading", name="Nothing to review")).to_be_visible()
        page.keyboard.press("u")
        expect_message(page, "I need a Refund")
        until(lambda: site.examples()["shipping"] == 1, "the undo")
        page.get_by_role("button", name="billing").click()
        until(lambda: site.examples()["billing"] == 2, "the correction")

        arrives("m4", "我的包裹呢")
        page.keyboard.press("s")
        expect(page.get_by_role("button", name="Bring back 1 skipped message")).to_be_visible()
        served = {id: each["label"] for id, each in site.predictions().items()}
        assert served == {"m1": None, "m2": "billing", "m3": "billing", "m4": "shipping"}
        rows = map(json.loads, site.service.command("export").splitlines())
        assert [row["source"] for row in rows] == ["Ann"] * 3

        page.get_by_role("link", name="Try it").click()
        page.get_by_label("Type a message").fill("a lost parcel")
        expect(page.locator("#verdict h2")).to_contain_text("shipping")
        expect(page.locator("#verdict mark")).to_have_text(["parcel"])


def test_strangers_text_stays_text_and_goes_when_it_is_erased(
    bootstrap_servers, name, tmp_path, visit
):
    with Site(Cluster(bootstrap_servers), name, tmp_path, token="sesame") as site:
        page = visit(site)
        page.get_by_label("Token").fill("guess")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is wrong.")).to_be_visible()
        waiting = []  # the link is slow
        page.route("**/v1/status", lambda route: waiting.append(route))
        page.get_by_label("Token").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is wrong.")).to_be_hidden()
        page.unroute("**/v1/status")
        sign_in(page, MARKUP)

        site.produce("messages", {"id": MARKUP, "text": MARKUP, "features": {MARKUP: MARKUP}})
        expect_message(page, MARKUP)
        expect(page.locator("#attributes dd")).to_have_text(MARKUP)
        name_class(page, MARKUP)
        site.produce("messages", {"id": "m2", "text": "Zebulon writes"})
        expect_message(page, "Zebulon writes")
        name_class(page, "private")
        site.produce("messages", {"id": "m3", "text": "and once more, Zebulon"})
        expect_message(page, "and once more, Zebulon")
        expect(page.locator(".choice .label").first).to_have_text(MARKUP)
        assert page.locator("main script, main img, main b").count() == 0

        site.service.command("erase", "--containing", "Zebulon")
        expect(page.locator("body")).not_to_contain_text("Zebulon")
        page.get_by_role("link", name="Labels", exact=True).click()
        expect(page.locator("#rows .text")).to_have_text([MARKUP])
        page.get_by_role("link", name="Overview").click()
        expect(page.locator("#changes td", has_text=MARKUP).last).to_be_visible()
        assert page.locator("main script, main img, main b").count() == 0
        assert page.title() == f"{name} · streamnb"


def test_an_audit_of_150_classes_on_a_phone(bootstrap_servers, name, tmp_path, visit):
    flags = "--audit-share", "1", "--warm-up", "0", "--min-confidence", "0"
    with Site(Cluster(bootstrap_servers), name, tmp_path, *flags) as site:
        classes = [f"class {number}" for number in range(150)]
        site.teach([(f"word{number}", label) for number, label in enumerate(classes)])
        page = visit(site, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
        sign_in(page, "Ann")
        text = "word77 مرحبا " + "x" * 5_000
        assert site.post("predict", {"id": "m1", "text": text})["audit"]
        expect_message(page, text)
        expect(page.get_by_role("option")).to_have_text(classes)
        assert page.locator("#review mark, #review .bar").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.keyboard.type("ss 149")  # the search is the only way to answer, so it has the focus
        page.get_by_role("option", name="class 149", exact=True).tap()
        until(lambda: site.examples()["class 149"] == 2, "the label")


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_another_site_in_the_browser_can_neither_read_nor_label(in_memory, browser):
    api = in_memory()
    with HTTPServer(("127.0.0.1", 0), OtherSite) as other, browser.new_context() as context:
        threading.Thread(target=other.handle_request, daemon=True).start()
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        outcome = page.evaluate(
            """async (address) => {
                const body = JSON.stringify({ text: "planted", label: "planted" });
                await fetch(`${address}/v1/feedback`, { method: "POST", mode: "no-cors", body })
                    .catch(() => {});
                return fetch(`${address}/v1/review`).then(() => "read", () => "refused");
            }""",
            api.address,
        )
    assert outcome == "refused"
    assert 'route="/v1/feedback",status="403"} 1' in api.http.get("/metrics").text
    api.teach([("hello", "greeting")])
    assert api.examples() == {"greeting": 1}


def test_with_kafka_down_nothing_is_shown_as_saved_and_predictions_with_no_id_answer(
    private_broker, name, tmp_path, visit
):
    broker = private_broker()
    with Site(Cluster(broker.bootstrap_servers), name, tmp_path, kafka_client="confluent") as site:
        site.teach([("refund", "billing"), ("parcel", "shipping")])
        site.enqueue({"id": "m1", "text": "a refund please"})
        page = visit(site)
        sign_in(page, "Ann")
        expect_message(page, "a refund please")

        broker.kill()
        page.keyboard.press("1")
        expect(page.locator("#saving")).to_contain_text("Not saved")
        expect(page.locator("#banner")).to_contain_text("Kafka is down")
        expect(page.locator("#answers li")).to_have_count(0)
        assert site.post("predict", {"text": "parcel"})["label"] == "shipping"
        assert site.is_ready() and site.examples() == {"billing": 1, "shipping": 1}
        refused = site.http.post("/v1/predict", json={"id": "m2", "text": "parcel"})
        assert (refused.status_code, refused.json()["error"]) == (503, "kafka_unavailable")

        broker.start()
        expect(page.locator("#banner")).to_be_hidden()
        until(lambda: site.http.post("/v1/predict", json=LATER).is_success, "a write")
        page.keyboard.press("1")
        expect(page.locator("#answers strong")).to_have_text(["billing"])
        expect_message(page, LATER["text"])
        until(lambda: site.examples() == {"billing": 2, "shipping": 1}, "the label")
