"""Who may ask, and what a request that cannot be used is told."""

import http.client
import json
import threading

import pytest
from msgspec.structs import replace

from streamnb.engine.log.spec import Retraction
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.specs import new_spec
from streamnb.errors import StreamnbError
from streamnb.model.settings import ModelSettings
from streamnb.service.settings import Settings
from streamnb.web.api.bodies import MAX_BODY_BYTES
from streamnb.web.errors import ApiError
from streamnb.web.intake import Intake
from streamnb.web.live.model import Serving
from streamnb.web.server import serve
from tests.support.site import client
from tests.support.waiting import PATIENCE, until

LABEL = {"id": "m1", "label": "spam"}
BAD_BODIES = [
    ("predict", b"", 400, "invalid_json"),
    ("predict", b'{"text": "a"', 400, "invalid_json"),
    ("predict", b'[{"text": "a"},]', 400, "invalid_json"),
    ("predict", b"text=hello", 400, "invalid_json"),
    ("predict", b'{"text": "\xff"}', 400, "invalid_utf8"),
    ("predict", b'[{"text": "\xff"}]', 400, "invalid_utf8"),
    ("predict", b'{"a":' * 100_000, 400, "too_deep"),
    ("predict", b"[" * 50_000, 400, "too_deep"),
    ("predict", b"7", 422, "not_an_object"),
    ("predict", b"[null]", 422, "not_an_object"),
    ("predict", b'{"body": "a"}', 422, "missing_text"),
    ("predict", b'{"text": "a", "label": "spam"}', 422, "missing_id"),
    ("predict", json.dumps({"text": "a" * 300_000}), 413, "text_too_large"),
    ("predict", json.dumps([{"text": "a"}] * 1_001), 413, "list_too_long"),
    ("predict", json.dumps([{}] * 100_000), 413, "list_too_long"),
    ("feedback", b'{"id": "m1"}', 422, "missing_label"),
    ("feedback", b'{"label": "spam"}', 422, "missing_id"),
    ("feedback", b'{"id": "m1", "label": "other"}', 422, "unknown_class"),
    ("explain", b"[]", 422, "not_an_object"),
    ("review", b'{"limit": "all"}', 400, "invalid_json"),
    ("status", b"{", 400, "invalid_json"),
    ("review", b'{"tenant": "acme"}', 400, "invalid_query"),
    ("feedback", b'{"id": "m1", "outputs": {"colour": "red"}}', 422, "unknown_output"),
    ("labels", b'{"output": "colour"}', 422, "unknown_output"),
    ("labels", b'{"limit": 0}', 400, "invalid_json"),
    ("answer", b'{"page": "p", "id": "m1", "time": 0, "label": null}', 409, "answered_elsewhere"),
]


def refusal(response):
    assert response.json()["detail"]
    return response.status_code, response.json().get("error")


def test_a_bad_request_is_told_its_cause(in_memory):
    http = in_memory(classes=("spam,ham",)).http
    for route, body, *expected in BAD_BODIES:
        assert refusal(http.post(f"/v1/{route}", content=body)) == tuple(expected), body[:40]
    for query in ("review?limit=0", "review?limit=x", "model?words=-1", "diagnosis?since=soon"):
        assert refusal(http.get(f"/v1/{query}")) == (400, "invalid_query"), query
    assert refusal(http.get("/v1/diagnosis?since=99999999999999999999d")) == (400, "invalid_query")
    assert refusal(http.get("/v1/review?limit=1001")) == (413, "list_too_long")
    assert refusal(http.get("/v1/predict")) == (405, "method_not_allowed")
    assert refusal(http.get("/v1/nothing")) == (404, "not_found")


def test_a_request_with_a_misspelt_field_is_told_the_standard_one(in_memory):
    http = in_memory().http
    assert 'send "text"' in http.post("/v1/predict", json={"body": "a"}).json()["detail"]
    assert 'send "label"' in http.post("/v1/feedback", json={"id": 1, "lable": 2}).json()["detail"]


@pytest.mark.parametrize(
    ("outputs", "fields", "first", "others"),
    [
        (("a.team", "urgent"), {"a": {"team": "x"}, "urgent": True}, "x", {"urgent": "true"}),
        (("a.team", "urgent"), {"a.team": "x"}, "x", None),
        (("all.0", "all.1"), {"all": ["x", "y"]}, "x", {"all.1": "y"}),
        (("team", "urgent"), {"label": False}, "false", None),
        (("team", "urgent"), {"team": "x", "outputs": {"urgent": "y"}}, "x", {"urgent": "y"}),
        (("team", "urgent"), {"urgent": "y"}, None, {"urgent": "y"}),
        (("team",), {"team": "not read", "label": "x"}, "x", None),
    ],
)
def test_a_message_keeps_every_label_that_it_carries(outputs, fields, first, others):
    intake = Intake(Settings(label_field=outputs))
    records = intake.records([json.dumps({"id": "m1", "text": "hello"} | fields).encode()])
    state = ModelState(new_spec("log", ModelSettings()), None, 100)

    [entry] = intake.predict(records, Serving(state, None), None).entries

    assert (entry.label.label, entry.label.outputs) == (first, others)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("org.id", {"tenant": "a"}),
        ("org.id", {"org": {"id": "a"}}),
        ("org.id", {"org.id": "a"}),
        ("orgs.0", {"tenant": "", "orgs": ["a"]}),
        ("org", {"tenant": "b", "org": "a"}),
        ("@header.org", {"tenant": "a"}),
        ("@key.org", {"tenant": "a"}),
    ],
)
def test_a_request_keeps_its_tenant_under_either_name(path, fields):
    intake = Intake(Settings(tenant_field=path))
    records = intake.records(
        [json.dumps({"id": "m1", "text": "a", "label": "x"} | fields).encode()]
    )
    state = ModelState(new_spec("log", ModelSettings()), None, 100)

    as_message = intake.predict(records, Serving(state, None), None).entries
    as_feedback = intake.feedback(records, state, None)

    assert [each.label.tenant for each in as_message + as_feedback] == ["a", "a"]
    assert intake.message(records[0]).tenant == "a"  # as /v1/explain reads it


def test_a_list_is_taken_whole_or_not_at_all_and_odd_but_good_bodies_are_read(in_memory):
    api = in_memory()
    messages = [{"id": f"m{n}", "text": "long enough " * 10} for n in range(999)]
    refused = api.http.post("/v1/predict", json=[*messages, {"id": "last"}])
    assert (refused.status_code, refused.json()["index"]) == (422, 999)
    refused = api.http.post("/v1/feedback", json=[{"text": "a", "label": "spam"}, {"id": "m1"}])
    assert (refused.status_code, refused.json()["index"]) == (422, 1)
    api.teach([("hello", "ham")])
    api.enqueue({"id": "after", "text": "hello"})
    assert (api.examples(), list(api.queued())) == ({"ham": 1}, ["after"])

    answers = api.post("predict", [*messages, {"id": 7, "text": ""}])
    assert [each["id"] for each in answers] == [*(each["id"] for each in messages), "7"]
    assert api.post("predict", []) == []
    for body in (b'\xef\xbb\xbf [{"text": "hello"}]', b'[{"text": "hello \\ud83d"}]'):
        assert api.http.post("/v1/predict", content=body).json()[0]["label"] == "ham"


def test_a_body_past_the_limit_is_refused_before_it_is_read(in_memory):
    api = in_memory()
    connection = http.client.HTTPConnection(api.address.removeprefix("http://"), timeout=PATIENCE)
    connection.request("POST", "/v1/predict", headers={"Content-Length": str(MAX_BODY_BYTES + 1)})
    assert connection.getresponse().status == 413
    connection.close()
    chunks = (b" " * (1 << 20) for _ in range(1 + (MAX_BODY_BYTES >> 20)))
    assert refusal(api.http.post("/v1/predict", content=chunks)) == (413, "body_too_large")


def test_another_site_can_neither_read_nor_label_even_with_no_token(in_memory):
    api = in_memory(http_allowed_host=("labels.example.com",))
    for headers, reason in [
        ({"Origin": "https://other.example"}, "wrong_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "wrong_origin"),
        ({"Origin": "null"}, "wrong_origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "wrong_origin"),
        ({"Host": "other.example", "Origin": "http://other.example"}, "wrong_host"),
        ({"Host": "127.0.0.1.other.example"}, "wrong_host"),
    ]:
        assert refusal(api.http.get("/v1/review", headers=headers)) == (403, reason)
        assert refusal(api.http.post("/v1/feedback", json=LABEL, headers=headers)) == (403, reason)
    for headers in [
        {"Origin": api.address, "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
        {"Host": "labels.example.com", "Origin": "https://labels.example.com"},
        {"Origin": "https://labels.example.com"},
    ]:
        assert api.http.post("/v1/feedback", json=LABEL, headers=headers).status_code == 202
    for path in ("/", "/page/main.js", "/v1/model", "/nothing"):
        headers = api.http.get(path).headers
        assert headers["Content-Security-Policy"].startswith(
            "default-src 'none'; script-src 'self';"
        )
        assert "Access-Control-Allow-Origin" not in headers


def test_with_a_token_every_route_that_holds_data_needs_it(in_memory):
    api = in_memory(http_token="sesame")
    routes = "predict", "feedback", "explain", "review", "model", "diagnosis", "overview", "status"
    routes += "answer", "labels", "history"
    with client(api.address) as nobody, client(api.address, "sesam") as guesser:
        for route in routes:
            assert refusal(nobody.post(f"/v1/{route}?token=sesame")) == (401, "missing_token")
            assert refusal(guesser.get(f"/v1/{route}")) == (401, "wrong_token")
        for path in ("/", "/openapi.json", "/healthz", "/readyz", "/metrics"):
            assert nobody.get(path).status_code == 200
    assert api.post("feedback", LABEL) == {"accepted": 1}


def test_a_proxy_names_the_labeller_whatever_the_body_says(in_memory):
    api = in_memory(http_labeller_header="X-Forwarded-User")
    label = {"id": "m1", "text": "win money", "label": "spam", "source": "somebody else"}
    for route in ("feedback", "predict"):
        assert refusal(api.http.post(f"/v1/{route}", json=label)) == (403, "missing_labeller")
    headers = {"X-Forwarded-User": "Zoë".encode()}
    assert api.http.post("/v1/feedback", json=label, headers=headers).status_code == 202
    sources = until(lambda: api.get("diagnosis")["sources"], "the label")
    assert [each["source"] for each in sources] == ["Zoë"]


def test_a_labelled_message_keeps_its_source_if_the_workers_read_one(in_memory):
    api = in_memory(source_field="by")
    api.post("predict", {"id": "m1", "text": "win money", "label": "spam", "source": "desk"})
    sources = until(lambda: api.get("diagnosis")["sources"], "the label")
    assert [each["source"] for each in sources] == ["desk"]


def test_a_blocked_source_is_told_so():
    spec = replace(new_spec("log", ModelSettings()), retractions=(Retraction("x", blocks=True),))
    intake, state = Intake(Settings()), ModelState(spec, None, 1)
    records = intake.records([json.dumps(LABEL).encode()])
    assert len(intake.feedback(records, state, "y")) == 1
    with pytest.raises(ApiError, match="blocked"):
        intake.feedback(records, state, "x")


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"http_host": "0.0.0.0"}, "set --http-token"),
        ({"http_token": "two words"}, "openssl rand"),
        ({"http_allowed_host": ("https://a.example",)}, "with no scheme"),
        ({"http_labeller_header": "X User"}, "X-Forwarded-User"),
    ],
)
def test_it_refuses_to_start_with_unsafe_or_wrong_settings(given, says):
    with pytest.raises(StreamnbError, match=says):
        serve(Settings(**given), threading.Event())


def test_a_port_in_use_is_named(in_memory):
    port = int(in_memory().address.rpartition(":")[2])
    with pytest.raises(StreamnbError, match="another --http-port"):
        serve(Settings(http_port=port), threading.Event())
