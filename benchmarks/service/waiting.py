"""What it costs to have ten times as many messages waiting for feedback."""

import os
import random

from benchmarks.measures import print_table
from benchmarks.service.bench import Bench
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain, figures
from benchmarks.service.throughput import OUR_MESSAGES
from benchmarks.service.traffic import ONE_IN

WAITING = 200_000, 2_000_000


def measure(bench: Bench, client: str, waiting: int) -> dict[str, float]:
    """The labels are for messages anywhere among those waiting, so no cache holds them all."""
    count = bench.messages(OUR_MESSAGES)
    with running(bench, client) as service:
        drain(service, service.traffic.unlabelled(waiting))
        os.sync()  # or the worker's next fsync would wait for all that the broker has just stored
        labelled = random.Random(0).sample(range(waiting), count // ONE_IN)
        return figures(drain(service, service.traffic.with_feedback(count, labelled)), count)


def run(bench: Bench) -> None:
    few, many = map(bench.messages, WAITING)
    cases = [(client, waiting) for client in bench.clients for waiting in (few, many)]
    results = bench.medians(cases, lambda case: measure(bench, *case))
    print_table(
        "Messages waiting for feedback",
        ["client", "waiting", "a second", "change", "peak MB"],
        (
            [
                client,
                f"{waiting:,}",
                f"{result['rate']:,.0f}",
                f"{result['rate'] / results[client, few]['rate'] - 1:+.0%}" * (waiting == many),
                f"{result['megabytes']:.0f}",
            ]
            for (client, waiting), result in results.items()
        ),
    )
