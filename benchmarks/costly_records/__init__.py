"""The costliest records that we know how to make, on both sides of each limit."""

from collections.abc import Callable
from typing import NamedTuple

from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.unpacking import Read
from streamnb.engine.records.values import MAX_JSON_VALUES, MAX_VALUE_BYTES

# Just under the limits, with room for the fields around what is repeated.
BYTES, VALUES = MAX_VALUE_BYTES - 4_096, MAX_JSON_VALUES - 500


class Case(NamedTuple):
    name: str
    value: Callable[[], bytes]
    refusal: str | None = None  # the reason in its dead letter, if it must get one
    form: RecordFormat = RecordFormat()
    reader: Callable[[], Read] | None = None  # of Avro or Protobuf
    explain: int = 0
    times: int = 2  # that it is sent, each with another label


def filled(unit: bytes, size: int = BYTES) -> bytes:
    return unit * (size // len(unit))


def listed(item: bytes, count: int) -> bytes:
    return b"[%b]" % b",".join([item] * count)
