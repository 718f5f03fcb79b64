"""The public labelled streams that the model is measured on, and the changes made to them."""

import argparse
import json
import os
import random
from pathlib import Path

Rows = list[tuple[str, str]]  # text and label

SETS = (
    "sms_spam",
    "waimai_zh",
    "wisesight_th",
    "airline_tweets",
    "reuters",
    "banking77",
    "clinc150",
)
IN_TIME_ORDER = ("airline_tweets", "reuters")
WITHOUT_SPACES = ("waimai_zh", "wisesight_th")
SCENARIO_SETS = ("sms_spam", "waimai_zh", "airline_tweets", "banking77")


def parse_with_data(
    parser: argparse.ArgumentParser, sets: tuple[str, ...] = SETS
) -> argparse.Namespace:
    """Parse the command line, with `--data` and `--sets` added."""
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("STREAMNB_TEST_DATA"),
        help="folder of NAME.jsonl files (default: $STREAMNB_TEST_DATA)",
    )
    parser.add_argument("--sets", nargs="+", default=sets, metavar="NAME")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("no data folder: pass --data or set STREAMNB_TEST_DATA")
    for name in arguments.sets:
        if not (arguments.data / f"{name}.jsonl").is_file():
            parser.error(f"{arguments.data} has no {name}.jsonl: add it, or choose with --sets")
    return arguments


def load(folder: Path, name: str) -> Rows:
    with open(folder / f"{name}.jsonl", encoding="utf-8") as lines:
        return [(row["text"], str(row["label"])) for row in map(json.loads, lines)]


def classes_of(rows: Rows) -> list[str]:
    return sorted({label for _, label in rows})


def shifted_halfway(rows: Rows) -> tuple[Rows, int]:
    """From the middle on, every label moves to the next class. Also returns where that starts."""
    classes, middle = classes_of(rows), len(rows) // 2
    following = dict(zip(classes, classes[1:] + classes[:1], strict=True))
    return rows[:middle] + [(text, following[label]) for text, label in rows[middle:]], middle


def with_noise(rows: Rows, share: float) -> Rows:
    """Each label has a chance of `share` of being replaced by another class."""
    classes, chance = classes_of(rows), random.Random(0)

    def noisy(label: str) -> str:
        if chance.random() >= share:
            return label
        return chance.choice([other for other in classes if other != label])

    return [(text, noisy(label)) for text, label in rows]
