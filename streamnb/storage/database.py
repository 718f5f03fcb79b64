"""SQLite, as the ledger and the seen index use it: a cache of Kafka, safe to delete."""

import sqlite3
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec

from streamnb.background import in_background

# A file of another version is emptied, and filled again from Kafka.
SCHEMA_VERSION = 4
_CHECKSUM_BYTES = 4


class DamagedError(sqlite3.DatabaseError):
    """Damage that SQLite itself cannot see."""


class Database:
    """One open transaction at a time. Closing without `commit` rolls it back."""

    def __init__(self, path: Path | None, schema: str) -> None:
        """With no path, a temporary file that goes when it is closed."""
        self._path, self._schema = path, schema
        self._open()

    def _open(self) -> None:
        self._connection = sqlite3.connect(self._path or "", check_same_thread=False)
        self._running: Future[sqlite3.Cursor] | None = None
        try:
            self._connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -48000;"
                "PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 4194304;"
            )
            version = self.execute("PRAGMA user_version").fetchone()[0]
            if not version:
                self._connection.executescript(
                    f"BEGIN; CREATE TABLE notes (name TEXT PRIMARY KEY, value); {self._schema};"
                    f"PRAGMA user_version = {SCHEMA_VERSION}; COMMIT"
                )
        except BaseException:
            self.close()
            raise
        if version not in (0, SCHEMA_VERSION):
            self.clear()

    def execute(self, query: str, arguments: Sequence[object] = ()) -> sqlite3.Cursor:
        return self._idle_connection().execute(query, arguments)

    def executemany(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        self._idle_connection().executemany(query, rows)

    def execute_in_background(self, query: str, arguments: Sequence[object]) -> None:
        """The next call waits for it, and raises its error if it had one."""
        self._running = in_background(self._idle_connection().execute, query, arguments)

    def _idle_connection(self) -> sqlite3.Connection:
        if self._running:
            # After an error it stays set, so that nothing can commit without this statement.
            self._running.result()
            self._running = None
        return self._connection

    def clear(self) -> None:
        self.close()
        if self._path:
            delete_database(self._path)
        self._open()

    def value(self, query: str, *arguments: object) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(query, arguments).fetchone()
        return row[0] if row else None

    def note(self, name: str) -> Any:
        note = self.value("SELECT value FROM notes WHERE name = ?", name)
        return note and msgspec.json.decode(unseal(note))

    def set_note(self, name: str, value: object) -> None:
        self.execute("REPLACE INTO notes VALUES (?, ?)", (name, seal(msgspec.json.encode(value))))

    def commit(self) -> None:
        self._idle_connection().commit()

    def close(self) -> None:
        wait([self._running] if self._running else [])
        self._connection.close()


def seal(body: bytes) -> bytes:
    """Add a checksum. One changed letter in a stored text would give this worker another model."""
    return body + crc32(body).to_bytes(_CHECKSUM_BYTES)


def unseal(stored: bytes | None) -> memoryview:
    if isinstance(stored, bytes):
        body = memoryview(stored)[:-_CHECKSUM_BYTES]
        if stored[-_CHECKSUM_BYTES:] == crc32(body).to_bytes(_CHECKSUM_BYTES):
            return body
    raise DamagedError("an entry is missing, or fails its checksum")


def json_list(values: Iterable[object]) -> str:
    """An argument for `json_each`, through which one statement takes a whole batch."""
    return msgspec.json.encode(list(values)).decode()


def delete_database(path: Path) -> None:
    # Delete the write-ahead log first. If it were left, SQLite would apply it to the next file.
    for file in (path.with_name(f"{path.name}-wal"), path):
        file.unlink(missing_ok=True)
