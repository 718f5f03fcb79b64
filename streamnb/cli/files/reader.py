"""The one reader of users' files. It streams any kind of file as checked rows with ids."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from streamnb.cli.files.classes import Classes, OtherLabels, exported_outputs, spelling_of
from streamnb.cli.files.columns import FEATURE_PREFIX
from streamnb.cli.files.formats.choice import open_items
from streamnb.cli.files.ids import Repeats, content_key
from streamnb.cli.files.layout import (
    DEFAULT,
    SAMPLE_LINES,
    STANDARD,
    STANDARD_FIELDS,
    STANDARD_INPUT,
    FileError,
    Item,
    Layout,
    Notes,
    excerpt,
    listing,
    no_rows,
)
from streamnb.cli.files.row import Row
from streamnb.cli.terminal import count
from streamnb.cli.times import parse_time
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.fields import FieldReader, Fields, standard_source
from streamnb.engine.records.labels import class_key
from streamnb.engine.records.paths import HEADER, KEY, FieldPath, Filter, column_key
from streamnb.engine.records.values import as_label, spell
from streamnb.engine.records.watch import matches
from streamnb.errors import StreamnbError

_WHOLE_FLOAT = re.compile(r"-?\d+\.0")
# Spreadsheets in much of Asia write 2024/3/13 9:05. With the year first, it has only one reading.
_YEAR_FIRST = re.compile(r"(\d{4})/(\d\d?)/(\d\d?)(?: (\d\d?))?")


def read_rows(
    path: str,
    layout: Layout = DEFAULT,
    *,
    need_labels: bool = False,
    as_written: bool = False,
    warn: Callable[[str], None] = lambda message: None,
) -> Iterator[Row]:
    """The rows of a file, or of standard input for "-".

    `warn` hears what was inferred and what looks like a slip. With `need_labels`, a file in which
    no row has a label is an error. With `as_written`, a row keeps its markup and its label's
    spelling, though it is checked as a service will read it.
    """
    name = display_name(path)
    notes = Notes(lambda message: warn(f"{name}: {message}"))
    need_labels = need_labels and layout.label is None
    try:
        with (
            open_items(path, layout, need_labels, notes) as (layout, items),
            closing(_Rows(layout, notes, as_written)) as rows,
        ):
            yield from rows.read(items)
            rows.finish(need_labels)
    except FileError as error:
        where = name if error.line is None else f"{name}, {notes.place(error.line)}"
        raise StreamnbError(f"{where}: {error}") from None
    except (OSError, sqlite3.OperationalError) as error:
        raise StreamnbError(
            f"{name}: reading failed ({error}); check the file, and that TMPDIR has free space"
        ) from None


def display_name(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


class _Rows:
    """Turns one file's items into rows, and remembers their ids and what they lack."""

    def __init__(self, layout: Layout, notes: Notes, as_written: bool) -> None:
        self._layout, self._notes, self._as_written = layout, notes, as_written
        self._reader = FieldReader(layout)
        self._standard = FieldReader(replace(STANDARD, max_text_bytes=layout.max_text_bytes))
        expression = layout.message_filter
        self._filter = Filter(expression, "--message-filter") if expression else None
        self._unmatched = [(flag, FieldPath(path)) for flag, path in layout.named_paths]
        self._repeats, self._classes = Repeats(), Classes(layout.fold_label_case, notes)
        self._others = OtherLabels(layout.fold_label_case, notes)
        self._first: Item | None = None
        self._first_empty = ""
        self._filtered_out = 0
        self._has_content = self._has_text = self._has_attributes = self._uses_settings = False

    def read(self, items: Iterator[Item]) -> Iterator[Row]:
        """A row with nothing to classify is an empty text, unless all the first rows are so."""
        held: list[Row] = []
        for item in items:
            is_standard = item.fields.get(STANDARD_FIELDS) is True
            if self._filter and not is_standard and not self._filter.passes(item.fields):
                self._filtered_out += 1
                continue
            self._first = self._first or item
            try:
                held.append(self._row(item, self._standard if is_standard else self._reader))
            except UnusableError as error:
                raise FileError(str(error), item.line) from None
            if self._has_content:
                yield from held
                held = []
            elif len(held) == SAMPLE_LINES:
                break
        if held and self._first:
            raise _nothing_to_classify(self._first, len(held), self._layout)

    def finish(self, need_labels: bool) -> None:
        layout, notes = self._layout, self._notes
        if self._first is None and self._filtered_out:
            raise FileError(
                "no row passes --message-filter; give --message-filter '' to read them all. A"
                " table's cells are text, so compare numbers as in to_number(priority) > `2`"
            )
        if self._first is None:
            raise no_rows()
        if self._first_empty:
            notes.add("no text", f"{self._first_empty} has no text, and is read as empty")
        for flag, path in self._unmatched if self._uses_settings else ():
            reason = f", and is not JMESPath ({path.syntax_error})" if path.syntax_error else ""
            if path.text.startswith((KEY, HEADER)):
                reason = ": a file has no keys or headers"
            notes.add(f"path {path.text}", f"{flag} {excerpt(path.text)} matches no row{reason}")
        if self._filter:
            notes.add("filter", f"--message-filter skips {count(self._filtered_out, 'row')}")
        if not self._has_text and not layout.vector_field:
            notes.add("empty", _no_text_note(self._first, self._has_attributes, layout))
        if need_labels and not self._classes.names and not self._others.classes:
            raise FileError(
                f"no row has a {excerpt(layout.label_paths[0])} (the fields are"
                f" {listing(list(self._first.fields))}); name the one that holds the labels with"
                " --label-field, or give all rows one with `train --label`"
            )

    def close(self) -> None:
        self._repeats.close()

    def _row(self, item: Item, reader: FieldReader) -> Row:
        line, fields = item.line, self._fields(item, reader)
        texts, attributes = reader.texts(fields), reader.attributes(fields, bool(item.columns))
        found = reader.read(fields, texts, attributes)
        self._has_text |= any(texts)
        self._has_attributes |= bool(attributes)
        if texts or attributes or found.vector:
            self._has_content = True
        else:
            self._first_empty = self._first_empty or self._notes.place(line)
        # A derived id is that of the text as written, whatever --text-format makes of it.
        written = "\n".join(texts)
        row_id = found.id or content_key(written, attributes or {}, found.vector, found.tenant)
        times = self._repeats.count(row_id)
        self._note_id(found.id, times, line, reader.form.id_field)
        spelling = spelling_of(found.label)
        label = spelling and self._classes.name(spelling, line)
        if spelling == label or class_key(spelling or "", False) != class_key(label or "", False):
            spelling = None
        if reader is self._standard and self._layout.label != "":
            found.outputs = exported_outputs(fields.get("outputs"))
        outputs, column = self._others.named(found.outputs or {}, line), reader.form.label_field
        if self._as_written:
            outputs = {
                name: given for name, given in (found.outputs or {}).items() if name in outputs
            }
            found.text, found.attributes, label = written, attributes, spelling or label
        return Row(
            line,
            found.id or f"{row_id}-{times}",
            (found.text or "") if texts or not attributes else None,
            found.attributes or {},
            label,
            self._time(fields.get("ts"), line),
            found.source if reader.form.source_field else standard_source(fields),
            bool(found.id) and times > 1,
            found.author,
            found.vector,
            spelling,
            teacher=self._teachers_answer(fields, line),
            tenant=found.tenant,
            outputs=outputs or None,
            column=None if column == DEFAULT.label_field else column,
            copied={path: fields[path] for path in reader.form.copy_fields if path in fields}
            or None,
        )

    def _teachers_answer(self, fields: Fields, line: int) -> str | None:
        path = self._layout.teacher_field
        given = path and spelling_of(as_label(fields.get(path), path))
        return self._classes.name(given, line) if given else None

    def _fields(self, item: Item, reader: FieldReader) -> Fields:
        fields, form = reader.flatten(item.fields), reader.form
        fields.update(item.columns)
        # A spreadsheet or a data frame may have made a number of a text such as "42".
        for path in form.text_fields:
            if isinstance(fields.get(path), int | float):
                fields[path] = spell(fields[path])
        fields["features"] = fields.get("features") or None  # PHP writes [] for an empty object
        if (label := self._layout.label) is not None:
            first, *others = form.label_paths
            if label and fields.get(first) not in (None, "", [], label, [label]):
                where = self._notes.place(item.line)
                self._notes.add("label", f"--label replaces the rows' own labels, first on {where}")
            fields |= {first: label} | dict.fromkeys(() if label else others, "")
        if reader is self._reader:
            self._uses_settings = True
            self._unmatched = [each for each in self._unmatched if not matches(each[1], fields)]
        return fields

    def _note_id(self, given: str, times: int, line: int, id_field: str) -> None:
        notes, where = self._notes, self._notes.place(line)
        if not given and id_field != DEFAULT.id_field:
            notes.add("no id", f"{where} has no {excerpt(id_field)}, so its id is derived")
        if given and times > 1:
            notes.add("repeat", f"{where} repeats the id {excerpt(given)}; one id counts once")
        if _WHOLE_FLOAT.fullmatch(given):
            notes.add("float", f"the id {given!r} on {where} is not the id {given[:-2]!r}")

    def _time(self, given: object, line: int) -> int | None:
        written = spell(given)
        if not written:
            return None
        try:
            if parts := _YEAR_FIRST.match(written):
                year, month, day, hour = parts.groups()
                time = f"T{hour:0>2}" if hour else ""
                return parse_time(f"{year}-{month:0>2}-{day:0>2}{time}{written[parts.end() :]}")
            return parse_time(written)
        except (ValueError, OverflowError):
            self._notes.add(
                "ts",
                f"the ts {excerpt(written)} on {self._notes.place(line)} is not ISO 8601 or Unix"
                " time, so such rows are read without one",
            )
            return None


def _nothing_to_classify(first: Item, rows: int, layout: Layout) -> FileError:
    for name, value in first.fields.items() if rows == 1 else ():
        if isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict):
            return FileError(
                f"is one object, whose rows seem to be in {excerpt(name)}; save that array alone,"
                " or else name its text with --text-field",
                first.line,
            )
    return FileError(
        f"has no {listing(list(layout.text_fields))} and no features (its fields are"
        f" {listing(list(first.fields)) or 'none'}); name the right one with --text-field",
        first.line,
    )


def _no_text_note(first: Item, has_attributes: bool, layout: Layout) -> str:
    if not has_attributes:
        return "the text is empty in every row; check --text-field"
    read = {column_key(path) for _, path in layout.paths} | {"ts", "source", ""}
    unread = [
        name
        for name, value in first.fields.items()
        if isinstance(value, str | None)
        and not (column_key(name) in read or name.lower().startswith(FEATURE_PREFIX))
    ]
    remedy = f"; if the text is in {listing(unread)}, name it with --text-field" if unread else ""
    return f"no text is read, so rows are classified by their attributes alone{remedy}"
