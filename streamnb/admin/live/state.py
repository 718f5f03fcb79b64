"""The model and all else that follows from the lessons log, kept up to date."""

import logging
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from streamnb.admin.history import History
from streamnb.admin.requests import require_taken_over
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.replay import replayed
from streamnb.errors import StreamnbError
from streamnb.service.clock import Clock
from streamnb.service.settings import Settings
from streamnb.service.state.compiling import compile_model
from streamnb.service.state.replica import Phase, Replica
from streamnb.service.timers import Every
from streamnb.transport.base import Transport

_POLL_SECONDS = 0.2
# After a new spec, the learner has this long to write its snapshot before the log is replayed.
_SECONDS_FOR_A_SNAPSHOT = 10.0
# SQLite's name for a database that never reaches the disk. A ledger holds texts.
_IN_MEMORY = Path(":memory:")

log = logging.getLogger(__name__)


def missing_service(settings: Settings) -> str:
    return (
        f"waiting for a service named {settings.name}; start `streamnb run`, or check --name and"
        " --bootstrap-servers"
    )


class LiveState:
    """One thread calls `step`. Any thread may use the model while it holds `lock`."""

    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        self.lock = threading.Lock()
        self._published: ModelState | None = None
        self._settings, self._transport, self._clock = settings, transport, clock
        self._resources = ExitStack()
        self._replica: Replica | None = None
        self._obstacle = "check that `streamnb run` is running"
        self._last_current = 0.0
        self._replay_timer = Every(1.0)

    @property
    def current(self) -> ModelState | None:
        """None from a new spec, which may have erased messages, until its model is served."""
        replica, state = self._replica, self._published
        return state if replica and state is replica.state else None

    def step(self, timeout: float = _POLL_SECONDS) -> bool:
        """Follow a little. True if it did not wait, and has nothing to do for now."""
        settings, now = self._settings, self._clock()
        if self._replica is None:
            compile_model(settings, explains=True)  # the page shows the deciding words
            replica = Replica(settings, self._transport, self._clock, lock=self.lock)
            self._replica = self._resources.enter_context(closing(replica))
        replica = self._replica
        has_more = replica.follow(timeout)
        is_idle = replica.phase is Phase.AWAITING_SNAPSHOT and not has_more
        if replica.phase is not Phase.AWAITING_SNAPSHOT:
            self._last_current = now
        is_snapshot_due = replica.serving and now - self._last_current < _SECONDS_FOR_A_SNAPSHOT
        if is_idle and not is_snapshot_due and self._replay_timer.due(now):
            self._replay(replica)
        state = replica.serving
        self._publish(None if state is None or state.spec.first_rows_end else state)
        return is_idle

    def close(self) -> None:
        self._resources.close()

    def _replay(self, replica: Replica) -> None:
        history, window = History(self._settings, self._transport), self._settings.quality_window
        if not history.has_spec:
            return
        try:
            require_taken_over(self._settings, history.spec)
        except StreamnbError as error:
            if self._obstacle != str(error):
                log.warning("%s", error)
            self._obstacle, self._replay_timer = str(error), Every(_SECONDS_FOR_A_SNAPSHOT)
            self._replay_timer.due(self._clock())
            return
        log.info("there is no snapshot of the latest model, so the log is replayed")
        spec, records = history.spec, history.records()
        with replayed(spec, records, quality_window=window, ledger_path=_IN_MEMORY) as state:
            replica.resume(state, history.last_offset)

    def _publish(self, state: ModelState | None) -> None:
        self._published = state
