"""SQLite, as the ledger and the seen index use it: a cache of Kafka, safe to delete."""

import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import msgspec

# A file of another version is emptied, and filled again from Kafka.
SCHEMA_VERSION = 1
_IDS_A_QUERY = 512


class Database:
    """One open transaction at a time. Closing without `commit` rolls it back."""

    def __init__(self, path: Path | None, schema: str) -> None:
        """With no path, a temporary file that goes when it is closed."""
        self._path, self._schema = path, schema
        self._open()

    def _open(self) -> None:
        self._connection = sqlite3.connect(self._path or "")
        self.execute = self._connection.execute
        self.executemany = self._connection.executemany
        try:
            self._connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -48000;"
                "PRAGMA wal_autocheckpoint = 16000; PRAGMA journal_size_limit = 67108864;"
            )
            version = self.execute("PRAGMA user_version").fetchone()[0]
            if not version:
                self._connection.executescript(
                    f"BEGIN; CREATE TABLE notes (name TEXT PRIMARY KEY, value); {self._schema};"
                    f"PRAGMA user_version = {SCHEMA_VERSION}; COMMIT"
                )
        except sqlite3.Error:
            self.close()
            raise
        if version not in (0, SCHEMA_VERSION):
            self.clear()

    def clear(self) -> None:
        self.close()
        if self._path:
            delete_database(self._path)
        self._open()

    def note(self, name: str) -> Any:
        row = self.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return msgspec.json.decode(row[0]) if row else None

    def set_note(self, name: str, value: object) -> None:
        self.execute("REPLACE INTO notes VALUES (?, ?)", (name, msgspec.json.encode(value)))

    def select_among(self, query: str, ids: Collection[str]) -> Iterator[Any]:
        """The rows of `query`, whose `{}` stands for a list of the ids."""
        wanted: list[str | None] = list(ids)
        for start in range(0, len(wanted), _IDS_A_QUERY):
            chunk = wanted[start : start + _IDS_A_QUERY]
            # Padded to a power of two, so that a few prepared statements serve every size.
            size = 1 << (len(chunk) - 1).bit_length()
            chunk += [None] * (size - len(chunk))
            yield from self.execute(query.format("?," * (size - 1) + "?"), chunk)

    def commit(self) -> None:
        self._connection.commit()

    def close(self) -> None:
        self._connection.close()


def delete_database(path: Path) -> None:
    # The log goes first: left behind, it would be replayed into the next file of this name.
    for file in (path.with_name(f"{path.name}-wal"), path):
        file.unlink(missing_ok=True)
