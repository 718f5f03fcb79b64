"""How many of the labels that `streamnb suspects` lists are wrong, when one in ten was made so.

python -m benchmarks.suspects --data FOLDER [--sets NAME ...]
"""

import argparse

from benchmarks.datasets import Rows, load, parse_with_data, with_noise
from benchmarks.measures import print_table
from streamnb.admin.suspects import find_suspects
from streamnb.engine.records.examples import Example
from streamnb.model.settings import ModelSettings

ROWS, NOISE = 4_000, 0.1


def precision(rows: Rows) -> float:
    """In per cent, of as many suspects as there are errors. A shorter list counts against it."""
    noisy = with_noise(rows[:ROWS], NOISE)
    errors = {str(at) for at, row in enumerate(noisy) if row != rows[at]}
    examples = [Example(str(at), text, label=label) for at, (text, label) in enumerate(noisy)]
    listed = find_suspects(examples, ModelSettings())[: len(errors)]
    return 100 * sum(each.id in errors for each in listed) / len(errors)


def main() -> None:
    arguments = parse_with_data(argparse.ArgumentParser(description=__doc__))
    print_table(
        f"Suspects, with {NOISE:.0%} of the first {ROWS:,} labels made wrong",
        ["set", "% that are errors"],
        ([name, f"{precision(load(arguments.data, name)):.1f}"] for name in arguments.sets),
    )


if __name__ == "__main__":
    main()
