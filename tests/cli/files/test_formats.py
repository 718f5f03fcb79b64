"""Compressed files, JSON arrays, fastText, Parquet and Excel."""

import bz2
import gzip
import io
import json
import lzma
import os
import sys
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import zstandard

from streamnb.cli.files.reader import read_rows
from streamnb.errors import StreamnbError

CASES = Path(__file__).parents[2] / "cases"
ROWS = [
    {"text": "Hello, café", "label": "ham"},
    {"text": '免费 "prize" ]}', "label": "spam"},
    {"text": "Hello, café", "label": "ham"},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()


def parquet(table):
    written = io.BytesIO()
    pyarrow.parquet.write_table(table, written)
    return written.getvalue()


def workbook(**sheets):
    book, written = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(written)
    return written.getvalue()


KINDS = {
    "gzip": gzip.compress(LINES),
    "gzip, joined": gzip.compress(LINES[:20]) + gzip.compress(LINES[20:]),
    "zstd": zstandard.compress(LINES),
    "zstd, joined": zstandard.compress(LINES[:20]) + zstandard.compress(LINES[20:]),
    "xz": lzma.compress(LINES),
    "bzip2": bz2.compress(LINES),
    "array": json.dumps(ROWS).encode(),
    "indented array": json.dumps(ROWS, indent=2).encode(),
    "joined arrays": f"{json.dumps(ROWS[:1])}\n[]\n{json.dumps(ROWS[1:])}".encode(),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "fastText": "".join(f"__label__{row['label']} {row['text']}\n" for row in ROWS).encode(),
    "fastText, commas": "".join(f"__label__{r['label']} , {r['text']}\n" for r in ROWS).encode(),
    "Parquet": parquet(pyarrow.Table.from_pylist(ROWS)),
    "Parquet, gzip": gzip.compress(parquet(pyarrow.Table.from_pylist(ROWS))),
    "Excel": workbook(data=[["Title"], [], ["Text", "Label"], *(list(r.values()) for r in ROWS)]),
}


def content(rows):
    return [(row.id, row.text, row.label) for row in rows]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_rows_from_a_file_or_a_pipe(read, monkeypatch, kind):
    expected = content(read(LINES))
    assert [row[1:] for row in expected] == [tuple(row.values()) for row in ROWS]
    assert content(read(KINDS[kind], name="data")) == expected
    reading, writing = os.pipe()
    os.write(writing, KINDS[kind])
    os.close(writing)
    with open(reading) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        assert content(read_rows("-")) == expected


@pytest.mark.parametrize(
    "kind", ["gzip", "zstd", "xz", "bzip2", "array", "indented array", "Parquet", "Excel"]
)
def test_a_file_that_is_cut_short_is_refused(read, kind):
    whole = KINDS[kind]
    for size in {*range(8, len(whole), len(whole) // 20), len(whole) - 1}:
        with pytest.raises(StreamnbError):
            read(whole[:size])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('[{"text":"a"},\n7]', "item 2: is not a JSON object"),
        ('[{"text":"a"} {"text":"b"}]', "item 1: .*neither a comma"),
        ('[{"text":"a"},{"text":b}]', "item 2: is not valid JSON"),
        pytest.param('[{"text":' + "[" * 100_000, "item 1: is nested too deeply", id="deep"),
        ('{\n"rows": [{"text":"a"}]}', "item 1: .*its fields are 'rows'"),
        ("__label__a one\n__label__a __label__b two\n", "line 2: has 2 labels"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as plain .xlsx"),
        pytest.param(
            workbook(data=[["id", "text"], [1, "a"], [12345678901234567890, "b"]]),
            "row 3: .*spreadsheet has rounded",
            id="rounded",
        ),
    ],
)
def test_faults_name_the_row_and_the_cause(read, data, message):
    with pytest.raises(StreamnbError, match=message):
        read(data)


@pytest.mark.parametrize(("kind", "library"), [("Parquet", "pyarrow"), ("Excel", "openpyxl")])
def test_a_missing_reader_names_its_extra(read, monkeypatch, kind, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(StreamnbError, match=r"pip install '\.\[tables\]'"):
        read(KINDS[kind])


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_an_array_on_one_line_may_pass_the_limit_and_is_not_held(tmp_path, monkeypatch, compress):
    for module in ("lines", "json"):
        monkeypatch.setattr(f"streamnb.cli.files.formats.{module}.MAX_LINE", 50_000)
    texts = (os.urandom(5_000).hex() for _ in range(400))
    path = tmp_path / "large"
    path.write_bytes(compress(json.dumps([{"text": text} for text in texts]).encode()))
    tracemalloc.start()
    try:
        assert [len(row.text) for row in read_rows(str(path))] == [10_000] * 400
        assert tracemalloc.get_traced_memory()[1] < 1_500_000  # the text is 4,000,000 bytes
    finally:
        tracemalloc.stop()


def test_parquet_types_are_read_as_json_would_hold_them(read):
    moment = datetime(2024, 1, 2, tzinfo=UTC).timestamp()
    columns = {
        "ID": [Decimal("7.00")],
        "comments": [[{"body": b"one"}, {"body": b"two"}]],
        "Team": pyarrow.array(["billing"]).dictionary_encode(),
        "ts": pyarrow.array([int(moment) * 10**9 + 1], pyarrow.timestamp("ns", "Asia/Tokyo")),
        "features.tags": [["vip", "eu"]],
        "features.amount": [float("nan")],
    }
    data = parquet(pyarrow.table(columns))
    (row,) = read(data, text_fields=("comments[].body",), label_field="team")
    assert row[1:6] == ("7", "one\ntwo", {"tags": ["vip", "eu"]}, "billing", moment * 1000)


def test_parquet_columns_that_are_not_used_are_not_read(read):
    wait = pyarrow.array([1_500_000_001], pyarrow.duration("ns"))
    table = pyarrow.table(
        {
            "text": ["hello"],
            "scan": [b"unused"],
            "user": [{"plan": "pro", "photo": b"unused"}],
            "lang": ["en"],
            "wait": wait,
            "waits": pyarrow.ListArray.from_arrays([0, 1], wait),
        }
    )
    data = bytearray(parquet(table))
    group = pyarrow.parquet.ParquetFile(io.BytesIO(data)).metadata.row_group(0)
    for column in map(group.column, range(group.num_columns)):
        if column.path_in_schema in ("scan", "user.photo"):  # reading either is now an error
            start, size = column.dictionary_page_offset, column.total_compressed_size
            data[start : start + size] = b"\xff" * size
    (row,) = read(bytes(data), feature_fields=("user.plan", "wait"), message_filter="lang == 'en'")
    assert (row.text, row.attributes) == ("hello", {"user.plan": "pro", "wait": "0:00:01.500000"})
    with pytest.raises(StreamnbError, match="cannot be read as Parquet"):
        read(bytes(data), feature_fields=("scan",))


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    rows = read((CASES / "merged-labels.xlsx").read_bytes())
    assert [row.label for row in rows] == ["billing"] * 10 + ["bug"] * 10 + ["shipping"] * 10


def test_merged_titles_and_headers_are_not_data_and_a_range_ends(read):
    book, written = openpyxl.Workbook(), io.BytesIO()
    header = [["Tickets"], ["text", "label", "Hours"], [None, None, "open", "closed"]]
    for row in [*header, ["a", "x"], ["b"], ["c"], ["d", "y"], [], ["e"]]:
        book.active.append(row)
    for cells in ("A1:D1", "A2:A3", "B2:B3", "C2:D2", "B4:B5", "B7:B9"):
        book.active.merge_cells(cells)
    book.save(written)
    labels = {row.text: row.label for row in read(written.getvalue())}
    assert labels == {"a": "x", "b": "x", "c": None, "d": "y", "e": "y"}


def test_excel_cells_are_read_as_csv_would_hold_them(read):
    header = ["id", "text", "label", "ts", "features.size"]
    rows = read(workbook(data=[header, [7.0, 42, 1.0, datetime(1970, 1, 2), 2.5], [8, "short"]]))
    assert rows[0][:6] == (2, "7", "42", {"size": "2.5"}, "1", 86_400_000)
    assert rows[1][:5] == (3, "8", "short", {}, None)


def test_the_sheet_with_the_named_columns_is_read_unless_another_is_named(read):
    data = workbook(About=[["Notes"]], May=[["text", "label"], ["a", "x"]], June=[["text"], ["b"]])
    assert [row.text for row in read(data)] == ["a"]
    assert "'May' is read, and not 'About', 'June'" in read.notes[0]
    assert [row.text for row in read(data, sheet="june")] == ["b"]
    with pytest.raises(StreamnbError, match=r"no sheet 'July'.*'About', 'May', 'June'"):
        read(data, sheet="July")


def test_a_table_whose_labels_have_fasttexts_prefix_is_still_a_table(read):
    rows = read("__label__a,one two\n__label__a,three\n__label__b,four\n")
    assert (rows[0].text, rows[0].label) == ("one two", "__label__a")


@pytest.mark.parametrize(
    ("kind", "layout", "flag"),
    [
        ("Parquet", {"encoding": "cp1252"}, "--encoding"),
        ("Excel", {"separator": ";"}, "--separator"),
        ("array", {"sheet": "May"}, "--sheet"),
        ("fastText", {"author_field": "user"}, "--author-field"),
        ("fastText", {"message_filter": "a"}, "--message-filter"),
    ],
)
def test_an_option_that_does_nothing_is_reported(read, kind, layout, flag):
    assert len(read(KINDS[kind], **layout)) == 3
    assert f"{flag} does nothing" in read.notes[0]
