"""Several outputs, tags, tenants, copied fields and a teacher, over HTTP and on the page."""

import json
import uuid

import jsonschema
import pytest
from playwright.sync_api import expect

from tests.support.browser import expect_idle, expect_message, expect_nothing_to_review
from tests.support.cluster import Cluster
from tests.support.site import Site
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

FLAGS = (
    *("--label-field", "team", "--label-field", "priority", "--tags-field", "tags"),
    *("--tenant-field", "org", "--copy-field", "ticket.url"),
    *("--describe", "billing=Invoices and refunds", "--describe", "legal=Contracts"),
)
LESSONS = [
    {"text": "refund the fee", "label": "billing", "outputs": {"priority": "low", "tags": ["fee"]}},
    {"text": "parcel lost", "team": "shipping", "priority": "high", "tags": ["lost", "parcel"]},
]


@pytest.fixture(scope="module")
def site(bootstrap_servers, tmp_path_factory):
    name, folder = f"test-{uuid.uuid4().hex[:12]}", tmp_path_factory.mktemp("site")
    site = Site(Cluster(bootstrap_servers), name, folder, *FLAGS)
    site.service.environment["STREAMNB_DECISIONS_TOPIC"] = f"{name}.decisions"
    with site:
        site.post("feedback", LESSONS * 10)
        until(lambda: site.get("model")["model_version"] >= 60, "the labels")
        yield site


def test_http_gives_the_prediction_that_kafka_does_and_describes_it(site):
    message = {"id": "same", "text": "parcel lost", "ticket": {"url": "/t/1"}}
    site.produce("messages", message | {"org": "initech"})
    expected = until(lambda: site.predictions().get("same"), "the prediction")
    assert expected["outputs"]["tags"]["labels"] and expected["fields"] == {"ticket.url": "/t/1"}
    assert site.post("predict", message | {"tenant": "initech"}) == expected

    description = site.http.get("/openapi.json").json()
    [item] = until(lambda: site.get("review", tenant="initech"), "the queue")
    assert [each["output"] for each in item["questions"]] == ["", "priority", "tags"]
    for kind, value in ("Prediction", expected), ("ReviewItem", item), ("Feedback", LESSONS[0]):
        jsonschema.validate(value, description | {"$ref": f"#/components/schemas/{kind}"})
    too_many = {"id": "same", "outputs": {"tags": list(map(str, range(101)))}}
    assert site.http.post("/v1/feedback", json=too_many).json()["error"] == "too_many_tags"


def test_a_message_with_no_id_gets_every_output(site):
    answer = site.post("predict", {"text": "parcel lost"})
    assert (answer["id"], answer["label"]) == (None, "shipping")
    assert answer["outputs"]["priority"]["label"] == "high"


def test_a_message_may_carry_some_labels_and_is_then_asked_only_the_others(site):
    message = {"id": "part", "text": "fee", "tenant": "hooli", "outputs": {"priority": "low"}}
    site.post("predict", message)
    [item] = until(lambda: site.get("review", tenant="hooli"), "the queue")
    assert [each["output"] for each in item["questions"]] == ["", "tags"]
    until(lambda: site.label_of("part", "priority") == ("low", None), "the label")


def test_every_open_question_is_answered_by_keyboard_for_one_tenant(site, visit):
    ticket = {"id": "t1", "text": "refund my fee", "tenant": "acme", "ticket": {"url": "/t/2"}}
    site.post("predict", ticket | {"features": {"plan": "pro"}})
    site.post("feedback", {"id": "t1", "label": None, "source": "llm:tutor"})
    site.post("predict", {"id": "t2", "text": "a secret of theirs", "tenant": "globex"})
    site.post("feedback", {"id": "t2", "label": "billing"})
    until(lambda: site.label_of("t2"), "the labels")
    page = visit(site, "Ann")
    page.get_by_label("Tenant", exact=True).first.fill("acme")
    page.keyboard.press("Enter")
    expect_message(page, "refund my fee")
    expect(page.locator("#message-tenant")).to_have_text("acme")
    expect(page.locator("#attributes")).to_have_text("planpro")
    expect(page.locator("#teacher")).to_have_text("llm:tutor found that none of these fits.")
    choices = page.locator(".choice .label")
    expect(choices).to_have_text(["billingInvoices and refunds", "legalContracts", "shipping"])

    for question, keys in ("team then priority, tags", "1"), ("priority then tags", "2u"):
        expect(page.locator("#question")).to_have_text(question)
        expect_idle(page)
        page.keyboard.type(keys)
    expect_idle(page)
    page.keyboard.press("1")
    expect(page.locator("#question")).to_have_text("tags")
    expect(page.locator(".choice[aria-pressed=true] .label")).to_have_text(["fee"])
    expect_idle(page)
    page.keyboard.type("2/urgent\n\n\n")
    expect_nothing_to_review(page)
    until(lambda: site.label_of("t1", "tags") == (["fee", "lost", "urgent"], "Ann"), "the tags")
    assert [site.label_of("t1", name)[0] for name in ("team", "priority")] == ["billing", "high"]
    decisions = site.cluster.read(site.service.topic("decisions"))
    last = [each for record in decisions if (each := json.loads(record.value()))["id"] == "t1"][-1]
    assert (last["label"], last["fields"]) == ("billing", {"ticket.url": "/t/2"})

    page.get_by_role("link", name="Labels", exact=True).click()
    expect(page.locator("#rows .text")).to_have_text(["refund my fee"])
    page.get_by_label("Question").select_option("tags")
    page.get_by_role("button", name="Change").last.click()
    page.get_by_label("lost").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#rows strong")).to_have_text("fee, urgent")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#figures")).to_contain_text("In 4 tags")
    page.get_by_label("Question").select_option("priority")
    expect(page.locator("#changes td", has_text="high").first).to_be_visible()
