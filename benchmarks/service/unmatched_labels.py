"""A worker's memory as labels come for ids that never do.

They wait in `seen.db`. Memory grows until SQLite's cache of that file is full, and must then stay.
"""

from collections.abc import Iterator

from msgspec import json

from benchmarks.measures import print_table
from benchmarks.service.bench import Bench
from benchmarks.service.contenders import MEGABYTE, Service, running
from benchmarks.service.drain import drain, figures
from benchmarks.service.traffic import Input, message_id

STRETCH, STRETCHES = 50_000, 12


def _labels(first: int, count: int) -> Iterator[Input]:
    for number in range(first, first + count):
        id = f"{message_id(number)}-unknown"
        yield Input("feedback", id.encode(), json.encode({"id": id, "label": "negative"}))


def _stretches(service: Service, count: int) -> Iterator[list[str]]:
    yield ["0", f"{service.megabytes():.0f}", "", ""]
    for sent in range(count, count * STRETCHES + 1, count):
        result = figures(drain(service, _labels(sent - count, count)), count)
        on_disk = sum(file.stat().st_size for file in service.state.glob("seen.db*")) / MEGABYTE
        yield [f"{sent:,}", f"{result['megabytes']:.0f}", f"{on_disk:.0f}", f"{result['cpu']:.0f}"]
    service.wait_until(lambda: service.metric("labels_waiting") == sent, "keep every label")


def run(bench: Bench) -> None:
    for client in bench.clients:
        with running(bench, client) as service:
            drain(service, service.traffic.labelled(bench.messages(2_000)))
            print_table(
                f"Labels whose messages never come, on {client}",
                ["labels waiting", "peak MB", "`seen.db` MB", "CPU µs each"],
                _stretches(service, bench.messages(STRETCH)),
            )
