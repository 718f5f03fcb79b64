"""Which input a record is for, under filters and Debezium's envelope, and where its paths start."""

from typing import Any

import msgspec

from streamnb.engine.records.debezium.changes import Changes
from streamnb.engine.records.format import INPUT_HEADER, RecordFormat
from streamnb.engine.records.paths import FieldPath, Filter
from streamnb.engine.records.unpacking import Unpacker, header
from streamnb.engine.records.watch import Watch
from streamnb.wire import Record

_ABSENT: Any = object()


class Selected(msgspec.Struct, gc=False):
    fields: dict[str, Any]
    is_message: bool
    is_feedback: bool
    is_row: bool = False  # the fields are a table's columns


class Selector:
    def __init__(self, form: RecordFormat, unpacker: Unpacker, watch: Watch, shared: bool) -> None:
        self._unpacker, self._watch, self._is_shared = unpacker, watch, shared
        self._has_envelope = form.envelope == "debezium"
        self._changes = Changes(form, unpacker, watch, shared)
        self._labels = [FieldPath(form.path_of(output)) for output in form.outputs]
        self._standard = ("label", "outputs") if form.others else ("label",)
        self._message_filter = _filter(form.message_filter, "--message-filter")
        self._feedback_filter = _filter(form.feedback_filter, "--feedback-filter")
        self._looks_into_source = "source." in f"{form.message_filter} {form.feedback_filter}"

    def select(self, record: Record, fields: dict[str, Any], as_feedback: bool) -> Selected:
        """On a topic that is one input only, the answer about the other input means nothing."""
        if record.headers and (meant := header(record.headers, INPUT_HEADER)):
            self._unpacker.add_metadata(fields, record)
            is_feedback = meant == b"feedback" if self._is_shared else as_feedback
            return Selected(fields, not is_feedback, is_feedback)
        event = self._changes.event(record, fields, as_feedback) if self._has_envelope else None
        if self._has_envelope and not as_feedback:
            self._watch.note_envelope(event is not None)
        if event is not None:
            selected = Selected(*self._changes.change(record, event, as_feedback), is_row=True)
        elif self._has_envelope:
            # Heartbeats and the like are skipped, but feedback in the ordinary shape still counts.
            is_feedback = self._has_label(fields) or not self._is_shared
            selected = Selected(fields, False, is_feedback)
        else:
            selected = Selected(fields, True, True)
        self._unpacker.add_metadata(selected.fields, record)
        if self._message_filter or self._feedback_filter:
            scope = self._scope(event, selected.fields) if event else fields
            self._apply_filters(selected, scope, as_feedback)
        return selected

    def _scope(self, event: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
        """A filter may also ask about the event, as in `source.table == 'tickets'`."""
        scope = event | row
        if self._looks_into_source and type(scope.get("source")) is not dict:
            scope["source"] = event.get("source")  # a plain column has nothing to look into
        return scope

    def _apply_filters(self, selected: Selected, scope: dict[str, Any], as_feedback: bool) -> None:
        shared = self._is_shared
        if self._message_filter and selected.is_message and (shared or not as_feedback):
            selected.is_message = self._message_filter.passes(scope)
            if not as_feedback:
                self._watch.note_filter("--message-filter", selected.is_message)
        if self._feedback_filter and selected.is_feedback and (shared or as_feedback):
            selected.is_feedback = self._feedback_filter.passes(scope)
            if as_feedback:
                self._watch.note_filter("--feedback-filter", selected.is_feedback)
        elif self._message_filter and selected.is_feedback and selected.is_row and shared:
            # A row that could not be a message must not teach either: it may be another table's.
            selected.is_feedback = self._message_filter.passes(scope)
        if shared and not self._has_envelope:
            # The input with no filter takes what the other leaves.
            if not self._message_filter:
                selected.is_message = not selected.is_feedback
            elif not self._feedback_filter:
                selected.is_feedback = not selected.is_message and self._has_label(scope)

    def _has_label(self, fields: dict[str, Any]) -> bool:
        return any(name in fields for name in self._standard) or any(
            path.find(fields, _ABSENT) is not _ABSENT for path in self._labels
        )


def _filter(expression: str | None, flag: str) -> Filter | None:
    return Filter(expression, flag) if expression else None
