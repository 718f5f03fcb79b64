"""What a worker costs with nothing to do."""

import time
from functools import partial

from benchmarks.measures import print_table
from benchmarks.service.bench import BLOCK, CONTENDERS, TITLES, Bench, Figures
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain

SECONDS = 10
_SETTLING_SECONDS = 2


def measure(bench: Bench, kind: str) -> Figures:
    with running(bench, kind, commit_interval=0.1) as contender:
        drain(contender, contender.traffic.labelled(BLOCK))
        time.sleep(_SETTLING_SECONDS)
        before, seconds = contender.cpu_seconds(), bench.seconds(SECONDS)
        time.sleep(seconds)
        return {"cpu": (contender.cpu_seconds() - before) / seconds}


def run(bench: Bench) -> None:
    results = bench.medians(bench.among(CONTENDERS), partial(measure, bench))
    print_table(
        "With no input",
        ["", "share of a core"],
        ([TITLES[kind], f"{result['cpu']:.1%}"] for kind, result in results.items()),
    )
