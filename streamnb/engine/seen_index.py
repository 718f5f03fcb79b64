"""The learner's index of the seen topic: served messages and waiting labels, by id, on disk.

Adding an entry twice changes nothing, so the topic may be read again from any earlier offset.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from streamnb.engine.database import Database
from streamnb.engine.seen import Seen, Settled, Waiting

_SCHEMA = """
CREATE TABLE messages (
    arrival INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, written INTEGER, body BLOB NOT NULL
);
CREATE TABLE waiting (
    id TEXT, partition INTEGER, offset INTEGER, time INTEGER, written INTEGER, body BLOB NOT NULL,
    UNIQUE (id, partition, offset)
);
CREATE INDEX waiting_by_time ON waiting (time);
CREATE INDEX waiting_by_written ON waiting (written);
CREATE TABLE marks (second INTEGER PRIMARY KEY, offset INTEGER NOT NULL)
"""
_ROWS_A_SWEEP = 2_000

_encode = msgspec.json.Encoder().encode
_decode_seen = msgspec.json.Decoder(Seen).decode
_decode_waiting = msgspec.json.Decoder(Waiting).decode


class SeenIndex:
    """Used a batch at a time, like the ledger. `written` is when an entry went into the topic."""

    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _SCHEMA)
        self.messages: dict[str, Seen] = {}  # those loaded or added in this batch
        self._added: list[tuple[str, int, bytes]] = []
        self._read_totals()

    def _read_totals(self) -> None:
        self.waiting_count: int = self._value("SELECT count(*) FROM waiting")
        self._assumed_through: int = self._database.note("assumed") or 0

    def load(self, ids: Collection[str]) -> None:
        query = "SELECT id, body FROM messages WHERE id IN ({})"
        for id, body in self._database.select_among(query, ids):
            self.messages[id] = _decode_seen(body)

    def add(self, seen: Seen, written: int) -> bytes:
        """The first message with an id stays. Returns the entry as JSON."""
        body = _encode(seen)
        self.messages.setdefault(seen.id, seen)
        self._added.append((seen.id, written, body))
        return body

    def flush(self) -> None:
        if self._added:
            insert = "INSERT OR IGNORE INTO messages VALUES (NULL, ?, ?, ?)"
            self._database.executemany(insert, self._added)
        self._added.clear()
        self.messages.clear()

    def awaited(self, ids: Collection[str]) -> set[str]:
        """Those of the ids for which a label is waiting."""
        query = "SELECT id FROM waiting WHERE id IN ({})"
        return {id for (id,) in self._database.select_among(query, ids)}

    def wait(self, waiting: Waiting, written: int) -> None:
        lesson = waiting.lesson
        self.waiting_count += self._database.execute(
            "INSERT OR IGNORE INTO waiting VALUES (?, ?, ?, ?, ?, ?)",
            (lesson.id, lesson.partition, lesson.offset, lesson.time, written, _encode(waiting)),
        ).rowcount

    def settle(self, settled: Settled) -> None:
        self.waiting_count -= self._database.execute(
            "DELETE FROM waiting WHERE id = ? AND partition = ? AND offset = ?",
            (settled.id, settled.partition, settled.offset),
        ).rowcount

    def waiting_for(self, id: str) -> list[Waiting]:
        rows = self._database.execute("SELECT body FROM waiting WHERE id = ?", (id,))
        return [_decode_waiting(body) for (body,) in rows]

    def overdue(self, time_before: int, written_by: int, limit: int) -> list[Waiting]:
        rows = self._database.execute(
            "SELECT body FROM waiting INDEXED BY waiting_by_time "
            "WHERE time < ? AND written <= ? ORDER BY time LIMIT ?",
            (time_before, written_by, limit),
        )
        return [_decode_waiting(body) for (body,) in rows]

    def take_unassumed(self, written_by: int) -> list[Seen]:
        """The next messages in order of arrival, up to the first that was written later."""
        rows = self._database.execute(
            "SELECT arrival, written, body FROM messages "
            "WHERE arrival > ? ORDER BY arrival LIMIT ?",
            (self._assumed_through, _ROWS_A_SWEEP),
        )
        taken = []
        for arrival, written, body in rows:
            if written > written_by:
                break
            taken.append(_decode_seen(body))
            self._assumed_through = arrival
        rows.close()
        return taken

    def mark(self, written: int, next_offset: int) -> None:
        """The topic before this offset was written by then. One mark a second is kept."""
        second = written // 1000 + 1
        self._database.execute("REPLACE INTO marks VALUES (?, ?)", (second, next_offset))

    def forget(self, written_before: int, keep_unassumed: bool) -> bool:
        """Drop some messages written before then. True if there may be more to drop."""
        last = self._assumed_through if keep_unassumed else 2**62
        dropped = self._database.execute(
            "DELETE FROM messages WHERE written < ? AND arrival IN "
            "(SELECT arrival FROM messages WHERE arrival <= ? ORDER BY arrival LIMIT ?)",
            (written_before, last, _ROWS_A_SWEEP),
        ).rowcount
        # SQLite numbers rows on from the highest that is left.
        highest = self._value("SELECT max(arrival) FROM messages") or 0
        self._assumed_through = min(self._assumed_through, highest)
        return dropped == _ROWS_A_SWEEP

    def take_trim_offset(self, written_before: int) -> int | None:
        """An offset before which the topic holds nothing that the index still has."""
        oldest_kept = (
            self._value("SELECT min(written) FROM waiting"),
            self._value("SELECT (SELECT written FROM messages ORDER BY arrival LIMIT 1)"),
        )
        second = min([written_before, *(time for time in oldest_kept if time is not None)]) // 1000
        offset: int | None = self._value("SELECT max(offset) FROM marks WHERE second <= ?", second)
        if offset is not None:
            self._database.execute("DELETE FROM marks WHERE second <= ?", (second,))
        return offset

    def next_offset(self, log_id: str) -> int | None:
        """How far the topic is indexed; None if the index is new, or another log's."""
        held_id, offset = self._database.note("holds") or (None, None)
        return offset if held_id == log_id else None

    def save(self, log_id: str, next_offset: int) -> None:
        self._database.set_note("holds", (log_id, next_offset))
        self._database.set_note("assumed", self._assumed_through)
        self._database.commit()

    def clear(self) -> None:
        self._database.clear()
        self._read_totals()

    def close(self) -> None:
        self._database.close()

    def _value(self, query: str, *arguments: int) -> Any:
        return self._database.execute(query, arguments).fetchone()[0]
