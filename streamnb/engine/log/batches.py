"""Entries as the internal topics store them: `SNB`, the format's byte, then zstd of a JSON list.

Text can shrink a thousand times, so a record's own size says little about the memory that it needs.
Batches are therefore bounded as JSON too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar, cast

import msgspec
import zstandard
from msgspec.structs import replace

from streamnb.engine.log.lessons import Lesson
from streamnb.engine.log.seen import Entry
from streamnb.engine.log.spec import FORMAT, ModelSpec, Thresholds
from streamnb.errors import StreamnbError
from streamnb.wire import Outgoing, Record

T = TypeVar("T")
_Encode = Callable[[Any], bytes]
LogEntry = Lesson | ModelSpec | Thresholds
Kind = Literal["lessons", "plan", "thresholds", "erased"]  # "plan" is a spec

# Keys in the seen topic. The learner has already acted on its own batches when it writes them.
FROM_LEARNER, TO_LEARNER = b"from-learner", b"to-learner"
# When the seen topic is written again: the copies, each with the time at which its entries were
# first written, and then an end marker with the offset before which the topic may be deleted.
COPY, COPIES_END = b"copy/", b"copies-end/"
# Notes for `serve`, which say all in their keys and hold no entries: that a page has a message, and
# the kind of a drift that a worker has found.
HOLD, DRIFT = b"hold/", b"drift/"

_MAGIC = b"SNB"
_HEADER_BYTES = len(_MAGIC) + 1
JSON_BYTES = 2 * 1024 * 1024
# Entries are encoded this many at a time, because one call for each would be slow.
_ENTRIES_A_CALL = 32
_HASHES_A_BATCH = 10_000
_KINDS: dict[type, Kind] = {Lesson: "lessons", ModelSpec: "plan", Thresholds: "thresholds"}

_encode = msgspec.json.Encoder().encode
_lessons = msgspec.json.Decoder(list[Lesson])
_specs = msgspec.json.Decoder(list[ModelSpec])
_thresholds = msgspec.json.Decoder(list[Thresholds])
_hashes = msgspec.json.Decoder(list[int])
_entries = msgspec.json.Decoder(list[Entry])


class LogKey(NamedTuple):
    """A lessons record's key, which lets a reader skip the record unopened."""

    log_id: str
    last_sequence: int
    kind: Kind
    generation: str | None = None  # the id of the generation that this is a copy for

    def encode(self) -> bytes:
        return "/".join(str(part) for part in self if part is not None).encode()

    def is_part_of(self, spec: ModelSpec) -> bool:
        """False for a copy that was made for any generation but the spec's."""
        return self.generation in (None, spec.generation and spec.generation.id)


def pack_log(
    spec: ModelSpec, entries: Iterable[LogEntry], limit: int, generation: str | None = None
) -> list[Outgoing]:
    """Records of at most `limit` bytes."""
    records: list[Outgoing] = []
    for kind, group in groupby(sorted(entries, key=attrgetter("sequence")), type):
        if kind is Lesson:
            packed: Iterable[tuple[LogEntry, bytes]] = _pack_lessons(list(group), limit)  # type: ignore[arg-type]
        else:
            packed = chain.from_iterable(_pack([each], limit) for each in group)
        for last, value in packed:
            key = LogKey(spec.log_id, last.sequence, _KINDS[kind], generation)
            records.append((key.encode(), value, None))
    return records


def pack_erased(spec: ModelSpec, hashes: Sequence[int], generation: str) -> list[Outgoing]:
    key = LogKey(spec.log_id, 0, "erased", generation).encode()
    parts = (hashes[at : at + _HASHES_A_BATCH] for at in range(0, len(hashes), _HASHES_A_BATCH))
    return [(key, compress(_encode(part)), None) for part in parts]


def pack_seen(key: bytes, entries: Sequence[Entry], limit: int) -> list[Outgoing]:
    return [(key, value, None) for _, value in _pack(entries, limit)]


def pack_note(key: bytes) -> Outgoing:
    return key, compress(b"[]"), None


def compress(json: bytes) -> bytes:
    return _MAGIC + bytes([FORMAT]) + zstandard.compress(json, 1)


def compressed_json(record: Record) -> bytes:
    return (record.value or b"")[_HEADER_BYTES:]


def format_of(record: Record) -> int | None:
    """None for a record that someone sent to an internal topic by mistake."""
    value = record.value or b""
    if record.key is None or len(value) < _HEADER_BYTES or not value.startswith(_MAGIC):
        return None
    if (version := value[len(_MAGIC)]) > FORMAT:
        raise StreamnbError(
            f"{record.topic} holds format {version} at offset {record.offset}, and this "
            f"release reads up to {FORMAT}; upgrade streamnb"
        )
    return version


def unpacked_size(record: Record) -> int:
    return json_size(record.value or b"")


def json_size(value: bytes) -> int:
    """The size of a batch's JSON, which zstd notes at its start."""
    try:
        return max(
            len(value), zstandard.frame_content_size(value[_HEADER_BYTES : _HEADER_BYTES + 32])
        )
    except zstandard.ZstdError:
        return len(value)


def number_after(prefix: bytes, record: Record) -> int | None:
    """The number in a key of the seen topic, if the key has this prefix."""
    key = record.key or b""
    number = key[len(prefix) :]
    return int(number) if key.startswith(prefix) and number.isdigit() else None


def log_key(record: Record) -> LogKey:
    log_id, sequence, kind, *generation = (record.key or b"").decode().split("/")
    return LogKey(log_id, int(sequence), cast(Kind, kind), *generation)


def unpack_lessons(record: Record) -> list[Lesson]:
    """Empty for a record of another kind."""
    lessons = _unpack(record, _lessons) if log_key(record).kind == "lessons" else []
    for at, lesson in enumerate(lessons):
        if lesson.as_before:
            lesson.take_content(lessons[at - 1].content)
            lesson.as_before = False
    return lessons


def unpack_seen(record: Record) -> list[Entry]:
    return _unpack(record, _entries)


def unpack_spec(record: Record) -> ModelSpec:
    return _unpack(record, _specs)[0]


def unpack_thresholds(record: Record) -> Thresholds:
    return _unpack(record, _thresholds)[0]


def unpack_erased(record: Record) -> list[int]:
    return _unpack(record, _hashes)


def unreadable(record: Record, cause: Exception) -> StreamnbError:
    return StreamnbError(
        f"{record.topic} has an unreadable record at offset {record.offset} ({cause}); "
        "upgrade streamnb if a newer release wrote it, or else `export` and train a new name"
    )


def _pack_lessons(lessons: list[Lesson], limit: int) -> Iterable[tuple[Lesson, bytes]]:
    """The lessons of one message's outputs stay in one record, and only the first has its text."""
    if not any(lesson.output for lesson in lessons):
        return _pack(lessons, limit)
    groups: list[list[Lesson]] = []
    for lesson in lessons:
        if groups and _may_follow(lesson, groups[-1]):
            elided = replace(lesson, text=None, attributes=None, vector=None, as_before=True)
            groups[-1].append(elided)
        else:
            groups.append([lesson])
    packed = _pack(groups, limit, lambda some: _encode(list(chain.from_iterable(some))))
    return ((group[-1], value) for group, value in packed)


def _may_follow(lesson: Lesson, group: list[Lesson]) -> bool:
    """A group cannot be split, so it holds no more text than its first lesson does."""
    undone, first = lesson.effect and lesson.effect.undone, group[0]
    if not lesson.text or (undone and undone.content) or len(group) >= _ENTRIES_A_CALL:
        return False
    return lesson.id == first.id and lesson.content == first.content


def _pack(entries: Sequence[T], limit: int, encode: _Encode = _encode) -> Iterator[tuple[T, bytes]]:
    """Each record's last entry, and its value."""
    start, size = 0, 0
    pieces: list[bytes] = []
    for at in range(0, len(entries), _ENTRIES_A_CALL):
        pieces.append(encode(entries[at : at + _ENTRIES_A_CALL])[1:-1])
        size, end = size + len(pieces[-1]), at + _ENTRIES_A_CALL
        if size >= JSON_BYTES // 4 or end >= len(entries):
            yield from _fit(entries[start:end], b"[%b]" % b",".join(pieces), limit, encode)
            start, size, pieces = end, 0, []


def _fit(
    entries: Sequence[T], json: bytes, limit: int, encode: _Encode
) -> Iterator[tuple[T, bytes]]:
    if len(json) <= JSON_BYTES or len(entries) == 1:
        value = compress(json)
        if len(value) <= limit or len(entries) == 1:
            yield entries[-1], value
            return
    for half in (entries[: len(entries) // 2], entries[len(entries) // 2 :]):
        yield from _fit(half, encode(half), limit, encode)


def _unpack(record: Record, decoder: msgspec.json.Decoder[list[T]]) -> list[T]:
    try:
        return decoder.decode(zstandard.decompress(compressed_json(record)))
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise unreadable(record, error) from error
