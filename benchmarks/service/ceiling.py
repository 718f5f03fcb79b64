"""The most that one learner can take in, when other workers do all the predicting."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.measures import print_table
from benchmarks.service.bench import BLOCK, Bench, Figures
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain, figures
from benchmarks.service.traffic import Input, Traffic, message_id
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Served
from streamnb.engine.log.seen import Seen

MESSAGES, LABELS = 500_000, 150_000
_BATCH_BYTES = 512 * 1024


def _handed_over(traffic: Traffic, count: int) -> Iterator[Input]:
    """What other workers write to the seen topic. Running them here would take its CPU."""
    now = round(time.time() * 1000)
    for start in range(0, count, BLOCK):
        entries = []
        for number in range(start, start + BLOCK):
            text, label = traffic.row(number)
            served = Served({label: 5 / 7, "second": 4 / 21, "third": 2 / 21}, 3, number)
            entries.append(Seen(message_id(number), now, text, served))
        for key, value, _ in batches.pack_seen(batches.TO_LEARNER, entries, _BATCH_BYTES):
            yield Input("seen", key, value)


def measure(bench: Bench, client: str) -> Figures:
    messages, labels = bench.messages(MESSAGES), bench.messages(LABELS)
    with running(bench, client) as service:
        service.wait_until_ready()
        noting = drain(service, _handed_over(service.traffic, messages))
        learning = drain(service, service.traffic.feedback(range(labels)))
    return {
        "messages": figures(noting, messages)["rate"],
        "labels": figures(learning, labels)["rate"],
    }


def run(bench: Bench) -> None:
    results = bench.medians(bench.clients, partial(measure, bench))
    print_table(
        "The learner's ceiling",
        ["client", "other workers' messages a second", "or labels a second"],
        ([client, *(f"{rate:,.0f}" for rate in results[client].values())] for client in results),
    )
