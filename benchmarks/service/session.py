"""One warm broker for all the benchmarks of a run."""

import argparse
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from benchmarks import datasets
from benchmarks.service import live
from benchmarks.service.bench import Bench
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain
from streamnb.broker import Broker

# Trimmed records and a finished run's files go at once, and not in the middle of a later one.
PROPERTIES = {"log.segment.delete.delay.ms": 0, "log.retention.check.interval.ms": 1000}


@contextmanager
def warm_bench(arguments: argparse.Namespace) -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory(prefix="streamnb-bench-") as scratch,
        Broker(Path(scratch, "broker"), properties=PROPERTIES) as broker,
    ):
        bench = Bench(
            broker=broker,
            scratch=Path(scratch),
            data=arguments.data,
            tweets=datasets.load(arguments.data, "airline_tweets"),
            runs=arguments.runs,
            scale=arguments.scale,
            contenders=arguments.contenders,
            quix_python=arguments.quix_python.absolute(),
            functions=arguments.functions,
            beside=arguments.beside,
        )
        warm_up(bench)
        print(_describe(bench), flush=True)
        yield bench


def warm_up(bench: Bench) -> None:
    """Java compiles the paths for large and for small requests; numba fills its cache."""
    with running(bench, bench.fastest_client) as service:
        drain(service, service.traffic.with_feedback(bench.messages(100_000)))
        live.play(service, service.traffic.with_feedback(live.messages_for(5 * bench.scale)))


def _describe(bench: Bench) -> str:
    libraries = ("streamnb", "kafka-python", "confluent-kafka", "river")
    return (
        f"\n{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in libraries)}. "
        f"Runs: {bench.runs}. Scale: {bench.scale:g}."
    )
