"""The rows below a table's header: which of them are data, and what their cells hold."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import msgspec

from streamnb.cli.files.columns import Columns
from streamnb.cli.files.header import MAX_TITLE_ROWS, Table
from streamnb.cli.files.layout import Cells, FileError, Item, Layout, Notes, excerpt
from streamnb.engine.records.values import decode_json

# What databases write for a missing value, and spreadsheets for one that they could not work out.
# "None", "NA" and "nan" are not among them, because they also name classes, regions and languages.
_NO_VALUE = re.compile(
    r"NULL|null|\\N|\[NULL]|\(null\)|<null>|NaN|#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0|SPILL)!)"
)
_ROWS_BELOW_UNITS = 20
_BRACKETED = re.compile(r"\([^()]{1,30}\)|\[[^\[\]]{1,30}\]|-")  # a dash is for no unit
_NUMBER = re.compile(r"[-+]?[\d.,\s]*\d([eE][-+]?\d+)?")
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")
_TOTALS = re.compile(r"(grand )?(totals?|sum|summe|gesamt|合计|合計|总计):?", re.IGNORECASE)


def table_items(
    table: Table, layout: Layout, notes: Notes, separator: str | None = None
) -> Iterator[Item]:
    columns, rows = table.columns, table.rows
    if table.has_header:
        rows = _without_units(_without_headers(rows, columns), columns, layout, notes)
    rows = _without_footer(rows, columns, notes)
    used, texts = columns.used, columns.at(*layout.text_fields)
    has_paths = layout.message_filter or any(x not in columns.named for _, x in layout.named_paths)
    for number, cells in _checked_widths(rows, table, separator) if separator else rows:
        row: list[Any] = [cell or None for cell in cells]
        for at in used:
            if _NO_VALUE.fullmatch(cells[at]):
                row[at] = None
                notes.add(
                    f"null {at}",
                    f"{excerpt(cells[at])} in column {excerpt(columns.names[at])} is read as no"
                    f" value, first on {notes.place(number)}",
                )
        fields = dict(zip(columns.names, map(_parsed, row) if has_paths else row, strict=False))
        if texts and not any(row[at] for at in texts):
            row[texts[0]] = ""
        found = {"features": None} | columns.values(row)
        for path in layout.label_paths:
            if label := found.get(path):
                found[path] = _parsed(label)
            elif path in found and layout.outputs.get(path) and layout.label is None:
                notes.add(
                    f"no tags {path}",
                    f"an empty cell in column {excerpt(path)}, first on {notes.place(number)},"
                    " teaches nothing; write [] where no tag applies",
                )
        if _ROUNDED_NUMBER.fullmatch(str(row_id := found.get(layout.id_field))):
            raise FileError(
                f"has the id {excerpt(row_id)}, a long number that a spreadsheet has rounded; save"
                " the column as text",
                number,
            )
        yield Item(number, fields, found)


def _parsed(cell: str | None) -> Any:
    """A database exports a JSON column as the text of its value."""
    try:
        return decode_json(cell.encode()) if cell and cell.startswith(("[", "{")) else cell
    except (msgspec.DecodeError, RecursionError):
        return cell


def _without_headers(rows: Iterator[Cells], columns: Columns) -> Iterator[Cells]:
    """The header comes again where files were joined, and where it is merged over two rows."""
    compared = columns.used if len(columns.used) > 1 else range(len(columns.names))
    for number, cells in rows:
        if len(compared) < 2 or any(cells[at : at + 1] != [columns.names[at]] for at in compared):
            yield number, cells


def _without_units(
    rows: Iterator[Cells], columns: Columns, layout: Layout, notes: Notes
) -> Iterator[Cells]:
    """Skip a row under the header that describes the columns, such as `,,kg` or `(id),(class)`.

    It has no id, text or label outside brackets. It also differs from the rows below it in some
    column: it has no digit where they have numbers, or brackets where their labels have none.
    """
    ahead = list(islice(rows, 1))
    first = ahead[0][1] if ahead else []
    telling = columns.at(*layout.text_fields, layout.id_field, *layout.label_paths)
    filled = {at: cell for at, cell in enumerate(first) if cell}
    if filled and all(_BRACKETED.fullmatch(filled[at]) for at in telling if at in filled):
        ahead += islice(rows, _ROWS_BELOW_UNITS)
        for at, cell in filled.items():
            below = [cells[at] for _, cells in ahead[1:] if cells[at : at + 1] > [""]]
            if at in columns.at(*layout.label_paths):
                differs = not any(map(_BRACKETED.fullmatch, below))
            else:
                differs = not re.search(r"^\W*\d", cell) and all(map(_NUMBER.fullmatch, below))
            if below and differs:
                notes.add("units", f"{notes.place(ahead.pop(0)[0])} is skipped as a row of units")
                break
    yield from chain(ahead, rows)


def _without_footer(rows: Iterator[Cells], columns: Columns, notes: Notes) -> Iterator[Cells]:
    """Skip totals and remarks below the last row. They are held until it is clear that they are.

    A row that was cut short must not pass for a remark. So a remark comes after an empty line, or
    is words that stand alone in their line, such as "(30 rows)".
    """
    needed, content = max(columns.used, default=0) + 1, columns.content
    leftmost = next((at for at, name in enumerate(columns.names) if name), 0)
    held: list[Cells] = []
    next_line, has_gap = None, False
    for number, cells in rows:
        first, *others = filter(None, cells)
        # In a file with an empty line after every row, one sets nothing apart.
        had_gap, has_gap = has_gap, number > (next_line or number)
        is_apart = bool(held) or (has_gap and not had_gap)
        next_line = number + 1 + sum(cell.count("\n") for cell in cells)
        if len(cells) < needed:
            is_words = len(cells) == 1 and " " in first
            is_footer = is_apart or (is_words and (0 not in content or re.search(r"\d", first)))
        elif others:
            is_footer = _TOTALS.fullmatch(first) and all(map(_NUMBER.fullmatch, others))
        else:  # A spreadsheet fills a remark's row with empty cells.
            is_aside = cells.index(first) == leftmost and leftmost not in content
            is_footer = is_apart and is_aside and bool(content)
        held.append((number, cells))
        if not is_footer or len(held) > MAX_TITLE_ROWS:
            yield from held
            held = []
    if held:
        words, where = next(filter(None, held[0][1])), notes.place(held[0][0])
        notes.add("footer", f"{where} ({excerpt(words)}) and all below it is skipped as a footer")


def _checked_widths(rows: Iterator[Cells], table: Table, separator: str) -> Iterator[Cells]:
    """In CSV, a row of another width is the only sign of a separator that was not quoted."""
    width, widest = len(table.columns.names), 0
    needed = max(table.columns.used, default=0) + 1
    for number, cells in rows:
        # Some programs end every row with a separator. In one row alone, it is a stray one.
        widest = widest or max(len(cells), width)
        if not needed <= len(cells) <= widest or any(cells[width:]):
            raise FileError(
                f"has {len(cells)} field(s) where line {table.line} has {width}; put quotes around"
                f" a text that holds {separator!r} or a line break, remove what is not a row, or"
                " name another --separator",
                number,
            )
        yield number, cells
