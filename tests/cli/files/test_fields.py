"""What the field settings make of a file, and the rows that are not quite data."""

import hashlib
import json
import unicodedata

import pytest

from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.format import RecordFormat
from streamnb.errors import StreamnbError
from streamnb.model.vectors import quantise
from streamnb.wire import Record

TICKET = (
    '{"subject":"Hi","comments":[{"body":"one"},{"body":"two"}],"label":["billing"],'
    '"tags":["vip","eu"],"by":{"agent":7,"user":"ann"},"embedding":[1,-0.5]}'
)
TICKET_AS_CSV = (
    "subject,comments,label,tags,by,embedding\n"
    'Hi,"[{""body"":""one""},{""body"":""two""}]",billing,"[""vip"",""eu""]",'
    '"{""agent"":7,""user"":""ann""}","[1,-0.5]"\n'
)


@pytest.mark.parametrize("content", [TICKET, TICKET_AS_CSV])
def test_paths_reach_into_objects_and_into_cells_that_hold_json(read, content):
    (row,) = read(
        content,
        text_fields=("subject", "comments.1.body", "comments[].body"),
        feature_fields=("tags[]",),
        source_field="by.agent",
        author_field="by.user",
        vector_field="embedding",
    )
    assert (row.text, row.label) == ("Hi\ntwo\none\ntwo", "billing")
    assert (row.attributes, row.source, row.author) == ({"tags[]": ["vip", "eu"]}, "7", "ann")
    assert (row.vector, read.notes) == (quantise([1, -0.5]), [])


@pytest.mark.parametrize("content", [TICKET, TICKET_AS_CSV])
def test_a_path_that_matches_no_row_is_reported(read, content):
    read(content, text_fields=("subject", "comments.5.body"), author_field="@header.user")
    assert [note.partition(": ")[2] for note in read.notes] == [
        "--text-field 'comments.5.body' matches no row",
        "--author-field '@header.user' matches no row: a file has no keys or headers",
    ]


@pytest.mark.parametrize(
    "content", ["text,lang\na,de\nb,en\n", '{"lang":"de"}\n{"text":"b","lang":"en"}']
)
def test_a_filter_skips_rows_and_says_how_many(read, content):
    assert [row.text for row in read(content, message_filter="lang == 'en'")] == ["b"]
    assert [note.partition(": ")[2] for note in read.notes] == ["--message-filter skips 1 row"]
    with pytest.raises(StreamnbError, match="no row passes --message-filter"):
        read(content, message_filter="lang == 'fr'")


def test_the_text_format_changes_the_text_but_not_a_derived_id(read):
    content = "text,label\n<p>Tom &amp; <b>Jerry</b></p>,a\n"
    (plain,), (html,) = read(content), read(content, text_format="html")
    assert (html.text, html.id) == ("Tom & Jerry", plain.id)


def test_spellings_of_a_label_are_the_class_that_the_file_names_first(read):
    content = "text,label\na,1.0\nb,1\nc,\u200bspam\nd,Spam\n"
    rows = read(content)
    assert [(row.label, row.spelling) for row in rows[:2]] == [("1.0", None), ("1.0", "1")]
    assert [row.label for row in rows[2:]] == ["spam", "spam"]
    assert read.notes == []


@pytest.mark.parametrize(
    "content",
    ["body,label,features.plan\nmy bill,a,pro\n", '{"body":"my bill","features":{"plan":"pro"}}'],
)
def test_a_text_that_is_left_unread_beside_attributes_is_reported(read, content):
    assert read(content)[0].text is None
    assert "no text is read" in read.notes[0] and "'body'" in read.notes[0]


@pytest.mark.parametrize("empty", ['{"text":null,"label":"a"}', '{"label":"a"}'])
@pytest.mark.parametrize("at", [0, 1])
def test_a_row_with_no_text_is_an_empty_text(read, empty, at):
    lines = ['{"text":"hello"}']
    lines.insert(at, empty)
    assert read("\n".join(lines))[at].id == read("text,label\n,a\n")[0].id
    assert read("\n".join(lines))[at].text == ""
    assert f"line {at + 1} has no text" in read.notes[0]


@pytest.mark.parametrize("content", ['{"text":"hi \\ud83d"}', '[{"text":"hi \\ud83d"}]'])
def test_a_text_cut_inside_an_emoji_is_read(read, content):
    assert read(content)[0].text == "hi \ufffd"


@pytest.mark.parametrize(
    ("second_line", "is_units"),
    [
        (",,,kg", True),
        (",,,m/s2", True),
        ("(id),(free text),(class),", True),
        (",,,12", False),
        (",,a,unknown", False),
        ("1,,,unknown", False),
        (",[deleted],,", False),
    ],
)
def test_a_row_of_units_is_skipped_only_if_it_cannot_be_data(read, second_line, is_units):
    rows = read(f"id,text,label,features.weight\n{second_line}\n2,b,a,1.5\n3,c,b,20\n")
    assert (len(rows), len(read.notes)) == ((2, 1) if is_units else (3, 0))


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("id,text,label,features.n\n1,a,b,2\nTotal,,,2\n", "line 3 ('Total') and all below"),
        ("TEXT,LABEL,FEATURES.PLAN\na,b,c\n", "'PLAN' keeps its capitals"),
        ("text,label\na,#N/A\n", "'#N/A' in column 'label' is read as no value"),
    ],
)
def test_what_spreadsheets_leave_behind_is_reported(read, content, note):
    read(content)
    assert note in read.notes[0]


def test_a_date_with_the_year_first_is_read(read):
    rows = read("text,ts\na,1970/1/2\nb,1970/01/02 1:00\n")
    assert [row.ts for row in rows] == [86_400_000, 90_000_000]


def test_an_id_is_derived_from_a_long_run_of_marks_as_from_any_text(read):
    text = "e" + "\u0301\u0323\u0344\u0f73" * 100
    data = unicodedata.normalize("NFC", text).encode()
    digest = hashlib.sha256(b"%d:%b" % (len(data), data)).hexdigest()
    assert read(f"text\n{text}\n")[0].id == f"row-{digest[:32]}-1"


def test_an_email_in_a_file_is_read_as_it_is_in_a_record(read):
    mail = "From: Ann <ann@shop.example>\nSubject: Hello\n\nMy bill"
    value = json.dumps({"text": mail, "features": {"plan": "pro"}}).encode()
    (row,) = read(value, text_format="email")
    message = Decoder(RecordFormat(text_format="email")).message(Record("", 0, 0, 0, b"", value), 0)
    assert (row.text, row.attributes) == (message.text, message.attributes)
    assert row.attributes == {"plan": "pro", "sender_domain": "shop.example"}


def test_a_cell_with_a_list_of_one_label_is_that_label(read):
    rows = read('text,label\na,"[""billing""]"\nb,billing\nc,[urgent]\n')
    assert [row.label for row in rows] == ["billing", "billing", "[urgent]"]


def test_a_text_column_that_is_always_empty_is_reported(read):
    read("text,label\n,a\n,b\n")
    assert "empty in every row" in read.notes[-1]


def test_rows_inside_an_object_are_pointed_to(read):
    with pytest.raises(StreamnbError, match="rows seem to be in 'tickets'"):
        read('{"count": 2, "tickets": [{"text": "a"}, {"text": "b"}]}')


def test_a_column_named_features_is_an_ordinary_one(read):
    (row,) = read("features,label\nlong battery life,a\n", text_fields=("features",))
    assert (row.text, row.attributes) == ("long battery life", {})


def test_the_label_column_is_not_needed_where_labels_are_not_read(read):
    assert read("text\nhello\n", label_field="team", label="")[0].label is None
    assert read.notes == []
