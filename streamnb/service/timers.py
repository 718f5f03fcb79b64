"""Timers that are told the time, so that a simulation can drive them."""


class Every:
    """Due at first, and then once each interval."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last = float("-inf")

    def due(self, now: float) -> bool:
        # With abs(), a clock that is set back does not stop the work until it catches up.
        if abs(now - self._last) < self._seconds:
            return False
        self._last = now
        return True


class FailureLimit:
    """Tells a fault that comes now and then from one that will not go away."""

    def __init__(self, limit: int, within_seconds: float) -> None:
        self._limit, self._within = limit, within_seconds
        self._times: list[float] = []

    def add_failure(self, now: float) -> bool:
        """Whether the recent failures, with this one, have reached the limit."""
        self._times = [then for then in (*self._times, now) if now - then < self._within]
        return len(self._times) >= self._limit
