"""Notices when another name writes to this one's predictions topic."""

import logging
from collections.abc import Iterable

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.unpacking import ReadFramed, SchemaReaders, Unpacker
from streamnb.errors import StreamnbError, TransientError
from streamnb.service.schemas.opening import open_registry
from streamnb.service.settings import Settings
from streamnb.transport.base import Reader, Transport
from streamnb.wire import Record

_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 5.0, 120.0
_READ_SECONDS = 10.0
_RECENT_OFFSETS = 100  # of each partition
# An older prediction may be from a name that this one has replaced.
_RECENT_SECONDS = 600

log = logging.getLogger(__name__)


class OtherWriters:
    """Samples the topic's end now and then, a little in each call, so that no turn waits for it."""

    def __init__(self, settings: Settings, transport: Transport) -> None:
        self._settings, self._transport = settings, transport
        self._topic = settings.topics.predictions
        self._registry = open_registry(settings)
        self._reader: Reader | None = None
        self._due, self._wait = 0.0, _FIRST_WAIT_SECONDS
        self._give_up = 0.0
        self._unread: dict[int, int] = {}  # where each partition ended when the sample began
        self._reported: set[str] = set()

    def check(self, now: float) -> None:
        """`now` is in seconds since the epoch. Never raises."""
        if now < self._due:
            return
        try:
            if self._read_some(now):
                return
        except TransientError:
            pass
        except StreamnbError as error:
            # A worker needs no right to read its predictions.
            log.debug("not watching %s for other writers: %s", self._topic, error)
            self._wait = float("inf")
        self.close()
        self._due = now + self._wait
        self._wait = min(2 * self._wait, _LONGEST_WAIT_SECONDS)

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None

    def _read_some(self, now: float) -> bool:
        """Whether there is more of this sample to read."""
        if self._reader is None:
            ranges = self._transport.offset_ranges(self._topic)
            self._unread = {at: end for at, (start, end) in ranges.items() if start < end}
            if not self._unread:
                return False
            self._reader, self._give_up = self._transport.reader(self._topic), now + _READ_SECONDS
            self._reader.assign(
                {
                    at: max(ranges[at].start, end - _RECENT_OFFSETS)
                    for at, end in self._unread.items()
                }
            )
        records = self._reader.poll(0, _RECENT_OFFSETS)
        framed = self._registry.read if self._registry else None
        for name in other_names(records, self._settings.name, now, framed) - self._reported:
            self._reported.add(name)
            log.warning("%s", shared_predictions(name, self._topic))
        positions = self._reader.positions()
        return now < self._give_up and any(positions[at] < end for at, end in self._unread.items())


def other_names(
    records: Iterable[Record], name: str, now: float, framed: ReadFramed | None
) -> set[str]:
    """The other models that made any of these predictions lately."""
    unpacker = Unpacker(RecordFormat(), SchemaReaders(framed))
    names = set()
    for record in records:
        if record.timestamp >= (now - _RECENT_SECONDS) * 1000:
            try:
                model = unpacker.fields(record, False).get("model")
            except UnusableError:
                continue
            if isinstance(model, str) and model != name:
                names.add(model[:249])
    return names


def shared_predictions(name: str, topic: str) -> str:
    return (
        f"the model {name!r} also writes to {topic}; give each name its own --predictions-topic,"
        " or have readers tell them apart by the field `model`"
    )
