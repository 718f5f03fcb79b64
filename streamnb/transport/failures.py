"""Kafka's error codes in the user's terms, so that every transport fails with the same line."""

from enum import IntEnum

from streamnb.errors import NoAnswerError, StreamnbError, TransientError
from streamnb.transport.base import IdentityTakenError, NotAllowedError, RefusedError


class Code(IntEnum):
    """The protocol's error codes that a retry does not cure, and a few that we act on."""

    OFFSET_OUT_OF_RANGE = 1
    CORRUPT_MESSAGE = 2
    UNKNOWN_TOPIC_OR_PARTITION = 3
    MESSAGE_TOO_LARGE = 10
    INVALID_TOPIC = 17
    RECORD_LIST_TOO_LARGE = 18
    ILLEGAL_GENERATION = 22
    INCONSISTENT_GROUP_PROTOCOL = 23
    INVALID_GROUP_ID = 24
    UNKNOWN_MEMBER_ID = 25
    INVALID_SESSION_TIMEOUT = 26
    TOPIC_AUTHORIZATION_FAILED = 29
    GROUP_AUTHORIZATION_FAILED = 30
    CLUSTER_AUTHORIZATION_FAILED = 31
    INVALID_TIMESTAMP = 32
    UNSUPPORTED_VERSION = 35
    TOPIC_ALREADY_EXISTS = 36
    INVALID_PARTITIONS = 37
    INVALID_REPLICATION_FACTOR = 38
    INVALID_CONFIG = 40
    POLICY_VIOLATION = 44
    INVALID_PRODUCER_EPOCH = 47
    INVALID_TRANSACTION_TIMEOUT = 50
    TRANSACTIONAL_ID_AUTHORIZATION_FAILED = 53
    GROUP_MAX_SIZE_REACHED = 81
    FENCED_INSTANCE_ID = 82
    INVALID_RECORD = 87
    PRODUCER_FENCED = 90


_LONGEST_REASON = 500
_TOPIC_ACLS = {  # by an action's first word
    "find": "Describe, with Read or Write,",
    "describe": "DescribeConfigs",
    "create": "Create",
    "write": "Write",
    "trim": "Delete",
}
_KINDS: dict[int, type[StreamnbError]] = {
    Code.CLUSTER_AUTHORIZATION_FAILED: NotAllowedError,
    Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: NotAllowedError,
    Code.FENCED_INSTANCE_ID: IdentityTakenError,
    Code.INVALID_CONFIG: RefusedError,
    Code.INVALID_REPLICATION_FACTOR: RefusedError,
    Code.POLICY_VIOLATION: RefusedError,
}
_LASTING: dict[int, str] = {
    Code.CORRUPT_MESSAGE: (
        "a batch of records is corrupt; check the broker's disk, then delete the records up to "
        "the end of that batch"
    ),
    Code.UNKNOWN_TOPIC_OR_PARTITION: "no such topic or partition; check the name, or create it",
    Code.MESSAGE_TOO_LARGE: (
        "the record is too large for the topic; raise the topic's max.message.bytes"
    ),
    Code.RECORD_LIST_TOO_LARGE: "the record is too large for the topic; raise its segment.bytes",
    Code.INVALID_TOPIC: (
        "Kafka does not accept that topic name; use up to 249 letters, digits, '.', '_' and '-'"
    ),
    Code.INCONSISTENT_GROUP_PROTOCOL: "another application uses that group; choose another --name",
    Code.INVALID_GROUP_ID: "Kafka does not accept that group name; choose another --name",
    Code.INVALID_SESSION_TIMEOUT: (
        "the broker refuses the session timeout; set one between its "
        "group.min.session.timeout.ms and group.max.session.timeout.ms"
    ),
    Code.CLUSTER_AUTHORIZATION_FAILED: (
        "not authorised by the cluster; grant this user the ACLs that the manual lists"
    ),
    Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: (
        "not authorised for the transactional id; grant this user the Write ACL on it"
    ),
    Code.UNSUPPORTED_VERSION: "the broker is too old; use Kafka 2.5 or later",
    Code.INVALID_PARTITIONS: "the broker refuses that number of partitions; choose another",
    Code.INVALID_REPLICATION_FACTOR: (
        "the cluster cannot keep that many replicas; set a --replication-factor that it can"
    ),
    Code.INVALID_CONFIG: "the broker refuses the topic's settings; create the topic yourself",
    Code.POLICY_VIOLATION: "the cluster's policy forbids it; ask the cluster's administrator",
    Code.INVALID_TRANSACTION_TIMEOUT: (
        "the broker refuses the transaction timeout; set one below its transaction.max.timeout.ms"
    ),
    Code.GROUP_MAX_SIZE_REACHED: "the group is full; run fewer workers or raise group.max.size",
    Code.FENCED_INSTANCE_ID: (
        "another process has joined with this worker's identity; give each worker a state "
        "directory of its own, not a copy of another's"
    ),
    Code.INVALID_RECORD: (
        "the topic refuses the record as invalid, as a compacted topic does one with no key; "
        "give the records keys or set the topic's cleanup.policy to delete"
    ),
}


def failure(action: str, code: int | None, detail: str = "", *, reason: str = "") -> StreamnbError:
    """The error for an action, such as "write to topic t", that ended with this code.

    `reason` is the broker's own explanation, which is always passed on. `detail` is the client's,
    and is shown only for a code that we have no words for.
    """
    error = _explain(action, code, detail or f"error {code}")
    if reason and one_line(reason) not in str(error):
        error.args = (f"{error} (the broker says: {one_line(reason)})",)
    return error


def one_line(text: str) -> str:
    """Another program's words, made safe for a terminal and a log."""
    printable = "".join(each if each.isprintable() else " " for each in text[:_LONGEST_REASON])
    return " ".join(printable.split())


def _explain(action: str, code: int | None, detail: str) -> StreamnbError:
    if code == Code.TOPIC_AUTHORIZATION_FAILED:
        needed = _TOPIC_ACLS.get(action.split()[0], "Read")
        return NotAllowedError(
            f"cannot {action}: not authorised; grant this user {needed} in the topic's ACLs"
        )
    if code == Code.GROUP_AUTHORIZATION_FAILED:
        needed = "Describe" if action.startswith(("describe", "read the offsets")) else "Read"
        return NotAllowedError(
            f"cannot {action}: not authorised for the consumer group; "
            f"grant this user the {needed} ACL on it"
        )
    if code is not None and code in _LASTING:
        return _KINDS.get(code, StreamnbError)(f"cannot {action}: {_LASTING[code]}")
    if code == Code.INVALID_TIMESTAMP:
        # A clock that has jumped is usually set right again, so this is worth retrying.
        return TransientError(
            f"cannot {action}: the broker refuses the record's timestamp as too far from its own "
            "time; check this machine's clock, and the topic's message.timestamp settings"
        )
    if code in (Code.INVALID_PRODUCER_EPOCH, Code.PRODUCER_FENCED):
        return writer_fenced()
    return TransientError(f"cannot {action}: {one_line(detail)}")


def timed_out(action: str) -> TransientError:
    return NoAnswerError(
        f"cannot {action}: Kafka did not answer in time; check that the broker is up and reachable"
    )


def stale_assignment(topic: str) -> TransientError:
    return TransientError(
        f"cannot commit: the group that reads {topic} has rebalanced since the records were read"
    )


def writer_fenced() -> TransientError:
    return TransientError(
        "cannot commit: the transaction timed out, or a newer writer has the same transactional id"
    )
