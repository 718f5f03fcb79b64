"""The learner's work around the engine: its two inputs, requests, and snapshots."""

from collections.abc import Generator
from contextlib import ExitStack, closing

from msgspec.structs import replace

from streamnb.engine.join.learner import Learner
from streamnb.engine.log import batches
from streamnb.engine.log.seen import Entry, Request
from streamnb.engine.output import Output
from streamnb.engine.state.specs import next_specs
from streamnb.migrations.records import readable
from streamnb.service.context import WorkerContext
from streamnb.service.io.feeds import Feed
from streamnb.service.io.offsets import Offsets, inputs_of
from streamnb.service.io.outbox import Outbox
from streamnb.service.leader.housekeeping import Housekeeping
from streamnb.service.leader.rewriting.base import Rewrite
from streamnb.service.leader.rewriting.generation import LogRewrite
from streamnb.service.leader.rewriting.seen import SeenRewrite
from streamnb.service.timers import Every
from streamnb.wire import Outgoing, Record

_SEEN_BYTES_A_STEP = 1024 * 1024
# Requests for a generation that come within this time share one.
_GATHERING = 1.0


class LearnerRole:
    """Lasts from the end of a takeover until the assignment or the spec changes."""

    def __init__(
        self,
        context: WorkerContext,
        learner: Learner,
        seen: Feed,
        offsets: Offsets,
        resources: ExitStack,
    ) -> None:
        self.learner, self.seen = learner, seen
        self._context, self._offsets = context, offsets
        self._input = inputs_of(context.settings).feedback
        reader = context.transport.reader(self._input.topic)
        self.feedback = resources.enter_context(closing(Feed(reader, is_feedback=True)))
        self.housekeeping = Housekeeping(context, learner, offsets, seen, self.feedback)
        self._partitions_timer = Every(5.0)
        self._requested_at: float | None = None
        self._snapshot: Generator[Outgoing, None, None] | None = None
        resources.callback(self._end_snapshot)

    @property
    def has_more(self) -> bool:
        """Work is at hand, so the worker should not wait for messages."""
        return self.housekeeping.has_more or self.seen.held > 0 or self.is_writing_snapshot

    @property
    def is_writing_snapshot(self) -> bool:
        return self._snapshot is not None

    def add_feedback_partitions(self) -> bool:
        """False while their offsets are in doubt."""
        partitions = set(self._context.transport.offset_ranges(self._input.topic))
        if new := partitions - self.feedback.partitions:
            offsets = self._offsets.resume(self._input, new, self.learner.state.spec)
            if offsets is None:
                return False
            self.feedback.assign(self.feedback.positions() | offsets)
        return True

    def take_handed_over(self, output: Output, now: float) -> None:
        """Act on some of what other workers and commands have written to the seen topic."""
        self.seen.fill(0, now)
        if records := self.seen.take_bytes(_SEEN_BYTES_A_STEP, _size_to_read):
            now_ms = round(now * 1000)
            handed_over = [(record.offset, _entries_to_read(record)) for record in records]
            taken = self.learner.take_handed_over(handed_over, output, now_ms)
            self.seen.give_back(records[taken:])
            self.learner.index.mark(now_ms, self.seen.positions()[0])

    def before_commit(self, output: Output, outbox: Outbox, now: float) -> None:
        self.housekeeping.before_commit(output, now)
        self._answer_requests(output, now)
        if chunk := self._next_snapshot_chunk(now):
            outbox.queued[self._context.settings.topics.snapshots].append(chunk)

    def after_commit(self, now: float) -> None:
        self.housekeeping.after_commit(now)
        if self._partitions_timer.due(now):
            self.add_feedback_partitions()

    def rewrite_due(self, now: float) -> type[Rewrite] | None:
        if self.is_writing_snapshot:
            return None
        if not (requests := self.learner.index.requests.values()):
            self._requested_at = None
            return LogRewrite if self.housekeeping.is_log_past_its_bounds(now) else None
        if not any(request.needs_generation for request in requests):
            return SeenRewrite
        self._requested_at = self._requested_at or now
        return LogRewrite if abs(now - self._requested_at) >= _GATHERING else None

    def _answer_requests(self, output: Output, now: float) -> None:
        state, requests = self.learner.state, []
        spec, version = state.spec, state.version
        for offset, request in output.requests:
            if request.needs_rewrite:
                self.learner.index.requests[offset] = request
            else:
                requests.append(request)
        if 0 < spec.first_rows_end <= self.seen.positions()[0]:
            spec = replace(spec, first_rows_end=0)
            if not requests:  # the model stays as it is, and so does its version
                requests, version = [Request()], version - 1
        output.specs += next_specs(spec, state.sequence, version, requests, round(now * 1000))

    def _end_snapshot(self) -> None:
        snapshot, self._snapshot = self._snapshot, None
        if snapshot:
            snapshot.close()

    def _next_snapshot_chunk(self, now: float) -> Outgoing | None:
        context, spec = self._context, self.learner.state.spec
        saved = context.checkpointer.saved
        is_of_spec = saved is not None and saved.spec == spec.sequence
        if saved and not self._snapshot and is_of_spec and context.snapshots.is_due(saved, now):
            self._snapshot = context.snapshots.publish(saved)
        chunk = next(self._snapshot, None) if self._snapshot else None
        if chunk is None:
            self._end_snapshot()
        return chunk


def _size_to_read(record: Record) -> int:
    return batches.unpacked_size(record) if record.key == batches.TO_LEARNER else 0


def _entries_to_read(record: Record) -> list[Entry]:
    pieces = readable([record] if record.key == batches.TO_LEARNER else [])
    return [entry for piece in pieces for entry in batches.unpack_seen(piece)]
