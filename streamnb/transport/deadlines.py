"""How long a call to Kafka may take."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from streamnb.errors import TransientError

# Short enough that a worker told to stop in the middle of a call still ends within ten seconds.
CALL_SECONDS = 7.0
# A publisher has nothing better to do than to wait out a broker's restart.
PUBLISH_SECONDS = 30.0
CLOSE_SECONDS = 1.0
# How soon added partitions are noticed.
METADATA_AGE_SECONDS = 5.0
_RETRY_SECONDS = 0.1
# The first attempt may go to a broker that has frozen, and must leave time to ask another.
_FIRST_ATTEMPT_SECONDS = 2.0

T = TypeVar("T")


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def heartbeat_interval(session_timeout: float) -> float:
    """A member hears of a rebalance from its next heartbeat, so they come often."""
    return min(1.0, session_timeout / 5)


def retry(attempt: Callable[[Deadline], T]) -> T:
    """Repeat an attempt that fails with `TransientError`, for as long as one call may take."""
    deadline = Deadline(CALL_SECONDS)
    allowed = Deadline(_FIRST_ATTEMPT_SECONDS)
    while True:
        try:
            return attempt(allowed)
        except TransientError:
            if deadline.left < 3 * _RETRY_SECONDS:
                raise
            allowed = deadline
            time.sleep(_RETRY_SECONDS)


def detached(call: Callable[[], T]) -> Future[T]:
    """Make the call on a thread that nothing waits for, not even the end of the process."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="streamnb-detached", daemon=True).start()
    return outcome


def close_promptly(close: Callable[[], object]) -> None:
    """Close a client, leaving it to finish alone if it waits for a broker that is down.

    Its error is dropped: a client is often closed because it has failed, and then says so again.
    """
    wait([detached(close)], CLOSE_SECONDS)
