"""What the page needs from the ends of the topics: the queue, its holds, the traffic and drift."""

from collections import deque
from typing import NamedTuple

from streamnb.admin.live.tail import Tail
from streamnb.engine.log.batches import DRIFT, HOLD
from streamnb.engine.log.lessons import Lesson, Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.quality.scores import TRAFFIC_WINDOW
from streamnb.service.clock import Clock
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport
from streamnb.web.live.model import LiveModel
from streamnb.web.review.holds import Holds
from streamnb.web.review.queue import ReviewQueue
from streamnb.wire import Record

_KEPT_DRIFTS = 50


class Drift(NamedTuple):
    time: int
    kind: str


class PageTail(Tail):
    def __init__(
        self,
        settings: Settings,
        transport: Transport,
        clock: Clock,
        model: LiveModel,
        queue: ReviewQueue,
        holds: Holds,
    ) -> None:
        super().__init__(settings, transport, clock, queue)
        self._model, self._review_queue, self._holds = model, queue, holds
        # The latest predictions, by output, which stand for all of them on the overview.
        self.traffic: deque[dict[str, Served]] = deque(maxlen=TRAFFIC_WINDOW)
        self.drifts: deque[Drift] = deque(maxlen=_KEPT_DRIFTS)
        self.first_time: int | None = None  # of the first record that was read
        self.last_message_time: int | None = None

    def step(self) -> bool:
        """Which labels stand depends on the spec, so after a retraction they are read again."""
        if (serving := self._model.serving) is None:
            return True
        if self._review_queue.follow(serving.state) and self._is_open:
            self._rewind_lessons()
        return super().step()

    def _meet(self, record: Record) -> None:
        key, self.first_time = record.key or b"", self.first_time or record.timestamp
        if key.startswith(HOLD):
            self._holds.note(record)
        elif key.startswith(DRIFT):
            self.drifts.append(Drift(record.timestamp, key.removeprefix(DRIFT).decode()))
        else:
            super()._meet(record)

    def _note_lessons(self, lessons: list[Lesson]) -> None:
        super()._note_lessons(lessons)
        # A message that carries its label is in the log alone.
        self._note_times([each.time for each in lessons if each.origin == "message"])

    def _count(self, messages: list[Seen]) -> None:
        self.traffic.extend(each.by_output for each in messages if not each.is_copy)
        self._note_times([each.time for each in messages])

    def _note_times(self, times: list[int]) -> None:
        if times:
            self.last_message_time = max(self.last_message_time or 0, *times)
