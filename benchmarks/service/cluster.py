"""Latency on three brokers, with three replicas of every topic."""

import dataclasses
from contextlib import closing

from benchmarks.service import latency
from benchmarks.service.bench import Bench
from benchmarks.service.session import PROPERTIES, warm_up
from tests.support.three_brokers import ThreeBrokers


def run(bench: Bench) -> None:
    properties = PROPERTIES | {"default.replication.factor": 3}
    with closing(ThreeBrokers(bench.scratch / "cluster", properties)) as brokers:
        brokers.start()
        bench = dataclasses.replace(bench, broker=brokers, replicas=3)
        warm_up(bench)
        print("\nOn three brokers:")
        latency.run(bench)
