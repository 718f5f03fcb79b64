"""Reads the ends of the seen topic and of the lessons log into a queue of messages.

The seen topic may grow faster than is worth reading, so some batches are left unopened. The lessons
are all read, because a message that has a label must not wait for one.
"""

from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from typing import Protocol

from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Label, Lesson
from streamnb.engine.log.seen import ForwardedLabel, Seen
from streamnb.migrations.records import readable
from streamnb.service.clock import Clock
from streamnb.service.io.reading import read_visible
from streamnb.service.settings import Settings
from streamnb.service.timers import Every
from streamnb.transport.base import OffsetGoneError, Transport
from streamnb.wire import Record

_POLL_SECONDS, _RECORDS_A_POLL = 0.05, 200
# How far back each topic is read at the start, in bytes of JSON and in offsets.
_SEEN_BYTES, _LESSON_BYTES, _MOST_OFFSETS = 8 << 20, 32 << 20, 50_000
_SAMPLED_OFFSETS = 32
_SEEN_BYTES_A_SECOND, _MOST_OFFSETS_BEHIND = 1 << 20, 1_000


class Queue(Protocol):
    def add(self, messages: Iterable[Seen]) -> None: ...

    def note_labels(self, labels: Iterable[Label]) -> None: ...

    def note_lessons(self, lessons: Iterable[Lesson]) -> None: ...


class Tail:
    def __init__(
        self, settings: Settings, transport: Transport, clock: Clock, queue: Queue
    ) -> None:
        self.has_caught_up = False
        self._topics, self._transport, self._clock = settings.topics, transport, clock
        self._queue = queue
        self._resources = ExitStack()
        self._is_open = False
        self._allowance: float = 2 * _SEEN_BYTES
        self._refill_timer = Every(1.0)
        # A message from before this may have a label in the part of the log that was not read.
        self._labels_known_from: int | None = None

    @property
    def has_unread_lessons(self) -> bool:
        return bool(self._lessons.backlog()[0])

    def step(self) -> bool:
        if not self._is_open:
            self._open()
        is_idle = not self._seen.backlog()[0]
        self._read_lessons(_POLL_SECONDS if is_idle else 0.002)
        # The labels come first, so that a message is not offered just before its label is read.
        if not self.has_unread_lessons or self.has_caught_up:
            self._read_seen()
        return False

    def close(self) -> None:
        self._resources.close()

    def _open(self) -> None:
        self._resources.close()
        enter, transport, topics = self._resources.enter_context, self._transport, self._topics
        self._seen = enter(closing(transport.reader(topics.seen)))
        self._lessons = enter(closing(transport.reader(topics.lessons)))
        self._seen.assign({0: self._start_of_tail(topics.seen, _SEEN_BYTES)})
        self._rewind_lessons()
        self._is_open = True

    def _rewind_lessons(self) -> None:
        start = self._start_of_tail(self._topics.lessons, _LESSON_BYTES)
        self._lessons.assign({0: start})
        if start == self._transport.offset_ranges(self._topics.lessons)[0].start:
            self._labels_known_from = 0

    def _start_of_tail(self, topic: str, size: int) -> int:
        """About this many bytes before the end, judging by the last records."""
        first, end = self._transport.offset_ranges(topic)[0]
        sampled = 1
        with suppress(OffsetGoneError):
            for record in read_visible(
                self._transport, topic, {0: max(first, end - _SAMPLED_OFFSETS)}
            ):
                sampled += batches.unpacked_size(record)
        return max(first, end - min(_MOST_OFFSETS, 2 + size * _SAMPLED_OFFSETS // sampled))

    def _read_lessons(self, timeout: float) -> None:
        try:
            records = self._lessons.poll(timeout, _RECORDS_A_POLL)
        except OffsetGoneError:  # a generation has replaced this part of the log
            self._lessons.assign({0: self._transport.offset_ranges(self._topics.lessons)[0].start})
            return
        for record in readable(records):
            if self._labels_known_from is None:
                self._labels_known_from = record.timestamp
            self._note_lessons(batches.unpack_lessons(record))

    def _note_lessons(self, lessons: list[Lesson]) -> None:
        self._queue.note_lessons(lessons)

    def _read_seen(self) -> None:
        if self._refill_timer.due(self._clock()):
            if self._allowance <= 0 and self._seen.backlog()[0] > _MOST_OFFSETS_BEHIND:
                self._skip_to_end()
            self._allowance = min(self._allowance + _SEEN_BYTES_A_SECOND, 2 * _SEEN_BYTES)
        try:
            records = self._seen.poll(0, _RECORDS_A_POLL)
        except OffsetGoneError:
            self._skip_to_end()
            return
        for record in readable(records):
            self._meet(record)
        self.has_caught_up |= self._allowance <= 0 or not self._seen.backlog()[0]

    def _meet(self, record: Record) -> None:
        if self._allowance > 0:
            self._allowance -= batches.unpacked_size(record)
            self._take(record)

    def _skip_to_end(self) -> None:
        self._seen.assign({0: self._transport.offset_ranges(self._topics.seen)[0].end})

    def _take(self, record: Record) -> None:
        written = batches.number_after(batches.COPY, record)
        if written is not None and self.has_caught_up:  # it has met the originals
            return
        entries = batches.unpack_seen(record)
        messages = [entry for entry in entries if type(entry) is Seen]
        self._count(messages)
        if (written or record.timestamp) >= (self._labels_known_from or 0):
            self._queue.add(messages)
        self._queue.note_labels([each.label for each in entries if type(each) is ForwardedLabel])

    def _count(self, messages: list[Seen]) -> None:
        """For a subclass: every message that was read, whether or not it may be queued."""
