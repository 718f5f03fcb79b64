"""Committed records of one topic, through kafka-python."""

from collections.abc import Callable, Mapping

from kafka import TopicPartition, errors

from streamnb.transport.base import OffsetGoneError
from streamnb.transport.deadlines import Deadline, close_promptly
from streamnb.transport.kafka_python.config import Config
from streamnb.transport.kafka_python.errors import translate
from streamnb.transport.kafka_python.internals.fetching import FetchingConsumer
from streamnb.transport.kafka_python.internals.network import open_client
from streamnb.wire import Record

# With no fetch on its way, as while a leader is unknown, nothing would wake a waiting poll.
_RECHECK_SECONDS = 0.05


class KafkaPythonReader:
    def __init__(self, config: Config, topic: str, require_topic: Callable[[], None]) -> None:
        self._topic = topic
        self._require_topic = require_topic
        self._consumer = open_client(FetchingConsumer, config.connection, config.reader())
        self._positions: dict[int, int] = {}

    def assign(self, next_offsets: Mapping[int, int]) -> None:
        self._consumer.assign([TopicPartition(self._topic, number) for number in next_offsets])
        for partition, offset in next_offsets.items():
            self._consumer.seek(TopicPartition(self._topic, partition), offset)
        self._consumer.forget_fetched()
        self._positions = dict(next_offsets)

    def poll(self, timeout: float, limit: int) -> list[Record]:
        deadline = Deadline(timeout)
        while True:
            is_waiting = self._consumer.is_waiting()
            if not is_waiting:
                self._consumer.answered.clear()
                if self._positions and (records := self._take(limit)):
                    return records
            if not (left := deadline.left):
                return []
            self._consumer.answered.wait(left if is_waiting else min(left, _RECHECK_SECONDS))

    def positions(self) -> dict[int, int]:
        return dict(self._positions)

    def backlog(self) -> dict[int, int]:
        ends = self._consumer.stable_ends
        return {
            partition: max(0, ends.get(partition, position + 1) - position)
            for partition, position in self._positions.items()
        }

    def close(self) -> None:
        close_promptly(self._consumer.close)

    def _take(self, limit: int) -> list[Record]:
        if self._consumer.take_doubt():
            self._require_topic()
        try:
            fetched = self._consumer.poll(timeout_ms=0, max_records=limit)
        except errors.OffsetOutOfRangeError as error:
            raise OffsetGoneError(*next(iter(error.args[0]))) from None
        except errors.LogTruncationError as error:
            raise OffsetGoneError(*next(iter(error.divergent_offsets))) from None
        except errors.KafkaError as error:
            raise translate(f"read topic {self._topic}", error) from None
        self._positions = self._consumer.positions()
        return [record for records in fetched.values() for record in records]
