"""CSV and TSV: find the separator, then split the lines into rows of cells.

The separator is chosen here, by the names that are wanted. `csv.Sniffer` gives up on one column or
on one bad row, and DuckDB takes a title for the header and drops the rows above a bad one.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from streamnb.cli.files.formats.lines import MAX_LINE, Line
from streamnb.cli.files.header import find_header
from streamnb.cli.files.layout import SAMPLE_LINES, Cells, FileError, Layout
from streamnb.engine.records.paths import column_key

_SEPARATORS = "\t,;|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\t,;| ]*\n?', re.IGNORECASE)
_FIELD = r'(?: *+"(?:[^"]|"")*+"|[^"\t\n]*+)'
_QUOTED_TSV = re.compile(rf'(?:{_FIELD}[\t\n])*+(?:{_FIELD}|(?P<open> *+"(?:[^"]|"")*+))')


def delimited_rows(
    lines: Iterator[Line], layout: Layout
) -> tuple[list[Cells], Iterator[Cells], str]:
    """The first rows, every row (those included), and the separator."""
    sample = list(islice(lines, 1))
    separators = layout.separator or ("\t" if layout.file_format == "tsv" else _SEPARATORS)
    if declared := _SEPARATOR_LINE.fullmatch(sample[0][1]):
        separators = layout.separator or declared[1]
        sample = list(islice(lines, 1))
    # A plain header on the first line needs no look ahead, so a slow pipe is read as it comes.
    separator, rows = _best_split(sample, separators, layout)
    has_names = find_header(rows, layout)[1] > 1
    if not (has_names and column_key(layout.text_fields[0]) in map(column_key, rows[0][1])):
        sample += islice(lines, SAMPLE_LINES)
        separator, rows = _best_split(sample, separators, layout)
    return rows, _split(chain(sample, lines), separator, layout.quotes), separator


def _best_split(sample: list[Line], separators: str, layout: Layout) -> tuple[str, list[Cells]]:
    """The separator that finds the most wanted names, and then the most rows of one width."""
    splits: dict[str, list[Cells]] = {}
    fits = {}
    for separator in separators:
        rows = splits[separator] = []
        # The sample may end inside a quoted field. A real fault is reported when it is read.
        with suppress(FileError):
            rows.extend(_split(sample, separator, layout.quotes))
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        fits[separator] = find_header(rows, layout)[1], max(widths.values(), default=0)
    best = max(fits, key=fits.__getitem__)
    if not fits[best][1] and "," in splits:
        best = ","  # one column has no separator to find, and CSV's quoting is the likeliest
    return best, splits[best]


def _split(lines: Iterable[Line], separator: str, quotes: bool | None) -> Iterator[Cells]:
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
