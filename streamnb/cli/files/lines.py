"""A file or standard input, as numbered lines of text."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from streamnb.cli.files.layout import STANDARD_INPUT, FileError

MAX_LINE = 16 * 1024 * 1024  # characters

Line = tuple[int, str]

# Bytes that don't decode arrive as lone surrogates, so that the error can name their line.
_UNDECODED = re.compile("[\udc80-\udcff]")


@contextmanager
def open_text(path: str, encoding: str) -> Iterator[TextIO]:
    piped = path == STANDARD_INPUT
    try:
        stream = open(  # noqa: SIM115
            sys.stdin.fileno() if piped else path,
            encoding=encoding,
            errors="surrogateescape",
            closefd=not piped,
        )
    except LookupError:
        raise FileError(
            f"--encoding {encoding!r} is unknown; use a name such as cp1252, gb18030 or utf-16"
        ) from None
    except OSError as error:
        raise FileError(f"cannot be read ({error.strerror}); check the path") from None
    with stream:
        yield stream


def numbered_lines(stream: TextIO) -> Iterator[Line]:
    number = 0
    while True:
        number += 1
        try:
            line = stream.readline(MAX_LINE + 1)
        except UnicodeError:
            raise _wrong_encoding(stream, number) from None
        if not line:
            return
        # UTF-16 with no byte-order mark can be valid UTF-8, with a NUL beside each letter.
        if (number == 1 and "\0" in line[:4]) or (not line.isascii() and _UNDECODED.search(line)):
            raise _wrong_encoding(stream, number)
        if len(line) > MAX_LINE:
            raise FileError(f"is longer than {MAX_LINE:,} characters; give one row a line", number)
        yield number, line.removeprefix("\ufeff")


def _wrong_encoding(stream: TextIO, line: int) -> FileError:
    return FileError(
        f"is not {stream.encoding} text; save the file as UTF-8 CSV or JSON Lines, or name its"
        " encoding with --encoding (such as cp1252, gb18030 or utf-16)",
        line,
    )
