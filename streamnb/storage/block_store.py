"""Entries on disk, only ever appended, and found by id.

A database row for each entry would take a third of the time that a message costs. So entries are
compressed together in blocks, and the index holds only a hash of the id and the block's number.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count, repeat
from typing import Generic, NamedTuple, TypeVar
from zlib import crc32

import msgspec
import numpy as np
import zstandard
from numpy.typing import ArrayLike

from streamnb.storage.database import Database, json_list, seal, unseal

Entry = TypeVar("Entry")

SCHEMA = """
CREATE TABLE blocks (number INTEGER PRIMARY KEY, stamp INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE places (hash INTEGER, block INTEGER, PRIMARY KEY (hash, block)) WITHOUT ROWID
"""
BLOCKS_A_SWEEP = 250
# A larger block shrinks more, and takes longer to open for one entry.
_ENTRIES_A_BLOCK = 32
_MANY = 256  # entries, whose index rows are worth a second thread
_PREFETCH_BYTES = 16 * 1024 * 1024
# The index rows of a batch go to SQLite as one list of integers, which is the fastest way in. Each
# holds an id's hash, and below it the distance of its block from the batch's first.
_DISTANCE_BITS = 24
_PLACES = f"SELECT value >> {_DISTANCE_BITS}, ? + value % {1 << _DISTANCE_BITS} FROM json_each(?)"

_encode = msgspec.msgpack.Encoder().encode
_decode_block = msgspec.msgpack.Decoder(tuple[list[str], list[msgspec.Raw]]).decode


class Block(NamedTuple, Generic[Entry]):
    number: int
    stamp: int
    entries: dict[str, Entry]


class Lookup(dict[str, Entry | None]):
    """Each id's entry, or None. One that was not fetched beforehand is fetched when asked for."""

    def __init__(self, store: "BlockStore[Entry]", fetched: Mapping[str, Entry | None]) -> None:
        super().__init__(fetched)
        self._store = store

    def __missing__(self, id: str) -> Entry | None:
        entry = self[id] = self._store.find([id]).get(id)
        return entry


class BlockStore(Generic[Entry]):
    """Of the entries with one id, either the first or the last is in force."""

    def __init__(self, database: Database, kind: type[Entry], *, last_wins: bool) -> None:
        self._database = database
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._order = "DESC" if last_wins else "ASC"
        self._compress = zstandard.ZstdCompressor(1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    @property
    def last_number(self) -> int:
        """Once the last block is dropped, its number is used again."""
        return self._database.value("SELECT max(number) FROM blocks") or 0

    @property
    def first_stamp(self) -> int | None:
        stamp: int | None = self._database.value("SELECT stamp FROM blocks ORDER BY number LIMIT 1")
        return stamp

    def append(self, entries: Mapping[str, Entry], stamp: int) -> None:
        if not entries:
            return
        ids, bodies, first = list(entries), list(entries.values()), self.last_number + 1
        parts = [slice(i, i + _ENTRIES_A_BLOCK) for i in range(0, len(ids), _ENTRIES_A_BLOCK)]
        blocks = (seal(self._compress(_encode((ids[part], bodies[part])))) for part in parts)
        self._database.executemany(
            "INSERT INTO blocks (number, body, stamp) VALUES (?, ?, ?)",
            zip(count(first), blocks, repeat(stamp)),
        )
        places = _places(ids, np.arange(len(ids)) // _ENTRIES_A_BLOCK)
        database = self._database
        execute = database.execute_in_background if len(ids) > _MANY else database.execute
        execute(f"INSERT OR IGNORE INTO places {_PLACES}", (first, places))

    def find(self, ids: Collection[str]) -> dict[str, Entry]:
        return {id: self._decode(body) for id, _, body in self._locate(ids)}

    def look_up(self, likely_ids: Collection[str]) -> Lookup[Entry]:
        """Fetch these ids in one query, or as many of them as fit in a few megabytes."""
        found: dict[str, Entry | None] = {}
        size = 0
        for id, _, body in self._locate(likely_ids):
            found[id] = self._decode(body)
            if (size := size + len(body)) > _PREFETCH_BYTES:
                return Lookup(self, found)
        return Lookup(self, dict.fromkeys(likely_ids) | found)

    def repeated(self, ids: Sequence[str]) -> set[str]:
        """Those that may have more than one entry."""
        second = "SELECT 1 FROM places WHERE hash = value LIMIT 1 OFFSET 1"
        query = f"SELECT key FROM json_each(?) WHERE EXISTS ({second})"
        rows = self._database.execute(query, (json_list(_hashes(ids)),)) if ids else ()
        return {ids[position] for (position,) in rows}

    def latest(self, id: str, count: int) -> list[Entry]:
        """The id's last few entries, in order, whether or not they are in force."""
        query = "SELECT block FROM places WHERE hash = ? ORDER BY block DESC LIMIT ?"
        numbers = self._database.execute(query, (*_hashes([id]), count)).fetchall()
        blocks = (self._read(number) for (number,) in reversed(numbers))
        return [self._decode(block[id]) for block in blocks if id in block]

    def blocks(self, after: int = 0, *, in_force_only: bool = True) -> Iterator[Block[Entry]]:
        """In order."""
        query = "SELECT number, stamp, body FROM blocks WHERE number > ? ORDER BY number LIMIT 1"
        while row := self._database.execute(query, (after,)).fetchone():
            after, stamp, body = row
            ids = here = self._open(body)
            if in_force_only:
                here = {id: body for id, number, body in self._locate(ids) if number == after}
            yield Block(after, stamp, {id: self._decode(here[id]) for id in ids if id in here})

    def drop_before(self, stamp: int, last_number: int) -> bool:
        """Drop some of the first blocks. True if there may be more to drop."""
        return self._drop("stamp < ? AND number <= ?", "ASC", stamp, last_number)

    def drop_after(self, stamp: int) -> None:
        while self._drop("stamp > ?", "DESC", stamp):
            pass

    def _drop(self, condition: str, order: str, *arguments: int) -> bool:
        rows = self._database.execute(
            f"SELECT number, body FROM blocks WHERE {condition} AND number IN "
            f"(SELECT number FROM blocks ORDER BY number {order} LIMIT {BLOCKS_A_SWEEP})",
            arguments,
        )
        if ids := {number: list(self._open(body)) for number, body in rows}:
            first = min(ids)
            held = [(id, number - first) for number in ids for id in ids[number]]
            self._database.execute(
                f"DELETE FROM places WHERE (hash, block) IN ({_PLACES})",
                (first, _places(*zip(*held, strict=True))),
            )
            self._database.executemany("DELETE FROM blocks WHERE number = ?", zip(ids))
        return len(ids) == BLOCKS_A_SWEEP

    def _locate(self, ids: Collection[str]) -> Iterator[tuple[str, int, msgspec.Raw]]:
        """Each id that is held, with the block and the body of its entry in force.

        A body keeps its whole block in memory, so decode it at once.
        """
        if not ids:
            return
        wanted, read = list(ids), lru_cache(1)(self._read)
        places = f"SELECT block FROM places WHERE hash = {{}} ORDER BY block {self._order}"
        rows = self._database.execute(
            f"SELECT ({places.format('value')} LIMIT 1) AS block, key "
            "FROM json_each(?) WHERE block NOT NULL",
            (json_list(_hashes(wanted)),),
        )
        for number, position in sorted(rows):
            id = wanted[position]
            if id not in read(number):  # that block holds another id with the same hash
                others = self._database.execute(places.format("?"), (*_hashes([id]),))
                number = next((other for (other,) in others if id in read(other)), None)
            if number:
                yield id, number, read(number)[id]

    def _read(self, number: int) -> dict[str, msgspec.Raw]:
        return self._open(self._database.value("SELECT body FROM blocks WHERE number = ?", number))

    def _open(self, block: bytes | None) -> dict[str, msgspec.Raw]:
        return dict(zip(*_decode_block(self._decompress(unseal(block))), strict=True))


def _hashes(ids: Iterable[str]) -> Iterator[int]:
    return map(crc32, map(str.encode, ids))


def _places(ids: Iterable[str], distances: ArrayLike) -> str:
    """Sorted, so that SQLite passes over its index once."""
    hashes = np.fromiter(_hashes(ids), np.int64)
    return json_list(np.sort(hashes << _DISTANCE_BITS | np.asarray(distances)).tolist())
