"""What `train` makes of a file that is sorted by label, beside the same rows mixed.

Run as `python -m benchmarks.training`.
"""

import argparse
from operator import attrgetter
from pathlib import Path

from benchmarks import datasets
from benchmarks.measures import print_table
from streamnb import AdaptiveNB
from streamnb.cli.files.order import in_training_order
from streamnb.cli.files.reader import read_rows
from streamnb.cli.files.row import Row


def as_train_orders(rows: list[Row]) -> list[Row]:
    return [row for _, row in in_training_order(enumerate(rows), always_mix=False)]


def accuracy_after(taught: list[Row], rest: list[Row]) -> float:
    """`train` predicts nothing, so nothing fades and the service learns as this class does."""
    model = AdaptiveNB()
    for row in taught:
        model.learn_one(row.text, row.label)
    return 100 * sum(model.predict_one(row.text) == row.label for row in rest) / len(rest)


def line(path: Path) -> list[str]:
    rows = list(read_rows(str(path)))
    end = int(0.75 * len(rows))
    mixed, rest = rows[:end], rows[end:]
    by_label = sorted(mixed, key=attrgetter("label"))
    orders = as_train_orders(by_label), as_train_orders(mixed), mixed, by_label
    return [path.stem, *(f"{accuracy_after(taught, rest):.1f}" for taught in orders)]


def main() -> None:
    arguments = datasets.parse_with_data(argparse.ArgumentParser(description=__doc__))
    print_table(
        "Accuracy on the last quarter, %, after `train` on a file of the rest",
        ["set", "sorted", "mixed", "mixed, `--keep-order`", "sorted, `--keep-order`"],
        (line(arguments.data / f"{name}.jsonl") for name in arguments.sets),
    )


if __name__ == "__main__":
    main()
