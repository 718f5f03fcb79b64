import csv
import io
import os
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.cli.files.reader import read_rows
from streamnb.errors import StreamnbError

CLEAN = [("1", "Hello, café", "ham"), ("2", "免费 prize", "spam")]


def pairs(rows):
    return [(row.text, row.label) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        'id,text,label\n1,"Hello, café",ham\n2,免费 prize,spam',
        '\ufeffid,text,label\r\n1,"Hello, café",ham\r\n2,免费 prize,spam\r\n',
        'id,text,label\r1,"Hello, café",ham\r2,免费 prize,spam\r',
        "id;text;label\n1;Hello, café;ham\n2;免费 prize;spam\n",
        "id\ttext\tlabel\n1\tHello, café\tham\n2\t免费 prize\tspam\n",
        '"id"\t"text"\t"label"\n"1"\t"Hello, café"\t"ham"\n"2"\t"免费 prize"\t"spam"\n',
        "sep=~\nid~text~label\n1~Hello, café~ham\n2~免费 prize~spam\n",
        'Label , TEXT, Id\nham , "Hello, café", 1\nspam, 免费 prize, 2\n',
        '\nid,text,label,\n,,,\n1,"Hello, café",ham,\n  \n2,免费 prize,spam,\n,,,\n\n',
        'Tickets,,\nLabel,Q3,\n\nid,text,label\n1,"Hello, café",ham\n2,免费 prize,spam\n',
        'id,text,label\n1,"Hello, café",ham,\n2,免费 prize,spam,\n',
        'id,text,label\n1,"Hello, café",ham\n\ufeffid,text,label\n2,免费 prize,spam\n',
        'a,b,c\nid,text,label\n1,"Hello, café",ham\n2,免费 prize,spam\n',
        '{"id":1,"text":"Hello, café","label":"ham"}\r\n\n'
        '{"id":"2","text":"免费 prize","label":" spam"}',
    ],
)
def test_every_way_of_saving_gives_the_same_rows(read, content):
    assert [(row.id, row.text, row.label) for row in read(content)] == CLEAN


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    texts=st.lists(st.text('ab 免,;|\t\n"', max_size=8), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path_factory, texts, separator, quoting):
    written = io.StringIO()
    writer = csv.writer(written, delimiter=separator, quoting=quoting)
    writer.writerows([("text", "label"), *((text, "x") for text in texts)])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(written.getvalue().encode())
    assert [row.text for row in read_rows(str(path))] == [text.strip() for text in texts]


def test_quotes_in_published_tsv_are_text_however_late_they_come(read):
    rows = read("label\ttext\n" + "a\tx\n" * 1500 + 'a\t"open\nb\t"Hi" he said\nb\tend"\n')
    assert pairs(rows[1500:]) == [('"open', "a"), ('"Hi" he said', "b"), ('end"', "b")]


def test_a_long_field_with_line_breaks_is_whole_and_lines_are_still_counted(read):
    text = "word\n" * 40_000 + "end"
    rows = read(f'text,label\n"{text}",a\nnext,b\n')
    assert [(row.line, row.text) for row in rows] == [(2, text), (40_003, "next")]


def test_the_only_other_column_is_the_text(read):
    assert pairs(read("label,review\n1,很快，好吃\n0,太慢\n")) == [
        ("很快，好吃", "1"),
        ("太慢", "0"),
    ]
    assert "'review' is read as the text" in read.notes[0]


def test_a_headerless_pair_of_columns_keeps_its_first_row(read):
    rows = read("ham\tsee you\nspam\tCall, text, or mail\nham\tok then\n")
    assert pairs(rows) == [("see you", "ham"), ("Call, text, or mail", "spam"), ("ok then", "ham")]


def test_a_class_named_text_is_not_taken_for_a_header(read):
    rows = read("wake me,alarm\ntell mum,text\nring at six,alarm\n")
    assert [row.label for row in rows] == ["alarm", "text", "alarm"]


def test_columns_by_number(read):
    layout = {"id_field": "1", "text_fields": ("3", "2"), "label_field": "4"}
    (row,) = read("7,body,subject,a\n", header=False, **layout)
    assert (row.id, row.text, row.label) == ("7", "subject\nbody", "a")
    with pytest.raises(StreamnbError, match="--header or --no-header"):
        read("7,body,subject,a\n", **layout)
    assert len(read("7,body,subject,a\n8,body,subject,a\n", **layout)) == 2


def test_dotted_paths_features_time_and_source(read):
    (row,) = read(
        '{"m":{"id":7.0,"s":"Hi","b":"there"},"y":7,"u":{"vip":true},"source":"ann",'
        '"ts":"1970-01-01T01:00:01+01:00"}',
        id_field="m.id",
        text_fields=("m.s", "m.absent", "m.b"),
        label_field="y",
        feature_fields=("u.vip", "u.absent"),
    )
    assert row[1:7] == ("7", "Hi\nthere", {"u.vip": "true"}, "7", 1000, "ann")


def test_a_table_of_features_needs_no_text(read):
    (row,) = read("Plan,Home Town,label\npro,,a\n", feature_fields=("plan", "home_town"))
    assert (row.text, row.attributes) == (None, {"plan": "pro"})


def test_derived_ids_never_change(read):
    rows = read('{"text":"a","features":{"k":"v"}}\n' * 2)
    # The first 32 digits of: printf '1:a1:k1:v' | sha256sum
    assert [row.id for row in rows] == [f"row-e37d42e5ba45495a78e2c930988e9df9-{n}" for n in (1, 2)]


def test_derived_ids_ignore_the_label_the_format_and_other_rows(read):
    first = read('text,label,features.k\r\n"café\r\nx",a,1\r\n')
    second = read('{"text":"other"}\n{"text":"cafe\\u0301\\nx ","features":{"k":1},"label":"b"}')
    assert first[0].id == second[1].id != second[0].id


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "content", ["text\tlabel\r\ncafé 😀\tb\r\n", '{"text":"café 😀","label":"b"}']
)
def test_utf_16_with_its_mark_needs_no_option(read, encoding, content):
    assert pairs(read(f"\ufeff{content}".encode(encoding))) == [("café 😀", "b")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-32", "utf-16-le", "gb18030"])
def test_other_encodings_need_the_option(read, encoding):
    content = "text,label\nplain,a\ncafé,b\n".encode(encoding)
    with pytest.raises(StreamnbError, match=r"line [13]: .*--encoding"):
        read(content)
    assert pairs(read(content, encoding=encoding)) == [("plain", "a"), ("café", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("text,label\n", "has no rows"),
        ("text,label\nok,a\nno, quotes,b\n", "line 3: has 3 field.*put quotes"),
        ("text,label,\nok,a,\nno, quotes,b,\n", "line 3: has 4 field"),
        ("text,label\nok,a\nTotal: 1\nmore,b\n", "line 3: has 1 field"),
        ('text,label\nok,a\n"open,b\nmore,c\n', "line 3: .*not closed"),
        ("Text,TEXT,label\na,b,c\n", "2 columns named 'text'"),
        ("Report\nkind,body\na,b c\na,d e\n", "line 2: .*'kind', 'body'.*--text-field"),
        ("id,plan,label\n1,free,a\n", "no column 'text'"),
        ("text,category\nhello,a\n", "no column 'label'.*--label-field"),
        ("id,text,label\n1.23457E+17,a,b\n", "line 2: .*spreadsheet has rounded"),
        ('{"text":"a"}\n', "no row has a 'label'"),
        ('{"text":"a"}\n{"text":\n', "line 2: .*one whole object a line"),
        ('{"body":"a"}', "line 1: .*'body'.*--text-field"),
        ('{"text":"a","label":["x","y"]}', "line 1: .*a list of 2 labels"),
        pytest.param('{"text":' + "[" * 100_000, "line 1", id="deep"),
        pytest.param('{"text":"' + "x" * 2**24, "line 1: is longer than", id="long"),
    ],
)
def test_faults_name_the_line_and_the_cause(read, content, message):
    with pytest.raises(StreamnbError, match=message) as error:
        read(content, need_labels=True)
    assert "\n" not in str(error.value)


def test_likely_slips_are_noted_once(read):
    rows = read("id,text,label,ts\n1,a,ham,1/2/2024\n1,b,ham.,1/3/2024\n1,c,ham。,1700000000\n")
    assert [row.ts for row in rows] == [None, None, 1_700_000_000_000]
    time, repeat, label = read.notes
    assert "'1/2/2024' on line 2" in time
    assert "line 3 repeats the id '1'" in repeat
    assert "'ham.' on line 3 and 'ham'" in label


@pytest.mark.parametrize("start", ["text,label\nfirst,a\n", '{"text":"first"}\n'])
def test_a_pipe_is_read_as_it_comes(tmp_path, start):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    got_row = threading.Event()
    in_time = []

    def write():
        with pipe.open("w") as stream:
            print(start, end="", file=stream, flush=True)
            in_time.append(got_row.wait(20))

    writer = threading.Thread(target=write)
    writer.start()
    assert next(read_rows(str(pipe))).text == "first"
    got_row.set()
    writer.join()
    assert in_time == [True]


@pytest.mark.parametrize(
    ("raw", "clean"), [("SMSSpamCollection", "sms_spam"), ("waimai_10k.csv", "waimai_zh")]
)
def test_published_files_need_no_option(data_dir, raw, clean):
    names = {"1": "positive", "0": "negative"}
    published = read_rows(str(data_dir / "raw" / raw), need_labels=True)
    assert sorted((row.text, names.get(row.label, row.label)) for row in published) == sorted(
        (row.text.strip(), row.label) for row in read_rows(str(data_dir / f"{clean}.jsonl"))
    )
