"""Topics as lists, for a demo on a machine that cannot have Kafka.

It serves one worker, which ends when the topics do. So there is nobody to share partitions with or
to fence, and a commit is atomic because it holds the lock.
"""

import itertools
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field

from streamnb.errors import StreamnbError
from streamnb.transport import base
from streamnb.transport.deadlines import milliseconds
from streamnb.transport.failures import Code, failure
from streamnb.transport.partitioning import partition_for
from streamnb.wire import Headers, Outgoing, Record


@dataclass
class _Partition:
    start: int = 0
    records: list[Record] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + len(self.records)


class MemoryTransport:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.offsets: defaultdict[tuple[object, str], dict[int, int]] = defaultdict(dict)
        self._id = f"memory-{uuid.uuid4().hex}"
        self._topics: dict[str, tuple[base.TopicInfo, list[_Partition]]] = {}
        self._members: dict[str, list[base.Member]] = {}

    def partitions(self, topic: str) -> list[_Partition]:
        if topic not in self._topics:
            raise failure(f"find topic {topic}", Code.UNKNOWN_TOPIC_OR_PARTITION)
        return self._topics[topic][1]

    def cluster_id(self) -> str:
        return self._id

    def broker_count(self) -> int:
        return 1

    def survey(self) -> base.Survey:
        raise StreamnbError("the in-memory transport has no brokers to ask")

    def describe(self, topic: str) -> base.TopicInfo | None:
        return self._topics[topic][0] if topic in self._topics else None

    def create(
        self, topic: str, partitions: int, config: Mapping[str, str], replicas: int | None = None
    ) -> None:
        info = base.TopicInfo(partitions, config, 1)
        self._topics.setdefault(topic, (info, [_Partition() for _ in range(partitions)]))

    def topic_id(self, topic: str) -> int:
        return 0

    def offset_ranges(self, topic: str) -> dict[int, base.OffsetRange]:
        with self.changed:
            numbered = enumerate(self.partitions(topic))
            return {number: base.OffsetRange(held.start, held.end) for number, held in numbered}

    def committed(self, group: str, topic: str, partitions: Collection[int]) -> dict[int, int]:
        with self.changed:
            offsets = self.offsets[group, topic]
            return {number: offsets[number] for number in partitions if number in offsets}

    def trim(self, topic: str, partition: int, before: int) -> None:
        with self.changed:
            held = self.partitions(topic)[partition]
            if before > held.start:
                del held.records[: before - held.start]
                held.start = before

    def may_trim(self, topic: str) -> bool:
        return True

    def members(self, group: str) -> list[base.Member]:
        return self._members.get(group, [])

    def unowned(self, group: str, topic: str) -> set[int]:
        return set()

    def reader(self, topic: str) -> base.Reader:
        return _Reader(self.changed, topic, self.partitions(topic))

    def join(self, group: str, topic: str, instance_id: str, *, sticky: bool) -> base.Membership:
        self._members[group] = [base.Member(instance_id, "127.0.0.1")]
        every = frozenset(range(len(self.partitions(topic))))
        return _OnlyMember(base.Assignment(every, base.new_assignment_epoch(), group, instance_id))

    def writer(
        self, transactional_id: str, batch_bytes: int, *, single_partition: Collection[str] = ()
    ) -> base.Writer:
        return _Producer(self)  # no partition is ever added, so `single_partition` holds by itself

    def publisher(self) -> base.Publisher:
        return _Producer(self)

    def close(self) -> None:
        """There is no connection to drop."""


@dataclass
class _OnlyMember:
    assignment: base.Assignment

    def poll(self) -> base.Assignment:
        return self.assignment

    def rejoin(self) -> None:
        """A rebalance would give it every partition again."""

    def close(self) -> None:
        """There is nobody to tell."""


class _Producer:
    def __init__(self, transport: MemoryTransport) -> None:
        self._transport, self._turns = transport, itertools.count()

    def commit(
        self, records: Mapping[str, Sequence[Outgoing]], offsets: Sequence[base.GroupOffsets]
    ) -> None:
        with self._transport.changed:
            for topic, outgoing in records.items():
                for key, value, headers in outgoing:
                    self.send(topic, key, value, headers=headers)
            for assignment, topic, next_offsets in offsets:
                self._transport.offsets[assignment.token, topic].update(next_offsets)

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
        partitions = self._transport.partitions(topic)
        if partition is None:
            partition = partition_for(key, len(partitions), next(self._turns))
        if timestamp is None:
            timestamp = milliseconds(time.time())
        with self._transport.changed:
            held = partitions[partition]
            held.records.append(Record(topic, partition, held.end, timestamp, key, value, headers))
            self._transport.changed.notify_all()

    def flush(self) -> None:
        """Nothing is buffered."""

    close = flush


class _Reader:
    def __init__(
        self, changed: threading.Condition, topic: str, partitions: list[_Partition]
    ) -> None:
        self._changed, self._topic, self._partitions = changed, topic, partitions
        self._positions: dict[int, int] = {}

    def assign(self, next_offsets: Mapping[int, int]) -> None:
        self._positions = dict(next_offsets)

    def poll(self, timeout: float, limit: int) -> list[Record]:
        with self._changed:
            return self._changed.wait_for(lambda: self._take(limit), timeout)

    def positions(self) -> dict[int, int]:
        return dict(self._positions)

    def backlog(self) -> dict[int, int]:
        with self._changed:
            return {n: self._partitions[n].end - offset for n, offset in self._positions.items()}

    def close(self) -> None:
        """There is no connection to drop."""

    def _take(self, limit: int) -> list[Record]:
        backlog, room = self.backlog(), base.POLL_BYTES
        records: list[Record] = []
        for number, offset in self._positions.items():
            if not self._partitions[number].start <= offset <= self._partitions[number].end:
                raise base.OffsetGoneError(self._topic, number)
        # The partition that is furthest behind goes first, so that a busy one starves no other.
        for number in sorted(backlog, key=backlog.__getitem__, reverse=True):
            held = self._partitions[number]
            while self._positions[number] < held.end and len(records) < limit and room > 0:
                # A copy, as from a real broker, because the service may mark it as feedback.
                records.append(copy(held.records[self._positions[number] - held.start]))
                self._positions[number] += 1
                room -= records[-1].size()
        return records
