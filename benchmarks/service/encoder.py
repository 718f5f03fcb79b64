"""The service with MiniLM, on banking77: 5,000 labels, and then one message in ten labelled."""

from functools import partial
from pathlib import Path

from msgspec import json

from benchmarks import datasets
from benchmarks.meaning import ENCODER
from benchmarks.measures import print_table
from benchmarks.service.bench import Bench, Figures
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain, figures
from benchmarks.service.traffic import Traffic, message_id, repeated

LESSONS, MESSAGES = 5_000, 6_000


def measure(bench: Bench, rows: datasets.Rows, code: Path) -> Figures:
    count = min(bench.messages(MESSAGES), len(rows) - LESSONS)
    with running(bench, bench.fastest_client, f"--encoder={ENCODER}", code=code) as service:
        service.traffic = Traffic(repeated(rows))
        drain(service, service.traffic.labelled(LESSONS))
        timed = figures(drain(service, service.traffic.with_feedback(count)), count)
        served = {x["id"]: x["label"] for x in map(json.decode, service.topics.predictions())}
    right = sum(served[message_id(at)] == rows[at][1] for at in range(LESSONS, LESSONS + count))
    return timed | {"right": right / count}


def run(bench: Bench) -> None:
    rows, codes = datasets.load(bench.data, "banking77"), bench.codes()
    results = bench.medians(list(codes.values()), partial(measure, bench, rows))

    def line(name: str, result: Figures) -> list[str]:
        rate, cpu, right = result["rate"], result["cpu"] / 1000, 100 * result["right"]
        return [name, f"{rate:,.0f}", f"{cpu:.2f}", f"{right:.1f}", f"{result['megabytes']:.0f}"]

    print_table(
        f"{ENCODER} on banking77 after {LESSONS:,} labels, on {bench.fastest_client}",
        ["", "messages a second", "CPU ms each", "right, %", "peak MB"],
        (line(name, results[code]) for name, code in codes.items()),
    )
