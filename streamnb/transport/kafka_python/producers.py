"""The transactional writer and the plain publisher, through kafka-python."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kafka import TopicPartition, errors

from streamnb.errors import StreamnbError
from streamnb.transport.base import GroupOffsets, by_group
from streamnb.transport.deadlines import (
    CALL_SECONDS,
    CLOSE_SECONDS,
    PUBLISH_SECONDS,
    Deadline,
    milliseconds,
)
from streamnb.transport.failures import stale_assignment, writer_fenced
from streamnb.transport.kafka_python.config import Config
from streamnb.transport.kafka_python.errors import translate, translated
from streamnb.transport.kafka_python.internals.network import open_client
from streamnb.transport.kafka_python.internals.producing import BatchProducer
from streamnb.transport.partitioning import by_partition, partition_for
from streamnb.wire import Headers, Outgoing

_BUFFERED_BATCHES = 64


class KafkaPythonWriter:
    def __init__(
        self,
        config: Config,
        require: Callable[[str], None],
        transactional_id: str,
        batch_bytes: int,
        single_partition: Collection[str],
    ) -> None:
        options = config.writer(transactional_id, batch_bytes)
        self._producer = open_client(BatchProducer, config.connection, options)
        self._require = require
        self._single_partition = single_partition
        self._is_spent = False
        self._turn = 0
        try:
            with translated(f"start transactions as {transactional_id}"):
                self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def commit(
        self, records: Mapping[str, Sequence[Outgoing]], offsets: Sequence[GroupOffsets]
    ) -> None:
        # After a failure the client would send the aborted offsets again with the next ones.
        if self._is_spent:
            raise writer_fenced()
        self._is_spent = True
        deadline = Deadline(CALL_SECONDS)
        try:
            with translated("commit"):
                self._producer.begin_transaction()
                self._write(records, deadline)
                for group_offsets in by_group(offsets):
                    self._send_offsets(group_offsets, deadline)
                self._producer.end_transaction(deadline, commit=True)
        except StreamnbError:
            # Left open, the transaction would hold every reader back until it timed out.
            with suppress(errors.KafkaError):
                abort_by = Deadline(min(CLOSE_SECONDS, deadline.left))
                self._producer.end_transaction(abort_by, commit=False)
            raise
        self._is_spent = False

    def close(self) -> None:
        self._is_spent = True
        self._producer.abandon()

    def _write(self, records: Mapping[str, Sequence[Outgoing]], deadline: Deadline) -> None:
        self._turn += 1
        shares = {
            TopicPartition(topic, partition): share
            for topic, outgoing in records.items()
            if outgoing
            for partition, share in self._share_out(topic, outgoing).items()
        }
        self._producer.enlist(shares)
        timestamp = milliseconds(time.time())
        for target, share in shares.items():
            self._producer.append(target, share, timestamp)
        self._producer.await_batches(deadline)
        _raise_refusal(self._producer)

    def _share_out(
        self, topic: str, records: Sequence[Outgoing]
    ) -> Mapping[int, Sequence[Outgoing]]:
        known = _partitions(self._producer, self._require, topic)
        return by_partition(records, 1 if topic in self._single_partition else known, self._turn)

    def _send_offsets(self, offsets: list[GroupOffsets], deadline: Deadline) -> None:
        assignment, topic, _ = offsets[0]
        metadata: Any = assignment.token
        # The broker does not fence a commit that names no generation.
        if metadata.generation_id < 0:
            raise stale_assignment(topic)
        with translated(f"commit offsets for group {metadata.group_id}"):
            try:
                self._producer.send_offsets(offsets, metadata, deadline)
            except (errors.CommitFailedError, errors.FencedInstanceIdError):
                raise stale_assignment(topic) from None


class KafkaPythonPublisher:
    def __init__(self, config: Config, require: Callable[[str], None]) -> None:
        self._producer = open_client(BatchProducer, config.connection, config.publisher())
        self._require = require
        self._turn = 0

    def send(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        *,
        headers: Headers | None = None,
        partition: int | None = None,
        timestamp: int | None = None,
    ) -> None:
        partitions = _partitions(self._producer, self._require, topic)
        if partition is None:
            self._turn += 1
            partition = partition_for(key, partitions, self._turn)
        if timestamp is None:
            timestamp = milliseconds(time.time())
        self._producer.append(TopicPartition(topic, partition), [(key, value, headers)], timestamp)
        self._await_batches(at_most=max(_BUFFERED_BATCHES, 2 * partitions))

    def flush(self) -> None:
        self._await_batches(at_most=0)

    def close(self) -> None:
        self._producer.abandon()

    def _await_batches(self, at_most: int) -> None:
        try:
            if at_most:
                self._producer.await_batches(Deadline(PUBLISH_SECONDS), at_most=at_most)
            else:
                self._producer.flush_batches(Deadline(PUBLISH_SECONDS))
        except errors.KafkaError as error:
            raise translate("send records", error) from None
        _raise_refusal(self._producer)


def _partitions(producer: BatchProducer, require: Callable[[str], None], topic: str) -> int:
    if known := producer.known_partitions(topic):
        return known
    require(topic)
    with translated(f"write to topic {topic}"):
        return len(producer.partitions_for(topic))


def _raise_refusal(producer: BatchProducer) -> None:
    if producer.first_failure:
        topic, error = producer.first_failure
        # One forbidden topic fails the batches of all, and is named in the error.
        if isinstance(error, errors.TopicAuthorizationFailedError):
            topic = min(error.args[0]) if isinstance(error.args[0], set) else topic
        raise translate(f"write to topic {topic}", error)
