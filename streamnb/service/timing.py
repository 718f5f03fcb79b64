"""Timers. The service's clock is an argument, so that a simulation can own it."""

from collections.abc import Callable

Clock = Callable[[], float]  # seconds since the epoch


class Every:
    """Due at first, and then once each interval."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = float("-inf")

    def due(self, now: float) -> bool:
        # A clock that is set back must not stop the work for as long.
        if abs(now - self._last) < self._seconds:
            return False
        self._last = now
        return True


class Strikes:
    """Tells a fault that comes now and then from one that will not go away."""

    def __init__(self, limit: int, within_seconds: float) -> None:
        self._limit, self._within = limit, within_seconds
        self._times: list[float] = []

    def is_last(self, now: float) -> bool:
        self._times = [then for then in (*self._times, now) if now - then < self._within]
        return len(self._times) >= self._limit
