"""Topics and transactions. As in Kafka, aborted records and markers keep their offsets."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field

from streamnb.transport.failures import Code, failure
from streamnb.wire import Headers, Record

BROKER_DEFAULTS = {
    "cleanup.policy": "delete",
    "max.message.bytes": "1048588",
    "message.timestamp.type": "CreateTime",
    "min.insync.replicas": "1",
    "retention.bytes": "-1",
    "retention.ms": "604800000",
}
# What Kafka's framing adds to a large record that travels alone, and to each of its headers.
_RECORD_OVERHEAD = 72
_HEADER_OVERHEAD = 2


@dataclass(eq=False)
class Transaction:
    expires: float
    aborted: bool = False
    logs: list["Log"] = field(default_factory=list)
    offsets: dict[tuple[str, str, int], int] = field(
        default_factory=dict
    )  # group, topic, partition


class Log:
    """One partition."""

    def __init__(self) -> None:
        self.start = 0
        self._entries: list[tuple[Record | None, Transaction | None]] = []
        self._open_since: dict[Transaction, int] = {}

    @property
    def end(self) -> int:
        return self.start + len(self._entries)

    @property
    def stable_end(self) -> int:
        """Where the first open transaction stops a reader."""
        return max(self.start, min(self._open_since.values(), default=self.end))

    def append(self, record: Record, transaction: Transaction | None) -> None:
        if transaction is not None and transaction not in self._open_since:
            self._open_since[transaction] = self.end
            transaction.logs.append(self)
        self._entries.append((record, transaction))

    def mark_end_of(self, transaction: Transaction) -> None:
        del self._open_since[transaction]
        self._entries.append((None, None))

    def read(self, offset: int, limit: int, room: int) -> tuple[list[Record], int]:
        """Committed records from this offset, and the offset to go on from.

        It stops at `limit` records, or once they fill `room` bytes.
        """
        records: list[Record] = []
        stop = self.stable_end
        while offset < stop and len(records) < limit and room > 0:
            record, transaction = self._entries[offset - self.start]
            if record is not None and not (transaction and transaction.aborted):
                # A copy, as from a real broker, because the service may mark it as feedback.
                records.append(copy(record))
                room -= record.size()
            offset += 1
        return records, offset

    def trim(self, before: int) -> None:
        if before > self.start:
            del self._entries[: before - self.start]
            self.start = before


class Topic:
    def __init__(
        self, name: str, id: int, partitions: int, config: Mapping[str, str], replicas: int
    ) -> None:
        self.name, self.id, self.replicas = name, id, replicas
        self.logs = [Log() for _ in range(partitions)]
        self.config = {**BROKER_DEFAULTS, **config}

    def append(
        self,
        partition: int,
        timestamp: int,
        key: bytes | None,
        value: bytes | None,
        headers: Headers | None,
        transaction: Transaction | None = None,
    ) -> None:
        action = f"write to topic {self.name}"
        size = _RECORD_OVERHEAD + len(key or b"") + len(value or b"")
        for name, content in headers or ():
            size += _HEADER_OVERHEAD + len(name.encode()) + len(content or b"")
        if not 0 <= partition < len(self.logs):
            raise failure(action, Code.UNKNOWN_TOPIC_OR_PARTITION)
        if size > int(self.config["max.message.bytes"]):
            raise failure(action, Code.MESSAGE_TOO_LARGE)
        if key is None and "compact" in self.config["cleanup.policy"]:
            raise failure(action, Code.INVALID_RECORD)
        log = self.logs[partition]
        kept = list(headers) if headers else None
        log.append(Record(self.name, partition, log.end, timestamp, key, value, kept), transaction)
