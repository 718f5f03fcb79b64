"""What the review queue's order is worth, when one message in ten gets a label.

python -m benchmarks.review --data FOLDER [--sets NAME ...] [--runs N] [--target-precision 0.95]
"""

import argparse
import random
import statistics
from collections.abc import Iterator

from benchmarks.datasets import Rows, load, parse_with_data
from benchmarks.loop import Loop
from benchmarks.measures import print_table

MESSAGES, LABELS = 100, 10  # after each so many messages, a person labels so many


def accuracy(rows: Rows, targets: tuple[str, ...], in_queue_order: bool, run: int) -> float:
    """In per cent, of every row's prediction as it arrived."""
    chance, right = random.Random(run), 0
    with Loop(run, target_precision=targets) as loop:
        for at in range(0, len(rows), MESSAGES):
            outcomes = loop.serve(rows[at : at + MESSAGES], queued=in_queue_order)
            right += sum(each.right for each in outcomes)
            if in_queue_order:
                loop.review(LABELS)
            else:
                for each in chance.sample(outcomes, min(LABELS, len(outcomes))):
                    loop.label(each)
    return 100 * right / len(rows)


def lines(arguments: argparse.Namespace) -> Iterator[list[str]]:
    targets, results = tuple(arguments.target_precision), []

    def line(name: str, at_random: float, in_order: float) -> list[str]:
        return [name, f"{at_random:.1f}", f"{in_order:.1f}", f"{in_order - at_random:+.1f}"]

    for name in arguments.sets:
        rows, runs = load(arguments.data, name), range(arguments.runs)
        results.append(
            [
                statistics.fmean(accuracy(rows, targets, in_queue_order, run) for run in runs)
                for in_queue_order in (False, True)
            ]
        )
        yield line(name, *results[-1])
    yield line("mean", *map(statistics.fmean, zip(*results, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1, help="seeds to average over")
    parser.add_argument("--target-precision", action="append", default=[], metavar="SHARE")
    print_table(
        f"Accuracy % on all messages, with {LABELS} labels after each {MESSAGES}",
        ["set", "labelled at random", "in the queue's order", "gain"],
        lines(parse_with_data(parser)),
    )


if __name__ == "__main__":
    main()
