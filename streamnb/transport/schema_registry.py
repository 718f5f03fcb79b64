"""A Schema Registry's REST API, through Confluent's client. It needs the registry extra.

Each request is one short attempt. It raises `NoSuchSchemaError` if the registry says so,
`InputUnavailableError` if waiting may help, and `StreamnbError` if it is refused.

Schemas are asked for as text, which is the one form that every registry gives correctly.
"""

import re
import ssl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from confluent_kafka import schema_registry as confluent
from confluent_kafka.schema_registry.error import SchemaRegistryError

from streamnb.errors import InputUnavailableError, StreamnbError

TIMEOUT_SECONDS = 3.0
# The registry's own error codes. A bare 404 comes from something that is not a registry.
_NO_SUCH_SCHEMA = (40401, 40402, 40403)
_LARGEST_ID = 2**31 - 1  # of a Java int
# A subject outside the default context is written :.CONTEXT:SUBJECT.
_CONTEXT = re.compile(r":\.[^:]*:")


class NoSuchSchemaError(Exception):
    pass


class BusyError(InputUnavailableError):
    """The registry asks its clients to slow down, which says nothing about a schema."""


@dataclass(frozen=True)
class RegistryConnection:
    url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: str | None = field(default=None, repr=False)


class Reference(NamedTuple):
    name: str
    subject: str
    version: int


class SchemaText(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    references: list[Reference]


class RegistryClient:
    def __init__(self, connection: RegistryConnection) -> None:
        self.name = f"the Schema Registry at {connection.url}"
        login = connection.username and f"{connection.username}:{connection.password or ''}"
        options = {
            "url": connection.url,
            "basic.auth.user.info": login,
            "ssl.ca.location": connection.ca_file,
            "ssl.certificate.location": connection.cert_file,
            "ssl.key.location": connection.key_file,
        }
        options = {name: value for name, value in options.items() if value}
        if connection.cert_file:
            # With no password at all, OpenSSL would ask for one on the terminal.
            options["ssl.key.password"] = connection.key_password or ""
        try:
            self._client: Any = confluent.SchemaRegistryClient(
                options | {"timeout": TIMEOUT_SECONDS, "max.retries": 0}
            )
        except OSError as error:
            raise StreamnbError(
                f"cannot load the certificates for {self.name}: {error}; check"
                " --schema-registry-ca-file, -cert-file, -key-file and -key-password"
            ) from None

    def by_id(self, schema_id: int, subject: str | None) -> SchemaText:
        """Each context counts its own ids, and `subject` tells the registry which is meant."""
        # A registry answers a larger id as if the URL were wrong.
        if not 0 < schema_id <= _LARGEST_ID:
            raise NoSuchSchemaError
        if subject:
            with suppress(NoSuchSchemaError):
                return self._by_subject(schema_id, subject)
        with self._asking():  # a producer need not name its subject after the topic
            return _text(self._client.get_schema(schema_id))

    def by_guid(self, guid: uuid.UUID) -> SchemaText:
        with self._asking():
            return _text(self._client.get_schema_by_guid(str(guid)))

    def referred_to(self, reference: Reference) -> SchemaText:
        """Even if it was deleted since, as records that use it may still be in a topic."""
        with self._asking():
            found = self._client.get_version(reference.subject, reference.version, deleted=True)
            return _text(found.schema, reference.subject)

    def latest(self, subject: str) -> tuple[int, SchemaText]:
        with self._asking():
            found = self._client.get_latest_version(subject)
            return int(found.schema_id), _text(found.schema, found.subject)

    def check(self) -> None:
        """Raises unless the registry is up and takes our login, by asking for an unlikely id."""
        with suppress(NoSuchSchemaError), self._asking():
            self._client.get_schema(_LARGEST_ID)

    def _by_subject(self, schema_id: int, subject: str) -> SchemaText:
        with self._asking():
            schema, subjects = self._client.get_schema(schema_id, subject), []
            try:
                if schema.references:  # the answer does not say which context they are in
                    subjects = self._client.get_subjects_by_schema_id(schema_id, subject, True)
            except SchemaRegistryError as error:
                # A registry that lacks this route has no contexts either.
                if error.http_status_code not in (400, 403, 404, 405, 501):
                    raise
            return _text(schema, subjects[0] if subjects else None)

    def register(self, subject: str, avro_schema: str) -> int:
        schema = confluent.Schema(avro_schema, "AVRO")
        # Looking first lets a user with no right to write work with a schema that others put there.
        with suppress(NoSuchSchemaError), self._asking():
            return int(self._client.lookup_schema(subject, schema).schema_id)
        with self._asking(f"to register the schema of {subject}", may_lack=False):
            return int(self._client.register_schema(subject, schema))

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _asking(self, what: str = "a request", may_lack: bool = True) -> Iterator[None]:
        try:
            yield
        except SchemaRegistryError as error:
            status, said = error.http_status_code, " ".join(str(error.error_message).split())[:200]
            if may_lack and status == 404 and error.error_code in _NO_SUCH_SCHEMA:
                raise NoSuchSchemaError from None
            if status in (408, 429) or status >= 500:
                kind = BusyError if status == 429 else InputUnavailableError
                raise kind(f"{self.name} answers with status {status}") from None
            remedy = {
                401: "check --schema-registry-username and --schema-registry-password",
                403: "give --schema-registry-username the right to it",
                409: "use a topic whose subject has no other schema",
            }.get(status, "check --schema-registry-url")
            raise StreamnbError(
                f"{self.name} refused {what} ({status}: {said}); {remedy}"
            ) from None
        except Exception as error:  # the client passes on whatever its HTTP library raises
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> StreamnbError:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return StreamnbError(
                f"the certificate of {self.name} is not trusted ({cause.verify_message}); check"
                " --schema-registry-ca-file and the host's name"
            )
        if cause and any(word in str(cause) for word in ("CERTIFICATE", "UNKNOWN_CA")):
            return StreamnbError(
                f"{self.name} wants a client certificate that it trusts; check"
                " --schema-registry-cert-file"
            )
        if isinstance(error, ValueError | TypeError | AttributeError | KeyError):
            # A proxy may show a page of its own for as long as the registry is away.
            return InputUnavailableError(
                f"{self.name} does not answer as a registry does; check --schema-registry-url"
            )
        return InputUnavailableError(
            f"cannot reach {self.name}: {str(error) or type(error).__name__}"
        )


def _text(schema: Any, subject: str | None = None) -> SchemaText:
    """A reference is to the context of the schema's own subject, unless it names another."""
    if not isinstance(schema.schema_str, str):
        raise ValueError("the answer holds no schema")
    context = found[0] if (found := _CONTEXT.match(subject or "")) else ""
    references = [
        Reference(
            x.name, x.subject if _CONTEXT.match(x.subject) else context + x.subject, x.version
        )
        for x in schema.references or ()
    ]
    return SchemaText(schema.schema_type or "AVRO", schema.schema_str, references)
