"""Brings a new learner's index up to the end of the seen topic, a little at a time."""

from streamnb.engine.join.seen_index import SeenIndex
from streamnb.engine.log import batches
from streamnb.engine.log.seen import PendingLabel, Request, Seen, Settled
from streamnb.engine.state.ledger import MessageState
from streamnb.engine.state.model_state import ModelState
from streamnb.service.context import WorkerContext
from streamnb.service.io.feeds import Feed
from streamnb.service.timers import Every
from streamnb.wire import Record

_BYTES_A_STEP = 4 * 1024 * 1024


class IndexFiller:
    """An empty index reads the topic twice: first for the copies that an erasure left, which are
    older than the records around them, and then for the rest.
    """

    def __init__(
        self,
        context: WorkerContext,
        seen: Feed,
        index: SeenIndex,
        state: ModelState,
        resume_at: int,
    ) -> None:
        """`resume_at` is the first offset on which no learner has acted."""
        self._clock, self._seen, self._index = context.clock, seen, index
        self._has_tenants = bool(context.settings.tenant_field)
        self._state, self._resume_at = state, resume_at
        generation = state.spec.generation
        self._requests_done_before = generation.requests_before if generation else 0
        self._held = held = context.transport.offset_ranges(context.settings.topics.seen)[0]
        start, self._reads_copies = index.next_offset(state.spec), False
        if start is None or not held.start <= start <= resume_at:
            index.clear()
            start, self._reads_copies = held.start, state.spec.erasures > 0
        seen.assign({0: start})
        self._written, self._save_timer = 0, Every(2.0)

    def advance(self) -> bool:
        """True once the index is whole."""
        index, seen, now = self._index, self._seen, self._clock()
        if seen.positions()[0] >= self._held.end:
            if not self._reads_copies:
                index.close_requests(self._requests_done_before)
                return True
            self._reads_copies = False
            seen.assign({0: self._held.start})
        seen.fill(0, now)
        for record in seen.take_stored(_BYTES_A_STEP):
            written = batches.number_after(batches.COPY, record)
            if written is not None and self._reads_copies:
                self._add(record, written)
            elif not self._reads_copies:
                self._read(record, round(now * 1000), is_copy=written is not None)
        if self._save_timer.due(now):
            reached = None if self._reads_copies else min(seen.positions()[0], self._resume_at)
            index.save(self._state.spec, reached)
        return False

    def _read(self, record: Record, now: int, is_copy: bool) -> None:
        # The clock of the worker that wrote it may have been wrong.
        self._written = max(self._written, min(record.timestamp, now))
        is_acted_on = record.offset < self._resume_at
        if is_acted_on:
            self._index.mark(self._written, record.offset + 1)
        if (before := batches.number_after(batches.COPIES_END, record)) is not None:
            self._index.note_copied(before)
        elif not is_copy and (is_acted_on or record.key == batches.FROM_LEARNER):
            self._add(record, self._written)

    def _add(self, record: Record, written: int) -> None:
        index, is_erased = self._index, self._state.is_erased
        # A request that was carried out must not bring its phrases back to the disk.
        is_open = record.offset >= self._requests_done_before
        entries = batches.unpack_seen(record)
        owned = [entry.id for entry in entries if self._has_tenants and type(entry) is Seen]
        assert self._state.ledger is not None
        labelled = self._state.ledger.look_up(owned)
        with index.batch(owned, written) as messages:
            for entry in entries:
                if type(entry) is Seen and not is_erased(entry.id):
                    # The learner refused a message whose id another tenant held.
                    if not (
                        owned and messages.is_intruder(entry, _by_then(entry, labelled[entry.id]))
                    ):
                        messages.add(entry)
                elif type(entry) is PendingLabel and not is_erased(entry.label.id):
                    index.add_pending(entry, written)
                elif type(entry) is Settled:
                    index.settle(entry)
                elif type(entry) is Request and entry.needs_rewrite and is_open:
                    index.requests[record.offset] = entry


def _by_then(seen: Seen, labelled: MessageState | None) -> MessageState | None:
    """The ledger is today's. A message with no tenant may be from before its id had one."""
    labels = labelled.outputs.values() if labelled else ()
    return labelled if seen.tenant or any(each.taught_at <= seen.time for each in labels) else None
