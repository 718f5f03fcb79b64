"""The transactional writer and the plain publisher, through confluent-kafka."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from streamnb.errors import StreamnbError, TransientError
from streamnb.transport.base import GroupOffsets, by_group
from streamnb.transport.confluent.config import Config, Options
from streamnb.transport.confluent.errors import ConnectionWatch, translate, translated
from streamnb.transport.deadlines import (
    CALL_SECONDS,
    CLOSE_SECONDS,
    PUBLISH_SECONDS,
    Deadline,
    close_promptly,
    detached,
)
from streamnb.transport.failures import Code, stale_assignment, timed_out, writer_fenced
from streamnb.wire import Headers, Outgoing

_STALE = (Code.ILLEGAL_GENERATION, Code.UNKNOWN_MEMBER_ID, Code.FENCED_INSTANCE_ID)
_OF_OFFSETS = "offsets to transaction"  # in the client's words for a refusal of offsets
_OVERDUE_SECONDS = 0.5
_ANY_PARTITION = -1
_SENDS_PER_REPORT = 100


class _Deliveries:
    """A producer's `on_delivery`, which hears only of failures."""

    def __init__(self) -> None:
        self._failure: StreamnbError | None = None

    def __call__(self, error: KafkaError, message: Message) -> None:
        # The cause may be reported after the records that were dropped because of it.
        if self._failure is None or isinstance(self._failure, TransientError):
            self._failure = translate(f"write to topic {message.topic()}", error)
            if error.code() == Code.INVALID_RECORD:
                # The client reports a refused timestamp under this code too.
                self._failure = StreamnbError(f"{self._failure}, or check this machine's clock")

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure


def _open(config: Config, options: Options, deliveries: _Deliveries, watch: ConnectionWatch) -> Any:
    return config.open(Producer, {**options, "on_delivery": deliveries, "error_cb": watch})


def _abandon(*producers: Any, after: Future[None] | None = None) -> None:
    """`after` is a call that may still be using them.

    If it never returns they stay open, as closing them under it could crash the process.
    """
    # Closing a producer whose commit has failed prints this. The next writer ends the transaction.
    warnings.filterwarnings("ignore", "Producer abort_transaction failed", RuntimeWarning)

    def close() -> None:
        wait([after] if after else [])
        for producer in producers:
            producer.purge(blocking=False)
            producer.close()

    close_promptly(close)


class ConfluentWriter:
    def __init__(
        self,
        config: Config,
        require: Callable[[str], None],
        transactional_id: str,
        batch_bytes: int,
        single_partition: Collection[str],
    ) -> None:
        self._deliveries = _Deliveries()
        self._watch = ConnectionWatch(config.connection)
        options = config.writer(transactional_id, batch_bytes)
        self._producer = _open(config, options, self._deliveries, self._watch)
        self._require = require
        self._single_partition = single_partition
        self._topics: set[str] = set()
        self._is_spent = False
        self._sending: Future[None] | None = None  # the latest call that sends offsets
        try:
            with translated(f"start transactions as {transactional_id}"):
                self._producer.init_transactions(CALL_SECONDS)
        except BaseException:
            self.close()
            raise

    def commit(
        self, records: Mapping[str, Sequence[Outgoing]], offsets: Sequence[GroupOffsets]
    ) -> None:
        if self._is_spent:
            raise writer_fenced()
        self._is_spent = True
        deadline = Deadline(CALL_SECONDS)
        try:
            with translated("commit"):
                self._producer.begin_transaction()
                self._write(records, offsets, deadline)
                self._producer.commit_transaction(deadline.left)
        except StreamnbError:
            # Left open, the transaction would hold every reader back until it timed out.
            with suppress(StreamnbError), translated("abort"):
                self._producer.abort_transaction(min(CLOSE_SECONDS, deadline.left))
            self._watch.raise_refusal()
            raise
        self._is_spent = False

    def close(self) -> None:
        self._is_spent = True
        _abandon(self._producer, after=self._sending)

    def _write(
        self,
        records: Mapping[str, Sequence[Outgoing]],
        offsets: Sequence[GroupOffsets],
        deadline: Deadline,
    ) -> None:
        """The offsets go while the records are on their way, which saves a round trip."""
        with self._blaming(records):
            self._produce(records, deadline)
        for group_offsets in by_group(offsets):
            try:
                self._send_offsets(group_offsets, deadline)
            except KafkaException as error:
                # A record that was refused fails the offsets too, with its code or the client's.
                if error.args[0].code() < 0 or _OF_OFFSETS not in error.args[0].str():
                    with self._blaming(records):
                        self._flush(deadline)
                raise _refusal_of(group_offsets, error.args[0]) from None
        with self._blaming(records):
            self._flush(deadline)

    @contextmanager
    def _blaming(self, records: Mapping[str, Sequence[Outgoing]]) -> Iterator[None]:
        try:
            yield
        except StreamnbError as error:
            action = "write to topic " + " or ".join(topic for topic in records if records[topic])
            raise self._cause_of(error, action) from None

    def _cause_of(self, error: StreamnbError, action: str) -> StreamnbError:
        """The client drops the rest of a failed transaction, so `error` may be only an effect."""
        if isinstance(error, TransientError):
            try:
                with suppress(TransientError), translated(action):
                    self._producer.poll(0)
                    self._deliveries.raise_failure()
            except StreamnbError as reported:
                error = reported
        try:
            # This call must fail inside a transaction, and says why the transaction has failed.
            self._producer.begin_transaction()
        except KafkaException as exception:
            refusal = exception.args[0]
            cause = translate(action, refusal)
            # Delivery reports call a refused timestamp an invalid record, which would be final.
            if refusal.code() == Code.INVALID_TIMESTAMP:
                return cause
            is_telling = refusal.fatal() or not isinstance(cause, TransientError)
            if is_telling and isinstance(error, TransientError):
                return cause
        return error

    def _produce(self, records: Mapping[str, Sequence[Outgoing]], deadline: Deadline) -> None:
        produce = self._producer.produce
        for topic, outgoing in records.items():
            with translated(f"write to topic {topic}"):
                if outgoing and topic not in self._topics:
                    self._require(topic)
                    # Left alone, the client takes up to a second to look for a new topic.
                    self._producer.list_topics(topic, deadline.left)
                    self._topics.add(topic)
                partition = 0 if topic in self._single_partition else _ANY_PARTITION
                for key, value, headers in outgoing:
                    if headers:
                        produce(topic, value, key, partition, headers=list(headers))
                    else:
                        produce(topic, value, key, partition)

    def _flush(self, deadline: Deadline) -> None:
        with translated("commit"):
            if self._producer.flush(deadline.left):
                raise timed_out("commit")
        self._deliveries.raise_failure()

    def _send_offsets(self, offsets: list[GroupOffsets], deadline: Deadline) -> None:
        positions = [
            TopicPartition(each.topic, *item)
            for each in offsets
            for item in each.next_offsets.items()
        ]
        token = offsets[0].assignment.token
        # If the group's broker has just been stopped, the call can ignore its timeout and never
        # return (librdkafka's bugs 5456 and 5511). The next writer ends the transaction.
        send = self._producer.send_offsets_to_transaction
        self._sending = detached(partial(send, positions, token, deadline.left))
        try:
            self._sending.result(deadline.left + _OVERDUE_SECONDS)
        except TimeoutError:
            raise timed_out("commit offsets") from None


def _refusal_of(offsets: list[GroupOffsets], error: KafkaError) -> StreamnbError:
    if error.code() in _STALE:
        return stale_assignment(offsets[0].topic)
    topics = " and ".join(each.topic for each in offsets)
    return translate(f"commit offsets of topic {topics}", error)


class ConfluentPublisher:
    """One producer a topic: this client cannot split a batch that is too large for its topic."""

    def __init__(self, config: Config, batch_bytes: Callable[[str], int]) -> None:
        self._config = config
        self._batch_bytes = batch_bytes
        self._deliveries = _Deliveries()
        self._watch = ConnectionWatch(config.connection)
        self._producers: dict[str, Any] = {}
        self._sent = 0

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
        producer = self._producers[topic] if topic in self._producers else self._start(topic)
        deadline = Deadline(PUBLISH_SECONDS)
        while deadline.left:
            try:
                producer.produce(
                    topic,
                    value,
                    key,
                    _ANY_PARTITION if partition is None else partition,
                    timestamp=timestamp or 0,
                    headers=list(headers or ()),
                )
            except BufferError:
                self._serve_reports(producer, 0.1)
            except KafkaException as error:
                raise translate(f"write to topic {topic}", error.args[0]) from None
            else:
                self._sent += 1
                if self._sent % _SENDS_PER_REPORT == 0:
                    self._serve_reports(producer, 0)
                return
        raise timed_out("send records")

    def flush(self) -> None:
        deadline = Deadline(PUBLISH_SECONDS)
        with translated("send records"):
            unsent = sum(producer.flush(deadline.left) for producer in self._producers.values())
        self._deliveries.raise_failure()
        self._watch.raise_refusal()
        if unsent:
            raise timed_out("send records")

    def close(self) -> None:
        _abandon(*self._producers.values())

    def _serve_reports(self, producer: Any, timeout: float) -> None:
        with translated("send records"):
            producer.poll(timeout)
        self._deliveries.raise_failure()

    def _start(self, topic: str) -> Any:
        options = self._config.publisher(self._batch_bytes(topic))
        producer = _open(self._config, options, self._deliveries, self._watch)
        self._producers[topic] = producer
        with translated(f"write to topic {topic}"):
            producer.list_topics(topic, CALL_SECONDS)
        return producer
