"""What streamnb needs from Kafka. Every transport passes the same contract tests.

Group membership and fetching are separate: a `Membership` only says which partitions are ours,
and a `Reader` fetches from explicit offsets. So no rebalance moves a position behind our back.

Every call has a deadline. A failure raises `TransientError` if a retry may work, and otherwise
`StreamnbError` with the cause and the remedy. No client's own exception gets out.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import NamedTuple, Protocol

from streamnb.errors import StreamnbError
from streamnb.wire import Headers, Outgoing, Record

# Seconds that a member may go without polling before a rebalance goes ahead without it.
MAX_POLL_INTERVAL = 120.0
MAX_RECORD_BYTES = 16 * 1024 * 1024
# A poll stops at the record that brings it to this size, counted after decompression.
POLL_BYTES = 8 * 1024 * 1024


@dataclass(frozen=True)
class OAuth:
    """The client credentials with which SASL OAUTHBEARER gets its tokens."""

    token_url: str = field(repr=False)
    client_id: str
    client_secret: str = field(repr=False)
    scope: str | None = None


@dataclass(frozen=True)
class Connection:
    bootstrap_servers: str
    client: str = "kafka-python"
    security_protocol: str = "PLAINTEXT"
    ssl_ca_file: str | None = None
    ssl_cert_file: str | None = None
    ssl_key_file: str | None = None
    ssl_key_password: str | None = field(default=None, repr=False)
    sasl_mechanism: str = "PLAIN"
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    session_timeout: float = 10.0
    transaction_timeout: float = 10.0
    # Passed to the client under its own names; values may be secrets.
    client_options: Mapping[str, str] = field(default_factory=dict, repr=False)
    oauth: OAuth | None = None
    sasl_extensions: Mapping[str, str] = field(default_factory=dict)  # sent with each token
    aws_region: str | None = None


class OffsetGoneError(StreamnbError):
    """A reader's position is outside what its partition still holds."""

    def __init__(self, topic: str, partition: int) -> None:
        super().__init__(f"records of {topic} partition {partition} were deleted while being read")
        self.topic = topic
        self.partition = partition


class IdentityTakenError(StreamnbError):
    """The group has a newer member with our instance id."""

    seconds_since_outage = math.inf  # since this member's client last lost a connection


class NotAllowedError(StreamnbError):
    """The cluster's ACLs forbid the request. The message names the ACL that is missing."""


class RefusedError(StreamnbError):
    """The cluster does not accept a topic's settings, or its policy forbids the request."""


class Member(NamedTuple):
    member_id: str  # given by the broker, and different each time that a process joins
    host: str


class TopicInfo(NamedTuple):
    partitions: int
    config: Mapping[str, str]  # effective values, broker defaults included
    replicas: int  # of the partition that has the fewest


class OffsetRange(NamedTuple):
    start: int
    end: int  # the high watermark, which open transactions do not hold back


@dataclass(frozen=True)
class Assignment:
    partitions: frozenset[int]
    # Changes whenever partitions were gained, revoked or lost. It changes even if the same ones
    # came back, because another member may have worked on them in between.
    epoch: int
    # The client's group metadata, from the generation that gave us these partitions. A commit
    # sends it, so that Kafka can reject the commit if the group has moved on.
    token: object
    member_id: str  # ours, as `Transport.members` lists it


# Epochs are unique in the process, so a new membership never passes for an old one.
new_assignment_epoch = count(1).__next__


class GroupOffsets(NamedTuple):
    assignment: Assignment
    topic: str
    next_offsets: Mapping[int, int]


def by_group(offsets: Sequence[GroupOffsets]) -> list[list[GroupOffsets]]:
    """Put each group's offsets together, because sending them costs two round trips a group."""
    return [list(together) for _, together in groupby(offsets, lambda each: id(each.assignment))]


class Reader(Protocol):
    """Committed records of one topic."""

    def assign(self, next_offsets: Mapping[int, int]) -> None:
        """Read just these partitions, from these offsets, dropping whatever was prefetched."""

    def poll(self, timeout: float, limit: int) -> list[Record]:
        """Up to `limit` records and about `POLL_BYTES`, as soon as there are any.

        So a short answer does not mean that nothing is left. A fetch may outlast the call.
        """

    def positions(self) -> dict[int, int]:
        """Each partition's next offset, past any transaction markers and aborted records."""

    def backlog(self) -> dict[int, int]:
        """Roughly how many offsets each partition has left, with no request to the broker.

        At least 1 until the first fetch is answered; 0 once all that is readable has been read,
        even if an open transaction holds more back.
        """

    def close(self) -> None: ...


class Membership(Protocol):
    """A static member of a consumer group, which fetches nothing."""

    def poll(self) -> Assignment | None:
        """Take part in rebalances, without blocking. None while we cannot tell what is ours."""

    def rejoin(self) -> None:
        """Force a rebalance, by leaving the group and joining it afresh."""

    def close(self) -> None: ...


class Writer(Protocol):
    """A transactional producer. After any error, close it and make another."""

    def commit(
        self, records: Mapping[str, Sequence[Outgoing]], offsets: Sequence[GroupOffsets]
    ) -> None:
        """Write the records (by topic) and the offsets, all or nothing.

        Every record is acknowledged before any offsets are sent, and a stale assignment is
        refused. A new owner that reads to the high watermark therefore misses nothing.
        """

    def close(self) -> None: ...


class Publisher(Protocol):
    """An idempotent producer with a bounded buffer, for commands and tests.

    A refused record raises from `send` or `flush`. After that, close it and make another.
    """

    def send(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        *,
        headers: Headers | None = None,
        partition: int | None = None,
        timestamp: int | None = None,
    ) -> None: ...

    def flush(self) -> None:
        """Wait for every record sent, and raise if any was not stored."""

    def close(self) -> None: ...


class Survey(Protocol):
    """Questions about what the cluster would do. They change nothing, and are seldom asked."""

    def topic_defaults(self, topic: str) -> TopicInfo:
        """What this topic would be like if it were created with no settings."""

    def rights(self, topic: str) -> frozenset[str] | None:
        """This user's ACL operations on a topic, such as "Read". None if they cannot be read."""

    def check_transactions(self, transactional_id: str) -> None:
        """Raise unless the cluster has transactions, and a coordinator for this id."""

    def close(self) -> None: ...


class Transport(Protocol):
    def cluster_id(self) -> str: ...

    def broker_count(self) -> int:
        """Of those that are up."""

    def survey(self) -> Survey: ...

    def describe(self, topic: str) -> TopicInfo | None:
        """None if there is no such topic. Never creates one."""

    def create(
        self, topic: str, partitions: int, config: Mapping[str, str], replicas: int | None = None
    ) -> None:
        """Create it unless it exists, and wait until it is usable.

        With no `replicas`, it gets the broker's default.
        """

    def topic_id(self, topic: str) -> int:
        """Another for a topic that is deleted and made again. 0 from a broker that has none."""

    def offset_ranges(self, topic: str) -> dict[int, OffsetRange]: ...

    def committed(
        self, group: str, topic: str, partitions: Collection[int]
    ) -> dict[int, int] | None:
        """The group's offsets, leaving out partitions with none.

        None, within about a second, while an open transaction holds offsets for any of them.
        """

    def trim(self, topic: str, partition: int, before: int) -> None: ...

    def may_trim(self, topic: str) -> bool:
        """Whether the cluster would let `trim` delete records. This deletes none."""

    def members(self, group: str) -> list[Member]:
        """Everyone in the group, even in mid-rebalance. Empty if there is no such group.

        A static member that has stopped is listed until its session times out.
        """

    def unowned(self, group: str, topic: str) -> set[int]:
        """Partitions that no member holds although the group calls itself stable."""

    def reader(self, topic: str) -> Reader: ...

    def join(self, group: str, topic: str, instance_id: str, *, sticky: bool) -> Membership:
        """With the cooperative-sticky assignor if `sticky`, else the range assignor."""

    def writer(
        self, transactional_id: str, batch_bytes: int, *, single_partition: Collection[str] = ()
    ) -> Writer:
        """Fences an earlier writer with this id, and ends its transaction before returning.

        Records are batched up to `batch_bytes`; a larger record travels alone, up to 16 MiB.
        Those for the topics in `single_partition` all go to partition 0, whatever their keys and
        however many partitions are added.
        """

    def publisher(self) -> Publisher: ...

    def close(self) -> None: ...
