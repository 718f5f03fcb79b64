"""What every benchmark is given: the broker, the data, and how much to run."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from benchmarks.datasets import Rows
from benchmarks.releases import ROOT, check_out
from streamnb.broker import Broker

CLIENTS = ("kafka-python", "confluent")
CONTENDERS = ("river", "quix", *CLIENTS)
TITLES = {
    "river": "river loop",
    "quix": "Quix Streams",
    "kafka-python": "streamnb on kafka-python",
    "confluent": "streamnb on confluent",
}
# Every amount of messages is a multiple of this, so that Quix's last commit is never waited for.
BLOCK = 2_000

Case = TypeVar("Case")
Figures = dict[str, float]


class BenchmarkError(Exception):
    """A run failed, or its counts were wrong, so it has no figures."""


@dataclass(frozen=True)
class Bench:
    broker: Broker
    scratch: Path
    data: Path
    tweets: Rows
    runs: int
    scale: float
    contenders: Sequence[str]
    quix_python: Path
    functions: int  # how many the profile lists
    beside: Sequence[str] = ()  # commits to measure beside this code
    replicas: int = 1

    @property
    def clients(self) -> list[str]:
        return self.among(CLIENTS)

    @property
    def fastest_client(self) -> str:
        """It adds least of its own, so it hides least of a change in the service's cost."""
        return (self.clients or CLIENTS)[-1]

    def codes(self) -> dict[str, Path]:
        """This code and each commit of --beside, by a title for its row."""
        others = {f"at {each}": check_out(each, self.scratch / each) for each in self.beside}
        return {"this code": ROOT} | others

    def among(self, kinds: Iterable[str]) -> list[str]:
        return [kind for kind in kinds if kind in self.contenders]

    def messages(self, at_full_size: int) -> int:
        return max(1, round(at_full_size * self.scale / BLOCK)) * BLOCK

    def seconds(self, at_full_size: float) -> float:
        return max(2.0, at_full_size * self.scale)

    def medians(
        self, cases: Sequence[Case], measure: Callable[[Case], Figures]
    ) -> dict[Case, Figures]:
        """The cases take turns, so that a slow spell of the machine falls on all of them."""
        rounds = [[measure(case) for case in cases] for _ in range(self.runs)]
        return {
            case: {name: statistics.median(run[name] for run in runs) for name in runs[0]}
            for case, runs in zip(cases, zip(*rounds, strict=True), strict=True)
        }


def ratio(results: dict[str, Figures], kind: str, peer: str, figure: str) -> str:
    """Empty if that peer was left out."""
    return f"{results[kind][figure] / results[peer][figure]:.2f}" if peer in results else ""
