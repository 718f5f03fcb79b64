"""A record's bytes as values: JSON, plain text, or whatever a schema says."""

import codecs
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import msgspec

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.debezium.columns import (
    from_extended_json,
    with_decimals,
    with_variable_decimals,
)
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import HEADER, KEY
from streamnb.engine.records.values import (
    MAX_DEPTH,
    MAX_EVENT_VALUES,
    MAX_JSON_VALUES,
    MAX_VALUE_BYTES,
    SHORT_JSON_BYTES,
    check_count,
    check_depth,
    decode_json,
    too_deep,
)
from streamnb.wire import Headers, Record

# A Schema Registry's serializer starts a key or a value with the schema's id, or puts it here.
VALUE_SCHEMA_HEADER, KEY_SCHEMA_HEADER = "__value_schema_id", "__key_schema_id"
_BEFORE_ID, _BEFORE_GUID = b"\0", b"\1"

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode

Read = Callable[[bytes], Any]


class ReadFramed(Protocol):
    def __call__(self, data: bytes, subject: str | None = None) -> Any:
        """`data` starts with its schema's id. It may raise `InputUnavailableError`."""


class SchemaReaders(NamedTuple):
    """What the service layer makes of schemas. Each gives values such as JSON has."""

    framed: ReadFramed | None = None
    # For Protobuf with no registry.
    message: Read | None = None
    feedback: Read | None = None


class Unpacker:
    """Every method may raise `UnusableError`."""

    def __init__(self, form: RecordFormat, readers: SchemaReaders) -> None:
        self._readers = readers
        self.has_schemas = any(readers)
        expressions = [path for _, path in form.paths if path != form.id_field or path != KEY]
        expressions += [form.message_filter or "", form.feedback_filter or ""]
        self._adds_key = any(KEY in each for each in expressions)
        self._adds_headers = any(HEADER in each for each in expressions)
        self.has_metadata = self._adds_key or self._adds_headers
        self._key_format = form.key_format
        if form.key_format == "string" and any(f"{KEY}." in each for each in expressions):
            self._key_format = "json"
        self._has_rows = form.envelope == "debezium"
        self._most_values = MAX_EVENT_VALUES if self._has_rows else MAX_JSON_VALUES
        self._short = min(SHORT_JSON_BYTES, 2 * self._most_values)

    def fields(self, record: Record, is_feedback: bool) -> dict[str, Any]:
        value = record.value or b""
        if len(value) > MAX_VALUE_BYTES:
            raise _too_large()
        if self.has_schemas:
            readers = self._readers
            if readers.framed and (framed := _framed(value, record.headers, VALUE_SCHEMA_HEADER)):
                return _as_object(readers.framed(framed, f"{record.topic}-value"))
            # No Protobuf message starts with a brace, so JSON can be told apart.
            if (bare := readers.feedback if is_feedback else readers.message) and value[:1] != b"{":
                return _as_object(bare(value))
        try:
            # Most values are short objects, which need none of the checks in `parse_json`.
            if len(value) <= 2 * MAX_DEPTH or (
                len(value) <= self._short and value.count(b"{") + value.count(b"[") <= MAX_DEPTH
            ):
                return _decode_object(value)
        except (ValueError, msgspec.DecodeError):
            pass
        try:
            return _as_object(parse_json(value, self._most_values))
        except UnusableError:
            if is_framed(record):
                raise UnusableError(
                    "unknown_schema",
                    "Avro, Protobuf or JSON framed by a Schema Registry; set --schema-registry-url",
                ) from None
            raise

    def whole_value(self, record: Record) -> bytes:
        """The value of a message that is only a text."""
        value = record.value or b""
        if len(value) > MAX_VALUE_BYTES:
            raise _too_large()
        read = self._readers.framed
        if read and (framed := _framed(value, record.headers, VALUE_SCHEMA_HEADER)):
            if not isinstance(text := read(framed, f"{record.topic}-value"), str):
                raise UnusableError("invalid_text", "its schema is no string; see --message-format")
            return text.encode()
        return value.removeprefix(codecs.BOM_UTF8)

    def add_metadata(self, fields: dict[str, Any], record: Record) -> None:
        """Put the key and the headers where paths and filters find them."""
        if self._adds_headers:
            found = {
                name: value.decode(errors="backslashreplace")
                for name, value in record.headers or ()
                if value is not None
            }
            fields.setdefault(HEADER, found)
        if self._adds_key and record.key:
            try:
                fields.setdefault(KEY, self.key(record))
            except UnusableError:
                return  # It matters only if the id is in the key, and is raised again then.

    def key(self, record: Record) -> Any:
        key = self._key(record)
        return row_key(key) if self._has_rows else key

    def _key(self, record: Record) -> Any:
        if not (key := record.key):
            return None
        if self._key_format == "long":
            if len(key) not in (4, 8):
                raise UnusableError("invalid_id", "the key is no Java long; see --key-format")
            return int.from_bytes(key, signed=True)
        read = self._readers.framed
        # A Java long starts with zeros too, but no schema has the id 0.
        if (
            read
            and key[:5] != bytes(5)
            and (framed := _framed(key, record.headers, KEY_SCHEMA_HEADER))
        ):
            return read(framed, f"{record.topic}-key")
        try:
            if self._key_format == "json" or (self._has_rows and key[:1] == b"{"):
                return without_schema(parse_json(key))
            return key.decode()
        except (UnusableError, UnicodeDecodeError):
            wanted = "JSON" if self._key_format == "json" else "UTF-8"
            remedy = key_setting(record) or "--key-format"
            detail = f"the key holds the id, and is not {wanted}; see {remedy}"
            raise UnusableError("invalid_id", detail) from None


def key_setting(record: Record) -> str | None:
    """The setting that a record's key seems to need, if it does not look like a plain string."""
    key = record.key or b""
    if key[:1] + key[-1:] in (b'""', b"{}") and len(key) > 1:
        return "--key-format json"
    if len(key) in (4, 8) and min(key) < 0x20 and (len(key) == 4 or not _has_schema_id(key)):
        return "--key-format long"
    if _has_schema_id(key) or header(record.headers, KEY_SCHEMA_HEADER):
        return "--schema-registry-url" + (" or --key-format long" if len(key) == 8 else "")
    return None


def is_framed(record: Record) -> bool:
    """Whether the value looks as if a Schema Registry's serializer wrote it."""
    return _has_schema_id(record.value or b"") or bool(header(record.headers, VALUE_SCHEMA_HEADER))


def header(headers: Headers | None, name: str) -> bytes | None:
    """The last of that name, as in Kafka's own clients."""
    found = None
    for each, value in headers or ():
        if each == name:
            found = value
    return found


def without_schema(value: Any) -> Any:
    """Kafka Connect's JSON converter can send a schema with every value."""
    is_wrapped = (
        type(value) is dict and "payload" in value and value.keys() <= {"schema", "payload"}
    )
    return with_decimals(value["payload"], value.get("schema")) if is_wrapped else value


def row_key(key: Any) -> Any:
    """The primary key that Debezium sends, with values such as its row has."""
    if type(key := without_schema(key)) is not dict:
        return key
    # MongoDB's connector sends the document's _id as the text of its JSON.
    if key.keys() == {"id"} and type(key["id"]) is str and key["id"][:1] in ('"', "{"):
        with suppress(UnusableError):
            named = from_extended_json(parse_json(key["id"].encode()))
            return named if type(named) is dict else {"id": named}
    return with_variable_decimals(key)


def parse_json(data: bytes, most_values: int = MAX_JSON_VALUES) -> Any:
    check_count(data, most_values)
    try:
        value = decode_json(data.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        raise too_deep() from None
    except (ValueError, msgspec.DecodeError) as error:
        as_utf8(data)
        raise UnusableError("invalid_json", f"{str(error)[:150]}; see --message-format") from error
    if len(data) > 2 * MAX_DEPTH and data.count(b"{") + data.count(b"[") > MAX_DEPTH:
        check_depth(value)
    return value


def as_utf8(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise UnusableError("invalid_utf8", f"not UTF-8 at byte {error.start}") from error


def _framed(data: bytes, headers: Headers | None, name: str) -> bytes | None:
    """The data with its schema's id in front, wherever that was sent. None if it has none."""
    if headers and (schema_id := header(headers, name)):
        return schema_id + data
    return data if data[:1] in (_BEFORE_ID, _BEFORE_GUID) else None


def _has_schema_id(data: bytes) -> bool:
    # Registries count from 1 or from 100,001, so an id's first byte is zero too. That tells it
    # from UTF-16.
    return len(data) >= 5 and data[:2] == bytes(2) and data[2:5] != bytes(3)


def _as_object(value: Any) -> dict[str, Any]:
    if type(value) is not dict:
        raise UnusableError("not_an_object", "the value is not an object; see --message-format")
    return value


def _too_large() -> UnusableError:
    return UnusableError("record_too_large", f"the value is over {MAX_VALUE_BYTES} bytes")
