"""Lines of CSV or TSV, as rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from streamnb.cli.files.layout import FileError
from streamnb.cli.files.lines import MAX_LINE, Line

SAMPLE_LINES = 1000

Cells = tuple[int, list[str]]  # with the line on which the row starts

_FIELD = r'(?: *+"(?:[^"]|"")*+"|[^"\t\n]*+)'
_QUOTED_TSV = re.compile(rf'(?:{_FIELD}[\t\n])*+(?:{_FIELD}|(?P<open> *+"(?:[^"]|"")*+))')


def split_cells(lines: Iterable[Line], separator: str, quotes: bool | None) -> Iterator[Cells]:
    """The rows that are not empty, with their cells trimmed."""
    if quotes is None and separator == "\t":
        rows = _tab_separated(iter(lines))
    else:
        rows = _separated(iter(lines), separator, quotes is not False)
    for number, cells in rows:
        trimmed = [cell.strip() for cell in cells]
        if any(trimmed):
            yield number, trimmed


def _tab_separated(lines: Iterator[Line]) -> Iterator[Cells]:
    """Spreadsheets quote TSV as they do CSV, while in most published TSV a quote is only text.

    The two agree up to the first quotation mark, so the lines from there on decide.
    """
    for number, line in lines:
        if '"' in line:
            sample = [(number, line), *islice(lines, SAMPLE_LINES)]
            match = _QUOTED_TSV.fullmatch("".join(text for _, text in sample))
            quoted = match is not None and (not match["open"] or len(sample) > SAMPLE_LINES)
            yield from _separated(chain(sample, lines), "\t", quoted)
            return
        yield number, line.split("\t")


def _separated(lines: Iterator[Line], separator: str, quoted: bool) -> Iterator[Cells]:
    first = next(lines, None)
    if first is None:
        return
    csv.field_size_limit(MAX_LINE)
    reader = csv.reader(
        (text for _, text in chain([first], lines)),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = first[0]
    try:
        for cells in reader:
            yield number, cells
            number = first[0] + reader.line_num
    except csv.Error as error:
        raise FileError(
            f'has a quoted field that is not closed properly ({error}); write "" for a quotation'
            " mark inside one, or give --no-quotes if the marks are plain text",
            number,
        ) from None
