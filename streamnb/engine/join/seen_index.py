"""The learner's index of the seen topic: served messages and pending labels, by id, on disk.

Adding an entry twice changes nothing, so the topic may be read again from any earlier offset.
Throughout, `written` is the time at which an entry went into the topic.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import msgspec

from streamnb.engine.join.content import version_at
from streamnb.engine.log.lessons import FIRST, Label, Served
from streamnb.engine.log.seen import Entry, PendingLabel, Request, Seen, Settled
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.records.dead_letters import Original
from streamnb.engine.state.ledger import LabelState, MessageState
from streamnb.storage.block_store import SCHEMA, Block, BlockStore
from streamnb.storage.database import Database, json_list, seal, unseal

_SCHEMA = f"""{SCHEMA};
CREATE TABLE waiting (
    id TEXT, partition INTEGER, offset INTEGER, time INTEGER, written INTEGER, body BLOB NOT NULL,
    UNIQUE (id, partition, offset)
);
CREATE INDEX waiting_by_time ON waiting (time);
CREATE INDEX waiting_by_written ON waiting (written);
CREATE TABLE marks (second INTEGER PRIMARY KEY, offset INTEGER NOT NULL)
"""
# Of an id's edits, a label chooses among this many, so that endless edits cannot slow it.
LATEST_VERSIONS = 16
_ONE_LABEL = "id = ? AND partition = ? AND offset = ?"
_BYTES_A_TAKE = 8 * 1024 * 1024
_BLOCKS_A_LOOK_BACK = 500

_encode = msgspec.json.Encoder().encode
_decode_pending = msgspec.json.Decoder(PendingLabel).decode


class SeenBatch:
    def __init__(self, store: BlockStore[Seen], likely_ids: Collection[str]) -> None:
        self._store, self._first = store, store.look_up(likely_ids)
        found = [id for id, seen in self._first.items() if seen]
        self._unedited = set(found) - store.repeated(found)
        self._added: dict[str, Seen] = {}
        self._added_again: dict[str, list[Seen]] = {}

    def versions(self, id: str) -> list[Seen]:
        """The messages that had this id: the first, and the latest few."""
        first = self._first[id]
        found = [first] if first else []
        if first and id not in self._unedited:
            found += self._store.latest(id, LATEST_VERSIONS)
        if id in self._added:
            found += [self._added[id], *self._added_again.get(id, ())[-LATEST_VERSIONS:]]
        return found

    def find(self, id: str, time: int) -> Seen | None:
        """The message that a label of this time joins."""
        versions = self.versions(id)
        return (
            version_at(versions, time) if len(versions) > 1 else versions[0] if versions else None
        )

    def holder(self, id: str, labelled: MessageState | None) -> str | None:
        """The tenant whose id this is: the first to use it. `labelled` is from the ledger."""
        known: list[LabelState | Seen] = [*labelled.outputs.values()] if labelled else []
        return next(filter(None, (each.tenant for each in known + self.versions(id))), None)

    def is_intruder(self, entry: Seen | Label, labelled: MessageState | None) -> bool:
        """Whether another tenant holds its id. Feedback need not name its message's tenant."""
        is_named = isinstance(entry, Seen) or entry.origin == "message" or entry.tenant is not None
        return is_named and self.holder(entry.id, labelled) not in (None, entry.tenant)

    def add(self, seen: Seen) -> None:
        if self._added.setdefault(seen.id, seen) is not seen:
            self._added_again.setdefault(seen.id, []).append(seen)

    def store(self, written: int) -> None:
        self._store.append(self._added, written)
        # A block holds an id only once, so each further version goes into a further block.
        blocks: defaultdict[int, dict[str, Seen]] = defaultdict(dict)
        for id, versions in self._added_again.items():
            for number, seen in enumerate(versions):
                blocks[number][id] = seen
        for block in blocks.values():
            self._store.append(block, written)


class SeenIndex:
    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _SCHEMA)
        self._store = BlockStore(self._database, Seen, last_wins=False)
        self._read_notes()

    def _read_notes(self) -> None:
        self.pending_count: int = self._database.value("SELECT count(*) FROM waiting")
        # Requests for a rewrite, by offset. One takes many transactions, and must outlive them.
        self.requests = msgspec.convert(
            self._database.note("requests") or {}, dict[int, Request], str_keys=True
        )
        self.copied_before: int = self._database.note("copied") or 0  # 0 once it is trimmed
        self._assumed_through: int = self._database.note("assumed") or 0

    @contextmanager
    def batch(self, likely_ids: Collection[str], written: int) -> Iterator[SeenBatch]:
        """Any id may be found, and these are found faster. Additions are kept at the end."""
        batch = SeenBatch(self._store, likely_ids)
        yield batch
        batch.store(written)

    def blocks(self, after: int = 0) -> Iterator[Block[Seen]]:
        """The messages in order of arrival, from after the block with this number."""
        return self._store.blocks(after)

    def contents(self) -> Iterator[tuple[int, list[Entry]]]:
        """All the messages and then the pending labels, a few at a time, with their `written`."""
        for block in self._store.blocks(in_force_only=False):
            yield block.stamp, list(block.entries.values())
        query, row = "SELECT rowid, written, body FROM waiting WHERE rowid > ? LIMIT 1", 0
        while found := self._database.execute(query, (row,)).fetchone():
            row, written, body = found
            yield written, [_decode_pending(unseal(body))]

    def latest_served(self, count: int, output: str = FIRST) -> list[Served]:
        """Up to this many, oldest first. Fewer if they would take long to read."""
        found: list[Served] = []
        size, last = 0, self._store.last_number
        for number in range(last, max(last - _BLOCKS_A_LOOK_BACK, 0), -1):
            block = next(self.blocks(number - 1))
            if block.number != number or len(found) >= count or size >= _BYTES_A_TAKE:
                break
            found += filter(None, (x.served_for(output) for x in reversed(block.entries.values())))
            size += sum(len(seen.text) for seen in block.entries.values())
        return found[:count][::-1]

    def awaited(self, ids: Collection[str]) -> set[str]:
        """Those of the ids for which a label is pending."""
        query = "SELECT waiting.id FROM json_each(?) CROSS JOIN waiting ON waiting.id = value"
        rows = self._database.execute(query, (json_list(map(_key, ids)),))
        return {bytes.fromhex(key).decode() for (key,) in rows}

    def add_pending(self, pending: PendingLabel, written: int) -> None:
        label, body = pending.label, seal(_encode(pending))
        self.pending_count += self._database.execute(
            "INSERT OR IGNORE INTO waiting VALUES (?, ?, ?, ?, ?, ?)",
            (_key(label.id), label.partition, label.offset, label.time, written, body),
        ).rowcount

    def settle(self, settled: Settled) -> None:
        self.pending_count -= self._database.execute(
            f"DELETE FROM waiting WHERE {_ONE_LABEL}",
            (_key(settled.id), settled.partition, settled.offset),
        ).rowcount

    def pending_for(self, id: str) -> list[Label]:
        """Without their records, which may be large. `original` gives one when it is needed."""
        rows = self._database.execute("SELECT body FROM waiting WHERE id = ?", (_key(id),))
        return [_decode_pending(unseal(body)).label for (body,) in rows]

    def original(self, label: Label) -> Original:
        query = f"SELECT body FROM waiting WHERE {_ONE_LABEL}"
        body = self._database.value(query, _key(label.id), label.partition, label.offset)
        return _decode_pending(unseal(body)).original

    def overdue(self, time_before: int, written_by: int, limit: int) -> list[Label]:
        rows = self._database.execute(
            "SELECT body FROM waiting INDEXED BY waiting_by_time "
            "WHERE time < ? AND written <= ? ORDER BY time LIMIT ?",
            (time_before, written_by, limit),
        )
        return [_decode_pending(unseal(body)).label for (body,) in rows]

    def take_unassumed(self, written_by: int, most: int) -> list[Seen]:
        """About `most` of the next messages to arrive, up to the first that was written later."""
        taken: list[Seen] = []
        size = 0
        due = takewhile(lambda block: block.stamp <= written_by, self.blocks(self._assumed_through))
        for count, block in enumerate(due):
            taken += block.entries.values()
            self._assumed_through = block.number
            size += sum(len(seen.text) for seen in block.entries.values())
            if max(count, len(taken)) >= most or size >= _BYTES_A_TAKE:
                break
        return taken

    def mark(self, written: int, next_offset: int) -> None:
        """The topic before this offset was written by then. One mark a second is kept."""
        second = written // 1000 + 1
        self._database.execute("REPLACE INTO marks VALUES (?, ?)", (second, next_offset))

    def note_copied(self, before: int) -> None:
        """The topic has been written again up to this offset, and so may be trimmed there."""
        self.close_requests(before)
        self.copied_before = before

    def close_requests(self, before: int) -> None:
        self.requests = {at: each for at, each in self.requests.items() if at >= before}

    def forget(self, written_before: int, keep_unassumed: bool) -> bool:
        """Drop some messages written before then. True if there may be more to drop."""
        last = self._assumed_through if keep_unassumed else 2**62
        has_more = self._store.drop_before(written_before, last)
        self._assumed_through = min(self._assumed_through, self._store.last_number)
        return has_more

    def take_trim_offset(self, written_before: int) -> int | None:
        """An offset before which the topic holds nothing that the index still has."""
        value = self._database.value
        oldest_kept = value("SELECT min(written) FROM waiting"), self._store.first_stamp
        second = min([written_before, *(time for time in oldest_kept if time is not None)]) // 1000
        offset: int | None = value("SELECT max(offset) FROM marks WHERE second <= ?", second)
        if offset is None:
            return None
        self._database.execute("DELETE FROM marks WHERE second <= ?", (second,))
        return min([offset, *self.requests])

    def next_offset(self, spec: ModelSpec) -> int | None:
        """How far the topic is indexed; None if the index is new, or of no use under this spec."""
        owner, offset = self._database.note("holds") or (None, None)
        return offset if owner == _owner(spec) else None

    def save(self, spec: ModelSpec, next_offset: int | None) -> None:
        self._database.set_note("holds", (_owner(spec), next_offset))
        self._database.set_note("copied", self.copied_before)
        self._database.set_note("assumed", self._assumed_through)
        self._database.set_note("requests", self.requests)
        self._database.commit()

    def clear(self) -> None:
        self._database.clear()
        self._read_notes()

    def close(self) -> None:
        self._database.close()


def _owner(spec: ModelSpec) -> str:
    """An index from before an erasure may hold erased text, and must be built again."""
    return f"{spec.log_id}/{spec.erasures}" if spec.erasures else spec.log_id


def _key(id: str) -> str:
    """SQLite's JSON functions end a string at a NUL, which an id may hold."""
    return id.encode().hex()
