"""Reads a topic up to where it ends now."""

from collections.abc import Generator, Mapping
from contextlib import closing, suppress

from streamnb.errors import TransientError
from streamnb.migrations.records import readable
from streamnb.transport.base import Transport
from streamnb.wire import Record

_POLL_SECONDS, _EMPTY_POLLS = 0.1, 300


class HeldBackError(TransientError):
    """All that can be read has been, and an open transaction hides the rest."""


def read_stored(
    transport: Transport, topic: str, start: int | None = None
) -> Generator[Record, None, None]:
    """The visible batches of the lessons or seen topic, in today's format."""
    with closing(read_visible(transport, topic, None if start is None else {0: start})) as records:
        yield from readable(records)


def read_visible(
    transport: Transport, topic: str, starts: Mapping[int, int] | None = None
) -> Generator[Record, None, None]:
    """As `read_to_end`, but it ends quietly where an open transaction hides the rest."""
    with suppress(HeldBackError):
        yield from read_to_end(transport, topic, starts)


def read_to_end(
    transport: Transport, topic: str, starts: Mapping[int, int] | None = None
) -> Generator[Record, None, None]:
    ranges = transport.offset_ranges(topic)
    positions = {number: (starts or {}).get(number, held.start) for number, held in ranges.items()}
    with closing(transport.reader(topic)) as reader:
        reader.assign(positions)
        empty_polls = 0
        while unread := [number for number, held in ranges.items() if positions[number] < held.end]:
            backlog = reader.backlog()
            if not any(backlog[number] for number in unread):
                raise HeldBackError(f"an open transaction holds {topic} back; try again")
            if empty_polls > _EMPTY_POLLS:
                raise TransientError(f"reading {topic} has stalled; check the brokers")
            records = reader.poll(_POLL_SECONDS, 1_000)
            empty_polls = 0 if records else empty_polls + 1
            yield from records
            positions = reader.positions()
