"""After an erasure, the learner writes its index back to the seen topic, and deletes the rest.

The index holds all that is still needed of the topic so far: the waiting messages and labels, less
the erased ones, with no requests and no rows of `train`. Nobody acts on the copies. Only an index
that is filled from nothing reads them, and an entry that it meets twice changes nothing. So an
attempt that is cut short is harmless, and the next learner starts again.
"""

from collections.abc import Iterator

from streamnb.engine.log import batches
from streamnb.engine.log.seen import Entry
from streamnb.service.leader.rewriting import base
from streamnb.wire import Outgoing

# Entries that were written this close together share a record, and count as written with its last.
_TOGETHER_MS = 5_000
_ENTRIES_TOGETHER, _RECORDS_A_STEP = 64, 200


class SeenRewrite(base.Rewrite):
    def _work(self) -> base.Steps:
        size = count = 0
        for record in self._copies():
            self._outbox.queued[self._topics.seen].append(record)
            size, count = size + batches.json_size(record[1]), count + 1
            if size >= base.BYTES_A_STEP or count >= _RECORDS_A_STEP:
                size = count = 0
                yield
        key = b"%b%d" % (batches.COPIES_END, self._seen_position)
        self._outbox.queued[self._topics.seen].append((key, batches.compress(b"[]"), None))
        yield
        self._learner.index.note_copied(self._seen_position)

    def _copies(self) -> Iterator[Outgoing]:
        held: list[Entry] = []
        first = last = 0
        for written, entries in self._learner.index.contents():
            if held and (len(held) >= _ENTRIES_TOGETHER or abs(written - first) > _TOGETHER_MS):
                yield from self._pack(held, last)
                held = []
            first, last = (first, max(last, written)) if held else (written, written)
            held += entries
        yield from self._pack(held, last)

    def _pack(self, entries: list[Entry], written: int) -> list[Outgoing]:
        key = b"%b%d" % (batches.COPY, written)
        return batches.pack_seen(key, entries, self._outbox.packed_bytes)
