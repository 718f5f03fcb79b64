"""Protobuf messages as objects, under the field names of their .proto file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.message_factory import GetMessageClass

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decimals import decimal_number
from streamnb.engine.records.values import MAX_DEPTH
from streamnb.errors import StreamnbError
from streamnb.service.schemas.protoc import ROOT, built_in
from streamnb.service.schemas.scalars import (
    MAX_VALUES,
    SLOW_VALUE,
    Allowance,
    Convert,
    bytes_as_text,
    shortest_float,
)

_OWN_JSON_FORM = re.compile(r"google\.protobuf\.(\w*Value|Struct|Timestamp|Duration|FieldMask)")

# Wire types, which say how a field is encoded.
_VARINT, _WITH_LENGTH, _FIXED_LENGTHS = 0, 2, {1: 8, 5: 4}


class ProtobufType:
    """One message type. Protobuf's own parser refuses nesting deeper than 100."""

    def __init__(self, descriptor: Any) -> None:
        self._name = descriptor.full_name
        self._class = GetMessageClass(descriptor)
        self._allowance = Allowance()
        self._convert = _Converters(self._allowance).of_message(descriptor)

    def read(self, data: bytes) -> Any:
        self._allowance.renew()
        try:
            if len(data) > 2 * MAX_VALUES:  # a field takes two bytes at least
                _check_field_count(data, self._class.DESCRIPTOR)
            return self._convert(self._class.FromString(data))
        except (DecodeError, IndexError, ValueError, json_format.Error):
            raise UnusableError("invalid_encoding", f"not a Protobuf {self._name[:200]}") from None

    def write(self, value: Any) -> bytes:
        try:
            message = json_format.ParseDict(value, self._class(), ignore_unknown_fields=True)
            return message.SerializeToString()
        except (json_format.Error, EncodeError) as error:
            raise ValueError(str(error)) from None


class ProtobufFile:
    """A registered schema. Its data starts with the place of a message type in the file."""

    def __init__(self, files: Mapping[str, FileDescriptorProto]) -> None:
        self._file = files[ROOT]
        self._pool = _pool(files)
        self._types: dict[tuple[int, ...], ProtobufType] = {}
        self._first = self._type((0,))

    def read(self, data: bytes) -> Any:
        if data[:1] == b"\0":  # the short form for the first type
            return self._first.read(data[1:])
        try:
            count, at = _zigzag(data, 0)
            indexes = []
            for _ in range(min(count, MAX_DEPTH)):
                index, at = _zigzag(data, at)
                indexes.append(index)
            message_type = self._type(tuple(indexes))
        except (IndexError, ValueError):
            detail = "it names no message type in its Protobuf schema"
            raise UnusableError("invalid_encoding", detail) from None
        return message_type.read(data[at:])

    def write(self, value: Any) -> bytes:
        return b"\0" + self._first.write(value)

    def _type(self, indexes: tuple[int, ...]) -> ProtobufType:
        if indexes not in self._types:
            names, inside = [self._file.package], self._file.message_type
            for index in indexes or (0,):
                if index >= len(inside):
                    raise ValueError("it has no such message type")
                names.append(inside[index].name)
                inside = inside[index].nested_type
            descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
            if descriptor.GetOptions().map_entry:
                raise ValueError("that is a map's entry")
            self._types[indexes] = ProtobufType(descriptor)
        return self._types[indexes]


def type_from_file(path: str, name: str) -> ProtobufType:
    """`name` may leave out the package, if only one type has that name."""
    remedy = "make it with protoc --include_imports --descriptor_set_out=FILE"
    try:
        files = FileDescriptorSet.FromString(Path(path).read_bytes()).file
        pool = _pool({file.name: file for file in files})
    except OSError as error:
        raise StreamnbError(f"cannot read {path}: {error.strerror}; {remedy}") from None
    except (DecodeError, ValueError) as error:
        raise StreamnbError(f"{path} is no whole descriptor set ({error}); {remedy}") from None
    known = [full for file in files for full in _type_names(file.package, file.message_type)]
    wanted = name.lstrip(".")
    found = [wanted] if wanted in known else [each for each in known if each.endswith(f".{wanted}")]
    if len(found) != 1:
        choices = [each for each in found or known if not each.startswith("google.")]
        raise StreamnbError(
            f"{path} has {'several types' if found else 'no type'} named {name}; give"
            f" --protobuf-message one of: {', '.join(choices[:20]) or 'it has none'}"
        )
    return ProtobufType(pool.FindMessageTypeByName(found[0]))


def _pool(files: Mapping[str, FileDescriptorProto]) -> Any:
    """A pool of its own, because two versions of a schema use the same names."""
    pool: Any = DescriptorPool()
    added: set[str] = set()

    def add(name: str) -> None:
        if name in added:
            return
        added.add(name)
        if (file := files[name] if name in files else built_in(name)) is None:
            raise ValueError(f"its import {name} is missing")
        for imported in file.dependency:
            add(imported)
        file.name = name
        try:
            pool.Add(file)
        except TypeError as error:
            raise ValueError(str(error)) from None

    for name in files:
        add(name)
    return pool


def _type_names(prefix: str, messages: Any) -> list[str]:
    names = []
    for message in messages:
        name = f"{prefix}.{message.name}".lstrip(".")
        names += [name, *_type_names(name, message.nested_type)]
    return names


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number, and the place after it."""
    number = 0
    for length in range(10):
        number |= (data[at + length] & 0x7F) << 7 * length
        if data[at + length] < 0x80:
            return number, at + length + 1
    raise ValueError


def _zigzag(data: bytes, at: int) -> tuple[int, int]:
    """As `_varint`, for a signed number that must not be negative."""
    number, at = _varint(data, at)
    if number & 1:
        raise ValueError
    return number >> 1, at


def _check_field_count(data: bytes, descriptor: Any) -> None:
    """Before it is parsed, as the parser takes tens of bytes for an empty message of two."""
    allowance, messages = Allowance(), [(0, len(data), descriptor)]
    while messages:
        at, end, descriptor = messages.pop()
        while at < end:
            allowance.spend(1)
            tag, at = _varint(data, at)
            field_number, wire_type = divmod(tag, 8)
            if wire_type == _VARINT:
                _, at = _varint(data, at)
            elif wire_type == _WITH_LENGTH:
                length, at = _varint(data, at)
                field = descriptor.fields_by_number.get(field_number % 2**29)
                if field and field.message_type:
                    messages.append((at, at + length, field.message_type))
                at += length
            else:
                at += _FIXED_LENGTHS.get(wire_type, 0)


class _Converters:
    """Unlike Protobuf's JSON form, these keep 64-bit numbers as numbers and are quick."""

    def __init__(self, allowance: Allowance) -> None:
        self._allowance, self._spend = allowance, allowance.spend
        self._made: dict[str, Convert] = {}

    def of_message(self, descriptor: Any) -> Convert:
        if _OWN_JSON_FORM.fullmatch(descriptor.full_name):
            return self._slow(json_format.MessageToDict)
        if descriptor.full_name == "confluent.type.Decimal" or (
            descriptor.name == "VariableScaleDecimal"  # Debezium's
            and descriptor.fields_by_name.keys() == {"scale", "value"}
        ):
            return self._slow(lambda message: decimal_number(message.value, message.scale))
        if descriptor.full_name in self._made:
            return self._made[descriptor.full_name]
        plan: list[tuple[str, bool, Convert | None]] = []

        def convert(message: Any) -> dict[str, Any]:
            self._spend(1 + len(plan))
            fields: dict[str, Any] = {}
            for name, may_be_unset, convert_value in plan:
                if may_be_unset and not message.HasField(name):
                    fields[name] = None
                else:
                    value = getattr(message, name)
                    fields[name] = convert_value(value) if convert_value else value
            return fields

        self._made[descriptor.full_name] = convert  # before its fields, which may be of this type
        plan += [(x.name, x.has_presence, self._of_field(x)) for x in descriptor.fields]
        return convert

    def _of_field(self, field: Any) -> Convert | None:
        is_map = field.message_type and field.message_type.GetOptions().map_entry
        each = self._of_value(field.message_type.fields_by_name["value"] if is_map else field)
        if not field.is_repeated:
            return each
        # A list of floats is an embedding: long, and never spelt out.
        value_of = None if field.type == field.TYPE_FLOAT else each

        def convert(items: Any) -> Any:
            self._spend(len(items))
            if is_map:
                return {str(key): (value_of or _same)(items[key]) for key in sorted(items)}
            return list(map(value_of, items) if value_of else items)

        return convert

    def _of_value(self, field: Any) -> Convert | None:
        if field.message_type:
            return self.of_message(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            # By Protobuf's convention this is how an enum says that it was not set.
            if names.get(0, "").endswith("UNSPECIFIED"):
                names[0] = None
            return lambda number: names.get(number, number)
        if field.type == field.TYPE_BYTES:
            return bytes_as_text
        return self._slow(shortest_float) if field.type == field.TYPE_FLOAT else None

    def _slow(self, convert: Convert) -> Convert:
        return self._allowance.counting(SLOW_VALUE, convert)


def _same(value: Any) -> Any:
    return value
