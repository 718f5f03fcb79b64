"""Users' records, checked and turned into messages and labels."""

import enum

import msgspec

from streamnb.engine.log.lessons import Attributes, Label, Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.records import values
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.debezium.changes import change_event
from streamnb.engine.records.debezium.columns import has_unavailable_part, is_unavailable
from streamnb.engine.records.fields import FieldReader, Fields, standard_source
from streamnb.engine.records.format import AS_FEEDBACK, INPUT_HEADER, RecordFormat
from streamnb.engine.records.paths import KEY, FieldPath
from streamnb.engine.records.selection import Selected, Selector
from streamnb.engine.records.unpacking import (
    VALUE_SCHEMA_HEADER,
    SchemaReaders,
    Unpacker,
    as_utf8,
    is_framed,
    key_setting,
)
from streamnb.engine.records.watch import Watch
from streamnb.wire import Headers, Record

# Producers' clocks differ a little. Counting such a timestamp as now would reorder their labels.
_CLOCK_SKEW_MS = 60_000
# These describe the message's value, and would mislead a reader of its prediction. The header
# with the key's schema stays, because the prediction has the same key.
_NOT_COPIED = (VALUE_SCHEMA_HEADER, "apicurio.value.", INPUT_HEADER)
_NO_SCHEMAS = SchemaReaders()


class Message(msgspec.Struct, gc=False):
    record: Record
    id: str
    time: int
    text: str
    attributes: Attributes
    label: str | None
    headers: Headers | None = None  # those to copy to its prediction
    source: str | None = None
    author: str | None = None
    vector: bytes | None = None

    def as_seen(self, served: Served) -> Seen:
        return Seen(
            self.id, self.time, self.text, served, self.attributes, self.vector, self.author
        )

    def as_label(self, served: Served) -> Label:
        """The label that it carries."""
        return Label(
            self.id,
            self.label,
            "message",
            self.time,
            self.record.partition,
            self.record.offset,
            self.text,
            self.attributes,
            self.source,
            served,
            self.vector,
            self.author,
        )


class Skip(enum.Enum):
    """Why a record is neither used nor dead-lettered."""

    FILTERED = enum.auto()
    # One topic is both inputs, and the other input uses, counts or dead-letters this record.
    TAKEN_ELSEWHERE = enum.auto()


class Decoder:
    """`message` and `feedback` raise `UnusableError`, and neither takes a tombstone.

    A record gives the same result every time. If one topic is both inputs, each record is given
    to both methods, and only `message` reports one that is skipped or that cannot be read.
    """

    def __init__(
        self,
        records: RecordFormat,
        readers: SchemaReaders = _NO_SCHEMAS,
        *,
        is_shared: bool = False,
    ) -> None:
        self.is_shared = is_shared
        self._format = form = records
        self._unpacker, self._watch = Unpacker(form, readers), Watch(form)
        self._selector = Selector(form, self._unpacker, self._watch, is_shared)
        self._reader = FieldReader(form)
        self._is_text = form.message_format == "text"
        self._takes_all = not (form.selects or is_shared or self._unpacker.has_metadata)
        self._content_paths = [FieldPath(path) for path in form.text_fields + form.feature_fields]

    def message(self, record: Record, now: int) -> Message | Skip:
        reader, watch, is_row = self._reader, self._watch, False
        fields = {} if self._is_text else self._unpacker.fields(record, False)
        if not self._takes_all:
            selected = self._selector.select(record, fields, False)
            if not selected.is_message:
                is_taken = self.is_shared and selected.is_feedback
                return Skip.TAKEN_ELSEWHERE if is_taken else Skip.FILTERED
            fields, is_row = selected.fields, selected.is_row
        if reader.nested_paths:
            fields = reader.flatten(fields)
        if watch.in_messages:
            watch.note_fields(watch.in_messages, fields)
        if is_row:
            watch.note_fields(watch.in_rows, fields)
        texts = [self._whole_text(record)] if self._is_text else reader.texts(fields)
        found = reader.read(fields, texts, reader.attributes(fields, is_row))
        if found.text is None and found.attributes is None and found.vector is None:
            remedy = "--envelope debezium" if change_event(fields) else "--text-field"
            raise UnusableError("missing_text", f"no text and no features; see {remedy}")
        return Message(
            record,
            found.id or self._id_in_key(record, fields, is_row) or _position_id(record),
            _time(record, now),
            found.text or "",
            found.attributes,
            found.label or None,
            record.headers and _copied(record.headers),
            found.source,
            found.author,
            found.vector,
        )

    def feedback(self, record: Record, now: int) -> Label | Skip:
        """The standard fields always work, so that `streamnb label` needs no field settings."""
        if self._takes_all:
            return self._feedback(record, self._unpacker.fields(record, True), False, now)
        try:
            selected = self.select(record, as_feedback=True)
            if selected.is_feedback:
                return self._feedback(record, selected.fields, selected.is_row, now)
        except UnusableError:
            if not (self.is_shared and self._is_unusable_message(record)):
                raise
        return Skip.TAKEN_ELSEWHERE if self.is_shared else Skip.FILTERED

    def take_warnings(self) -> list[str]:
        """Lines for the log, each given once."""
        return self._watch.take_warnings()

    def select(self, record: Record, *, as_feedback: bool) -> Selected:
        """The fields at which a record's paths start, and which inputs take it."""
        is_text = self._is_text and not as_feedback
        fields = (
            {} if is_text else self._unpacker.fields(record, as_feedback and not self.is_shared)
        )
        if self._takes_all:
            return Selected(fields, True, True)
        return self._selector.select(record, fields, as_feedback)

    def _feedback(self, record: Record, fields: Fields, is_row: bool, now: int) -> Label | Skip:
        reader, form = self._reader, self._format
        if reader.nested_paths:
            fields = reader.flatten(fields)
        # A table's other columns are not feedback's standard fields, whatever their names.
        standard = {} if is_row else fields
        if (labelled := self._with_label(record, fields, is_row)) is None:
            return Skip.FILTERED
        fields = labelled
        texts, attributes = reader.texts(fields), reader.attributes(fields, is_row)
        if "text" in standard and not any(texts):
            texts = values.as_texts(standard["text"], "text") or texts
        if "features" in standard and not attributes:
            attributes = values.as_attributes(standard["features"])
        if is_partial := (texts or attributes) and self._is_partial(fields):
            texts, attributes = [], None  # so that the message's own content is learnt
        if form.vector_field and (is_partial or is_unavailable(fields.get(form.vector_field))):
            fields = fields | {form.vector_field: None}
        found = reader.read(fields, texts, attributes)
        if found.label == "" and not is_row:
            raise UnusableError("invalid_label", "the label is empty; to take one back, send null")
        has_content = found.text or found.attributes or found.vector
        named = found.id or values.as_id(standard.get("id"))
        named = named or self._id_in_key(record, fields, is_row)
        if not named and not has_content:
            raise UnusableError("missing_id", "feedback needs an id, or else its own text")
        return Label(
            named or _position_id(record),
            found.label or None,
            "feedback",
            _time(record, now),
            record.partition,
            record.offset,
            (found.text or "") if has_content else None,
            found.attributes,
            standard_source(standard) if found.source is None else found.source,
            None,
            found.vector,
            found.author,
            is_row,
        )

    def _with_label(self, record: Record, fields: Fields, is_row: bool) -> Fields | None:
        """The fields, with the label under the label field. None if this record gives none."""
        path = self._format.label_field
        # Avro and most editors write null for each field that an edit left alone. `streamnb label`
        # may have only that field to write to, and so marks its records.
        is_unset = path != "label" and not is_row and fields.get(path, "") is None
        is_unset = is_unset and AS_FEEDBACK[0] not in (record.headers or ())
        if (is_unset or path not in fields) and "label" in fields and not is_row:
            return fields | {path: fields["label"]}
        if self._watch.in_feedback:
            self._watch.note_fields(self._watch.in_feedback, fields)
        if path not in fields:
            detail = 'no label; see --label-field, or to take one back send "label": null'
            raise UnusableError("missing_label", detail)
        return None if is_unset else fields

    def _is_partial(self, fields: Fields) -> bool:
        """Whether Debezium left out a part of the content."""
        return any(
            (has_unavailable_part if path.is_expression else is_unavailable)(fields.get(path.text))
            for path in self._content_paths
        )

    def _is_unusable_message(self, record: Record) -> bool:
        try:
            self.message(record, 0)
        except UnusableError:
            return True
        return False

    def _whole_text(self, record: Record) -> str | bytes:
        value = self._unpacker.whole_value(record)
        if value[:1] == b"\0" and value == record.value and is_framed(record):
            self._watch.warn_once(
                "a message's text starts with a schema's id; set --schema-registry-url"
            )
        # An e-mail names its own character sets.
        return value if self._format.text_format == "email" else as_utf8(value)

    def _id_in_key(self, record: Record, fields: Fields, is_row: bool) -> str | None:
        """For a record with no id in its value. A row's key is its table's primary key."""
        id_field = self._format.id_field
        if id_field.startswith(f"{KEY}."):
            self._unpacker.key(record)  # raises if the key could not be read
        if id_field != KEY and not (is_row and id_field == "id"):
            return None
        # Where a primary key has changed, the feedback is about the old one.
        key = fields[KEY] if is_row and KEY in fields else self._unpacker.key(record)
        if id_field == KEY:
            self._watch.note_key(key is not None)
        if type(key) is dict:
            return values.as_id("/".join(values.as_id(part) or "" for part in key.values()))
        if (setting := key_setting(record)) and type(key) is str and key.encode() == record.key:
            self._watch.warn_once(
                f"the id is a key that is not a plain string, so labels may not join; set {setting}"
            )
        return values.as_id(key)


def _copied(headers: Headers) -> Headers:
    return [pair for pair in headers if not pair[0].startswith(_NOT_COPIED)]


def _position_id(record: Record) -> str:
    return f"{record.topic}-{record.partition}-{record.offset}"


def _time(record: Record, now: int) -> int:
    return record.timestamp if 0 <= record.timestamp <= now + _CLOCK_SKEW_MS else now
