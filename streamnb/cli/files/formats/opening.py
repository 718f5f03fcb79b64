"""A file or standard input as bytes, decompressed. Its first bytes tell its kind, not its name."""

import bz2
import gzip
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from streamnb.cli.files.layout import STANDARD_INPUT, FileError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Kind = Literal["text", "parquet", "excel"]

_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # pzstd starts with a frame of its own
    b"\xfd7zXZ": lzma.open,
    b"BZh91AY": bz2.open,
}
_BINARY: dict[bytes, Kind] = {b"PAR1\x15": "parquet", b"PK\x03\x04": "excel"}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


@contextmanager
def open_bytes(path: str) -> Iterator[tuple[Kind, Any]]:
    """The file's kind and its content. Text comes as a stream that can peek, others can seek."""
    piped = path == STANDARD_INPUT
    with ExitStack() as stack:
        try:
            file = stack.enter_context(
                open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped)
            )
        except OSError as error:
            raise FileError(f"cannot be read ({error.strerror}); check the path") from None
        try:
            stream: Any = file
            start = file.peek(8)
            for mark, decompressed in _COMPRESSED.items():
                if start.startswith(mark):
                    stream = stack.enter_context(decompressed(file))
            kind = _kind(stream.peek(8))
            if kind != "text" and not (stream is file and file.seekable()):
                # Parquet and Excel keep their index at the end.
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                stream = copy
            yield kind, stream
        except (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError, lzma.LZMAError) as error:
            raise FileError(
                f"is cut short or damaged ({error}); copy or compress it again"
            ) from None


def _kind(start: bytes) -> Kind:
    if start.startswith(_OLD_EXCEL):
        raise FileError(
            "is an old or password-protected Excel file, or Outlook's .msg; save it as plain .xlsx"
            " or .eml"
        )
    return next((kind for mark, kind in _BINARY.items() if start.startswith(mark)), "text")
