"""From `produce` to a read_committed reader under steady traffic, beside the peers."""

from functools import partial

from benchmarks.measures import print_table
from benchmarks.service import live
from benchmarks.service.bench import BLOCK, CONTENDERS, TITLES, Bench, Figures, ratio
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain

SECONDS = 20


def measure(bench: Bench, kind: str) -> Figures:
    with running(bench, kind, commit_interval=0.1) as contender:
        drain(contender, contender.traffic.with_feedback(BLOCK))
        count = live.messages_for(bench.seconds(SECONDS))
        timings = live.play(contender, contender.traffic.with_feedback(count))
    return {"median": timings.latency_ms(50), "p99": timings.latency_ms(99)}


def run(bench: Bench) -> None:
    results = bench.medians(bench.among(CONTENDERS), partial(measure, bench))
    print_table(
        f"Latency at {live.RATE} messages a second, one in ten labelled by feedback",
        ["", "median ms", "p99 ms", "median ÷ Quix", "p99 ÷ Quix"],
        (
            [
                TITLES[kind],
                *(f"{value:.0f}" for value in result.values()),
                *(ratio(results, kind, "quix", figure) for figure in result),
            ]
            for kind, result in results.items()
        ),
    )
