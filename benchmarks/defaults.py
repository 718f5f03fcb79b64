"""Whether a certain prediction is safe to act on: with no settings, and soon after a start.

python -m benchmarks.defaults --data FOLDER [--sets NAME ...] [--encoder NAME]
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets import Rows, classes_of, load, parse_with_data
from benchmarks.loop import Loop, Outcome, certain, precision_and_coverage
from benchmarks.measures import print_table

TARGET = ("0.95",)
FIVE_INTENTS = ("transfer", "balance", "freeze_account", "pay_bill", "report_fraud")
_OLD_INTENTS, _NEW_INTENTS = 15, 3


def with_every_label(rows: Rows) -> list[Outcome]:
    outcomes = []
    with Loop() as loop:
        for row in rows:
            outcomes += loop.serve([row], queued=False)
            loop.label(outcomes[-1])
    return outcomes


def from_history(rows: Rows) -> list[Outcome]:
    """The 2,000 messages that follow 3,000 rows of `train`, with no live label."""
    with Loop(target_precision=TARGET) as loop:
        loop.train(rows[:3_000])
        return loop.serve(rows[3_000:5_000], queued=False)


def from_the_queue(rows: Rows, *, has_history: bool) -> list[Outcome]:
    """After 2,000 rows learnt, 2,000 messages and 300 labels from the queue: the next 1,500."""
    with Loop(target_precision=TARGET) as loop:
        (loop.train if has_history else loop.teach)(rows[:2_000])
        loop.serve(rows[2_000:4_000])
        loop.review(300)
        return loop.serve(rows[4_000:5_500], queued=False)


def out_of_scope(folder: Path, intents: tuple[str, ...], encode=None) -> list[list[Outcome]]:
    """After CLINC's training rows for the intents, or for all: its test rows, and those of none."""

    def split(name: str, part: str) -> Rows:
        with open(folder / f"{name}.jsonl", encoding="utf-8") as lines:
            rows = [row for row in map(json.loads, lines) if f"-{part}-" in row["id"]]
        pairs = [(row["text"], row.get("label", "")) for row in rows]
        return [
            (text, label) for text, label in pairs if not (intents and label) or label in intents
        ]

    with Loop(encode=encode) as loop:
        loop.train(split("clinc150", "train"))
        return [
            loop.serve(split(name, "test"), queued=False)
            for name in ("clinc150", "clinc_out_of_scope")
        ]


def around_new_intents(rows: Rows, run: int = 0) -> list[list[Outcome]]:
    """Under a target: 300 ordinary messages before three new intents appear, and 300 after.

    The new ones come in a wave of 150 messages, and the uncertain and audited ones get labels.
    """
    intents = random.Random(run).sample(classes_of(rows), _OLD_INTENTS + _NEW_INTENTS)
    old = [row for row in rows if row[1] in intents[:_OLD_INTENTS]]
    new = [row for row in rows if row[1] in intents[-_NEW_INTENTS:]]
    with Loop(run, target_precision=TARGET) as loop:
        loop.train(old[:1_000])
        before = loop.serve(old[1_000:1_300], queued=False)
        loop.label_those_asked_for(before)
        loop.label_those_asked_for(loop.serve(new[:150], queued=False))
        return [before, loop.serve(old[1_300:1_600], queued=False)]


def _cell(outcomes: list[Outcome]) -> str:
    right, coverage = precision_and_coverage(outcomes)
    return f"{100 * right:.1f} of {100 * coverage:.0f}" if coverage else "none certain"


def _scope_lines(folder: Path, encode) -> Iterator[list[str]]:
    for name, intents in (("five intents", FIVE_INTENTS), ("all 150", ())):
        known, other = out_of_scope(folder, intents, encode)
        yield [name, _cell(known), f"{100 * len(certain(other)) / len(other):.1f}"]


def _encoder(name: str):
    from streamnb.model.encoder import Encoder

    encoder = Encoder.open(name, print)
    return encoder.encode_one


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", help="use it for the out-of-scope messages")
    arguments = parse_with_data(parser)
    sets = {name: load(arguments.data, name) for name in arguments.sets}
    print_table(
        "Right %, of the % that are certain: with no settings, and under a target of 0.95",
        ["set", "no settings", "`train` alone", "`train` and 300 labels", "300 labels alone"],
        (
            [
                name,
                _cell(with_every_label(rows)),
                _cell(from_history(rows)),
                *(_cell(from_the_queue(rows, has_history=each)) for each in (True, False)),
            ]
            for name, rows in sets.items()
        ),
    )
    if "clinc150" in sets:
        print_table(
            "CLINC, with no settings",
            ["learnt", "known messages: right %, of certain %", "out of scope: certain %"],
            _scope_lines(arguments.data, arguments.encoder and _encoder(arguments.encoder)),
        )
    if "banking77" in sets:
        print_table(
            "banking77: 15 intents under a target of 0.95, and a wave of three new ones",
            ["choice of intents", "the old ones before", "and after"],
            ([run, *map(_cell, around_new_intents(sets["banking77"], run))] for run in range(5)),
        )


if __name__ == "__main__":
    main()
