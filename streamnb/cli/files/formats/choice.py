"""Chooses the reader for a file, and gives its items."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path

from streamnb.cli.files.formats.delimited import delimited_rows
from streamnb.cli.files.formats.excel import sheet_rows
from streamnb.cli.files.formats.fasttext import LOOKS_LIKE_FASTTEXT, fasttext_items
from streamnb.cli.files.formats.json import json_items, json_lines
from streamnb.cli.files.formats.lines import Line, numbered_pieces, open_text, whole_lines
from streamnb.cli.files.formats.mail import FOLDER, MBOX_SEPARATOR, folder_items, mail_items
from streamnb.cli.files.formats.opening import open_bytes
from streamnb.cli.files.formats.parquet import parquet_items
from streamnb.cli.files.header import read_header
from streamnb.cli.files.layout import (
    DEFAULT,
    OPTIONS,
    SAMPLE_LINES,
    STANDARD_INPUT,
    Item,
    Layout,
    Notes,
    no_rows,
)
from streamnb.cli.files.table import table_items

_LOOKS_LIKE_JSON = re.compile(r"\s*(\{|\[\s*(\{|$))")
_NOT_ONE_A_LINE = re.compile(r"\s*(\[|\{\s*$)")
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.(gz|zstd?|xz|bz2))?$", re.IGNORECASE)
_MAIL_NAME = re.compile(r"\.(eml|mbox)$", re.IGNORECASE)
_OF_TEXT = {"encoding", "file_format"}

Opened = tuple[Layout, Iterator[Item]]  # the items, with the settings that apply to them


@contextmanager
def open_items(path: str, layout: Layout, need_labels: bool, notes: Notes) -> Iterator[Opened]:
    if path != STANDARD_INPUT and Path(path).is_dir():
        yield _of_mail(layout, notes), folder_items(Path(path), notes)
        return
    with open_bytes(path) as (kind, stream):
        if kind == "parquet":
            notes.unit = "row"
            _note_unused(layout, set(), "Parquet", notes)
            yield layout, parquet_items(stream, layout, notes)
        elif kind == "excel":
            notes.unit = "row"
            _note_unused(layout, {"header", "sheet"}, "a workbook", notes)
            rows = sheet_rows(stream, layout, notes)
            sample = list(islice(rows, SAMPLE_LINES))
            table = read_header(sample, chain(sample, rows), layout, need_labels, notes)
            yield layout, table_items(table, layout, notes)
        elif layout.file_format == "mail" or (
            not layout.file_format
            and (_MAIL_NAME.search(path) or MBOX_SEPARATOR.match(stream.peek(999)))
        ):
            yield _of_mail(layout, notes), mail_items(stream, notes)
        else:
            with open_text(stream, layout.encoding) as text:
                yield _text_items(path, numbered_pieces(text), layout, need_labels, notes)


def _text_items(
    path: str, pieces: Iterator[Line], layout: Layout, need_labels: bool, notes: Notes
) -> Opened:
    pieces = dropwhile(lambda piece: not piece[1].strip(), pieces)
    if (first := next(pieces, None)) is None:
        raise no_rows()
    pieces = chain([first], pieces)
    lines = whole_lines(pieces)
    match layout.file_format or _text_format(path, first[1], layout):
        case "jsonl" | "json":
            _note_unused(layout, _OF_TEXT, "JSON", notes)
            by_item = _NOT_ONE_A_LINE.match(first[1])
            notes.unit = "item" if by_item else "line"
            return layout, json_items(pieces) if by_item else json_lines(lines)
        case "fasttext" if not layout.has_first:
            plain = replace(layout, has_first=True, others=layout.others[1:])
            plain = _without_fields(plain, _OF_TEXT, "fastText", notes)
            tags = replace(plain, has_first=False, others=layout.others[:1])
            return tags, fasttext_items(lines, layout.label_paths[0])
        case "fasttext":
            return _without_fields(layout, _OF_TEXT, "fastText", notes), fasttext_items(lines)
        case "text":
            items = (Item(at, {"text": text.strip()}) for at, text in lines if text.strip())
            return _without_fields(layout, _OF_TEXT, "plain lines", notes), items
    _note_unused(layout, set(OPTIONS) - {"sheet"}, "CSV", notes)
    sample, rows, separator = delimited_rows(lines, layout)
    table = read_header(sample, rows, layout, need_labels, notes)
    return layout, table_items(table, layout, notes, separator)


def _text_format(path: str, first_line: str, layout: Layout) -> str:
    if layout.separator:
        return "csv"
    if _JSON_NAME.search(path) or _LOOKS_LIKE_JSON.match(first_line):
        return "json"
    has_columns = layout.header is not None or any(name.isdecimal() for _, name in layout.paths)
    return "fasttext" if LOOKS_LIKE_FASTTEXT.match(first_line) and not has_columns else "csv"


def _of_mail(layout: Layout, notes: Notes) -> Layout:
    """A mail's text has been read already, so no text format applies."""
    is_sorted = layout.label_field == FOLDER
    asked = replace(layout, label_field=DEFAULT.label_field) if is_sorted else layout
    plain = _without_fields(asked, {"file_format"}, "mail", notes)
    return replace(plain, text_format="plain", label_field=FOLDER if is_sorted else "label")


def _without_fields(layout: Layout, used: set[str], kind: str, notes: Notes) -> Layout:
    """For a kind of file whose rows have no fields to choose from."""
    _note_unused(layout, used, kind, notes)
    for flag, given in [*layout.named_paths, ("--message-filter", layout.message_filter)]:
        if given:
            notes.add(flag, f"{flag} does nothing for {kind}")
    kept = ("text_format", "fold_label_case", "max_text_bytes", "label")
    return Layout(**{name: getattr(layout, name) for name in kept})


def _note_unused(layout: Layout, used: set[str], kind: str, notes: Notes) -> None:
    for name in OPTIONS:
        if name not in used and getattr(layout, name) != getattr(DEFAULT, name):
            notes.add(name, f"--{name.replace('_', '-')} does nothing for {kind}")
