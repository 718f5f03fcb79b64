"""An mbox, a folder of mails, and one mail."""

import gzip
from pathlib import Path

import pytest

from streamnb.cli.files.layout import Layout
from streamnb.cli.files.reader import read_rows

MBOX = (Path(__file__).parents[2] / "cases/mailbox.mbox").read_bytes()
SEPARATOR = b"From ann@example.com Fri Mar  1 09:00:00 2024\n"


def mail(name, body=b"Hello"):
    return b"Message-ID: <%b@example.com>\nSubject: %b\n\n%b\n" % (name, name, body)


def test_an_mbox_gives_each_mails_text_sender_and_time(read):
    rows = read(MBOX, name="Inbox")
    assert len({row.id for row in rows}) == 6 and read.notes == []
    assert rows[2].text.startswith("Where is my parcel\n") and rows[2].text.endswith("my parcel.")
    assert (rows[2].attributes, rows[2].ts) == ({"sender_domain": "example.com"}, 1709283720000)


@pytest.mark.parametrize("save", [gzip.compress, lambda data: data.replace(b"\n", b"\r\n")])
def test_an_mbox_is_the_same_however_it_is_saved(read, save):
    assert read(save(MBOX)) == read(MBOX)


def test_a_services_field_settings_do_not_apply(read):
    assert read(MBOX) == read(MBOX, text_fields=("raw",), text_format="email")
    assert "--text-field does nothing for mail" in read.notes[0]


@pytest.mark.parametrize(
    "separator",
    [SEPARATOR, b"From 17@xxx Fri Mar 01 09:00:00 +0000 2024\r\n", b"From - \n", b"From \r\n"],
)
def test_a_line_of_the_body_that_starts_with_from_ends_no_mail(read, separator):
    body = b"Hi\n\nFrom Mon to Fri 9:00\n\n>From now on"
    first, second = read(separator + mail(b"a", body) + separator + mail(b"b"))
    assert " ".join(first.text.split()) == "a Hi From Mon to Fri 9:00 From now on"
    assert (first.id, second.id) == ("a@example.com", "b@example.com")


def test_each_mail_is_read_in_its_own_character_set(read):
    latin = b"Content-Type: text/plain; charset=iso-8859-1\n" + mail(b"a", b"caf\xe9")
    rows = read(SEPARATOR + latin + SEPARATOR + mail(b"b", "免费".encode()))
    assert [row.text for row in rows] == ["a\ncafé", "b\n免费"]
    assert read(latin, name="one.eml")[0] == rows[0]


def test_a_folder_is_read_with_its_subfolders_as_labels(tmp_path):
    files = {
        "ham/cur/1:2,S": mail(b"a"),
        "ham/new/2": mail(b"b"),
        "ham/tmp/3": mail(b"arriving"),
        "ham/.Trash/cur/4": mail(b"hidden"),
        "ham/dovecot.index": b"\0\1\2",
        "loose.eml": mail(b"c"),
        "spam.mbox": SEPARATOR + mail(b"d") + SEPARATOR + mail(b"e"),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    notes = []
    rows = read_rows(str(tmp_path), Layout(label_field="folder"), warn=notes.append)
    labels = {row.text[0]: row.label for row in rows}
    assert labels == {"a": "ham", "b": "ham", "c": None, "d": "spam", "e": "spam"}
    [note] = notes
    assert "dovecot.index" in note and "none of a mail's headers" in note


def test_an_mbox_with_other_dates_is_not_taken_for_one_mail(read):
    content = b"".join(b"\nFrom ann 2024-03-01\n" + mail(name) for name in (b"a", b"b"))
    assert [row.text for row in read(content, name="odd.mbox")] == ["a\nHello", "b\nHello"]
