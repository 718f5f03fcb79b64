"""Notices settings that match nothing. Each is watched until it matches or has been reported."""

from typing import Any

from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import KEY, FieldPath

# How many records in a row must miss before a warning. A filter is meant to pass only some.
_FIELD_PATIENCE, _FILTER_PATIENCE = 20, 200
FEEDBACK_FLAGS = ("--label-field", "--tags-field", "--source-field")
_ABSENT: Any = object()


class Watch:
    def __init__(self, form: RecordFormat) -> None:
        # An id that is the whole key is read from the record, and is never among its fields.
        paths = [pair for pair in form.named_paths if pair != ("--id-field", KEY)]
        named = [(flag, FieldPath(path)) for flag, path in paths]
        # These are empty once there is nothing left to watch, which is what a decoder tests.
        self.in_messages = [pair for pair in named if pair[0] not in FEEDBACK_FLAGS]
        self.in_feedback = [pair for pair in named if pair[0] in FEEDBACK_FLAGS]
        self.in_rows = [pair for pair in named if pair[0] in FEEDBACK_FLAGS[:2]]
        self._misses: dict[str, int] = {}
        self._settled: set[str] = set()
        self._warnings: list[str] = []

    def note_fields(self, watched: list[tuple[str, FieldPath]], fields: dict[str, Any]) -> None:
        """`watched` is one of this object's lists."""
        for flag, path in list(watched):
            setting = f"{flag} {path.text}"
            if self._gives_up(setting, matches(path, fields), _FIELD_PATIENCE):
                cause = f" (it is not JMESPath: {path.syntax_error})" if path.syntax_error else ""
                self._warn(f"{setting} has matched nothing in {_FIELD_PATIENCE} records{cause}")
            if setting in self._settled:
                watched.remove((flag, path))

    def note_filter(self, flag: str, passed: bool) -> None:
        if self._gives_up(flag, passed, _FILTER_PATIENCE):
            self._warn(f"{flag} has passed none of {_FILTER_PATIENCE} records")

    def note_key(self, matched: bool) -> None:
        if self._gives_up(KEY, matched, _FIELD_PATIENCE):
            self._warn(f"--id-field {KEY} has matched nothing in {_FIELD_PATIENCE} records")

    def note_envelope(self, matched: bool) -> None:
        if self._gives_up("--envelope", matched, _FIELD_PATIENCE):
            self._warn(f"--envelope debezium has found no event in {_FIELD_PATIENCE} records")

    def warn_once(self, line: str) -> None:
        if line not in self._settled:
            self._settled.add(line)
            self._warnings.append(line)

    def take_warnings(self) -> list[str]:
        warnings, self._warnings = self._warnings, []
        return warnings

    def _gives_up(self, setting: str, matched: bool, patience: int) -> bool:
        if setting in self._settled:
            return False
        self._misses[setting] = misses = self._misses.get(setting, 0) + 1
        if matched or misses == patience:
            self._settled.add(setting)
        return not matched and misses == patience

    def _warn(self, problem: str) -> None:
        self._warnings.append(f"{problem}; `streamnb check` shows what the records hold")


def matches(path: FieldPath, fields: dict[str, Any]) -> bool:
    """A field that is there counts even if it is null, as a column may be for a long time."""
    found = path.find(fields, _ABSENT)
    return found is not _ABSENT and not (path.is_expression and found == [])
