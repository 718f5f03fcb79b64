"""Schemas from a Schema Registry, each fetched and compiled once.

What a failure means decides what is raised: `UnusableError` if the record is at fault,
`InputUnavailableError` if waiting may help, and `StreamnbError` if a setting is wrong. Registries
answer oddly to odd requests, so the last two are believed only if a request fails that no record
has a part in. One record can then neither stop a worker nor hold it for ever.
"""

import time
import uuid
from collections.abc import Callable
from typing import Any

import msgspec

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.errors import InputUnavailableError, StreamnbError
from streamnb.service.schemas import Schema
from streamnb.service.schemas.avro import AvroSchema
from streamnb.service.schemas.json_schema import JsonSchema
from streamnb.service.schemas.protobuf import ProtobufFile
from streamnb.service.schemas.protoc import built_in, compile_proto
from streamnb.service.settings.records import RecordSettings
from streamnb.transport.schema_registry import (
    TIMEOUT_SECONDS,
    BusyError,
    NoSuchSchemaError,
    RegistryClient,
    RegistryConnection,
    SchemaText,
)

# An id that the registry does not know is asked about again after this long.
_UNKNOWN_FOR_SECONDS = 300.0
# A schema that a working registry fails to give for this long is taken as unknown.
_PATIENCE_SECONDS = 30.0
_MAX_REMEMBERED = 20_000
_FRAME_SIZES = {b"\0": 5, b"\1": 17}  # the first byte, then an id or a GUID

_Key = tuple[bytes, str | None]  # what a record starts with, and its subject


class Registry:
    def __init__(
        self, settings: RecordSettings, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._client = RegistryClient(settings.fill(RegistryConnection, "schema_registry_"))
        self._clock = clock
        self._readers: dict[_Key, Callable[[bytes], Any]] = {}
        self._unknown: dict[_Key, tuple[float, str]] = {}  # until when, and why
        self._failing_since: dict[_Key, float] = {}
        self._seconds_on_unknown = 0.0

    def read(self, data: bytes, subject: str | None = None) -> Any:
        """Decode a key or a value that starts with its schema's id."""
        size = _FRAME_SIZES.get(data[:1], 0)
        key = data[:size], subject
        return (self._readers.get(key) or self._fetch_reader(key, size))(data[size:])

    def latest(self, subject: str) -> tuple[bytes, Schema] | None:
        """The subject's newest schema, with what its records start with, if it has any."""
        try:
            schema_id, schema = self._client.latest(subject)
            return _frame(schema_id), self._compile(schema)
        except NoSuchSchemaError:
            return None
        except ValueError as error:
            raise StreamnbError(f"the schema of {subject} cannot be used: {error}") from None

    def register(self, subject: str, avro_schema: Any) -> bytes:
        """Returns what records of that schema start with."""
        return _frame(self._client.register(subject, msgspec.json.encode(avro_schema).decode()))

    def close(self) -> None:
        self._client.close()

    def _fetch_reader(self, key: _Key, size: int) -> Callable[[bytes], Any]:
        frame, subject = key
        if not size or len(frame) < size:
            raise UnusableError("invalid_encoding", "its schema's id is cut short or malformed")
        started = self._clock()
        until, detail = self._unknown.get(key, (started, ""))
        if started < until:
            raise UnusableError("unknown_schema", detail)
        # Records of junk may each name another id. A turn must not spend long on asking.
        if self._seconds_on_unknown > TIMEOUT_SECONDS:
            self._seconds_on_unknown = 0.0
            raise InputUnavailableError(f"many records name schemas that {self._client.name} lacks")
        schema_id = int.from_bytes(frame[1:]) if size == 5 else uuid.UUID(bytes=frame[1:])
        try:
            if isinstance(schema_id, int):
                schema = self._client.by_id(schema_id, subject)
            else:
                schema = self._client.by_guid(schema_id)
            self._readers[key] = self._compile(schema).read
        except NoSuchSchemaError:
            detail = f"schema {schema_id} is not in the registry; see --schema-registry-url"
        except (ValueError, RecursionError) as error:
            detail = f"schema {schema_id} cannot be used: {str(error)[:200]}"
        except StreamnbError as error:
            self._raise_unless_the_schemas_fault(key, error)
            detail = f"schema {schema_id} cannot be had: {error}"
        else:
            return self._readers[key]
        if len(self._unknown) >= _MAX_REMEMBERED:
            del self._unknown[next(iter(self._unknown))]
        self._unknown[key] = (started + _UNKNOWN_FOR_SECONDS, detail)
        self._seconds_on_unknown += self._clock() - started
        raise UnusableError("unknown_schema", detail)

    def _raise_unless_the_schemas_fault(self, key: _Key, error: StreamnbError) -> None:
        # The wait starts again after any outage, so that an outage never makes a dead letter.
        since = self._failing_since.pop(key, self._clock())
        if isinstance(error, BusyError):
            raise error
        self._client.check()
        if isinstance(error, InputUnavailableError) and self._clock() < since + _PATIENCE_SECONDS:
            self._failing_since[key] = since
            raise error

    def _compile(self, schema: SchemaText) -> Schema:
        """Raises `ValueError` for a schema that cannot be used."""
        references: dict[str, str] = {}
        try:
            self._fetch_references(schema, references, set())
        except NoSuchSchemaError:
            raise ValueError("a schema that it refers to is not in the registry") from None
        if schema.kind == "JSON":
            return JsonSchema(schema.text, references)
        if schema.kind == "PROTOBUF":
            return ProtobufFile(compile_proto(schema.text, references))
        parsed = [msgspec.json.decode(text) for text in (*references.values(), schema.text)]
        return AvroSchema(parsed[-1], parsed[:-1])

    def _fetch_references(self, schema: SchemaText, found: dict[str, str], seen: set[str]) -> None:
        """Each comes after those that it refers to."""
        for reference in schema.references:
            if reference.name not in seen and built_in(reference.name) is None:
                seen.add(reference.name)
                inner = self._client.referred_to(reference)
                self._fetch_references(inner, found, seen)
                found[reference.name] = inner.text


def _frame(schema_id: int) -> bytes:
    return b"\0" + schema_id.to_bytes(4)
