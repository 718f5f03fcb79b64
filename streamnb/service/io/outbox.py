"""Commits the engine's output and the offsets behind it as one Kafka transaction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from streamnb.engine.log import batches
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.output import Output
from streamnb.service.context import WorkerContext
from streamnb.service.io.offsets import Input
from streamnb.service.io.positions import position_records
from streamnb.service.timers import Every
from streamnb.transport.base import Assignment, GroupOffsets
from streamnb.wire import Outgoing

_BATCH_BYTES = 512 * 1024


class Read(NamedTuple):
    """How far an input has been read, and the assignment that allowed it."""

    input: Input
    assignment: Assignment
    next_offsets: Mapping[int, int]


class Outbox:
    def __init__(self, context: WorkerContext) -> None:
        # The service's own records, by topic. They go out with the next commit.
        self.queued: defaultdict[str, list[Outgoing]] = defaultdict(list)
        self.packed_bytes = min(_BATCH_BYTES, context.limits.internal // 2)
        self._transport = context.transport
        self._topics = topics = context.settings.topics
        self._writer = context.transport.writer(
            f"{context.settings.name}.{context.directory.worker_id}",
            min(_BATCH_BYTES, *context.limits),
            # Someone may add partitions to these between two checks of the topics.
            single_partition={topics.lessons, topics.seen, topics.positions, topics.snapshots},
        )
        self._topic_ids: dict[str, int] = {}
        self._committed: dict[tuple[Input, int], tuple[int, int]] = {}  # epoch and next offset
        self._quiet_timer = Every(1.0)

    def commit(
        self,
        output: Output,
        reads: Sequence[Read],
        spec: ModelSpec | None,
        *,
        as_learner: bool,
        now: float,
    ) -> bool:
        """True if all is now committed. Offsets that moved with no output can wait a second."""
        records = self._records(output, spec or next(iter(output.specs), None), as_learner)
        moved = [self._moved(read) for read in reads]
        if not any(records.values()) and not output.tombstones and not output.skipped:
            if not any(moved):
                return True
            if not self._quiet_timer.due(now):
                return False
        offsets = []
        for (input, assignment, every), changed in zip(reads, moved, strict=True):
            topic_id = self._topic_id(input.topic)
            records[self._topics.positions] += position_records(
                input.stored_name, topic_id, changed
            )
            # Always send the learner's offset, even if unchanged. Kafka rejects it from a stale
            # member, which fences the whole transaction.
            if changed or input.topic == self._topics.seen:
                offsets.append(GroupOffsets(assignment, input.topic, changed or every))
        self._writer.commit({topic: some for topic, some in records.items() if some}, offsets)
        for (input, assignment, _), changed in zip(reads, moved, strict=True):
            for partition, offset in changed.items():
                self._committed[input, partition] = assignment.epoch, offset
        return True

    def close(self) -> None:
        self._writer.close()

    def _records(
        self, output: Output, spec: ModelSpec | None, as_learner: bool
    ) -> defaultdict[str, list[Outgoing]]:
        topics, limit = self._topics, self.packed_bytes
        records, self.queued = self.queued, defaultdict(list)
        records[topics.predictions] = output.predictions
        records[topics.dead_letters] = output.dead_letters
        records.update(output.decisions)
        if spec:
            key = batches.FROM_LEARNER if as_learner else batches.TO_LEARNER
            records[topics.seen] += batches.pack_seen(key, output.seen, limit)
            entries: list[batches.LogEntry] = [*output.lessons, *output.thresholds, *output.specs]
            records[topics.lessons] += batches.pack_log(spec, entries, limit)
        return records

    def _moved(self, read: Read) -> dict[int, int]:
        return {
            partition: offset
            for partition, offset in read.next_offsets.items()
            if self._committed.get((read.input, partition)) != (read.assignment.epoch, offset)
        }

    def _topic_id(self, topic: str) -> int:
        if topic not in self._topic_ids:
            self._topic_ids[topic] = self._transport.topic_id(topic)
        return self._topic_ids[topic]
