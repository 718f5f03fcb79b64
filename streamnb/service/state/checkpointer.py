"""When to checkpoint. The loop only copies the model; another thread writes it."""

import logging
from concurrent.futures import Executor, Future, wait
from pathlib import Path
from typing import NamedTuple

from streamnb.engine.state.model_state import ModelState
from streamnb.service.clock import Clock
from streamnb.service.settings import Settings
from streamnb.service.state.checkpoint_files import Checkpoint, Header, write_checkpoint

# A small model is saved soon after it changes, so that `predict` and `inspect` are fresh.
_SOONEST = 0.5
_TIMES_ITS_COST = 100

log = logging.getLogger(__name__)


class Saved(NamedTuple):
    """A checkpoint of a whole model."""

    path: Path
    time: float
    version: int
    spec: int  # the sequence numbers of its spec, and of its last entry
    sequence: int


class Checkpointer:
    def __init__(
        self, settings: Settings, cluster_id: str, clock: Clock, executor: Executor
    ) -> None:
        self.saved: Saved | None = None
        self.failures = 0
        self._settings, self._cluster_id = settings, cluster_id
        self._clock, self._executor = clock, executor
        self._interval = settings.checkpoint_interval.total_seconds()
        self._writing: Future[None] | None = None
        self._written: tuple[int, int, bool] | None = None  # spec, last entry, and whether whole
        self._started = float("-inf")
        self._cost = 0.0

    def is_due(self, replay_began: float | None) -> bool:
        if self._writing and not self._writing.done():
            return False
        if replay_began is not None:  # half a model is only worth saving if the replay is long
            return abs(self._clock() - max(self._started, replay_began)) >= self._interval
        gap = min(self._interval, max(_SOONEST, _TIMES_ITS_COST * self._cost))
        return abs(self._clock() - self._started) >= gap

    def save(self, state: ModelState, lessons_offset: int, *, is_whole: bool) -> None:
        if self._writing:
            self._writing.result()  # a fault in that thread must not pass unseen
        if (state.spec.sequence, state.sequence, is_whole) == self._written:
            return
        self._started = self._clock()
        saved, arrays = state.snapshot()
        header = Header(
            cluster_id=self._cluster_id,
            name=self._settings.name,
            time=self._started,
            lessons_offset=lessons_offset,
            state=saved,
        )
        self._writing = self._executor.submit(self._write, Checkpoint(header, arrays), is_whole)

    def wait(self) -> None:
        if self._writing:
            wait([self._writing])

    def forget(self) -> None:
        """Before the files are deleted."""
        self.wait()
        self.saved = self._written = None

    def _write(self, checkpoint: Checkpoint, is_whole: bool) -> None:
        header, state = checkpoint.header, checkpoint.header.state
        try:
            path = write_checkpoint(self._settings.directory, checkpoint, is_whole=is_whole)
        except OSError as error:
            self.failures += 1
            self._cost = self._interval
            log.error(
                "cannot write a checkpoint in %s: %s; free some space or mend the directory. "
                "Nothing is lost, but a restart will take longer",
                self._settings.directory,
                error.strerror,
            )
            return
        self._cost = self._clock() - header.time
        self._written = state.spec.sequence, state.sequence, is_whole
        if is_whole:
            self.saved = Saved(
                path, header.time, state.version, state.spec.sequence, state.sequence
            )
        log.debug("checkpoint of model version %d took %.2f s", state.version, self._cost)
