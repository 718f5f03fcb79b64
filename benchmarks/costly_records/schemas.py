"""Avro and Protobuf records, in which a value can take a byte or none."""

from collections.abc import Callable
from functools import partial
from io import BytesIO

import fastavro
from google.protobuf import struct_pb2, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool

from benchmarks.costly_records import BYTES, Case, filled
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.unpacking import Read
from streamnb.service.schemas.avro import AvroSchema
from streamnb.service.schemas.protobuf import ProtobufType
from streamnb.service.schemas.scalars import MAX_VALUES, SLOW_VALUE

_LARGE, _VALUES = "record_too_large", MAX_VALUES - 100
_EMPTY = {"type": "record", "name": "Empty", "fields": []}
_DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 150, "scale": 150}
_FLOAT = b"\1\2\3\x34"
_PROTO = """
name: "costly.proto" syntax: "proto3" dependency: "google/protobuf/struct.proto"
message_type {
  name: "Costly"
  field { name: "text" number: 1 type: TYPE_STRING }
  field { name: "replies" number: 2 type: TYPE_MESSAGE type_name: ".Costly" label: LABEL_REPEATED }
  field { name: "numbers" number: 3 type: TYPE_INT64 label: LABEL_REPEATED }
  field { name: "free" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.ListValue" }
}
"""


def _long(number: int) -> bytes:
    stream = BytesIO()
    fastavro.schemaless_writer(stream, "long", number)
    return stream.getvalue()


def _avro(
    name: str, items: object, item: bytes, count: int, refusal: str | None = None, **form: object
) -> Case:
    """A text, and a list of `count` items."""
    array = {"type": "array", "items": items}
    fields = [{"name": "text", "type": "string"}, {"name": "list", "type": array}]
    schema = {"type": "record", "name": "Costly", "fields": fields}
    return Case(
        name,
        lambda: b"\x0emy card" + _long(count) + item * count + b"\0",
        refusal,
        RecordFormat(**form),
        lambda: AvroSchema(schema).read,
    )


def _read_protobuf() -> Read:
    pool = DescriptorPool()
    pool.AddSerializedFile(struct_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(text_format.Parse(_PROTO, FileDescriptorProto()))
    return ProtobufType(pool.FindMessageTypeByName("Costly")).read


def _field(number: int, data: bytes) -> bytes:
    size, length = len(data), bytearray()
    while size > 0x7F:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + data


def _protobuf(name: str, fields: Callable[[], bytes], refusal: str | None = None) -> Case:
    return Case(name, lambda: _field(1, b"my card") + fields(), refusal, reader=_read_protobuf)


_floats = partial(_avro, items="float", item=_FLOAT, count=BYTES // 4)
AVRO = [
    _avro("empty records", ["null", _EMPTY], b"\2", _VALUES),
    _avro("floats that may be null", ["null", "float"], b"\2" + _FLOAT, _VALUES // SLOW_VALUE),
    _avro("decimals", _DECIMAL, _long(60) + b"\7" * 60, _VALUES // SLOW_VALUE),
    _avro("empty strings as the text", "string", b"\0", _VALUES, text_fields=("list",)),
    _floats("plain floats"),
    _floats("those as the text", refusal="invalid_text", text_fields=("list",)),
    _floats("those as attributes", refusal="invalid_features", feature_fields=("list",)),
    _floats("those as a vector", refusal="invalid_vector", vector_field="list"),
    _avro("too many nulls", ["null", "int"], b"\0", BYTES, _LARGE),
    _avro("a billion nulls of no bytes", "null", b"", 10**9, _LARGE),
    _avro("too many empty lists", {"type": "array", "items": "null"}, b"\0", BYTES, _LARGE),
]

_NULL = _field(1, b"\x08\0")  # an item of a ListValue
PROTOBUF = [
    _protobuf("empty messages", lambda: _field(2, b"") * (_VALUES // 6)),
    _protobuf("packed numbers", lambda: _field(3, b"\1" * _VALUES)),
    _protobuf("free-form values", lambda: _field(4, _NULL * (_VALUES // 2))),
    _protobuf("free-form values, unset", lambda: _field(4, _field(1, b"") * _VALUES)),
    _protobuf("too many messages", lambda: filled(_field(2, b"")), _LARGE),
    _protobuf("too many packed numbers", lambda: _field(3, filled(b"\1")), _LARGE),
    _protobuf("too many free-form values", lambda: _field(4, filled(_NULL)), _LARGE),
]
