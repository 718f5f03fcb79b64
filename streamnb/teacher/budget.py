"""At most so many calls in any hour, however often the process is restarted.

A call is written to the positions topic before it is made, so a crash cannot hide it. For the same
reason no call is made while Kafka is away, when its answer could not be stored.
"""

from collections import Counter

from streamnb.service.io import positions
from streamnb.service.io.reading import read_to_end
from streamnb.transport.base import Transport
from streamnb.wire import Outgoing


class Budget:
    def __init__(self, calls_per_hour: int, topic: str, transport: Transport) -> None:
        self._limit, self._topic = calls_per_hour, topic
        self._by_minute = Counter[int]()
        for calls in filter(None, map(positions.read_calls, read_to_end(transport, topic))):
            self._by_minute = Counter(calls.by_minute)

    def left(self, now: float) -> int:
        return max(0, self._limit - self._recent(now).total())

    def record_for(self, calls: int, now: float) -> Outgoing:
        """To be stored before `spend`."""
        return positions.calls_record(self._recent(now) + Counter({_minute(now): calls}))

    def spend(self, calls: int, now: float) -> None:
        self._by_minute = self._recent(now) + Counter({_minute(now): calls})

    def _recent(self, now: float) -> Counter[int]:
        """A minute counts until all of it is an hour old. One in the future was a wrong clock's."""
        minutes = self._by_minute.items()
        return Counter({minute: n for minute, n in minutes if abs(_minute(now) - minute) <= 60})


def _minute(now: float) -> int:
    return int(now // 60)
