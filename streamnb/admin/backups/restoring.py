"""`restore`: writes a backup's history into a name that has learnt nothing.

The lessons are written as a generation, and the spec that names it goes last. Until then every
reader ignores them, so a restore that is cut short leaves no model, and can be run again.
"""

import dataclasses
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.admin.backups.contents import Contents
from streamnb.admin.backups.file import Backup
from streamnb.admin.requests import OnProgress, in_parts, require_taken_over
from streamnb.engine.log import batches
from streamnb.engine.log.spec import FORMAT, Generation, ModelSpec
from streamnb.engine.state.restoring import prepare_copy
from streamnb.errors import StreamnbError
from streamnb.migrations.records import readable
from streamnb.service.io.reading import HeldBackError, read_to_end
from streamnb.service.io.topics import prepare_log
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport
from streamnb.wire import Outgoing

_RECORD_BYTES = 256 * 1024
_BYTES_A_TRANSACTION = 4 * 1024 * 1024


class _Target(NamedTuple):
    """What an empty name's lessons topic holds. It has a spec if a worker has ever run."""

    spec: ModelSpec | None
    sequence: int
    end: int  # its next offset


def restore(
    settings: Settings,
    transport: Transport,
    backup: Backup,
    contents: Contents,
    on_progress: OnProgress,
) -> None:
    topic = settings.topics.lessons
    if transport.describe(topic):
        with suppress(HeldBackError):  # by an attempt that was killed, which the writer will end
            _require_empty(settings, transport, 0)
    _require_no_workers(settings, transport, settings.connection.session_timeout + 5)
    longest = max(settings.max_text_bytes, contents.longest_text)
    prepare_log(dataclasses.replace(settings, max_text_bytes=longest), transport)
    # This fences any other restore of the name.
    writer = transport.writer(f"{settings.name}.restore", _RECORD_BYTES, single_partition=[topic])
    with closing(writer):
        target = _require_empty(settings, transport, 0)
        spec = _new_spec(backup.header.spec, contents, target)
        copies = _copies(backup, spec, on_progress)
        for part in in_parts(copies, lambda record: len(record[1]), _BYTES_A_TRANSACTION):
            writer.commit({topic: part}, [])
        # A worker that started meanwhile may have written to the log, or be about to.
        _require_no_workers(settings, transport, 0)
        if _require_empty(settings, transport, target.end).spec:
            raise StreamnbError(f"a worker of {settings.name} ran meanwhile; restore again")
        numbered = enumerate(contents.thresholds.values(), spec.sequence + 1)
        last = [replace(thresholds, sequence=sequence) for sequence, thresholds in numbered]
        writer.commit({topic: batches.pack_log(spec, [spec, *last], _RECORD_BYTES)}, [])


def _require_empty(settings: Settings, transport: Transport, start: int) -> _Target:
    topic = settings.topics.lessons
    held = transport.offset_ranges(topic)[0]
    spec, sequence = None, 0
    with closing(read_to_end(transport, topic, {0: max(start, held.start)})) as records:
        for record in readable(records):
            if (key := batches.log_key(record)).generation:
                continue
            sequence = key.last_sequence
            spec = batches.unpack_spec(record) if key.kind == "plan" else spec
            has_copies = spec and spec.generation and (spec.generation.lessons or spec.erasures)
            if has_copies or key.kind == "lessons":
                raise StreamnbError(
                    f"{settings.name} has already learnt; choose another --name, or give --replace"
                    " to put the backup in place of what it has"
                )
    if spec:
        require_taken_over(settings, spec)
    return _Target(spec, sequence, held.end)


def _require_no_workers(settings: Settings, transport: Transport, patience: float) -> None:
    """Kafka lists a worker that has stopped until its session times out."""
    give_up = time.monotonic() + patience
    while members := transport.members(settings.learner_group):
        if time.monotonic() >= give_up:
            raise StreamnbError(
                f"a worker of {settings.name} is running at {members[0].host}; stop"
                " it, restore, and then start it again"
            )
        time.sleep(0.2)


def _new_spec(saved: ModelSpec, contents: Contents, target: _Target) -> ModelSpec:
    """Lessons keep their numbers, so the saved spec's retractions and renames still hold."""
    now, sequence = round(time.time() * 1000), max(contents.sequence, target.sequence) + 1
    generation = Generation(
        id=uuid.uuid4().hex[:12],
        first_offset=target.end,
        sequence=sequence,
        lessons=contents.lessons,
        time=now,
        erasures=saved.erasures,
    )
    return replace(
        saved,
        log_id=target.spec.log_id if target.spec else uuid.uuid4().hex,
        time=now,
        sequence=sequence,
        version=max(contents.version, target.spec.version if target.spec else 0),
        # The saved ones are offsets in another cluster's topics.
        start_offsets=target.spec.start_offsets if target.spec else {},
        request_id=None,
        first_rows_end=0,
        format=FORMAT,
        generation=generation,
    )


def _copies(backup: Backup, spec: ModelSpec, on_progress: OnProgress) -> Iterator[Outgoing]:
    assert spec.generation is not None
    saved = backup.header.spec
    for record in backup.records():
        if batches.log_key(record).kind == "erased":
            yield from batches.pack_erased(spec, batches.unpack_erased(record), spec.generation.id)
        if lessons := batches.unpack_lessons(record):
            for lesson in lessons:
                prepare_copy(lesson, saved, spec.version)
            yield from batches.pack_log(spec, lessons, _RECORD_BYTES, spec.generation.id)
            on_progress(lessons[-1].sequence / spec.sequence)
