"""The worker's clock. The system's clocks are arguments, for a simulation."""

import logging
import time
from collections.abc import Callable

_JUMP_SECONDS = 5.0
_BELIEVED_AFTER_SECONDS = 600.0
_SETTLED_AFTER_SECONDS = 60.0

log = logging.getLogger(__name__)


class Clock:
    """Seconds since the epoch, which ignore a jump of the system's clock until it has lasted.

    The learner forgets messages by this clock, and that cannot be undone when the clock comes back.
    """

    def __init__(
        self, wall: Callable[[], float] = time.time, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        self.wall, self._monotonic = wall, monotonic
        self._steady_since, self._was_steady = monotonic(), False
        self._believed = self._latest = wall() - self._steady_since  # wall less monotonic

    def __call__(self) -> float:
        ticks = self._monotonic()
        offset = self.wall() - ticks
        if abs(offset - self._latest) > _JUMP_SECONDS:
            log.warning("the system's clock has jumped by %+.0f s", offset - self._latest)
            # A clock that has never been steady may have been wrong until this jump.
            self._was_steady |= ticks - self._steady_since >= _SETTLED_AFTER_SECONDS
            self._believed = self._believed if self._was_steady else offset
            self._steady_since = ticks
        self._latest = offset
        if (
            abs(offset - self._believed) <= _JUMP_SECONDS
            or ticks - self._steady_since >= _BELIEVED_AFTER_SECONDS
        ):
            self._believed = offset
        return ticks + self._believed

    def is_trusted(self, period_ms: int) -> bool:
        """Whether it may be used to end a period of this length for good.

        A process may also start while the clock is wrong, so trust takes a little while.
        """
        steady_for = self._monotonic() - self._steady_since
        is_believed = self._believed == self._latest
        return is_believed and steady_for >= min(period_ms / 1000, _SETTLED_AFTER_SECONDS)
