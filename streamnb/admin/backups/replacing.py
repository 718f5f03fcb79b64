"""`restore --replace`: puts a backup's history in place of a running name's.

The backup's lessons are sent to the lessons topic as copies that no spec names, so every reader
ignores them. The learner then makes a generation from them, which is the one step that counts.
"""

import uuid
from contextlib import closing

from streamnb.admin.backups.contents import Contents
from streamnb.admin.backups.file import Backup
from streamnb.admin.history import History
from streamnb.admin.requests import OnProgress, relearn, require_taken_over
from streamnb.engine.log import batches
from streamnb.engine.log.seen import Replacement, Request
from streamnb.engine.log.spec import ModelSpec, id_hash
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport

_RECORD_BYTES = 256 * 1024


def require_replaceable(settings: Settings, live: ModelSpec, saved: ModelSpec) -> None:
    require_taken_over(settings, live)
    if saved.encoder and not live.encoder:
        raise StreamnbError(
            f"the backup learnt with the encoder {saved.encoder.name}, and {settings.name} has "
            "none; add it first with `streamnb rebuild --encoder`"
        )
    if saved.encoder and live.encoder and saved.encoder.identity != live.encoder.identity:
        raise StreamnbError(
            f"the backup learnt with the encoder {saved.encoder.name}, and {settings.name} with "
            f"another, {live.encoder.name}; restore it under a new --name"
        )


def labels_lost(history: History, backup: Backup) -> int:
    """How many of the name's labels the backup lacks, not counting retracted ones."""
    lessons = (lesson for record in backup.records() for lesson in batches.unpack_lessons(record))
    saved = {hash((lesson.id, lesson.rank)) for lesson in lessons}
    return sum(
        hash((lesson.id, lesson.rank)) not in saved
        for lesson in history.lessons()
        if lesson.label is not None and not history.spec.retracts(lesson)
    )


def replace_history(
    settings: Settings,
    transport: Transport,
    history: History,
    backup: Backup,
    contents: Contents,
    on_progress: OnProgress,
) -> ModelSpec:
    """`history` is what has been backed up. Labels that have come since then stay."""
    if History(settings, transport).spec != history.spec:  # an erasure, for one
        raise _changed_meanwhile(settings)
    topic, copies = settings.topics.lessons, uuid.uuid4().hex[:12]
    first_offset, erased, count = transport.offset_ranges(topic)[0].end, history.erased(), 0
    with closing(transport.publisher()) as publisher:
        for record in backup.records():
            lessons = [x for x in batches.unpack_lessons(record) if id_hash(x.id) not in erased]
            count += len(lessons)
            packed = batches.pack_log(history.spec, lessons, _RECORD_BYTES, copies)
            if batches.log_key(record).kind == "erased":
                packed += batches.pack_erased(history.spec, batches.unpack_erased(record), copies)
            for key, value, _ in packed:
                publisher.send(topic, key, value, partition=0)
        publisher.flush()
    replacement = Replacement(
        id=copies,
        first_offset=first_offset,
        lessons=count,
        spec=backup.header.spec,
        sequence=contents.sequence,
        version=contents.version,
        thresholds=tuple(contents.thresholds.values()),
        replaces=history.spec.sequence,
        keeps_after=history.sequence,
    )
    spec = relearn(settings, transport, Request(replacement=replacement), on_progress)
    if not spec.generation or spec.generation.replacement != copies:
        raise _changed_meanwhile(settings)
    return spec


def _changed_meanwhile(settings: Settings) -> StreamnbError:
    return StreamnbError(
        f"another command or a trim changed {settings.name} meanwhile, so the backup was not put "
        "in place; try again"
    )
