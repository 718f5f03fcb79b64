"""Snapshots: a checkpoint's bytes, in chunks, in the optional snapshots topic.

With one, a process that has nothing on disk predicts at once. The learner writes them in its own
transactions, so a deposed learner cannot write one that holds words which have since been erased.
"""

import logging
import math
import os
from collections.abc import Generator
from contextlib import suppress
from typing import NamedTuple

import zstandard

from streamnb.service.clock import Clock
from streamnb.service.io.topic_specs import SNAPSHOT_CHUNK_BYTES
from streamnb.service.io.topics import prepare_snapshots
from streamnb.service.settings import Settings
from streamnb.service.state.checkpoint_files import Checkpoint, parse_checkpoint
from streamnb.service.state.checkpointer import Saved
from streamnb.service.timers import Every
from streamnb.transport.base import NotAllowedError, OffsetGoneError, Reader, Transport
from streamnb.wire import Outgoing, Record

# A reader catches up on this many lessons in under a second, so fewer are not worth a snapshot.
_LESSONS_BETWEEN = 10_000
_SECONDS_BETWEEN = 30.0

log = logging.getLogger(__name__)


class ChunkKey(NamedTuple):
    spec: int  # the sequence number of the snapshot's spec
    sequence: int
    number: int
    chunks: int


def chunk_key(record: Record) -> ChunkKey | None:
    """None for a record that someone sent here by mistake."""
    try:
        return ChunkKey(*map(int, (record.key or b"").split(b"/")))
    except (TypeError, ValueError):
        return None


class SnapshotTopic:
    """The learner's side. It lasts as long as the worker, so a recovery writes nothing twice."""

    def __init__(self, settings: Settings, transport: Transport) -> None:
        self._settings, self._transport = settings, transport
        self._topic = settings.topics.snapshots
        self._is_usable: bool | None = None  # not known until the first one is due
        self._published: Saved | None = None

    def is_due(self, saved: Saved, now: float) -> bool:
        last = self._published
        is_stale = (
            last is None
            or last.spec != saved.spec
            or (
                saved.sequence - last.sequence >= _LESSONS_BETWEEN
                and abs(now - last.time) >= _SECONDS_BETWEEN
            )
        )
        return is_stale and self._may_write()

    def publish(self, saved: Saved) -> Generator[Outgoing, None, None]:
        """Commit each chunk before asking for the next. After the last, older snapshots go."""
        first_offset = self._transport.offset_ranges(self._topic)[0].end
        with suppress(FileNotFoundError), saved.path.open("rb") as file:
            chunks = math.ceil(os.fstat(file.fileno()).st_size / SNAPSHOT_CHUNK_BYTES)
            for number in range(chunks):
                key = "/".join(map(str, ChunkKey(saved.spec, saved.sequence, number, chunks)))
                yield key.encode(), zstandard.compress(file.read(SNAPSHOT_CHUNK_BYTES), 1), None
            self._published = saved
            try:
                self._transport.trim(self._topic, 0, first_offset)
            except NotAllowedError as error:
                self.give_up(error)

    def give_up(self, cause: object) -> None:
        self._is_usable = False
        log.warning("%s. With no snapshots, a worker with an empty disk replays the log", cause)

    def _may_write(self) -> bool:
        if self._is_usable is None:
            is_prepared = prepare_snapshots(self._settings, self._transport)
            # A topic that could not be trimmed would grow without end, and keep erased words.
            if is_prepared and not self._transport.may_trim(self._topic):
                self.give_up(f"the ACL for Delete on topic {self._topic} is missing")
            else:
                self._is_usable = is_prepared
        return bool(self._is_usable)


class SnapshotReader:
    """Reads the topic a little at a time, and keeps the latest whole snapshot."""

    def __init__(self, topic: str, transport: Transport, clock: Clock) -> None:
        self._topic, self._transport, self._clock = topic, transport, clock
        self._reader: Reader | None = None
        self._open_timer = Every(2.0)
        self._chunks: list[bytes] = []
        self._whole: list[bytes] = []

    def read(self, timeout: float) -> bool:
        """True if there is more to read. The topic need not exist, nor be allowed."""
        try:
            is_due = self._reader is None and self._open_timer.due(self._clock())
            if is_due and self._transport.describe(self._topic):
                self._reader = self._transport.reader(self._topic)
                self._start_over(self._reader)
            return self._reader is not None and self._read(self._reader, timeout)
        except NotAllowedError:
            self.close()
            return False

    def take(self) -> Checkpoint | None:
        chunks, self._whole = self._whole, []
        try:
            content = b"".join(map(zstandard.decompress, chunks))
        except zstandard.ZstdError:
            content = b"damaged"
        return parse_checkpoint(f"a snapshot in {self._topic}", content) if chunks else None

    def close(self) -> None:
        """The next `read` starts again."""
        reader, self._reader, self._whole = self._reader, None, []
        if reader:
            reader.close()

    def _read(self, reader: Reader, timeout: float) -> bool:
        try:
            records = reader.poll(timeout, 64)
        except OffsetGoneError:  # a newer snapshot has replaced the one being read
            self._start_over(reader)
            return True
        for record in records:
            if key := chunk_key(record):
                self._chunks = [*(self._chunks if key.number else ()), record.value or b""]
                if key.number + 1 == key.chunks == len(self._chunks):
                    self._whole, self._chunks = self._chunks, []
        return reader.backlog()[0] > 0

    def _start_over(self, reader: Reader) -> None:
        reader.assign({0: self._transport.offset_ranges(self._topic)[0].start})
        self._chunks = []
