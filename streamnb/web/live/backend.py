"""The threads that talk to Kafka, so that no request waits for it unless it must."""

import logging
import threading
import time
from concurrent.futures import Future
from contextlib import closing
from typing import Protocol

from starlette.concurrency import run_in_threadpool

from streamnb.admin.live.agreement import Agreement
from streamnb.admin.live.state import missing_service
from streamnb.engine.log.seen import Entry
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.quality.certainty import targets
from streamnb.engine.records.decoding import unknown_output
from streamnb.engine.state.model_state import ModelState
from streamnb.errors import TransientError
from streamnb.service.clock import Clock
from streamnb.service.settings import Settings
from streamnb.service.settings.http import READ_AS_WORKERS_DO
from streamnb.transport.base import Transport
from streamnb.web.errors import ApiError, kafka_unavailable
from streamnb.web.labels import LabelTable
from streamnb.web.live.handover import Handover
from streamnb.web.live.model import LiveModel
from streamnb.web.live.tail import PageTail
from streamnb.web.review.holds import Holds
from streamnb.web.review.queue import ReviewQueue

# The targets and the audit share are not here, because they come from the log.
_AS_WORKERS = (
    "top_classes",
    "min_confidence",
    "warm_up",
    "explain",
    "describe",
    *READ_AS_WORKERS_DO,
)
_PROBE_SECONDS, _DOWN_AFTER_SECONDS = 1.0, 6.0
_WRITE_SECONDS, _RELEARN_SECONDS = 10.0, 15.0
_IDLE_SECONDS, _SECONDS_TO_STOP = 0.1, 1.0

log = logging.getLogger(__name__)


class _Task(Protocol):
    def step(self) -> bool:
        """Do a little work. True asks for a pause before the next step."""

    def close(self) -> None: ...


class Backend:
    def __init__(self, settings: Settings, transport: Transport) -> None:
        self.settings, self.transport, self.clock = settings, transport, Clock()
        self.engine = settings.engine
        self.queue = ReviewQueue(self.engine, self.clock)
        self.model = LiveModel(settings, transport, self.clock)
        self._handover = Handover(settings.topics.seen, transport)
        self.holds = Holds(self._handover.submit_note, self.clock)
        self.tail = PageTail(settings, transport, self.clock, self.model, self.queue, self.holds)
        self.labels = LabelTable(settings.topics.lessons, transport, self._latest_spec)
        # It gets the first error that a retry cannot mend, and the process then stops.
        self.failure: Future[None] = Future()
        # When the last answered probe was sent, and where it found the lessons log to start.
        self._heard_at, self._log_start = time.monotonic(), 0
        self._heard, self._probe_now = threading.Condition(), threading.Event()
        self._stop, self._has_topics = threading.Event(), threading.Event()
        agreement = Agreement(settings, transport, _AS_WORKERS)
        tasks = self.model, self.tail, self.labels, self._handover, agreement
        self._threads = [
            threading.Thread(target=self._run, args=(task,), name=type(task).__name__, daemon=True)
            for task in tasks
        ]

    @property
    def is_kafka_up(self) -> bool:
        return time.monotonic() - self._heard_at < _DOWN_AFTER_SECONDS

    @property
    def is_ready(self) -> bool:
        return self.model.serving is not None and self.tail.has_caught_up

    def output_named(self, name: str) -> str:
        """As the log names it. The page, too, has the empty name for the first."""
        form = self.engine.records
        if (output := form.output_named(name or "label")) is None:
            raise ApiError(422, "unknown_output", unknown_output(name, form).detail)
        return output

    def is_selective(self, state: ModelState) -> bool:
        """Whether the user has said which predictions need a person."""
        thresholds = [*state.thresholds.values()] or [self.engine.wanted]
        return bool(any(map(targets, thresholds)) or self.engine.min_confidence)

    def waiting(self, tenant: str | None = None) -> int:
        serving = self.model.serving
        return self.queue.size(self.is_selective(serving.state), tenant) if serving else 0

    def start(self) -> None:
        threading.Thread(target=self._probe, name="probe", daemon=True).start()
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stop.set()
        self._has_topics.set()
        give_up = time.monotonic() + _SECONDS_TO_STOP
        for thread in self._threads:
            thread.join(max(0, give_up - time.monotonic()))

    def latest_state(self) -> ModelState:
        """A model that knows of every finished erasure, for routes that show words of messages.

        `erase` deletes the start of the log before it returns. So Kafka is asked where the log
        starts, and a model from before that is waited out, however far behind it is.
        """
        self.model.require()
        asked_at = time.monotonic()
        self._probe_now.set()
        with self._heard:
            patience = _DOWN_AFTER_SECONDS if self.is_kafka_up else 0
            if not self._heard.wait_for(lambda: self._heard_at >= asked_at, patience):
                raise kafka_unavailable("Kafka does not answer; try again")
        while time.monotonic() < asked_at + _RELEARN_SECONDS:
            if (state := self.model.current) and state.spec.first_offset >= self._log_start:
                return state
            time.sleep(_IDLE_SECONDS)
        detail = "the model is being learnt again after a change to its history; try again"
        raise ApiError(503, "relearning", detail)

    async def await_erasures(self, state: ModelState) -> bool:
        """True if it had to wait for a later model. This one would let an erased id be stored.

        A model that follows the log hears of erased ids at once. This is for one that fell behind,
        and goes by the last probe, as asking Kafka would slow every request.
        """
        is_outdated = state.spec.first_offset < self._log_start
        if is_outdated:
            await run_in_threadpool(self.latest_state)
        return is_outdated

    async def store(self, entries: list[Entry]) -> None:
        """Returns once Kafka has the entries."""
        if not self.is_kafka_up:
            raise kafka_unavailable("Kafka does not answer, so nothing was stored; try again")
        try:
            await self._handover.store(entries, _WRITE_SECONDS)
        except (TimeoutError, TransientError):
            detail = "Kafka has not confirmed the write, and may yet store it; send it again"
            raise kafka_unavailable(detail) from None

    def _latest_spec(self) -> ModelSpec | None:
        return state.spec if (state := self.model.current) else None

    def _run(self, task: _Task) -> None:
        self._has_topics.wait()
        try:
            with closing(task):
                while not self._stop.is_set():
                    try:
                        self._stop.wait(_IDLE_SECONDS if task.step() else 0)
                    except TransientError as error:
                        log.debug("%s", error)
                        self._stop.wait(_PROBE_SECONDS)
        except BaseException as error:
            self._fail(error)

    def _probe(self) -> None:
        """A reader only falls silent when Kafka goes, so this asks it something every second."""
        topics, last_complaint = self.settings.topics, None
        while not self._stop.is_set():
            self._probe_now.clear()
            complaint, sent_at = None, time.monotonic()
            try:
                if self._has_topics.is_set():
                    self._log_start = self.transport.offset_ranges(topics.lessons)[0].start
                elif all(map(self.transport.describe, (topics.lessons, topics.seen))):
                    self._has_topics.set()
                else:
                    complaint = missing_service(self.settings)
                with self._heard:
                    self._heard_at = sent_at
                    self._heard.notify_all()
            except TransientError as error:
                complaint = f"{error}. Until Kafka is back, only messages with no id are predicted"
            except BaseException as error:
                self._fail(error)
                return
            if complaint and not last_complaint and not self._stop.is_set():
                log.warning("%s", complaint)
            elif last_complaint and not complaint:
                log.info("Kafka is ready")
            last_complaint = complaint
            self._probe_now.wait(_PROBE_SECONDS)

    def _fail(self, error: BaseException) -> None:
        if not self._stop.is_set():
            self._stop.set()
            self.failure.set_exception(error)
