"""The records that are sent, and a count of them to check each contender against."""

import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import json

from benchmarks.datasets import Rows, load

FEEDBACK_DELAY = 500  # messages
ONE_IN = 10
# What phones and editors leave in a comment: emoji, curly quotes and invisible characters.
_ENDINGS = (" 😂", " ❤\ufe0f", " 👍🏽", " “wow”", " it’s…", "\ufeff", "\u200b", "\u00a0!", "", "")
_MIXED_SETS, _ROWS_A_SET = ("airline_tweets", "waimai_zh", "wisesight_th"), 3_000
_LONGEST_COMMENT = 280


class Input(NamedTuple):
    role: str  # its topic, less the prefix
    key: bytes
    value: bytes


def message_id(number: int) -> str:
    """Scattered, as UUIDs are. Ids in rising order would flatter an index on disk."""
    return f"{(number + 1) * 0x9E3779B97F4A7C15 % 2**64:016x}"


def repeated(rows: Rows) -> Callable[[int], tuple[str, str]]:
    return lambda number: rows[number % len(rows)]


def mixed_text(data: Path) -> Rows:
    """Short English, Chinese and Thai comments, four in five of them with one of `_ENDINGS`."""
    chance, rows = random.Random(0), []
    for name in _MIXED_SETS:
        short = [row for row in load(data, name) if len(row[0]) <= _LONGEST_COMMENT]
        rows += [(text + chance.choice(_ENDINGS), label) for text, label in short[:_ROWS_A_SET]]
    chance.shuffle(rows)
    return rows


class Traffic:
    """`row` gives the text and the label of the message with that number."""

    def __init__(self, row: Callable[[int], tuple[str, str]]):
        self.row = row
        self.encode: Callable[[dict[str, str]], bytes] = json.encode
        self.messages = self.labels = 0

    def labelled(self, count: int) -> Iterator[Input]:
        for _ in range(count):
            yield self._message(with_label=True)

    def unlabelled(self, count: int) -> Iterator[Input]:
        for _ in range(count):
            yield self._message(with_label=False)

    def with_feedback(self, count: int, numbers: Iterable[int] | None = None) -> Iterator[Input]:
        """A label after every tenth message: for a recent one, or for the next of `numbers`."""
        delay = FEEDBACK_DELAY if numbers is None else 0
        if numbers is None:
            numbers = range(self.messages, self.messages + count, ONE_IN)
        labels = self.feedback(numbers)
        for sent in range(1, count + 1):
            yield self._message(with_label=False)
            if sent > delay and sent % ONE_IN == 0:
                yield next(labels)
        yield from labels

    def feedback(self, numbers: Iterable[int]) -> Iterator[Input]:
        for number in numbers:
            self.labels += 1
            id, (_, label) = message_id(number), self.row(number)
            yield Input("feedback", id.encode(), self.encode({"id": id, "label": label}))

    def _message(self, with_label: bool) -> Input:
        id, (text, label) = message_id(self.messages), self.row(self.messages)
        self.messages += 1
        self.labels += with_label
        fields = {"id": id, "text": text} | ({"label": label} if with_label else {})
        return Input("messages", id.encode(), self.encode(fields))


SCENARIOS = {
    "every message labelled": Traffic.labelled,
    "one in ten labelled by feedback": Traffic.with_feedback,
}
