"""A producer that fills batches directly, sees every batch's outcome, and has deadlines.

The public `send` costs a future and some 40 µs a record, and refuses a header with a null value.
The public transaction calls wait for ever, and can commit after a batch has failed.
"""

import threading
from collections.abc import Iterable
from typing import Any

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition, errors
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from streamnb.transport.base import GroupOffsets
from streamnb.transport.deadlines import Deadline, milliseconds
from streamnb.transport.kafka_python.internals.encoding import Parts, fill

_RECORD_FORMAT = 2


class BatchProducer(KafkaProducer):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.first_failure: tuple[str, BaseException] | None = None  # with its topic
        self._coordinators: dict[str, object] = {}  # by group
        self._settled = threading.Condition()
        release = self._accumulator.deallocate

        def release_and_note(batch: Any) -> None:
            # A batch that was split has no outcome: its halves come here in their turn.
            _, _, blame = batch.produce_future.value or (None, None, None)
            with self._settled:
                if blame and not self.first_failure:
                    self.first_failure = batch.topic_partition.topic, blame(0)
                release(batch)
                self._settled.notify_all()

        self._accumulator.deallocate = release_and_note
        # Blame every record for the batch's error, not only those that the broker names.
        self._sender._record_exceptions_fn = lambda error, *_: lambda _index: error
        if self._transaction_manager.is_transactional():
            # A fenced producer would otherwise take a new epoch, and fence its successor.
            self._transaction_manager._supports_epoch_bump = lambda: False

    def known_partitions(self, topic: str) -> int:
        """How many the topic has, or 0 if that is not known yet."""
        return len(self._metadata._partitions.get(topic, ()))

    def enlist(self, targets: Iterable[TopicPartition]) -> None:
        """Add partitions to the transaction, under one lock so that one request carries all."""
        with self._transaction_manager._lock:
            for target in targets:
                self._transaction_manager.maybe_add_partition_to_transaction(target)

    def append(
        self,
        target: TopicPartition,
        records: Iterable[Parts],
        timestamp: int,
    ) -> None:
        accumulator, waiting = self._accumulator, iter(records)
        is_news = False
        with accumulator._tp_lock(target):
            queue = accumulator._batches[target]
            is_open = queue and not queue[-1].records._closed
            left = fill(queue[-1].records, waiting, timestamp) if is_open else next(waiting, None)
            while left:
                builder = MemoryRecordsBuilder(
                    _RECORD_FORMAT, self.config["compression_attrs"], self.config["batch_size"]
                )
                builder.append(timestamp, *left)
                left = fill(builder, waiting, timestamp)
                queue.append(batch := ProducerBatch(target, builder))
                accumulator._incomplete.add(batch)
                is_news = True
        if is_news:
            self._sender.wakeup()

    def flush_batches(self, deadline: Deadline) -> None:
        """As `await_batches`, and no batch lingers for more records."""
        self._accumulator.begin_flush()
        try:
            self._sender.wakeup()
            self.await_batches(deadline)
        finally:
            self._accumulator._flushes_in_progress.decrement()

    def await_batches(self, deadline: Deadline, *, at_most: int = 0) -> None:
        """Wait until no more than this many are unanswered, or one has failed."""
        unanswered = self._accumulator._incomplete._incomplete
        if len(unanswered) <= at_most:
            return
        with self._settled:
            if not self._settled.wait_for(
                lambda: self.first_failure or len(unanswered) <= at_most, deadline.left
            ):
                raise errors.KafkaTimeoutError

    def send_offsets(self, offsets: list[GroupOffsets], metadata: Any, deadline: Deadline) -> None:
        positions = {
            TopicPartition(topic, partition): OffsetAndMetadata(offset, "", -1)
            for _, topic, next_offsets in offsets
            for partition, offset in next_offsets.items()
        }
        manager = self._transaction_manager
        # The client remembers one coordinator for all groups. With our two, it would ask the wrong
        # broker first in every transaction.
        manager._consumer_group_coordinator = self._coordinators.get(metadata.group_id)
        self._await(manager.send_offsets_to_transaction(positions, metadata), deadline)
        self._coordinators[metadata.group_id] = manager._consumer_group_coordinator

    def end_transaction(self, deadline: Deadline, *, commit: bool) -> None:
        manager = self._transaction_manager
        self._await(manager.begin_commit() if commit else manager.begin_abort(), deadline)

    def abandon(self) -> None:
        """Stop at once. The public `close` first waits for every batch."""
        self._unregister_cleanup()
        self._closed = True
        self._sender.force_close()

    def _await(self, result: Any, deadline: Deadline) -> None:
        self._sender.wakeup()
        if not result.wait(milliseconds(deadline.left)):
            raise errors.KafkaTimeoutError
