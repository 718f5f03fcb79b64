"""What a user says about a file, and what every kind of file gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamnb.cli.terminal import shortened
from streamnb.engine.records.fields import Fields
from streamnb.engine.records.format import RecordFormat
from streamnb.errors import StreamnbError, needs_extra

STANDARD_INPUT = "-"
SAMPLE_LINES = 1000  # how far a reader looks ahead

# A JSON row in which this is true is read by the standard fields, whatever the settings say.
# `export` sets it where the settings could not find the row's values again.
STANDARD_FIELDS = "standard_fields"

Cells = tuple[int, list[str]]  # a table's row, with the line on which it starts


@dataclass(frozen=True, kw_only=True)
class Layout(RecordFormat):
    """The field settings, and the options that only a file has."""

    label: str | None = None  # takes the place of every row's own; if empty, rows have none
    encoding: str = "utf-8"
    file_format: str | None = None
    separator: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None
    teacher_field: str | None = None  # an LLM's recorded answers

    @property
    def paths(self) -> list[tuple[str, str]]:
        field = self.teacher_field
        return super().paths + ([("--teacher-field", field)] if field else [])


DEFAULT = Layout()
# How a row that has `STANDARD_FIELDS` is written and read.
STANDARD = Layout(author_field="author", vector_field="vector", tenant_field="tenant")
OPTIONS = ("encoding", "file_format", "separator", "header", "quotes", "sheet")


class Item(NamedTuple):
    """A row's values, not yet checked."""

    line: int
    fields: Fields  # as the file holds them, for paths and filters
    columns: Mapping[str, Any] = {}  # a table's values, by the names that the settings use


class Notes:
    """Tells the user what was inferred and what looks like a slip, once for each kind."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.unit = "line"  # what a row's number counts in this kind of file
        self._warn = warn
        self._kinds: set[str] = set()

    def add(self, kind: str, message: str) -> None:
        if kind not in self._kinds:
            self._kinds.add(kind)
            self._warn(message)

    def place(self, number: int) -> str:
        return f"{self.unit} {number}"


class FileError(StreamnbError):
    """A fault in a file. The reader puts the file's name in front."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


def no_rows() -> FileError:
    return FileError("has no rows; check that the file was written in full")


def missing_extra(kind: str) -> FileError:
    return FileError(needs_extra(f"reading {kind}", "tables") + ", or save the file as CSV")


def excerpt(value: object) -> str:
    """A user's value, short and on one line, for a message."""
    return repr(shortened(str(value), 40))


def listing(names: list[str]) -> str:
    return ", ".join(map(excerpt, names[:12])) + (", …" if len(names) > 12 else "")
