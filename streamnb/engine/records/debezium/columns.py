"""The values in Debezium's rows and keys, as a JSON producer would write them."""

import base64
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decimals import decimal_number

# Debezium sends this in place of a long value that an update did not change. The second is the
# same in a binary column.
UNAVAILABLE = ("__debezium_unavailable_value", "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_UUID_SUBTYPE = "04"


def is_unavailable(value: object) -> bool:
    return (value[0] if type(value) is list and len(value) == 1 else value) in UNAVAILABLE


def has_unavailable_part(value: object) -> bool:
    """An expression may have listed or joined several columns."""
    if type(value) is list:
        return any(map(has_unavailable_part, value))
    return type(value) is str and any(each in value for each in UNAVAILABLE)


def with_decimals(value: Any, schema: Any) -> Any:
    """Kafka Connect's JSON has a decimal in base64, and only its schema says so."""
    with _refusing("a decimal does not fit the schema that came with it"):
        return read(value) if schema and (read := _decimal_reader(schema)) else value


def with_variable_decimals(row: dict[str, Any]) -> dict[str, Any]:
    """A decimal with no fixed scale carries its own, so it needs no schema."""
    with _refusing("a decimal's value is not a number in base64"):
        return {name: _variable_decimal(value) for name, value in row.items()}


def from_extended_json(value: Any) -> Any:
    """MongoDB wraps the types that JSON lacks, as in {"$oid": "596e…"}."""
    with _refusing("the document is not MongoDB's extended JSON"):
        return _unwrapped(value)


def _decimal_reader(schema: Any) -> Callable[[Any], Any] | None:
    """None if the schema has no decimal in it, as most have not."""
    if schema.get("name") == _DECIMAL:
        scale = int(schema["parameters"]["scale"])
        return lambda x: _decimal(x, scale) if type(x) is str and x not in UNAVAILABLE else x
    if "items" in schema and (read_item := _decimal_reader(schema["items"])):
        return lambda items: items and list(map(read_item, items))
    fields = schema.get("fields", ())
    readers = {field["field"]: read for field in fields if (read := _decimal_reader(field))}

    def read_row(row: Any) -> Any:
        return row and row | {name: readers[name](row[name]) for name in row if name in readers}

    return read_row if readers else None


def _variable_decimal(value: Any) -> Any:
    is_decimal = type(value) is dict and value.keys() == {"scale", "value"}
    if is_decimal and type(value["scale"]) is int and type(value["value"]) is str:
        return _decimal(value["value"], value["scale"])
    return value


def _decimal(text: str, scale: int) -> int | float | str:
    return decimal_number(base64.b64decode(text, validate=True), scale)


def _unwrapped(value: Any) -> Any:
    if type(value) is list:
        return [_unwrapped(item) for item in value]
    if type(value) is not dict:
        return value
    if read := _WRAPPERS.get(next(iter(value), "")):
        return read(value)
    return {name: _unwrapped(inner) for name, inner in value.items()}


def _binary(wrapper: dict[str, Any]) -> str:
    content = wrapper["$binary"]
    if type(content) is str:  # the older of MongoDB's two forms
        content = {"base64": content, "subType": wrapper.get("$type")}
    if content["subType"] == _UUID_SUBTYPE:
        return str(uuid.UUID(bytes=base64.b64decode(content["base64"])))
    return str(content["base64"])


def _number(text: str) -> float | str:
    """Text where a float would round it, or is not finite."""
    number = float(text)
    return number if len(text) <= 15 and abs(number) < 1e300 else text


_WRAPPERS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "$oid": lambda wrapper: wrapper["$oid"],
    "$uuid": lambda wrapper: wrapper["$uuid"],
    "$date": lambda wrapper: _unwrapped(wrapper["$date"]),
    "$numberInt": lambda wrapper: int(wrapper["$numberInt"]),
    "$numberLong": lambda wrapper: int(wrapper["$numberLong"]),
    "$numberDouble": lambda wrapper: _number(wrapper["$numberDouble"]),
    "$numberDecimal": lambda wrapper: _number(wrapper["$numberDecimal"]),
    "$binary": _binary,
}


@contextmanager
def _refusing(detail: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        raise UnusableError("invalid_encoding", f"{detail}; see --envelope") from None
