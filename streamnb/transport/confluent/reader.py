"""Committed records of one topic, through confluent-kafka."""

from collections.abc import Callable, Mapping
from operator import methodcaller
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from streamnb.errors import StreamnbError, TransientError
from streamnb.transport.base import OffsetGoneError
from streamnb.transport.confluent.config import Config
from streamnb.transport.confluent.errors import ConnectionWatch, translate, translated
from streamnb.transport.deadlines import Deadline, close_promptly
from streamnb.wire import Headers, Record

# The client can return headers with an exception pending. Once CPython has optimised a direct call
# it no longer checks for that, and the exception would surface anywhere.
_checked_headers = methodcaller("headers")


class ConfluentReader:
    def __init__(self, config: Config, topic: str, require_topic: Callable[[], None]) -> None:
        self._topic = topic
        self._require_topic = require_topic
        self._action = f"read topic {topic}"
        self._watch = ConnectionWatch(config.connection)
        self._consumer = config.open(Consumer, {**config.reader(), "error_cb": self._watch})
        self._positions: dict[int, int] = {}
        self._is_at_end: dict[int, bool] = {}  # of the partitions heard from since `assign`
        self._failure: StreamnbError | None = None

    def assign(self, next_offsets: Mapping[int, int]) -> None:
        with translated(self._action):
            self._consumer.assign(
                [TopicPartition(self._topic, *position) for position in next_offsets.items()]
            )
        self._positions = dict(next_offsets)
        self._is_at_end = {}
        self._failure = None

    def poll(self, timeout: float, limit: int) -> list[Record]:
        deadline = Deadline(timeout)
        while not self._failure:
            records = self._take(deadline.left, limit)
            self._watch.raise_refusal()
            if not records and self._watch.take_doubt():
                self._require_topic()
            if records or not (deadline.left or self._failure):
                return records
        raise self._failure

    def positions(self) -> dict[int, int]:
        return dict(self._positions)

    def backlog(self) -> dict[int, int]:
        return {partition: self._backlog(partition) for partition in self._positions}

    def close(self) -> None:
        close_promptly(self._consumer.close)

    def _backlog(self, partition: int) -> int:
        if partition not in self._is_at_end:
            return 1
        if self._is_at_end[partition]:
            return 0
        source = TopicPartition(self._topic, partition)
        _, end = self._consumer.get_watermark_offsets(source, cached=True)
        return max(0, end - self._positions[partition])

    def _take(self, timeout: float, limit: int) -> list[Record]:
        with translated(self._action):
            # `consume` would wait for a full batch.
            first = self._consumer.poll(timeout)
            messages = [] if first is None else [first, *self._consumer.consume(limit - 1, 0)]
        records = self._records(messages)
        for partition, offset in {record.partition: record.offset for record in records}.items():
            self._positions[partition] = offset + 1
            self._is_at_end[partition] = False
        if len(records) < len(messages):
            for message in messages:
                if error := message.error():
                    self._note(message, error)
        self._pass_markers()
        return records

    def _records(self, messages: list[Any]) -> list[Record]:
        topic = self._topic
        return [
            Record(
                topic,
                message.partition(),
                message.offset(),
                message.timestamp()[1],
                message.key(),
                message.value(),
                _headers(message),
            )
            for message in messages
            if message.error() is None
        ]

    def _note(self, message: Any, error: KafkaError) -> None:
        """Errors, and the end of a partition, arrive as messages."""
        partition, code = message.partition(), error.code()
        if code == KafkaError._PARTITION_EOF:
            if message.offset() >= self._positions[partition]:
                self._positions[partition] = message.offset()
                self._is_at_end[partition] = True
        elif code == KafkaError._AUTO_OFFSET_RESET:
            self._failure = OffsetGoneError(self._topic, partition)
        elif code != KafkaError.GROUP_AUTHORIZATION_FAILED:  # of the group that we never join
            failure = translate(self._action, error)
            if not isinstance(failure, TransientError):  # the client retries the others
                self._failure = failure

    def _pass_markers(self) -> None:
        # Until a partition is heard from, the client's position may be of the last assignment.
        moving = [number for number, is_at_end in self._is_at_end.items() if not is_at_end]
        if moving:
            sources = [TopicPartition(self._topic, number) for number in moving]
            for source in self._consumer.position(sources):
                known = self._positions[source.partition]
                self._positions[source.partition] = max(known, source.offset)


def _headers(message: Any) -> Headers | None:
    try:
        headers: Headers | None = _checked_headers(message)
    except (UnicodeDecodeError, SystemError):
        # One name that is not UTF-8 puts all of them out of this client's reach.
        return None
    return headers
