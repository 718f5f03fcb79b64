"""The order in which `train` teaches a file's rows.

What a row teaches depends a little on the rows before it, and a file sorted by label teaches
badly. So rows are mixed, unless their times show in what order they really came.
"""

import hashlib
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from streamnb.cli.files.row import Row
from streamnb.errors import StreamnbError

NumberedRow = tuple[int, Row]  # with its place in the file

_DATED_SHARE = 0.9
_SHORTEST_HISTORY_MS = 60_000  # times closer than this only show when the file was written
_IMPORT_ROWS = 100  # more rows than this with one time came in a batch, whose order means nothing
_FEWEST_ROWS_A_RUN = 20
_MAX_COUNTED_LABELS = 10_000

_MIXED = "place, number"
_OLDEST_FIRST = f"ts, iif(count(*) OVER (PARTITION BY ts) > {_IMPORT_ROWS}, place, 0), number"


def in_training_order(rows: Iterable[NumberedRow], *, always_mix: bool) -> Iterator[NumberedRow]:
    """Reads every row before it gives the first."""
    try:
        # A temporary file, so that memory does not grow with the input.
        with closing(sqlite3.connect("")) as db:
            _hold(db, rows)
            order = _MIXED if always_mix or not _show_a_history(db) else _OLDEST_FIRST
            # Sorting only the numbers keeps a second copy of the texts off the disk.
            for (number,) in db.execute(f"SELECT number FROM rows ORDER BY {order}"):
                found = db.execute("SELECT row FROM rows WHERE number = ?", (number,))
                yield number, pickle.loads(found.fetchone()[0])
    except sqlite3.OperationalError as error:
        raise StreamnbError(
            f"cannot hold the rows in a temporary file ({error}); point TMPDIR at a folder with"
            " room for them, or give --keep-order"
        ) from None


class Runs:
    """Notices labels that come in a few long runs, as they do in a sorted file."""

    def __init__(self) -> None:
        self._labels: set[str | None] = set()
        self._last: str | None = None
        self._rows = self._runs = 0

    def see(self, label: str | None) -> None:
        self._rows += 1
        if label != self._last:
            self._runs += 1
            self._last = label
            if len(self._labels) < _MAX_COUNTED_LABELS:
                self._labels.add(label)

    @property
    def are_sorted(self) -> bool:
        # Three runs a class allow for sorted files joined end to end, and for a few strays.
        most = min(3 * len(self._labels), self._rows / _FEWEST_ROWS_A_RUN)
        return 1 < self._runs <= most


def _hold(db: sqlite3.Connection, rows: Iterable[NumberedRow]) -> None:
    db.execute("CREATE TABLE rows (number INTEGER PRIMARY KEY, place, ts, label, respelt, row)")
    db.executemany(
        "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)",
        (
            (number, _place(row), row.ts, row.main_label, bool(row.spelling), pickle.dumps(row))
            for number, row in rows
        ),
    )
    # A class keeps the first spelling that is learnt, which must be the file's first.
    db.execute(
        "UPDATE rows SET place = 0 WHERE number IN"
        " (SELECT min(number) FROM rows GROUP BY label HAVING max(respelt))"
    )


def _show_a_history(db: sqlite3.Connection) -> bool:
    found = db.execute("SELECT count(*), count(ts), max(ts) - min(ts) FROM rows")
    rows, dated, span = found.fetchone()
    if not dated or dated < _DATED_SHARE * rows or span < _SHORTEST_HISTORY_MS:
        return False
    runs, moved, previous = Runs(), False, 0
    for number, label in db.execute(f"SELECT number, label FROM rows ORDER BY {_OLDEST_FIRST}"):
        runs.see(label)
        moved, previous = moved or number < previous, number
    # Rows are never moved into an order that is sorted by label.
    return not (moved and runs.are_sorted)


def _place(row: Row) -> int:
    """From the id alone, so that a file gives the same order however it was sorted."""
    return 1 + int.from_bytes(hashlib.blake2b(row.id.encode(), digest_size=7).digest())
