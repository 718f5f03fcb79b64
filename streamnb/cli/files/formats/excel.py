"""An Excel workbook's sheet, as rows of cells.

openpyxl streams a sheet. python-calamine would hold all of it, with every empty cell.
"""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any
from xml.parsers import expat

from streamnb.cli.files.header import MAX_TITLE_ROWS, find_header
from streamnb.cli.files.layout import (
    Cells,
    FileError,
    Layout,
    Notes,
    excerpt,
    listing,
    missing_extra,
)
from streamnb.engine.records.paths import column_key
from streamnb.engine.records.values import spell

# Sheets are streamed. The other parts, which hold every distinct text, are loaded whole.
MAX_LOADED_BYTES = 256 * 1024 * 1024
_EXACT_BELOW = 10**15  # Excel keeps 15 digits of a number


def sheet_rows(stream: IO[bytes], layout: Layout, notes: Notes) -> Iterator[Cells]:
    """The rows that are not empty, with their cells trimmed."""
    try:
        import openpyxl
    except ImportError:
        raise missing_extra("Excel") from None

    with _reading():
        _check_archive(stream)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        sheet = _choose_sheet(book.worksheets, layout, notes)
        yield from _filled_down(_rows(sheet), _merged_ranges(sheet))


def _check_archive(stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream) as archive:
        sizes = {part.filename: part.file_size for part in archive.infolist()}
    if "xl/workbook.xml" not in sizes:
        raise FileError("is a zip archive, but not an .xlsx workbook; unpack it, or save it as one")
    streamed = ("xl/worksheets/", "xl/media/")
    if sum(n for name, n in sizes.items() if not name.startswith(streamed)) > MAX_LOADED_BYTES:
        raise FileError(f"holds over {MAX_LOADED_BYTES:,} bytes of text; save the sheet as CSV")


def _choose_sheet(sheets: list[Any], layout: Layout, notes: Notes) -> Any:
    """The one that the user named, or else the first that has the most of the wanted columns."""
    if layout.sheet is not None:
        for sheet in sheets:
            if column_key(sheet.title) == column_key(layout.sheet):
                return sheet
        titles = listing([sheet.title for sheet in sheets])
        raise FileError(f"has no sheet {excerpt(layout.sheet)}; give --sheet one of {titles}")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    starts = {sheet: list(islice(_rows(sheet), 2 * MAX_TITLE_ROWS)) for sheet in visible}
    filled = [sheet for sheet in visible if starts[sheet]]
    if not filled:
        raise FileError("has no rows on any visible sheet")
    chosen = max(filled, key=lambda sheet: find_header(starts[sheet], layout)[1])
    if others := [sheet.title for sheet in filled if sheet is not chosen]:
        notes.add(
            "sheet",
            f"the sheet {excerpt(chosen.title)} is read, and not {listing(others)}; see --sheet",
        )
    return chosen


def _rows(sheet: Any) -> Iterator[Cells]:
    # Some programs state a sheet's size wrongly, and the library would stop at it.
    sheet.reset_dimensions()
    rows, width = enumerate(sheet.iter_rows(values_only=True), 1), 0
    while True:
        with _reading():
            batch = list(islice(rows, 100))
        if not batch:
            return
        # A sheet leaves out the empty cells at the end of a row.
        width = max(width, *(len(values) for _, values in batch))
        for number, values in batch:
            cells = [_text(value) for value in values]
            if any(cells):
                yield number, cells + [""] * (width - len(cells))


def _merged_ranges(sheet: Any) -> list[tuple[int, int, int]]:
    """The first row, last row and column index of each range, the one that starts first last."""
    from openpyxl.worksheet.cell_range import CellRange

    ranges = []

    def note(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("mergeCell"):
            merged = CellRange(attributes["ref"])
            ranges.append((merged.min_row, merged.max_row, merged.min_col - 1))

    # They are listed after the rows, and the library has no way to give them while it streams.
    parser = expat.ParserCreate()
    parser.StartElementHandler = note
    with _reading(), sheet._get_source() as source:
        parser.ParseFile(source)
    return sorted(ranges, reverse=True)


def _filled_down(rows: Iterator[Cells], ranges: list[tuple[int, int, int]]) -> Iterator[Cells]:
    """A merged cell holds for each of its rows. It is not spread sideways, as a title would be."""
    merged: dict[int, tuple[int, str]] = {}  # by column: the last row, and the value
    for number, cells in rows:
        while ranges and ranges[-1][0] <= number:
            first, last, at = ranges.pop()
            if first == number and at < len(cells):
                merged[at] = last, cells[at]
        for at, (last, value) in merged.items():
            if number <= last:
                cells[at] = value
        yield number, cells


def _text(value: object) -> str:
    if isinstance(value, str):
        # Excel stores a carriage return in this way.
        return value.replace("_x000D_", "\r").strip()
    if isinstance(value, int | float) and abs(value) >= _EXACT_BELOW:
        return f"{value:.14E}"  # so that a rounded id is noticed, as it is in CSV
    return "" if value is None else spell(value) or str(value)


@contextmanager
def _reading() -> Iterator[None]:
    """The library warns of styles that it skips, and reports damage with any kind of error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except FileError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise FileError(f"cannot be read as a workbook ({cause}); save it again") from None
