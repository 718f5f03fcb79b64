"""Messages a second, CPU and memory while draining a backlog, beside the peers."""

from functools import partial

from benchmarks.measures import print_table
from benchmarks.service.bench import BLOCK, CLIENTS, CONTENDERS, TITLES, Bench, Figures, ratio
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain, figures
from benchmarks.service.traffic import SCENARIOS, Traffic, repeated

# Of one stream. A span of a second or two would leave out most of streamnb's writing to disk.
OUR_MESSAGES, PEERS_MESSAGES = 150_000, 20_000


def measure(bench: Bench, scenario: str, kind: str) -> Figures:
    inputs = SCENARIOS[scenario]
    count = bench.messages(OUR_MESSAGES if kind in CLIENTS else PEERS_MESSAGES)
    records_a_block = sum(1 for _ in inputs(Traffic(repeated(bench.tweets)), BLOCK))
    with running(bench, kind, commit_every=records_a_block, commit_interval=3600) as contender:
        drain(contender, inputs(contender.traffic, BLOCK))
        return figures(drain(contender, inputs(contender.traffic, count)), count) | {"count": count}


def run(bench: Bench) -> None:
    for scenario in SCENARIOS:
        results = bench.medians(bench.among(CONTENDERS), partial(measure, bench, scenario))
        print_table(
            f"Throughput, {scenario}",
            ["", "messages", "a second", "× river loop", "× Quix", "CPU µs each", "peak MB"],
            (
                [
                    TITLES[kind],
                    f"{result['count']:,.0f}",
                    f"{result['rate']:,.0f}",
                    ratio(results, kind, "river", "rate"),
                    ratio(results, kind, "quix", "rate"),
                    f"{result['cpu']:.0f}",
                    f"{result['megabytes']:.0f}",
                ]
                for kind, result in results.items()
            ),
        )
