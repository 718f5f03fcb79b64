"""Bytes as numbered lines of text."""

import io
import re
from collections.abc import Iterable, Iterator

import webencodings

from streamnb.cli.files.layout import DEFAULT, FileError

MAX_LINE = 16 * 1024 * 1024  # characters

Line = tuple[int, str]

# Bytes that don't decode arrive as lone surrogates, so that the error can name their line.
_UNDECODED = re.compile("[\udc80-\udcff]")


def open_text(stream: io.BufferedReader, encoding: str) -> io.TextIOWrapper:
    if encoding == DEFAULT.encoding:
        # The library names the encoding that a byte-order mark declares.
        encoding = webencodings.decode(stream.peek(3)[:3], encoding)[1].name
    try:
        return io.TextIOWrapper(stream, encoding=encoding, errors="surrogateescape")
    except LookupError:
        raise FileError(
            f"--encoding {encoding!r} is unknown; use a name such as cp1252, gb18030 or utf-16"
        ) from None


def numbered_pieces(stream: io.TextIOWrapper) -> Iterator[Line]:
    """Lines, except that one past the limit comes in pieces. A JSON array may be one such line."""
    number, at_start = 1, True
    while True:
        try:
            piece = stream.readline(MAX_LINE + 1)
        except UnicodeError:
            raise _wrong_encoding(stream.encoding, number) from None
        if not piece:
            return
        # UTF-16 with no byte-order mark can be valid UTF-8, with a NUL beside each letter.
        has_nul = number == 1 and "\0" in piece[:4]
        if has_nul or (not piece.isascii() and _UNDECODED.search(piece)):
            raise _wrong_encoding(stream.encoding, number)
        yield number, piece.removeprefix("\ufeff") if at_start else piece
        at_start = piece.endswith("\n")
        number += at_start


def whole_lines(pieces: Iterable[Line]) -> Iterator[Line]:
    previous = 0
    for number, line in pieces:
        if len(line) > MAX_LINE or number == previous:
            raise FileError(f"is longer than {MAX_LINE:,} characters; give one row a line", number)
        previous = number
        yield number, line


def _wrong_encoding(encoding: str, line: int) -> FileError:
    return FileError(
        f"is not {encoding} text; save the file as UTF-8 CSV or JSON Lines, or name its"
        " encoding with --encoding (such as cp1252, gb18030 or utf-16)",
        line,
    )
