"""Request bodies that come with an offer of HTTP/2, are too long, or stall."""

import json
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from streamnb.web.api import uploads
from streamnb.web.api.bodies import MAX_BODY_BYTES
from tests.support.waiting import PATIENCE, until

# As Java's HttpClient and `curl --http2` send them.
OFFER_OF_HTTP2 = {
    "Connection": "Upgrade, HTTP2-Settings",
    "Upgrade": "h2c",
    "HTTP2-Settings": "AAMAAABkAAQCAAAAAAIAAAAA",
}


def connect(api):
    return closing(HTTPConnection(api.address.removeprefix("http://"), timeout=PATIENCE))


def stall(connection, size):
    connection.request("POST", "/v1/predict", b" " * size, {"Content-Length": str(size + 1)})


def test_a_request_that_offers_http2_is_answered_and_logs_nothing(in_memory, caplog):
    with connect(in_memory()) as connection:
        for name in ("whole", "in chunks", "long"):
            body = json.dumps(
                {"id": name, "text": "a" * (200_000 if name == "long" else 1)}
            ).encode()
            body = iter([body[:5], body[5:]]) if name == "in chunks" else body
            connection.request("POST", "/v1/predict", body, OFFER_OF_HTTP2)
            assert json.load(connection.getresponse()).get("id") == name
    assert not [line for line in caplog.records if line.name.startswith("uvicorn")]


def test_a_client_that_sends_all_before_it_reads_gets_the_refusal(in_memory):
    api = in_memory(http_token="sesame")
    for path, token, size, status in [
        ("predict", "sesame", MAX_BODY_BYTES + 1, 413),
        ("predict", "wrong", MAX_BODY_BYTES, 401),
        ("nowhere", "sesame", MAX_BODY_BYTES, 404),
    ]:
        request = Request(f"{api.address}/v1/{path}", b" " * size)
        request.add_header("Authorization", f"Bearer {token}")
        with pytest.raises(HTTPError) as refusal:
            build_opener(ProxyHandler({})).open(request, timeout=PATIENCE)
        with refusal.value as answer:
            assert (answer.status, "detail" in json.load(answer)) == (status, True)


def test_an_upload_that_stalls_is_timed_out_and_closed(in_memory, monkeypatch):
    monkeypatch.setattr(uploads, "BODY_SECONDS", 0.2)
    with connect(in_memory()) as connection:
        stall(connection, 100)
        answer = connection.sock.makefile("rb").read()  # which returns once the server has closed
    assert answer.startswith(b"HTTP/1.1 408") and b"body_too_slow" in answer


def test_stalled_uploads_hold_bounded_memory_and_stop_no_small_request(in_memory, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_HELD_BYTES", 1_000_000)
    api = in_memory()

    def status_of_a_large_request():
        return api.http.post("/v1/predict", content=b"[]" + b" " * 500_000).status_code

    with ExitStack() as connections:
        # One may be refused while the probe holds its share, so they go on coming.
        def stall_another():
            stall(connections.enter_context(connect(api)), 300_000)

        until(lambda: stall_another() or status_of_a_large_request() == 503, "a refusal")
        assert api.post("predict", {"id": "small", "text": "hello"})["id"] == "small"
    until(lambda: status_of_a_large_request() == 200, "the memory to be free again")
