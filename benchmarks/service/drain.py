"""Times a running contender through a backlog, by the offsets that it commits."""

import time
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from benchmarks.service.bench import Figures
from benchmarks.service.contenders import Contender
from benchmarks.service.topics import Backlog
from benchmarks.service.traffic import Input


class Sample(NamedTuple):
    time: float
    done: int  # records of the backlog's first topic that are committed
    cpu_seconds: float
    megabytes: float


def drain(contender: Contender, inputs: Iterable[Input]) -> list[Sample]:
    return release(contender, Backlog(contender.topics, inputs))


def release(contender: Contender, backlog: Backlog) -> list[Sample]:
    """From the moment when it can be read, until the last of its offsets is committed."""
    samples: list[Sample] = []
    first_role = next(iter(backlog.ends))

    def sample(done: int) -> None:
        now = time.perf_counter()
        samples.append(Sample(now, done, contender.cpu_seconds(), contender.megabytes()))

    def is_committed(role: str) -> bool:
        offset = contender.topics.committed(contender.group(role), role)
        done = max(0, min(offset, backlog.ends[role]) - backlog.starts[role])
        sample(done if role == first_role else samples[-1].done)
        return offset >= backlog.ends[role]

    for role in backlog.ends:  # so that no connection is opened in the timed span
        contender.topics.committed(contender.group(role), role)
    sample(0)
    backlog.release()
    for role in backlog.ends:
        contender.wait_until(partial(is_committed, role), f"read all of its {role} topic")
    return samples


def figures(samples: list[Sample], count: int) -> Figures:
    first, last = samples[0], samples[-1]
    return {
        "rate": count / (last.time - first.time),
        "cpu": (last.cpu_seconds - first.cpu_seconds) / count * 1e6,
        "megabytes": max(sample.megabytes for sample in samples),
    }
