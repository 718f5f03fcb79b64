"""The demo's traffic: rows at a steady rate, with late labels for some of them."""

import itertools
import random
import secrets
from collections.abc import Iterator
from typing import NamedTuple

from streamnb.cli.demo.tickets import tickets
from streamnb.cli.files.row import Row

FEEDBACK_DELAY = 50  # messages
LABELLED_SHARE = 0.7

_USUAL_RATE = 100.0  # messages a second
_SLOWEST, _FASTEST = 20.0, 2000.0
# A short demo speeds up to fit this many, which is enough to learn, drift and recover.
_FEWEST_GENERATED = 4000


class Traffic(NamedTuple):
    rows: Iterator[Row]
    rate: float
    total: int | None
    change_every: int | None = None  # rows between changes of concept, if generated

    def with_feedback(self) -> Iterator[tuple[Row, bool]]:
        """Each row, and whether its label is sent. A user's file keeps all of its labels."""
        chance = random.Random(1)
        for row in self.rows:
            yield row, self.change_every is None or chance.random() < LABELLED_SHARE

    def changes_before(self, row: Row) -> bool:
        return bool(self.change_every and row.line > 1 and (row.line - 1) % self.change_every == 0)


def generated(duration: float, *, forever: bool) -> Traffic:
    half = round(max(duration * _USUAL_RATE, _FEWEST_GENERATED) / 2)
    # Ids differ from run to run, because a service counts one id once.
    rows = tickets(f"demo-{secrets.token_hex(3)}", half)
    total = None if forever else 2 * half
    return Traffic(itertools.islice(rows, total), min(2 * half / duration, _FASTEST), total, half)


def from_file(rows: Iterator[Row], total: int | None, duration: float) -> Traffic:
    """The whole file in about this time, or as much of it as fits."""
    rate = _USUAL_RATE if total is None else min(max(total / duration, _SLOWEST), _FASTEST)
    fits = max(round(rate * duration), 1)
    return Traffic(itertools.islice(rows, fits), rate, total and min(total, fits))
