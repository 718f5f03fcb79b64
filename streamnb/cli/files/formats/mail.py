"""Mails: one in a file, many in an mbox, or a folder of either.

An mbox is split here. `mailbox.mbox` opens its file for writing, cannot read a pipe, and ends a
mail at any line that starts with "From ".
"""

import codecs
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from email.parser import BytesHeaderParser
from email.utils import parsedate_to_datetime
from itertools import count
from pathlib import Path
from typing import IO

from streamnb.cli.files.formats.lines import MAX_LINE
from streamnb.cli.files.formats.opening import open_bytes
from streamnb.cli.files.layout import FileError, Item, Notes
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.fields import Fields
from streamnb.engine.records.text import read_emails
from streamnb.engine.records.values import MAX_ID_CHARACTERS

FOLDER = "folder"  # the field that names the subfolder or the mbox that a mail is in
# The sender and a date, as RFC 4155 has it. Thunderbird may write neither.
MBOX_SEPARATOR = re.compile(rb"From (.{0,300} \w{3},? \w+ +\w+ [\d ]+:\d\d.*|-? ?\r?)\n")
_ESCAPED_FROM = re.compile(rb">+From ")
_MAX_HEADER_BYTES = 64 * 1024


def folder_items(folder: Path, notes: Notes) -> Iterator[Item]:
    numbers = count(1)
    for path in sorted(folder.rglob("*")):
        inner = path.relative_to(folder)
        # A Maildir keeps the mails that are still arriving in `tmp`.
        is_arriving = path.parent.name == "tmp" and path.parent.with_name("cur").is_dir()
        if path.is_file() and not is_arriving and not any(x[0] == "." for x in inner.parts):
            notes.unit = f"{inner}, mail"
            is_sorted = len(inner.parts) > 1 or inner.suffix == ".mbox"
            where = {FOLDER: inner.parts[0].removesuffix(".mbox") if is_sorted else None}
            try:
                with open_bytes(str(path)) as (_, stream):
                    yield from (x._replace(columns=where) for x in _items(stream, numbers, notes))
            except FileError as error:
                raise FileError(f"{inner} {error}") from None


def mail_items(stream: IO[bytes], notes: Notes) -> Iterator[Item]:
    notes.unit = "mail"
    return _items(stream, count(1), notes)


def _items(stream: IO[bytes], numbers: Iterator[int], notes: Notes) -> Iterator[Item]:
    """A mail that cannot be read is left out, as its owner has no way to mend it."""
    for mail, number in zip(_mails(stream), numbers, strict=False):
        try:
            yield Item(number, _fields(mail))
        except UnusableError as error:
            notes.add(f"mail {number}", f"{notes.place(number)} is skipped: {error.detail}")


def _mails(stream: IO[bytes]) -> Iterator[bytes]:
    """Past the limit there are attachments, which are not classified."""
    lines = iter(lambda: stream.readline(MAX_LINE), b"")
    first = next(filter(bytes.strip, lines), b"").removeprefix(codecs.BOM_UTF8)
    if not first.startswith(b"From "):
        yield first + stream.read(MAX_LINE)
        return
    # A program that writes its dates in some other way is trusted to escape "From " in a body.
    separator = MBOX_SEPARATOR if MBOX_SEPARATOR.match(first) else re.compile(b"From ")
    mail = bytearray()
    for line in lines:
        if separator.match(line):
            yield bytes(mail)
            mail.clear()
        elif len(mail) < MAX_LINE:
            mail += line[1:] if _ESCAPED_FROM.match(line) else line
    yield bytes(mail)


def _fields(mail: bytes) -> Fields:
    headers = BytesHeaderParser().parsebytes(mail[:_MAX_HEADER_BYTES].lstrip())
    if not any(name in headers for name in ("from", "subject", "received")):
        raise UnusableError("invalid_text", "it has none of a mail's headers")
    text, attributes = read_emails([mail], None)
    mail_id = str(headers.get("message-id", "")).strip().strip("<>")
    if not 0 < len(mail_id) <= MAX_ID_CHARACTERS:
        # From the bytes and not the text, so that a better reading of mail changes no id.
        mail_id = f"mail-{hashlib.sha256(b' '.join(mail.split())).hexdigest()[:32]}"
    fields = {"id": mail_id, "text": text, "features": attributes}
    with suppress(ValueError, OverflowError):
        fields["ts"] = parsedate_to_datetime(str(headers.get("date"))).isoformat()
    return fields
