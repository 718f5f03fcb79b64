"""The records of the compacted positions topic. A reader skips kinds that it does not know."""

from collections.abc import Mapping

import msgspec

from streamnb.errors import StreamnbError
from streamnb.wire import Outgoing, Record

FORMAT_VERSION = 1


class _Versioned(msgspec.Struct):
    format: int


class Position(_Versioned, tag="position"):
    topic: str  # see `stored_name`
    topic_id: str  # in hexadecimal
    partition: int
    next_offset: int


class Start(_Versioned, tag="start"):
    """Where a topic ended when the name first read it under --start-from latest."""

    topic: str
    next_offsets: dict[int, int]


class Progress(_Versioned, tag="progress"):
    """How far the learner has got in relearning under a spec. `rebuild` and `retract` show it."""

    spec: int = msgspec.field(name="plan")
    learnt: int


class Announcement(_Versioned, tag="worker"):
    """A worker says how it is set up, for the other workers and for commands."""

    member_id: str
    settings: dict[str, str]  # a digest of each setting on which workers must agree
    spec: int  # the sequence number of the spec that it serves


class Calls(_Versioned, tag="calls"):
    """The calls that `teach` has made in the last hour, by minutes since the epoch."""

    by_minute: dict[int, int]


Note = Position | Start | Progress | Announcement | Calls
_decode = msgspec.json.Decoder(Note).decode


def position_records(topic: str, topic_id: int, next_offsets: Mapping[int, int]) -> list[Outgoing]:
    return [
        _record(f"{topic}/{part}", Position(FORMAT_VERSION, topic, f"{topic_id:x}", part, offset))
        for part, offset in next_offsets.items()
    ]


def start_record(topic: str, next_offsets: dict[int, int]) -> Outgoing:
    return _record(f"{topic}/start", Start(FORMAT_VERSION, topic, next_offsets))


def progress_record(spec: int, learnt: int) -> Outgoing:
    return _record("progress", Progress(FORMAT_VERSION, spec, learnt))


def announcement_record(worker_id: str, announcement: Announcement) -> Outgoing:
    return _record(f"@{worker_id}", announcement)


def calls_record(by_minute: Mapping[int, int]) -> Outgoing:
    return _record("calls", Calls(FORMAT_VERSION, dict(by_minute)))


def read_entry(record: Record) -> Note | None:
    """None for a record that someone sent here by mistake."""
    try:
        if msgspec.json.decode(record.value or b"", type=_Versioned).format > FORMAT_VERSION:
            raise StreamnbError(f"{record.topic} was written by a newer release; upgrade streamnb")
        entry: Note = _decode(record.value or b"")
    except (ValueError, msgspec.DecodeError):
        return None
    return entry


def read_announcement(record: Record) -> Announcement | None:
    """Much quicker than `read_entry` on the many records that are not one."""
    entry = read_entry(record) if (record.key or b"").startswith(b"@") else None
    return entry if isinstance(entry, Announcement) else None


def read_calls(record: Record) -> Calls | None:
    entry = read_entry(record) if record.key == b"calls" else None
    return entry if isinstance(entry, Calls) else None


def _record(key: str, entry: Note) -> Outgoing:
    return key.encode(), msgspec.json.encode(entry), None
