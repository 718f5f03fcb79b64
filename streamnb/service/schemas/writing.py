"""Messages and labels, written as the records that a service with these settings reads.

Other programs read the same topics. So a topic with a schema gets records of that schema or,
if the schema cannot hold them, an error that says why.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any, cast

import msgspec

from streamnb.engine.log.lessons import FIRST, Answer
from streamnb.engine.records import values
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decoding import Decoder, Skip
from streamnb.engine.records.examples import Example, example_fields, put
from streamnb.engine.records.format import AS_FEEDBACK, AS_MESSAGE, INPUT_HEADER
from streamnb.engine.records.paths import HEADER, KEY
from streamnb.errors import StreamnbError
from streamnb.service.schemas import Schema
from streamnb.service.schemas.opening import (
    open_decoder,
    open_registry,
    protobuf_type,
    schema_readers,
    shares_topic,
)
from streamnb.service.settings import Settings
from streamnb.wire import Headers, Outgoing, Record

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]{1,17})?|true|false")

Framed = tuple[bytes, Schema]  # a schema, with what its records start with


class RecordWriter:
    """Both methods raise `StreamnbError` for what a service would not read back."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._form = settings, settings.record_format
        self._registry = registry = open_registry(settings)
        self._protobuf_type = cache(partial(protobuf_type, settings))
        self._registered = cache(lambda subject: registry.latest(subject) if registry else None)

    def message(self, example: Example) -> Outgoing:
        form, topic = self._form, self._settings.topics.messages
        fields = example_fields(example, form)
        headers = [*(AS_MESSAGE if form.selects else ()), *_take_headers(fields)]
        content = example.text or "" if form.message_format == "text" else fields
        key = self._key(topic, example.id, fields.pop(KEY, None))
        if schema := self._schema(topic, self._settings.protobuf_message):
            return self._checked(
                topic, key, self._written(topic, schema, content), headers, example
            )
        value = content.encode() if isinstance(content, str) else msgspec.json.encode(content)
        return key, value, headers or None

    def answers(
        self,
        message_id: str,
        answers: Mapping[str, Answer | None],
        source: str | None,
        tenant: str | None = None,
    ) -> Outgoing:
        """Feedback with labels for these outputs. A null one takes the standing label back."""
        label, others = answers.get(FIRST), {name: answers[name] for name in answers if name}
        try:
            if not values.as_id(message_id):
                raise UnusableError("missing_id", "feedback needs an id")
            values.as_label(label)
            values.as_source(source)
        except UnusableError as error:
            raise StreamnbError(f"{error.reason}: {error.detail}") from None
        settings, form, topic = self._settings, self._form, self._settings.topics.feedback
        fields: dict[str, Any] = {"id": message_id} | ({"label": label} if FIRST in answers else {})
        fields |= {"outputs": others} if others else {}
        fields |= {"source": source} if source else {}
        fields |= {"tenant": tenant} if tenant else {}
        shared_type = settings.protobuf_message if shares_topic(settings) else None
        schema = self._schema(topic, settings.protobuf_feedback_message or shared_type)
        if schema is None:
            return message_id.encode(), msgspec.json.encode(fields), AS_FEEDBACK
        if form.envelope != "none" and shares_topic(settings):
            raise StreamnbError(
                f"{topic} has Debezium's registered schema, which cannot hold a label; change the"
                " row in its table"
            )
        paths = form.id_field, form.source_field, tenant and form.tenant_field
        for path, value in zip(paths, (message_id, source, tenant), strict=True):
            if path and not path.startswith((KEY, HEADER)):
                put(fields, path, value)
        for output, answer in answers.items():
            put(fields, form.path_of(output), list(answer) if type(answer) is tuple else answer)
        key = self._key(topic, message_id, None)
        given = Example(message_id, source=source, tenant=tenant)
        given.label, given.outputs = cast(str | None, label), others or None
        return self._checked(topic, key, self._written(topic, schema, fields), AS_FEEDBACK, given)

    def close(self) -> None:
        if self._registry:
            self._registry.close()

    def _key(self, topic: str, message_id: str, parts: dict[str, Any] | None) -> bytes | None:
        id_field, key_format = self._form.id_field, self._form.key_format
        if id_field.startswith(f"{KEY}."):
            parts = dict(parts or {})
            put(parts, id_field.removeprefix(f"{KEY}."), message_id)
        if schema := self._registered(f"{topic}-key"):
            with suppress(StreamnbError):
                return self._written(topic, schema, parts or message_id)
            if not id_field.startswith(KEY):
                return None
            return self._written(f"{topic}'s key", schema, parts or {"id": message_id})
        if key_format == "long":
            with suppress(ValueError, OverflowError):
                if str(int(message_id)) == message_id:
                    return int(message_id).to_bytes(8, signed=True)
            raise StreamnbError(f"the id {message_id} cannot be a key under --key-format long")
        if parts or key_format == "json":
            return msgspec.json.encode(parts or message_id)
        return message_id.encode()

    def _schema(self, topic: str, protobuf_name: str | None) -> Framed | None:
        bare = self._protobuf_type(protobuf_name)
        return (b"", bare) if bare else self._registered(f"{topic}-value")

    def _written(self, topic: str, framed: Framed, content: Any) -> bytes:
        frame, schema = framed
        causes = []
        for attempt in self._typings(content):
            try:
                return frame + schema.write(attempt)
            except ValueError as error:
                causes.append(" ".join(str(error).split())[:200])
        raise StreamnbError(
            f"the schema of {topic} cannot hold this record ({causes[0]}); check the field"
            " settings, or write it with the topic's own producer"
        )

    def _typings(self, content: Any) -> Iterator[Any]:
        """Ids, labels and attributes are text here, and a schema may want numbers."""
        yield content
        if isinstance(content, dict):
            ids = {"id", self._form.id_field.rpartition(".")[2]}
            texts = {"text", *(path.rpartition(".")[2] for path in self._form.text_fields)}
            yield _with_numbers(content, lambda name: name in ids)
            yield _with_numbers(content, lambda name: name not in texts | ids)
            yield _with_numbers(content, lambda name: name not in texts)
        else:
            yield _with_numbers(content, lambda name: True)

    @cached_property
    def decoder(self) -> Decoder:
        return open_decoder(self._settings, schema_readers(self._settings, self._registry))

    def _checked(
        self, topic: str, key: bytes | None, value: bytes, headers: Headers, given: Example
    ) -> Outgoing:
        """A schema drops the fields that it does not have, so the record is read back."""
        is_feedback = headers is AS_FEEDBACK
        read = self.decoder.feedback if is_feedback else self.decoder.message
        try:
            found = read(Record(topic, 0, 0, 0, key, value, headers), 0)
        except UnusableError as error:
            raise StreamnbError(
                f"the schema of {topic} cannot hold this record ({error.detail}); check the field"
                " settings"
            ) from None
        assert not isinstance(found, Skip)
        is_text = not is_feedback and self._form.message_format == "text"
        has_source = is_feedback or bool(self._form.source_field and given.label)
        lost = {
            "--id-field": found.id != given.id and not is_text,
            "--label-field": (found.label, found.outputs) != (given.label, given.outputs)
            and not is_text,
            "--text-field": bool(given.text) and not found.text and not is_text,
            "--source-field": has_source and given.source is not None and not found.source,
            "--feature-field": bool(given.attributes) and not found.attributes and not is_text,
            "--author-field": bool(self._form.author_field and given.author) and not found.author,
            "--tenant-field": bool(self._form.tenant_field and given.tenant) and not found.tenant,
            "--vector-field": bool(self._form.vector_field and given.vector) and not found.vector,
        }
        for flag in filter(lost.get, lost):
            raise StreamnbError(
                f"the schema of {topic} has no place for this {flag[2:-6]}; name one with {flag}"
            )
        return key, value, headers or None


def _take_headers(fields: dict[str, Any]) -> Headers:
    found = fields.pop(HEADER, {})
    return [(name, str(text).encode()) for name, text in found.items() if name != INPUT_HEADER]


def _with_numbers(value: Any, wanted: Callable[[str], bool], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _with_numbers(inner, wanted, key) for key, inner in value.items()}
    if isinstance(value, str) and wanted(name) and _NUMBER.fullmatch(value):
        return msgspec.json.decode(value)
    return value
