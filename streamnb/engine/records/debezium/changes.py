"""Whether a change to a row is a message, feedback or neither."""

import re
from typing import Any, NamedTuple

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.debezium.columns import (
    from_extended_json,
    has_unavailable_part,
    is_unavailable,
    with_variable_decimals,
)
from streamnb.engine.records.fields import UNCHANGED
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import KEY, FieldPath
from streamnb.engine.records.unpacking import (
    Unpacker,
    header,
    parse_json,
    row_key,
    without_schema,
)
from streamnb.engine.records.values import MAX_EVENT_VALUES
from streamnb.engine.records.watch import Watch
from streamnb.wire import Record

_OLD_KEY_HEADER = "__debezium.oldkey"
# ExtractNewRecordState can add these to a row that it has flattened.
_OPERATION, _DELETED = "__op", "__deleted"
_SHORT_BASE64 = re.compile(r"[A-Za-z0-9+/]{2,11}==?")
_ABSENT: Any = object()

Row = dict[str, Any]


class Change(NamedTuple):
    row: Row
    is_message: bool
    is_feedback: bool


def change_event(fields: dict[str, Any]) -> dict[str, Any] | None:
    """Debezium's event, if the value is one."""
    event = without_schema(fields)
    is_event = type(event) is dict and ("after" in event or ("op" in event and "source" in event))
    return event if is_event and _OPERATION not in event else None


class Changes:
    """To give a row a value under a path, this adds a field with the whole path as its name."""

    def __init__(self, form: RecordFormat, unpacker: Unpacker, watch: Watch, shared: bool) -> None:
        self._unpacker, self._watch, self._is_shared = unpacker, watch, shared
        self._id = FieldPath(form.id_field)
        self._labels = [FieldPath(form.path_of(output)) for output in form.outputs]
        self._no_labels = dict.fromkeys(path.text for path in self._labels)
        content = (*form.text_fields, *form.feature_fields, form.vector_field)
        self._content = [FieldPath(path) for path in content if path]

    def event(self, record: Record, fields: Row, as_feedback: bool) -> Row | None:
        """The record's event, or the one that a flattened row stands for. None if it is neither."""
        if (event := change_event(fields)) is not None:
            return event
        if type(row := without_schema(fields)) is not dict:
            return None
        in_header = (header(record.headers, _OPERATION) or b"").decode(errors="replace").strip('"')
        operation = "d" if row.get(_DELETED) in ("true", True) else row.get(_OPERATION, in_header)
        if operation:
            return {"op": operation, "after": row}
        is_from_connect = row is not fields or _DELETED in row
        if as_feedback and not self._is_shared:
            return {"op": "u", "after": row} if is_from_connect else None
        # Heartbeats have no content. Feedback in the standard shape may, but it has no row's key.
        if all(path.find(row, _ABSENT) is _ABSENT for path in self._content) or (
            row.get("label") is not None and not is_from_connect and not self._has_row_key(record)
        ):
            return None
        self._watch.warn_once(
            "flattened rows do not say whether they are new, so each one without a label is"
            " predicted, and no other; give ExtractNewRecordState add.fields=op"
        )
        return {"op": None, "after": row}

    def change(self, record: Record, event: Row, as_feedback: bool) -> Change:
        operation, after = event.get("op", "u"), _columns(event.get("after"))
        if after is None:
            return self._partial_update(event.get("updateDescription"))
        if operation not in ("c", "r", "u", None):
            return Change(after, False, False)
        self._warn_of_base64(after)
        if operation == "c" and (old_key := header(record.headers, _OLD_KEY_HEADER)):
            return self._moved(after, old_key, as_feedback)
        if operation in ("c", "r") and (self._is_shared or not as_feedback):
            return Change(after, True, False)
        if type(event["after"]) is str:  # in MongoDB a label is cleared by removing its field
            after |= {path.text: path.find(after) for path in self._labels}
        update = self._update(after, _columns(event.get("before")) or {})
        if operation is None and not self._lacks_content(after):
            # On a topic of messages alone, nothing else would learn a row's label.
            is_new = all(path.find(after) in (None, "", []) for path in self._labels)
            return update._replace(is_message=is_new or not self._is_shared)
        return update

    def _update(self, after: Row, before: Row) -> Change:
        # With REPLICA IDENTITY FULL, the value that did not change is in `before`.
        after |= {name: before[name] for name in before if is_unavailable(after.get(name))}
        unchanged = {}
        for path in self._labels:
            label = path.find(after, _ABSENT)
            # A `before` that holds only the primary key has null for every other column. So null
            # before and after is left to the learner too, which knows the row's last label.
            is_same = label is not None and label == path.find(before, _ABSENT)
            if label is not _ABSENT and (is_same or is_unavailable(label)):
                unchanged[path.text] = UNCHANGED
        row = after | unchanged
        has_label = any(path.find(row, UNCHANGED) is not UNCHANGED for path in self._labels)
        return Change(row, False, has_label)

    def _partial_update(self, description: Any) -> Change:
        """MongoDB's connector can be set to send only the fields that changed."""
        if type(description) is not dict:
            return Change({}, False, False)
        updated = _columns(description.get("updatedFields")) or {}
        removed = description.get("removedFields")
        names = [*updated, *(removed if type(removed) is list else ())]
        touched = {
            path.text: path.find(updated)
            for path in self._labels
            if any(f"{path.text}.".startswith(f"{name}.") for name in names)
        }
        # Some of the content must not pass for all of it, so the message's own is learnt.
        row = updated | {path.text: None for path in self._content}
        return Change(row | touched, False, bool(touched))

    def _moved(self, row: Row, old_key: bytes, as_feedback: bool) -> Change:
        """A new primary key comes as a delete and a create. The row's label must count once."""
        try:
            key = row_key(parse_json(old_key))
        except UnusableError:
            key = None
        if type(key) is not dict:
            return Change(row | self._no_labels, not self._lacks_content(row), False)
        old_row = row | key | {KEY: key}
        own_id = None if self._id.text.startswith(KEY) else self._id.find(row)
        if own_id is not None and own_id == self._id.find(old_row):
            return self._update(row, {})  # the id is not in the key, so it stays
        if self._lacks_content(row):
            return Change(row, False, False)  # the label cannot be learnt again, so it stays
        if as_feedback or not self._is_shared:
            # Only feedback can take the old id's label back.
            row = (old_row if as_feedback else row) | self._no_labels
        return Change(row, True, self._is_shared)

    def _lacks_content(self, row: Row) -> bool:
        return any(has_unavailable_part(path.find(row)) for path in self._content)

    def _has_row_key(self, record: Record) -> bool:
        try:
            return type(self._unpacker.key(record)) is dict
        except UnusableError:
            return False

    def _warn_of_base64(self, row: Row) -> None:
        if type(found := self._id.find(row)) is str and _SHORT_BASE64.fullmatch(found):
            self._watch.warn_once(
                "a row's id looks like a decimal in base64, which cannot be read with no schema;"
                " give the connector decimal.handling.mode=string"
            )


def _columns(row: object) -> Row | None:
    if type(row) is str:  # MongoDB's connector sends a document as the text of its JSON
        document = parse_json(row.encode(), MAX_EVENT_VALUES)
        row = from_extended_json(document) if '"$' in row else document
    elif type(row) is dict:
        return with_variable_decimals(row)
    if row is not None and type(row) is not dict:
        raise UnusableError("not_an_object", "the event's row is not an object; see --envelope")
    return row
