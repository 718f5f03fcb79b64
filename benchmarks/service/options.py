"""What Avro and a target precision each cost, beside the service without them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import fastavro
from msgspec import json

from benchmarks.measures import print_table
from benchmarks.service.bench import BLOCK, Bench, Figures
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain, figures
from benchmarks.service.throughput import OUR_MESSAGES
from streamnb.broker.ports import LOOPBACK

JSON, AVRO, TARGET = "JSON", "Avro", "--target-precision 0.95"

_SCHEMA = {
    "type": "record",
    "name": "Tweet",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "text", "type": ["null", "string"], "default": None},
        {"name": "label", "type": ["null", "string"], "default": None},
    ],
}
_PARSED = fastavro.parse_schema(_SCHEMA)


def _as_avro(fields: dict[str, str]) -> bytes:
    stream = BytesIO()
    fastavro.schemaless_writer(stream, _PARSED, fields)
    return b"\0" + (1).to_bytes(4) + stream.getvalue()


class _OneSchema(BaseHTTPRequestHandler):
    """Stands in for a registry, which the service asks only once."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.encode({"schema": json.encode(_SCHEMA).decode()}))

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _registry() -> Iterator[str]:
    with HTTPServer((LOOPBACK, 0), _OneSchema) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


def _drained(bench: Bench, count: int, *flags: str, is_avro: bool = False) -> Figures:
    with running(bench, bench.fastest_client, *flags) as service:
        if is_avro:
            service.traffic.encode = _as_avro
        drain(service, service.traffic.with_feedback(BLOCK))
        return figures(drain(service, service.traffic.with_feedback(count)), count)


def measure(bench: Bench, registry: str, case: str) -> Figures:
    flags = {JSON: [], AVRO: [f"--schema-registry-url={registry}"], TARGET: TARGET.split()}[case]
    return _drained(bench, bench.messages(OUR_MESSAGES), *flags, is_avro=case == AVRO)


def run(bench: Bench) -> None:
    with _registry() as registry:
        results = bench.medians([JSON, AVRO, TARGET], partial(measure, bench, registry))
    plain = results[JSON]["rate"]
    print_table(
        f"Formats and targets, on {bench.fastest_client}, one in ten labelled by feedback",
        ["", "messages a second", "share of the first"],
        ([case, f"{r['rate']:,.0f}", f"{r['rate'] / plain:.0%}"] for case, r in results.items()),
    )
