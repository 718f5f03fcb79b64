"""The simulated transactional writer and plain publisher."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import cast

from streamnb.errors import StreamnbError
from streamnb.transport.base import GroupOffsets
from streamnb.transport.failures import stale_assignment, writer_fenced
from streamnb.transport.partitioning import by_partition, partition_for
from streamnb.wire import Headers, Outgoing
from tests.support.simulated_kafka.group import Token
from tests.support.simulated_kafka.log import Transaction
from tests.support.simulated_kafka.state import State


class SimulatedWriter:
    def __init__(
        self,
        state: State,
        step: Callable[[str], None],
        transactional_id: str,
        timeout: float,
        single_partition: Collection[str],
    ) -> None:
        self._state = state
        self._step = step
        self._id = transactional_id
        self._timeout = timeout
        self._single_partition = single_partition
        self._epoch = state.fence(transactional_id)
        self._is_spent = False
        self._turn = 0

    def commit(
        self, records: Mapping[str, Sequence[Outgoing]], offsets: Sequence[GroupOffsets]
    ) -> None:
        if self._is_spent:
            raise writer_fenced()
        self._is_spent = True
        self._turn += 1
        self._step("before_records")
        for index, topic in enumerate(topic for topic in records if records[topic]):
            if index:
                self._step("between_records")
            self._write(topic, records[topic])
        self._step("after_records")
        for group_offsets in offsets:
            self._step("before_offsets")
            self._send_offsets(group_offsets)
            self._step("after_offsets")
        self._step("before_commit")
        with self._transaction():
            self._state.end_transaction(self._id, commit=True)
        self._step("after_commit")
        self._is_spent = False

    def close(self) -> None:
        """Leaves an interrupted transaction open, as a killed process would."""
        self._is_spent = True

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        """The open transaction, which is aborted if the broker refuses a part of it."""
        state = self._state
        with state.current():
            if state.epochs[self._id] != self._epoch:
                raise writer_fenced()
            try:
                yield state.transactions.setdefault(
                    self._id, Transaction(state.now() + self._timeout)
                )
            except StreamnbError:
                state.end_transaction(self._id, commit=False)
                raise

    def _write(self, name: str, records: Sequence[Outgoing]) -> None:
        with self._transaction() as transaction:
            topic = self._state.topic(name, "write to")
            timestamp = int(self._state.now() * 1000)
            partitions = 1 if name in self._single_partition else len(topic.logs)
            for partition, share in by_partition(records, partitions, self._turn).items():
                for key, value, headers in share:
                    topic.append(partition, timestamp, key, value, headers, transaction)

    def _send_offsets(self, offsets: GroupOffsets) -> None:
        token = cast(Token, offsets.assignment.token)
        with self._transaction() as transaction:
            if not token.group.accepts(token):
                raise stale_assignment(offsets.topic)
            for partition, offset in offsets.next_offsets.items():
                transaction.offsets[token.group.name, offsets.topic, partition] = offset


class SimulatedPublisher:
    def __init__(self, state: State) -> None:
        self._state = state
        self._turn = 0
        self._refusal: StreamnbError | None = None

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
        with self._state.current():
            target = self._state.topic(topic, "write to")
            if partition is None:
                self._turn += 1
                partition = partition_for(key, len(target.logs), self._turn)
            if timestamp is None:
                timestamp = int(self._state.now() * 1000)
            try:
                target.append(partition, timestamp, key, value, headers)
            except StreamnbError as refusal:
                self._refusal = self._refusal or refusal
            self._state.changed.notify_all()

    def flush(self) -> None:
        refusal, self._refusal = self._refusal, None
        if refusal:
            raise refusal

    def close(self) -> None:
        """Nothing is buffered."""
