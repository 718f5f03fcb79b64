"""Disk used for each million messages, and how fast a lost state directory is made again."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from benchmarks.measures import print_table
from benchmarks.service.bench import Bench
from benchmarks.service.contenders import MEGABYTE, running
from benchmarks.service.drain import drain
from benchmarks.service.traffic import SCENARIOS

MESSAGES = 1_000_000


def _megabytes(files: Iterable[Path]) -> float:
    return sum(file.stat().st_size for file in files) / MEGABYTE


def measure(bench: Bench, scenario: str) -> list[str]:
    count = bench.messages(MESSAGES)
    with running(bench, bench.clients[0]) as service:
        drain(service, SCENARIOS[scenario](service.traffic, count))
        service.stop()
        sizes = [
            _megabytes(bench.broker.directory.rglob(f"{service.topics[role]}-0/*.log"))
            for role in ("messages", "lessons", "seen")
        ]
        sizes.append(_megabytes(service.state.glob("*.db")))
        # The worker's identity stays, so that the time is not that of a session's expiry.
        identity = (service.state / "worker-id").rename(service.directory / "worker-id")
        shutil.rmtree(service.state)
        service.state.mkdir()
        identity.rename(service.state / "worker-id")
        began = time.perf_counter()
        service.start()
        service.wait_until_ready()
        predicting = time.perf_counter() - began
        service.wait_until(lambda: "is the learner" in service.logged(), "become the learner")
        learning = time.perf_counter() - began
    return [
        scenario,
        *(f"{size * 1e6 / count:.0f}" for size in sizes),
        f"{service.traffic.labels:,}",
        f"{predicting:.0f}",
        f"{learning:.0f}",
    ]


def run(bench: Bench) -> None:
    print_table(
        f"MB a million messages, and a start with no state, on {bench.clients[0]}",
        [
            *("", "messages topic", "lessons topic", "seen topic", "state directory"),
            *("lessons replayed", "s to predicting", "s to learning"),
        ],
        (measure(bench, scenario) for scenario in SCENARIOS),
    )
