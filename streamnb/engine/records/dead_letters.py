"""Records that cannot be used, and the dead letters that they become."""

from typing import Literal, Self

import msgspec

from streamnb.wire import Headers, Outgoing, Record

Reason = Literal[
    "invalid_utf8",
    "invalid_json",
    "unknown_schema",
    "invalid_encoding",
    "not_an_object",
    "too_deep",
    "record_too_large",
    "missing_text",
    "invalid_text",
    "text_too_large",
    "invalid_features",
    "invalid_vector",
    "missing_id",
    "invalid_id",
    "missing_label",
    "invalid_label",
    "invalid_source",
    "invalid_author",
    "invalid_tenant",
    "other_tenant",
    "too_many_tenants",
    "too_many_tags",
    "too_many_classes",
    "unknown_output",
    "unknown_class",
    "feedback_expired",
    "erased",
]

_PREFIX = "streamnb."
# Kafka's own framing of a batch of one record, and of each header, rounded up.
_RECORD_OVERHEAD, _HEADER_OVERHEAD = 200, 10
_ROOM_FOR_OUR_HEADERS = 1_000


class UnusableError(Exception):
    """Dead-letter the record, and go on."""

    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason, self.detail = reason, detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


class Original(msgspec.Struct, omit_defaults=True, gc=False):
    """A record as it arrived."""

    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes
    headers: list[tuple[str, bytes | None]] = []
    truncated: bool = False

    @classmethod
    def of(cls, record: Record, limit: int) -> Self:
        """Cut, if need be, until its dead letter is within `limit` bytes."""
        key, value = record.key, record.value or b""
        # A dead letter that is sent again must not come back with two reasons.
        headers = [pair for pair in record.headers or () if not pair[0].startswith(_PREFIX)]
        room = limit - _ROOM_FOR_OUR_HEADERS
        truncated = stored_size(key, value, headers) > room
        if stored_size(key, b"", headers) > room:
            headers = []
        if stored_size(key, b"", headers) > room:
            key = (key or b"")[: max(0, room // 2)]
        value = value[: max(0, room - stored_size(key, b"", headers))]
        return cls(record.topic, record.partition, record.offset, key, value, headers, truncated)

    def dead_letter(self, reason: Reason, detail: str) -> Outgoing:
        ours = {
            "reason": reason,
            "detail": detail,
            "topic": self.topic,
            "partition": self.partition,
            "offset": self.offset,
        } | ({"truncated": "true"} if self.truncated else {})
        headers = [(_PREFIX + name, str(value).encode()) for name, value in ours.items()]
        return self.key, self.value, [*headers, *self.headers]


def stored_size(key: bytes | None, value: bytes, headers: Headers | None) -> int:
    size = _RECORD_OVERHEAD + len(key or b"") + len(value)
    for name, content in headers or ():
        size += _HEADER_OVERHEAD + len(name.encode()) + len(content or b"")
    return size
