"""Where to go on reading.

Kafka forgets a group's offsets after a week without it. So each transaction also writes them to
the compacted positions topic, which is read only when the group has none.
"""

import logging
from collections.abc import Collection, Mapping

import msgspec

from streamnb.engine.lessons import Plan
from streamnb.errors import StreamnbError
from streamnb.service.reading import HeldBackError, read_to_end
from streamnb.service.settings import Settings
from streamnb.transport.base import Span, Transport
from streamnb.wire import Outgoing, Record

FORMAT_VERSION = 1

log = logging.getLogger(__name__)


class _Versioned(msgspec.Struct):
    format: int


class Position(_Versioned, tag="position"):
    topic: str
    partition: int
    next_offset: int


class Progress(_Versioned, tag="progress"):
    """How far the learner has got in relearning under a plan. `rebuild` and `retract` show it."""

    plan: int
    learnt: int


_decode = msgspec.json.Decoder(Position | Progress).decode


def position_records(topic: str, next_offsets: Mapping[int, int]) -> list[Outgoing]:
    return [
        _record(f"{topic}/{partition}", Position(FORMAT_VERSION, topic, partition, offset))
        for partition, offset in next_offsets.items()
    ]


def progress_record(plan: int, learnt: int) -> Outgoing:
    return _record("progress", Progress(FORMAT_VERSION, plan, learnt))


def read_entry(record: Record) -> Position | Progress | None:
    """None for a record that someone sent here by mistake."""
    try:
        if msgspec.json.decode(record.value or b"", type=_Versioned).format > FORMAT_VERSION:
            raise StreamnbError(f"{record.topic} was written by a newer release; upgrade streamnb")
        entry: Position | Progress = _decode(record.value or b"")
    except (ValueError, msgspec.DecodeError):
        return None
    return entry


def stored_positions(settings: Settings, transport: Transport) -> dict[tuple[str, int], int] | None:
    """None while an open transaction may hide some."""
    try:
        entries = map(read_entry, read_to_end(transport, settings.topics.positions))
        return {(e.topic, e.partition): e.next_offset for e in entries if isinstance(e, Position)}
    except HeldBackError:
        return None


def resume_offsets(
    settings: Settings,
    transport: Transport,
    group: str,
    topic: str,
    partitions: Collection[int],
    plan: Plan | None,
) -> dict[int, int] | None:
    """None while the last owner's transaction is still open."""
    offsets = transport.committed(group, topic, partitions) if partitions else {}
    if offsets is None:
        return None
    if missing := set(partitions) - set(offsets):
        if (stored := stored_positions(settings, transport)) is None:
            return None
        starts = plan.start_offsets.get(topic, {}) if plan else {}
        for partition in missing:
            if (offset := stored.get((topic, partition), starts.get(partition))) is not None:
                offsets[partition] = offset
    spans = transport.spans(topic)
    if not set(partitions) <= set(spans):  # just added, and not yet known to every broker
        return None
    return {
        p: _within(spans[p], offsets.get(p), f"{topic} partition {p}", settings) for p in partitions
    }


def _within(span: Span, offset: int | None, where: str, settings: Settings) -> int:
    if offset is None:
        return span.start
    if span.start <= offset <= span.end:
        return offset
    problem = (
        f"offsets {offset} to {span.start - 1} of {where} were deleted by retention, or by hand, "
        "before they were read"
        if offset < span.start
        else f"{where} was read up to offset {offset} but ends at {span.end}, so it was deleted "
        "and made again, or truncated"
    )
    if not settings.skip_lost_input:
        raise StreamnbError(f"{problem}; to go on from its oldest record, add --skip-lost-input")
    log.warning("%s; going on from offset %d", problem, span.start)
    return span.start


def _record(key: str, entry: Position | Progress) -> Outgoing:
    return key.encode(), msgspec.json.encode(entry), None
