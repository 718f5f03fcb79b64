"""Users' records, checked and turned into messages and labels."""

import enum

import msgspec

from streamnb.engine.log.lessons import FIRST, Answer, Attributes, Envelope, Label
from streamnb.engine.log.seen import Seen
from streamnb.engine.records import values
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.debezium.changes import change_event
from streamnb.engine.records.debezium.columns import has_unavailable_part, is_unavailable
from streamnb.engine.records.fields import UNCHANGED, FieldReader, Fields, standard_source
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
_KEYED_BY_ID = Envelope(key_is_id=True)  # shared, as it is the usual one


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
    tenant: str | None = None
    outputs: dict[str, Answer | None] | None = None  # its labels for outputs but the first
    envelope: Envelope | None = None

    def as_label(self, seen: Seen) -> Label:
        """The labels that it carries."""
        label = Label(
            self.id,
            self.label,
            "message",
            self.time,
            self.record.partition,
            self.record.offset,
            self.text,
            self.attributes,
            self.source,
            seen.served,
            self.vector,
            self.author,
        )
        label.tenant, label.envelope = self.tenant, self.envelope
        label.outputs, label.others, label.skips_first = self.outputs, seen.others, not self.label
        return label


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
        decides: bool = False,
    ) -> None:
        self.is_shared, self._decides = is_shared, decides
        self._wraps_all = decides or bool(records.copy_fields)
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
        id = found.id or self._id_in_key(record, fields, is_row) or _position_id(record)
        return Message(
            record,
            id,
            _time(record, now),
            found.text or "",
            found.attributes,
            found.label or None,
            record.headers and _copied(record.headers),
            found.source,
            found.author,
            found.vector,
            found.tenant,
            found.outputs,
            self._envelope(record, id, fields) if record.key or self._wraps_all else None,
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
        if not (answers := self._answers(record, fields, is_row)):
            return Skip.FILTERED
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
        has_content = found.text or found.attributes or found.vector
        named = found.id or values.as_id(standard.get("id"))
        named = named or self._id_in_key(record, fields, is_row)
        if not named and not has_content:
            raise UnusableError("missing_id", "feedback needs an id, or else its own text")
        skips_first = FIRST not in answers
        label = Label(
            named or _position_id(record),
            answers.pop(FIRST, None),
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
        label.outputs, label.skips_first = answers or None, skips_first
        if form.tenant_field:
            label.tenant = found.tenant or values.as_tenant(standard.get("tenant"))
        return label

    def _answers(self, record: Record, fields: Fields, is_row: bool) -> dict[str, Answer | None]:
        """The labels that feedback gives, by output. None takes one back."""
        form, given, has_field = self._format, {}, False
        # Avro and most editors write null for each field that an edit left alone. `streamnb label`
        # may have only that field to write to, and so marks its records.
        null_counts = is_row or AS_FEEDBACK[0] in (record.headers or ())
        for output in form.outputs:
            if (path := output or form.label_field) in fields:
                value, has_field = fields[path], True
                if value is not UNCHANGED and (value is not None or null_counts or path == "label"):
                    given[output] = value
        if not is_row and (form.others or not given):
            given = self._standard_answers(fields) | given
        if has_field and self._watch.in_feedback:
            self._watch.note_fields(self._watch.in_feedback, given | fields)
        if not given and not has_field:
            self._watch.note_fields(self._watch.in_feedback, fields)
            detail = 'no label; see --label-field, or to take one back send "label": null'
            raise UnusableError("missing_label", detail)
        answers = {}
        for output, value in given.items():
            answer = self._reader.answer(output, value)
            if answer is not None or value is None or is_row:
                answers[output] = answer
            elif len(given) == 1:  # beside other labels, it is a form's box that was left empty
                detail = "the label is empty; to take one back, send null"
                raise UnusableError("invalid_label", detail)
        return answers

    def _standard_answers(self, fields: Fields) -> dict[str, object]:
        form, named = self._format, fields.get("outputs")
        by_name = dict(named) if type(named) is dict else {}
        if "label" in fields and "label" not in form.outputs and (form.has_first or not by_name):
            by_name.setdefault("label", fields["label"])
        if not form.has_first and not named:  # a field of the user's own, beside the tags
            by_name = {} if any(path in fields for path in form.outputs) else by_name
        answers: dict[str, object] = {}
        for name, value in by_name.items():
            if (output := form.output_named(name)) is None:
                raise unknown_output(name, form)
            answers.setdefault(output, value)
        return answers

    def _envelope(self, record: Record, id: str, fields: Fields) -> Envelope:
        key = record.key
        is_id = key == id.encode()
        if is_id and not self._wraps_all:
            return _KEYED_BY_ID
        if key and len(key) > values.MAX_COPIED_BYTES:
            if self._decides:
                detail = f"the key is over {values.MAX_COPIED_BYTES} bytes, too long for a decision"
                raise UnusableError("record_too_large", detail)
            key = None
        copied = self._reader.copied(fields) if self._format.copy_fields else None
        return Envelope(None if is_id else key, copied, self._decides, is_id)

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


def unknown_output(name: str, form: RecordFormat) -> UnusableError:
    names = ", ".join(map(form.path_of, form.outputs))[:300]
    detail = f"no output is named {name[:100]!r}; use {names}, or see --label-field, --tags-field"
    return UnusableError("unknown_output", detail)


def _copied(headers: Headers) -> Headers:
    return [pair for pair in headers if not pair[0].startswith(_NOT_COPIED)]


def _position_id(record: Record) -> str:
    return f"{record.topic}-{record.partition}-{record.offset}"


def _time(record: Record, now: int) -> int:
    return record.timestamp if 0 <= record.timestamp <= now + _CLOCK_SKEW_MS else now
