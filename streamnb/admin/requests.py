"""Asking a running learner for a new spec, through the seen topic, and waiting for the outcome.

A request is kept in Kafka. If no learner answers, it is still carried out when one starts.
"""

import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from streamnb.admin.history import History
from streamnb.engine.log import batches
from streamnb.engine.log.seen import Entry, Request
from streamnb.engine.log.spec import ModelSpec
from streamnb.errors import StreamnbError
from streamnb.migrations.records import readable
from streamnb.service.io.positions import Announcement, Progress, read_announcement, read_entry
from streamnb.service.settings import Settings
from streamnb.transport.base import OffsetGoneError, Transport
from streamnb.wire import Record

T = TypeVar("T")
OnProgress = Callable[[float], None]  # called with the share that is done

_PATIENCE, _WAIT_FOR_TOPICS, _PAUSE = 25.0, 10.0, 0.1
_ROWS_A_BATCH, _BATCH_BYTES = 1_000, 256 * 1024


def relearn(
    settings: Settings, transport: Transport, request: Request, on_progress: OnProgress
) -> ModelSpec:
    """Ask for a new spec, and wait until the log has been relearnt under it."""
    topics = settings.topics
    require_writable(settings, transport)
    request = replace(request, id=uuid.uuid4().hex)
    lessons_end, notes_end = (
        transport.offset_ranges(topic)[0].end for topic in (topics.lessons, topics.positions)
    )
    send(settings, transport, [request])
    patience = Patience(settings, "the request is")
    began = time.monotonic()
    spec: ModelSpec | None = None
    learnt = Progress(0, -1, 0)
    served: dict[str, int] = {}
    with (
        closing(follow(transport, topics.lessons, lessons_end)) as lessons,
        closing(follow(transport, topics.positions, notes_end)) as notes,
    ):
        while spec is None or learnt.spec < spec.sequence or learnt.learnt < learnt.spec:
            records = [] if spec else next(lessons)
            spec = spec or _answer(records, request)
            entries = list(map(read_entry, next(notes)))
            served |= {each.member_id: each.spec for each in entries if type(each) is Announcement}
            progress = [entry for entry in entries if type(entry) is Progress]
            learnt = progress[-1] if progress else learnt
            if spec and learnt.spec >= spec.sequence:
                on_progress(learnt.learnt / learnt.spec)
            patience.wait(has_moved=bool(records or progress))
        # Every worker says which spec it serves. They replay side by side.
        give_up = time.monotonic() + _PATIENCE + 3 * (time.monotonic() - began)
        while late := _late_workers(settings, transport, served, spec):
            if time.monotonic() > give_up:
                raise StreamnbError(
                    f"the learner has done it, but the worker at {late[0]} has not yet; "
                    "it follows by itself, so look at its log if it does not"
                )
            found = filter(None, map(read_announcement, next(notes)))
            served |= {each.member_id: each.spec for each in found}
            time.sleep(_PAUSE)
    _check_choices(spec, request)
    return spec


class Patience:
    def __init__(self, settings: Settings, subject: str) -> None:
        self._name, self._subject = settings.name, subject
        self._last_moved = time.monotonic()

    def wait(self, has_moved: bool) -> None:
        if has_moved:
            self._last_moved = time.monotonic()
        elif time.monotonic() - self._last_moved < _PATIENCE:
            time.sleep(_PAUSE)
        else:
            raise StreamnbError(
                f"no learner of {self._name} has answered for {_PATIENCE:.0f} s; {self._subject} "
                f"queued, and will be taken up when `streamnb run --name {self._name}` is running"
            )


def require_writable(settings: Settings, transport: Transport) -> None:
    """Raises `StreamnbError` unless the name's workers could read what is sent."""
    _require_service(settings, transport)
    # A service that was started a moment ago may not have written its first spec yet.
    give_up = time.monotonic() + _PATIENCE
    while not (history := History(settings, transport)).has_spec and time.monotonic() < give_up:
        time.sleep(2 * _PAUSE)
    require_taken_over(settings, history.require_spec())


def require_taken_over(settings: Settings, spec: ModelSpec) -> None:
    if spec.is_of_older_release:
        raise StreamnbError(
            f"{settings.name} was last run by an older release, whose workers could not read what "
            "this one writes; restart the workers on this release, and wait until they are ready"
        )


def _require_service(settings: Settings, transport: Transport) -> None:
    give_up = time.monotonic() + _WAIT_FOR_TOPICS  # it may have been started a moment ago
    topics = settings.topics
    needed = topics.lessons, topics.seen, topics.positions
    while any(transport.describe(topic) is None for topic in needed):
        if time.monotonic() > give_up:
            raise StreamnbError(
                f"no service named {settings.name} has run on this cluster with these topics; "
                "start `streamnb run` and wait until it is ready, or check --name and "
                "--bootstrap-servers"
            )
        time.sleep(5 * _PAUSE)


def send(
    settings: Settings,
    transport: Transport,
    entries: Iterable[Entry],
    a_record: int = _ROWS_A_BATCH,
) -> int:
    """Hand entries to the learner. Returns how many.

    Send a request on its own: the learner knows it by its record's offset.
    """
    sent, remaining = 0, iter(entries)
    with closing(transport.publisher()) as publisher:
        while batch := list(islice(remaining, a_record)):
            for key, value, _ in batches.pack_seen(batches.TO_LEARNER, batch, _BATCH_BYTES):
                publisher.send(settings.topics.seen, key, value, partition=0)
            sent += len(batch)
        publisher.flush()
    return sent


def in_parts(
    items: Iterable[T], size_of: Callable[[T], int], full_size: int, most: int | None = None
) -> Iterator[list[T]]:
    """A part ends with the item that brings it to `full_size`, or to `most` items."""
    part: list[T] = []
    size = 0
    for item in items:
        part.append(item)
        size += size_of(item)
        if size >= full_size or len(part) == most:
            yield part
            part, size = [], 0
    if part:
        yield part


def _answer(records: list[Record], request: Request) -> ModelSpec | None:
    for record in readable(records):
        if batches.log_key(record).kind == "plan":
            spec = batches.unpack_spec(record)
            if request.id in (
                spec.request_id,
                *(spec.generation.request_ids if spec.generation else ()),
            ):
                return spec
    return None


def _late_workers(
    settings: Settings, transport: Transport, served: dict[str, int], spec: ModelSpec
) -> list[str]:
    members = transport.members(settings.name)
    return [m.host for m in members if served.get(m.member_id, -1) < spec.sequence]


def _check_choices(spec: ModelSpec, request: Request) -> None:
    for name, value in request.model_choices.items():
        if getattr(spec.settings, name, None) != value:
            raise StreamnbError(
                f"the learner kept its settings, as it cannot use --{name.replace('_', '-')} "
                f"{value}; upgrade the workers to this command's release"
            )


def follow(transport: Transport, topic: str, start: int) -> Generator[list[Record], None, None]:
    with closing(transport.reader(topic)) as reader:
        reader.assign({0: start})
        while True:
            try:
                yield reader.poll(_PAUSE / 2, 4_000)
            except OffsetGoneError:  # the learner has deleted what came before its copies
                reader.assign({0: transport.offset_ranges(topic)[0].start})
