"""From `streamnb run` until it is ready, with nothing compiled and then with all of it cached."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measures import print_table
from benchmarks.service.bench import Bench, Figures
from benchmarks.service.contenders import running


def measure(bench: Bench, code: Path) -> Figures:
    seconds = {}
    with TemporaryDirectory(dir=bench.scratch) as cache:
        for start in ("first", "second"):
            with running(bench, bench.clients[0], code=code, numba_cache=cache) as service:
                began = time.perf_counter()
                service.wait_until_ready()
                seconds[start] = time.perf_counter() - began
                seconds[f"{start} CPU"] = sum(service.process.cpu_times()[:4])  # with its children
    return seconds


def run(bench: Bench) -> None:
    codes = bench.codes()
    results = bench.medians(list(codes.values()), partial(measure, bench))
    print_table(
        "Seconds until a worker is ready",
        ["", "first start", "its CPU", "second start", "its CPU"],
        ([name, *(f"{x:.1f}" for x in results[code].values())] for name, code in codes.items()),
    )
