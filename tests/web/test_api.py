"""The HTTP API beside a worker, as real processes on Apache Kafka. The tests share one model."""

import json
import re
import uuid
from pathlib import Path

import jsonschema
import pytest

from tests.support.cluster import Cluster
from tests.support.site import Site
from tests.support.waiting import until

LESSONS = [
    ("please refund my invoice", "billing"),
    ("I was charged twice for this order", "billing"),
    ("请给我退款", "billing"),
    ("where is my parcel", "shipping"),
    ("the courier never came", "shipping"),
    ("我的包裹还没到", "shipping"),
]


@pytest.fixture(scope="module")
def site(bootstrap_servers, tmp_path_factory):
    name, folder = f"test-{uuid.uuid4().hex[:12]}", tmp_path_factory.mktemp("site")
    with Site(Cluster(bootstrap_servers), name, folder, "--explain", "3", token="sesame") as site:
        site.teach(LESSONS)
        yield site


def test_http_and_kafka_give_the_same_prediction(site):
    texts = ["refund, please", "包裹在哪里", "ＰＡＲＣＥＬ 🚚", "nothing known", "x " * 50_000]
    messages = [{"id": f"same-{at}", "text": text} for at, text in enumerate(texts)]
    messages.append({"id": "same-plan", "text": "refund", "features": {"tags": ["a", 1]}})
    site.produce("messages", *messages)
    until(lambda: "same-plan" in site.predictions(), "the predictions")
    expected = [site.predictions()[each["id"]] for each in messages]
    assert [each["label"] for each in expected[:3]] == ["billing", "shipping", "shipping"]
    assert site.post("predict", messages) == expected
    assert site.post("predict", messages[0]) == expected[0]


def test_a_message_and_its_label_count_once_although_each_was_sent_twice(site):
    before, scored = site.examples()["billing"], site.get("overview")["scored_labels"]
    outcomes = site.worker.series("feedback_total")
    for _ in range(2):
        site.post("predict", {"id": "twice", "text": "my card was debited"})
    for _ in range(2):
        answer = site.http.post("/v1/feedback", json={"id": "twice", "label": "billing"})
        assert (answer.status_code, answer.json()) == (202, {"accepted": 1})

    def counted(outcome):
        return site.worker.series("feedback_total")[outcome] - outcomes[outcome]

    until(lambda: counted("repeated") and site.examples()["billing"] > before, "both labels")
    assert (counted("learned"), counted("repeated")) == (1, 1)
    assert site.examples()["billing"] == before + 1
    assert site.get("overview")["scored_labels"] == scored + 1
    assert "twice" not in site.queued()


def test_a_message_from_either_side_can_be_labelled_from_the_other(site):
    site.produce("messages", {"id": "by-kafka", "text": "reset my password"})
    site.enqueue({"id": "by-http", "text": "the app crashes"})
    until(lambda: "by-kafka" in site.queued(), "the queue")
    site.post("feedback", {"id": "by-kafka", "label": "accounts", "source": "ann"})
    site.produce("feedback", {"id": "by-http", "label": "technical"})
    until(lambda: {"accounts", "technical"} <= set(site.examples()), "the labels")
    until(lambda: not {"by-kafka", "by-http"} & set(site.queued()), "both to leave the queue")
    rows = {row["id"]: row for row in map(json.loads, site.service.command("export").splitlines())}
    assert (rows["by-kafka"]["text"], rows["by-kafka"]["source"]) == ("reset my password", "ann")
    assert rows["by-http"]["text"] == "the app crashes"


def test_a_message_with_no_id_leaves_no_trace(site):
    before = site.cluster.ends(site.service.topic("seen"))
    answers = site.post("predict", [{"text": "refund"}, {"id": None, "text": "parcel"}])
    assert [(each["id"], each["label"]) for each in answers] == [
        (None, "billing"),
        (None, "shipping"),
    ]
    assert site.cluster.ends(site.service.topic("seen")) == before


def test_the_model_and_the_diagnosis_are_those_of_the_commands(site):
    def inspected():
        found = json.loads(site.service.command("inspect", "--json", "--state-dir", directory))
        return found["model_version"] == served["model_version"] and found

    directory, served = site.worker.directory, site.get("model")
    untimed = {"checkpoint_time": None}
    assert until(inspected, "a checkpoint") | untimed == served | untimed
    diagnosis = site.get("diagnosis", since="10m")
    printed = json.loads(site.service.command("diagnose", "--since", "10m", "--json"))
    assert diagnosis.keys() == printed.keys()
    assert diagnosis["sources"] == printed["sources"] != []


def test_answers_fit_the_openapi_description(site):
    site.enqueue({"id": "described", "text": "refund my parcel", "features": {"plan": "pro"}})
    description = site.http.get("/openapi.json").json()
    bodies = {"/v1/predict": [{"text": "refund"}], "/v1/feedback": {"id": "no", "label": None}}
    assert len(description["paths"]) == 5
    for path, methods in description["paths"].items():
        [(method, route)] = methods.items()
        answer = site.http.request(method, path, json=bodies.get(path))
        assert answer.is_success and answer.json()
        content = route["responses"][str(answer.status_code)]["content"]["application/json"]
        jsonschema.validate(answer.json(), content["schema"] | description)


def test_the_description_allows_the_records_that_the_routes_accept_and_no_others(site):
    description = site.http.get("/openapi.json").json()
    fields = {
        "text": ["a", ["a", None, "b"], 7, [7]],
        "id": ["described-1", 7.5, True, ["a"], "x" * 513],
        "label": ["billing", ["billing"], None, ["a", "b"], "x" * 257],
        "features": [None, {"a": 1, "b": ["c", True], "d": None}, [], {"a": {}}, {"a": [[]]}],
    }
    for path in ("/v1/predict", "/v1/feedback"):
        body = description["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        validator = jsonschema.Draft202012Validator(body["schema"] | description)
        for name, value in ((field, each) for field in fields for each in fields[field]):
            record = {"id": "described-0", "text": "refund", "label": None, name: value}
            answer = site.http.post(path, json=[record])
            assert validator.is_valid([record]) == answer.is_success, (path, record)
            if not answer.is_success:
                jsonschema.validate(answer.json(), description["components"]["schemas"]["Error"])


def test_the_manuals_metrics_are_those_exported(site):
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    scraped = site.http.get("/metrics").text
    exported = set(re.findall(r"^# TYPE (streamnb_\w+)", scraped, re.MULTILINE))
    exported = {name for name in exported if not name.endswith("_created")}
    assert exported == set(re.findall(r"`(streamnb_http_\w+)`", page))
    assert 'route="/v1/feedback",status="202"}' in scraped


def test_an_erased_message_is_never_shown_again_also_after_a_restart(site):
    site.enqueue(
        {"id": "gone", "text": "I am Zebulon, and live in Elm Street"},
        {"id": "gone-labelled", "text": "Zebulon Zebulon wants money back"},
        {"id": "kept", "text": "somebody else entirely"},
    )
    site.post("feedback", {"id": "gone-labelled", "label": "private"})
    until(lambda: "private" in site.examples(), "the label")

    def shown():
        asked_first = site.post("review", {"first": "gone"})
        everything = [asked_first, site.queued(), site.get("model"), site.get("diagnosis")]
        return json.dumps(everything).lower()

    assert "zebulon" in shown()
    site.service.command("erase", "--containing", "zebulon")
    assert "zebulon" not in shown() and "kept" in site.queued()
    refused = site.http.post("/v1/feedback", json={"id": "gone", "label": "billing"})
    assert (refused.status_code, refused.json()["error"]) == (410, "erased")
    site.post("predict", {"id": "gone", "text": "Zebulon again"})

    site.http.get("/v1/model?token=sesame")
    site.server.stop()
    assert "sesame" not in site.server.log and "WARNING" not in site.server.log
    site.http.close()
    site.start_server("--top-classes", "2")
    assert "zebulon" not in shown() and "kept" in site.queued()
    assert not {"twice", "by-kafka", "by-http"} & set(site.queued())
    site.server.logs("the workers have other values for --top-classes, --explain;")
