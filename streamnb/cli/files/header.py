"""The top of a table: its title, and its header or the lack of one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from streamnb.cli.files.columns import Columns
from streamnb.cli.files.layout import DEFAULT, Cells, FileError, Layout, Notes, excerpt, no_rows
from streamnb.engine.records.paths import column_key

MAX_TITLE_ROWS = 30
_MAX_GUESSED_LABEL = 64  # characters


class Table(NamedTuple):
    line: int  # the header's, or the first row's if there is none
    has_header: bool
    columns: Columns
    rows: Iterator[Cells]  # those below the header


def read_header(
    sample: list[Cells], rows: Iterator[Cells], layout: Layout, need_labels: bool, notes: Notes
) -> Table:
    """`sample` is a copy of the first of the rows."""
    found = find_header(sample, layout)[0]
    start = 0 if layout.header is False else _below_title(sample) if found is None else found
    first = next(islice(rows, start, None), None)
    if first is None:
        raise no_rows()
    line, names = first
    if start:
        notes.add("title", f"what is above {notes.place(line)} is skipped as a title")
    sampled = [cells for _, cells in sample[start:]]
    guessed = {} if found is not None else _guess_headerless(sampled, layout, notes)
    has_header = not guessed and (found is not None or not _starts_with_data(sampled, layout))
    if not has_header:
        names, rows = [str(at + 1) for at in range(len(names))], chain([first], rows)
    elif found is None and layout.header is None:
        _refuse_unclear_header(names, line, layout)
    columns = Columns(names, line, layout, notes)
    columns.named |= guessed
    for flag, path in layout.named_paths:
        if path not in layout.label_paths or layout.label is None:
            columns.require(flag, path)
    is_standard = (layout.text_fields, layout.feature_fields) == (DEFAULT.text_fields, ())
    if is_standard and not (columns.content or layout.vector_field):
        _guess_text(columns, sampled[1:], layout, notes)
    if need_labels and layout.has_first:
        columns.require("--label-field", layout.label_field)
    return Table(line, has_header, columns, rows)


def _below_title(rows: list[Cells]) -> int:
    """Where a table with no known header begins: below any rows that have only one cell."""
    full = [sum(map(bool, cells)) > 1 for _, cells in rows]
    is_table = 2 * sum(full) > len(full) and any(full[: MAX_TITLE_ROWS + 1])
    return full.index(True) if is_table else 0


def find_header(rows: list[Cells], layout: Layout) -> tuple[int | None, int]:
    """The first row with the most wanted names, and how many it has."""
    if layout.header is False:
        return None, 0
    usual = (layout.id_field, *layout.label_paths, *layout.text_fields, *layout.feature_fields)
    wanted = {column_key(name) for name in usual if not name.isdecimal()}
    header, most, fullest_title = None, 0, 0
    for index, (_, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        names = len(wanted.intersection(map(column_key, cells)))
        filled = sum(map(bool, cells))
        # Data can hold the word "text" too, so one name needs the look of a table's first row.
        if names == 1:
            below = [len(row) == len(cells) for _, row in rows[index + 1 :]]
            if filled <= fullest_title or 2 * sum(below) < len(below):
                names = 0
        if names > most:
            header, most = index, names
        fullest_title = max(fullest_title, filled)
    return header, most


def _guess_headerless(rows: list[list[str]], layout: Layout, notes: Notes) -> dict[str, int]:
    """Two columns, just one of which repeats a few short values, the first row's among them."""
    fields = (layout.id_field, layout.text_fields, layout.label_field, layout.feature_fields)
    if (
        layout.header
        or layout.others
        or fields != (DEFAULT.id_field, DEFAULT.text_fields, DEFAULT.label_field, ())
        or not rows
        or len(rows[0]) < 2
        or any(rows[0][2:])
    ):
        return {}
    values = [Counter(cells[at] for cells in rows if len(cells) > 1) for at in (0, 1)]
    label = 0 if len(values[0]) < len(values[1]) else 1
    labels, texts = values[label], values[1 - label]
    if (
        len(labels) == len(texts)
        or max(map(len, labels)) > _MAX_GUESSED_LABEL
        or not _is_prose(texts)
        or (layout.header is None and labels[rows[0][label]] < 2)
    ):
        return {}
    notes.add(
        "columns", f"no header; column {label + 1} is read as the label, {2 - label} as the text"
    )
    return {"text": 1 - label, "label": label}


def _starts_with_data(rows: list[list[str]], layout: Layout) -> bool:
    """Unless the user says, only a label that comes again shows that the first row is data."""
    if layout.header is not None:
        return not layout.header
    if not layout.label_paths[0].isdecimal():
        return False
    at = int(layout.label_paths[0]) - 1
    labels = [cells[at : at + 1] for cells in rows]
    return bool(labels and any(labels[0])) and labels[0] in labels[1:]


def _refuse_unclear_header(first: list[str], line: int, layout: Layout) -> None:
    """With columns given by number, nothing tells a header from a row of data."""
    if any(name.isdecimal() for name in (*layout.text_fields, *layout.feature_fields)):
        raise FileError(
            f"starts with {excerpt(first[0])} and could be a header or data; give --header or"
            " --no-header",
            line,
        )


def _guess_text(columns: Columns, rows: list[list[str]], layout: Layout, notes: Notes) -> None:
    """The only column that is left over.

    It is never guessed beside attributes, which would change the ids of rows that are stored.
    """
    spare = [at for at, name in enumerate(columns.names) if name and at not in columns.used]
    # With no known name in it, the first line may well be data, which must not be dropped.
    if (
        len(spare) == 1
        and (columns.used or layout.header is not None)
        and _is_prose(cells[spare[0]] for cells in rows if len(cells) > spare[0])
    ):
        notes.add("columns", f"column {excerpt(columns.names[spare[0]])} is read as the text")
        columns.named["text"] = spare[0]
    columns.require("--text-field", "text")


def _is_prose(values: Iterable[str]) -> bool:
    """A column of single ASCII words is more likely to hold ids or categories."""
    return any(" " in value or not value.isascii() for value in values)
