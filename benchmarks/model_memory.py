"""Memory and time per message of the model alone, over a stream whose words never repeat.

Run as `python -m benchmarks.model_memory`. A snapshot is held throughout, as during a checkpoint.
"""

import argparse
import random
import resource
import time
from collections.abc import Iterator

from benchmarks.measures import print_table
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes, warm_up
from streamnb.model.settings import ModelSettings

STRETCH = 50_000


def generated(chance: random.Random, classes: int) -> tuple[str, str]:
    """Ten words that never come again, and five of 100,000 that recur in any class."""
    words = [f"{chance.getrandbits(48):x}" for _ in range(10)]
    words += [f"w{chance.randrange(100_000)}" for _ in range(5)]
    return " ".join(words), str(chance.randrange(classes))


def stretches(messages: int, classes: int) -> Iterator[list[object]]:
    model, chance = NaiveBayes(ModelSettings()), random.Random(0)
    warm_up()
    for done in range(STRETCH, messages + 1, STRETCH):
        rows = [generated(chance, classes) for _ in range(STRETCH)]
        longest = 0.0
        start = previous = time.process_time()
        for text, label in rows:
            evictions = model.evictions
            model.predict(extract(text), 5)
            model.learn(extract(text), label)
            now = time.process_time()
            if model.evictions > evictions:
                longest = max(longest, now - previous)
            previous = now
        held = None  # as a checkpoint that has been written
        held = model.snapshot()
        if done == 2 * STRETCH or done % (10 * STRETCH) == 0:
            yield [
                f"{done:,}",
                f"{(previous - start) / STRETCH * 1e6:.1f}",
                f"{model.feature_count:,}",
                f"{longest * 1e3:.0f}",
                f"{(time.process_time() - previous) * 1e3:.0f}",
                sum(array.nbytes for array in held[1].values()) >> 20,
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,  # in KB on Linux
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=2_000_000)
    parser.add_argument("--classes", type=int, default=10)
    arguments = parser.parse_args()
    print_table(
        f"{arguments.classes} classes; times are CPU time over the last {STRETCH:,} messages",
        ["messages", "µs each", "features", "eviction ms", "snapshot ms", "snapshot MB", "peak MB"],
        stretches(arguments.messages, arguments.classes),
    )


if __name__ == "__main__":
    main()
