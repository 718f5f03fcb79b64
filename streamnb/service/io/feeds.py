"""Records fetched and not yet used, and their merging into timestamp order."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, groupby
from operator import attrgetter

from streamnb.engine.log import batches
from streamnb.migrations.records import readable
from streamnb.transport.base import Reader
from streamnb.wire import Record, total_size

RECORDS_A_POLL = 4_000
# Past these limits a partition is not waited for: order is given up, rather than memory or time.
_MAX_HELD_RECORDS, _MAX_HELD_BYTES, _MAX_WAIT = 50_000, 32 * 1024 * 1024, 1.0
# A wrong timestamp shows only beside those after it, so this many are fetched ahead if there are.
_LOOKAHEAD = 1_000
_CLOCK_SKEW_MS = 60_000

_partition = attrgetter("partition")


@dataclass
class _Lane:
    """One partition.

    A record's time here is the earliest timestamp from it onwards. So times never fall, merging
    keeps the order of offsets, and a record that is dated too late holds up none behind it.
    """

    records: list[Record] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    awaited_since: float | None = None
    last_taken: tuple[list[int], list[Record]] = ([], [])
    latest: int = 0  # the last timestamp that could be true

    def extend(self, records: list[Record], now: int) -> None:
        times = [record.timestamp for record in records]
        if min(times) < 0 or max(times) > now:
            times = [self._plausible(time, now) for time in times]
        self.latest = times[-1]
        self.records += records
        self.times += times
        if self.times != sorted(self.times):
            self.times = list(accumulate(reversed(self.times), min))[::-1]
        self.awaited_since = None

    def take(self, count: int) -> tuple[list[int], list[Record]]:
        self.last_taken = self.times[:count], self.records[:count]
        del self.times[:count], self.records[:count]
        return self.last_taken

    def give_back(self, count: int) -> None:
        times, records = self.last_taken
        self.times[:0], self.records[:0] = times[-count:], records[-count:]

    def _plausible(self, time: int, now: int) -> int:
        """A timestamp that is missing or in the future says nothing, so it takes the one before."""
        if 0 <= time <= now + _CLOCK_SKEW_MS:
            self.latest = min(time, now)
        return self.latest


class Feed:
    """One topic."""

    def __init__(self, reader: Reader, *, is_feedback: bool = False) -> None:
        self.is_feedback = is_feedback
        self._reader = reader
        self._lanes: dict[int, _Lane] = {}

    @property
    def partitions(self) -> set[int]:
        return set(self._lanes)

    @property
    def held(self) -> int:
        return sum(len(lane.records) for lane in self._lanes.values())

    def assign(self, next_offsets: Mapping[int, int]) -> None:
        self._reader.assign(next_offsets)
        self._lanes = {partition: _Lane() for partition in sorted(next_offsets)}

    def positions(self) -> dict[int, int]:
        """Each partition's first offset that has not been taken."""
        held = {p: lane.records[0].offset for p, lane in self._lanes.items() if lane.records}
        return self._reader.positions() | held

    def lag(self) -> int:
        return self.held + sum(self._reader.backlog().values())

    def fill(self, timeout: float, now: float) -> None:
        if self.held and (not self._has_short_lane() or self._is_full()):
            return
        fresh = self._reader.poll(timeout, RECORDS_A_POLL)
        for record in fresh if self.is_feedback else ():
            record.is_feedback = True
        fresh.sort(key=_partition)
        for partition, records in groupby(fresh, _partition):
            self._lanes[partition].extend(list(records), round(now * 1000))

    def take_bytes(self, limit: float, size: Callable[[Record], int]) -> list[Record]:
        """At least one of the next records of an internal topic, which has one partition."""
        lane = self._lanes[0]
        return lane.take(bisect_right(list(accumulate(map(size, lane.records))), limit) or 1)[1]

    def take_stored(self, limit: float) -> Iterator[Record]:
        """About this many bytes of the lessons or seen topic, once they are unpacked."""
        return readable(self.take_bytes(limit, batches.unpacked_size))

    def give_back(self, records: Sequence[Record]) -> None:
        """Undo the end of the last take."""
        for partition, count in Counter(record.partition for record in records).items():
            self._lanes[partition].give_back(count)

    def complete_until(self, now: float) -> float:
        """The time up to which no record is left to fetch; -inf while a partition is awaited."""
        bound = math.inf
        for partition, backlog in self._reader.backlog().items():
            lane = self._lanes[partition]
            if not backlog:
                lane.awaited_since = None
            elif lane.records:
                bound = min(bound, lane.times[-1])
            else:
                lane.awaited_since = lane.awaited_since or now
                if abs(now - lane.awaited_since) < _MAX_WAIT and not self._is_full():
                    return -math.inf
        return bound

    def taken_until(self, now: int) -> int | None:
        """The time before which every record has been taken, if that is known."""
        if self._has_short_lane():
            return None
        return min([now, *(lane.times[0] - 1 for lane in self._lanes.values() if lane.times)])

    def take_until(self, bound: float) -> list[tuple[list[int], list[Record]]]:
        taken = (lane.take(bisect_right(lane.times, bound)) for lane in self._lanes.values())
        return [part for part in taken if part[0]]

    def close(self) -> None:
        self._reader.close()

    def _has_short_lane(self) -> bool:
        backlog = self._reader.backlog().items()
        return any(left and len(self._lanes[p].records) < _LOOKAHEAD for p, left in backlog)

    def _is_full(self) -> bool:
        sizes = (total_size(lane.records) for lane in self._lanes.values())
        return self.held >= _MAX_HELD_RECORDS or sum(sizes) >= _MAX_HELD_BYTES


def take_in_time_order(feeds: Sequence[Feed], timeout: float, now: float) -> list[Record]:
    """What can be taken without passing an older record. Of equal times, the earlier feed's first.

    With nothing to take, waits up to `timeout`: for a partition that holds up the others, or else
    for the first feed.
    """
    awaited = next((feed for feed in feeds if feed.complete_until(now) == -math.inf), None)
    if awaited is None and any(feed.held for feed in feeds):
        timeout = 0
    first = awaited or feeds[0]
    first.fill(timeout, now)
    for feed in feeds:
        if feed is not first:
            feed.fill(0, now)
    bound = min(feed.complete_until(now) for feed in feeds)
    parts = [part for feed in feeds for part in feed.take_until(bound)]
    if len(parts) == 1:
        return parts[0][1]
    times = list(chain.from_iterable(part[0] for part in parts))
    records = list(chain.from_iterable(part[1] for part in parts))
    return list(map(records.__getitem__, sorted(range(len(times)), key=times.__getitem__)))


def give_back(feeds: Sequence[Feed], records: Sequence[Record]) -> None:
    """Undo the end of the last `take_in_time_order`."""
    for feed in feeds if records else ():
        feed.give_back([record for record in records if record.is_feedback == feed.is_feedback])
