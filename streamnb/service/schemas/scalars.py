"""What Avro and Protobuf share: values that JSON lacks, and a limit on how many are read."""

import base64
import struct
from collections.abc import Callable
from typing import Any

from streamnb.engine.records.dead_letters import UnusableError

MAX_VALUES = 100_000
SLOW_VALUE = 5  # what a decimal or a 32-bit float counts as, for the time that it takes to spell

_FLOAT = struct.Struct("f")

Convert = Callable[[Any], Any]


class Allowance:
    """Counts a record's values. One may take no bytes at all, and yet take memory to read."""

    left = MAX_VALUES

    def renew(self) -> None:
        self.left = MAX_VALUES

    def spend(self, values: int) -> None:
        self.left -= values
        if self.left < 0:
            detail = f"over {MAX_VALUES} fields and list items in all; split the record"
            raise UnusableError("record_too_large", detail)

    def counting(self, values: int, convert: Convert | None) -> Convert:
        def counted(value: Any) -> Any:
            self.spend(values)
            return convert(value) if convert else value

        return counted


def bytes_as_text(data: bytes) -> str:
    """UTF-8 as the text that it is, and anything else in base64."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.b64encode(data).decode()


def shortest_float(number: float) -> float:
    """A 32-bit 0.1 as 0.1, and not as 0.10000000149."""
    for digits in (6, 7, 8):
        short = float(f"{number:.{digits}g}")
        if _FLOAT.unpack(_FLOAT.pack(short))[0] == number:
            return short
    return number
