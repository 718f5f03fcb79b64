"""A long stream whose words never repeat: memory, time, checkpoints and a restart."""

import random
import time
from collections.abc import Iterator

from benchmarks.measures import print_table
from benchmarks.model_memory import generated
from benchmarks.service import live
from benchmarks.service.bench import Bench
from benchmarks.service.contenders import Service, running
from benchmarks.service.drain import drain, figures

STRETCH, STRETCHES, CLASSES = 100_000, 20, 10
SECONDS_LIVE = 30


def _stretches(service: Service, count: int) -> Iterator[list[str]]:
    """Each line is of the stretch that is centred on its number of messages."""
    drain(service, service.traffic.labelled(count // 2))
    first, megabytes = None, 0.0
    for number in range(1, STRETCHES + 1):
        result = figures(drain(service, service.traffic.labelled(count)), count)
        first, megabytes = first or result, max(megabytes, result["megabytes"])
        if number == 1 or number % 5 == 0:
            yield [
                f"{number * count:,}",
                f"{1e6 / result['rate']:.0f}",
                f"{first['rate'] / result['rate']:.2f}",
                f"{service.metric('model_features'):,.0f}",
                f"{megabytes:.0f}",
            ]
            megabytes = 0.0


def _restart(service: Service, *flags: str) -> float:
    service.stop()
    began = time.perf_counter()
    service.start(*flags)
    service.wait_until_ready()
    return time.perf_counter() - began


def _newest_checkpoint(service: Service) -> int:
    return int(max(service.state.glob("checkpoint-*.snb")).stem.partition("-")[2])


def run(bench: Bench) -> None:
    chance = random.Random(0)
    with running(bench, bench.fastest_client) as service:
        service.traffic.row = lambda _: generated(chance, CLASSES)
        print_table(
            f"Labelled messages full of unique words, on {bench.fastest_client}",
            ["messages", "µs each", "÷ the first", "features", "peak MB"],
            _stretches(service, bench.messages(STRETCH)),
        )
        start_seconds = _restart(service, "--checkpoint-interval=5s")
        before = _newest_checkpoint(service)
        count = live.messages_for(bench.seconds(SECONDS_LIVE))
        timings = live.play(service, service.traffic.labelled(count))
        print_table(
            f"That model, restarted, at {live.RATE} labelled messages a second",
            ["s to ready", "checkpoints", "longest gap ms", "p99 ms", "slowest ms"],
            [
                [
                    f"{start_seconds:.1f}",
                    _newest_checkpoint(service) - before,
                    f"{timings.longest_gap_ms():.0f}",
                    *(f"{timings.latency_ms(percentile):.0f}" for percentile in (99, 100)),
                ]
            ],
        )
