"""The backup file, format 1. Users keep these for good.

It is the magic and the version (32-bit little-endian), then frames, then a SHA-256 of all that. A
frame is the lengths of a key and a value (32-bit little-endian), and then both. The first frame's
value is the header, as JSON. Each other frame is a record of the lessons log, in the stored format
that its own first bytes name, so a backup needs no change when the log does.

The magic, the version's place and the checksum never change, so a damaged file cannot pass for
one from a newer release.
"""

import hashlib
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import msgspec

from streamnb.engine.log.spec import FORMAT, ModelSpec
from streamnb.errors import StreamnbError
from streamnb.migrations.records import migrate_spec, readable
from streamnb.wire import Record

VERSION = 1
MAGIC = b"SNBACKUP"
_PREAMBLE = struct.Struct("<8sI")
_FRAME = struct.Struct("<II")
_DIGEST_BYTES = 32
_READ_BYTES = 1024 * 1024


class Header(msgspec.Struct, kw_only=True):
    name: str
    time: int  # milliseconds since the epoch
    spec: ModelSpec  # the log's latest


def write_backup(file: IO[bytes], header: Header, records: Iterable[Record]) -> None:
    digest = hashlib.sha256()

    def write(*parts: bytes) -> None:
        for part in parts:
            digest.update(part)
            file.write(part)

    def write_frame(key: bytes, value: bytes) -> None:
        write(_FRAME.pack(len(key), len(value)), key, value)

    write(_PREAMBLE.pack(MAGIC, VERSION))
    write_frame(b"", msgspec.json.encode(header))
    for record in records:
        write_frame(record.key or b"", record.value or b"")
    file.write(digest.digest())


class Backup:
    """An open backup. Its checksum is verified before anything else is read."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        if not file.seekable():
            raise StreamnbError(f"{path} is a pipe, and a backup is read twice; save it first")
        self.path, self._file = path, file
        self._end = file.seek(0, os.SEEK_END) - _DIGEST_BYTES
        file.seek(0)
        if file.read(len(MAGIC)) != MAGIC:
            raise StreamnbError(f"{path} is not a backup; give a file that `streamnb backup` wrote")
        if self._end < _PREAMBLE.size:
            raise self._damaged()
        file.seek(self._end)
        self._digest = file.read(_DIGEST_BYTES)
        self._verify()
        file.seek(0)
        if (version := _PREAMBLE.unpack(file.read(_PREAMBLE.size))[1]) > VERSION:
            raise self._newer(f"backup format {version}")
        try:
            fields = msgspec.json.decode(next(self._frames())[1])
            if (format := fields["spec"].get("format", 0)) > FORMAT:
                raise self._newer(f"stored format {format}")
            fields["spec"] = fields["spec"] if format == FORMAT else migrate_spec(fields["spec"])
            self.header = msgspec.convert(fields, Header, str_keys=True)
        except msgspec.DecodeError as error:
            raise self._newer(str(error)) from None

    def records(self) -> Iterator[Record]:
        """The log's records. This raises at the end if the file has changed since it was opened."""
        frames = islice(enumerate(self._frames()), 1, None)
        return readable(Record(str(self.path), 0, number, 0, *frame) for number, frame in frames)

    def _verify(self) -> None:
        digest = hashlib.sha256()
        self._file.seek(0)
        for at in range(0, self._end, _READ_BYTES):
            digest.update(self._file.read(min(_READ_BYTES, self._end - at)))
        if digest.digest() != self._digest:
            raise self._damaged()

    def _frames(self) -> Iterator[tuple[bytes, bytes]]:
        digest = hashlib.sha256()

        def read(size: int) -> bytes:
            data = self._file.read(min(size, self._end - self._file.tell()))
            if len(data) < size:
                raise self._damaged()
            digest.update(data)
            return data

        self._file.seek(0)
        read(_PREAMBLE.size)
        while self._file.tell() < self._end:
            key_size, value_size = _FRAME.unpack(read(_FRAME.size))
            yield read(key_size), read(value_size)
        if digest.digest() != self._digest:
            raise self._damaged()

    def _damaged(self) -> StreamnbError:
        return StreamnbError(
            f"{self.path} is cut short or was changed (its checksum fails); copy it again, or use"
            " another backup"
        )

    def _newer(self, sign: str) -> StreamnbError:
        return StreamnbError(f"a newer release wrote {self.path} ({sign}); upgrade streamnb")


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    try:
        with path.open("rb") as file:
            yield Backup(file, path)
    except OSError as error:
        raise StreamnbError(f"cannot read {path} ({error.strerror}); check the path") from None
