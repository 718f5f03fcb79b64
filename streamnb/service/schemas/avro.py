"""Avro, read by fastavro's compiled reader with the schema that each record was written with.

That reader has no limits of its own: a few bytes can claim a billion nulls, and deep nesting
overflows the C stack. So it is given a rewritten schema, in which a logical type of ours
enforces the limits and turns bytes and decimals into values such as JSON has.
"""

import struct
import uuid
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS
from fastavro.schema import SchemaParseException, UnknownType
from fastavro.validation import ValidationError, validate

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decimals import decimal_number
from streamnb.engine.records.values import MAX_DEPTH, too_deep
from streamnb.service.schemas.scalars import (
    SLOW_VALUE,
    Allowance,
    Convert,
    bytes_as_text,
    shortest_float,
)

_VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
_DAMAGE = (EOFError, ValueError, IndexError, OverflowError, MemoryError, struct.error)


class AvroSchema:
    """`references` come in an order in which each follows those that it uses."""

    def __init__(self, schema: Any, references: Sequence[Any] = ()) -> None:
        try:
            parsed, self._named = _parsed([*references, schema])
        except ValueError:
            # Registries hold schemas whose defaults or precisions are invalid, because Java's
            # parser lets them pass. Reading needs neither.
            parsed, self._named = _parsed(_without_extras([*references, schema]))
        self._allowance = Allowance()
        self._records: dict[tuple[str, int], Any] = {}
        # fastavro parses a schema again on every call unless it is a record that it has parsed.
        self._for_reading = self._in_record(self._guarded(parsed, 1))
        self._for_writing = self._in_record(parsed)

    def read(self, data: bytes) -> Any:
        self._allowance.renew()
        try:
            record: Any = fastavro.schemaless_reader(BytesIO(data), self._for_reading)
        except _DAMAGE as error:
            detail = f"not Avro of the schema that it names ({type(error).__name__})"
            raise UnusableError("invalid_encoding", detail) from None
        return record["value"]

    def write(self, value: Any) -> bytes:
        try:
            validate({"value": value}, self._for_writing)
        except ValidationError as error:
            raise ValueError(str(error.errors[0]).removeprefix("Root.value.")) from None
        stream = BytesIO()
        fastavro.schemaless_writer(stream, self._for_writing, {"value": value})
        return stream.getvalue()

    def _in_record(self, schema: Any) -> Any:
        """A record of one field is encoded just as that field is."""
        root: Any = fastavro.parse_schema({"type": "record", "name": "Root", "fields": []})
        return root | {
            "fields": [{"name": "value", "type": schema}],
            "__named_schemas": self._named,
        }

    def _guarded(self, schema: Any, depth: int, is_item: bool = False) -> Any:
        """The same encoding, with every name written out, as far down as the depth limit."""
        if isinstance(schema, list):
            return [self._guarded(branch, depth, is_item) for branch in schema]
        if isinstance(schema, str):
            schema = {"type": schema} if schema in _PRIMITIVES else self._named[schema]
        kind = schema["type"]
        if kind in ("record", "error", "array", "map") and depth > MAX_DEPTH:
            return _then({"type": "null"}, _refuse_depth)
        if kind in ("record", "error"):
            return self._record(schema, depth)
        convert = _converter(schema)
        if kind in ("array", "map"):
            inside = "items" if kind == "array" else "values"
            # A list of floats is an embedding: long, never spelt out, and quicker not counted.
            if kind == "map" or schema[inside] not in ("float", "double"):
                schema = schema | {inside: self._guarded(schema[inside], depth + 1, is_item=True)}
        if convert not in (None, bytes_as_text):
            convert = self._allowance.counting(SLOW_VALUE, convert)
        elif is_item:
            convert = self._allowance.counting(1, convert)
        # Dates and times stay the numbers that they are stored as.
        plain = {name: part for name, part in schema.items() if name != "logicalType"}
        return _then(plain, convert) if convert else kind if kind in _PRIMITIVES else plain

    def _record(self, schema: Any, depth: int) -> Any:
        key = (schema["name"], depth)
        if key not in self._records:
            fields = [
                {"name": field["name"], "type": self._guarded(field["type"], depth + 1)}
                for field in schema["fields"]
            ]
            convert = None
            types = [(field["name"], field["type"]) for field in schema["fields"]]
            if key[0] == _VARIABLE_DECIMAL and types == [("scale", "int"), ("value", "bytes")]:
                fields, convert = (
                    schema["fields"],
                    self._allowance.counting(SLOW_VALUE, _variable_decimal),
                )
            counted = self._allowance.counting(1 + len(fields), convert)
            self._records[key] = _then({"type": "record", "fields": fields}, counted)
        return self._records[key]


def _parsed(schemas: list[Any]) -> tuple[Any, dict[str, Any]]:
    """The last schema, and every type that has a name."""
    named: dict[str, Any] = {}
    try:
        return [fastavro.parse_schema(schema, named) for schema in schemas][-1], named
    except (SchemaParseException, UnknownType, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None


def _without_extras(schema: Any) -> Any:
    if isinstance(schema, dict):
        kept = (name for name in schema if name not in ("default", "precision"))
        return {name: _without_extras(schema[name]) for name in kept}
    return list(map(_without_extras, schema)) if isinstance(schema, list) else schema


def _converter(schema: Any) -> Convert | None:
    if schema["type"] not in ("bytes", "fixed"):
        return shortest_float if schema["type"] == "float" else None
    if schema.get("logicalType") == "decimal":
        return lambda data: decimal_number(data, schema.get("scale", 0))
    if schema.get("logicalType") == "uuid":
        return lambda data: str(uuid.UUID(bytes=data))
    return bytes_as_text


def _variable_decimal(record: Any) -> Any:
    return decimal_number(record["value"], record["scale"])


def _refuse_depth(_: None) -> None:
    raise too_deep()


def _then(schema: dict[str, Any], convert: Convert) -> dict[str, Any]:
    """The reader gives each value of this schema to `convert`, and keeps what that returns."""
    return schema | {"logicalType": "streamnb", "convert": convert}


def _converted(value: Any, schema: Any, _: Any) -> Any:
    return schema["convert"](value)


for _kind in (*_PRIMITIVES, "fixed", "enum", "array", "map", "record"):
    LOGICAL_READERS[f"{_kind}-streamnb"] = _converted
