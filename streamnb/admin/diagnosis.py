"""`diagnose`: reads the end of the internal topics. It needs no worker and no state directory."""

from collections.abc import Iterator
from contextlib import closing

from streamnb.admin.history import History
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Lesson
from streamnb.engine.log.seen import Seen
from streamnb.engine.log.spec import ModelSpec, id_hash
from streamnb.engine.quality.diagnosis import Diagnoser, Diagnosis
from streamnb.engine.state.renames import renamed, renamed_served
from streamnb.errors import StreamnbError, TransientError
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings
from streamnb.service.io.reading import read_stored
from streamnb.service.settings import Settings
from streamnb.transport.base import OffsetGoneError, Transport

# Workers' clocks differ, so the times at which records were written are only nearly in order.
_CLOCK_SKEW_MS = 60_000
_NEAR_ENOUGH_OFFSETS = 64


def diagnose(settings: Settings, transport: Transport, diagnoser: Diagnoser) -> Diagnosis:
    """Its period beside the same time before it, by messages' and labels' own times."""
    topics = settings.topics
    for topic in (topics.lessons, topics.seen):
        if transport.describe(topic) is None:
            raise StreamnbError(f"there is no topic {topic}; check --name and --bootstrap-servers")
    try:
        _read_into(diagnoser, settings, transport)
        log_id = _log_id(transport, topics.lessons)
    except OffsetGoneError as error:
        raise TransientError(f"{settings.name} trimmed its topics meanwhile; try again") from error
    # To a model that has learnt nothing, every word is unknown.
    blank = NaiveBayes(ModelSettings(max_features=2, max_classes=2))
    return diagnoser.diagnosis(blank.unknown_words, log_id)


def _read_into(diagnoser: Diagnoser, settings: Settings, transport: Transport) -> None:
    topics, written_from = settings.topics, diagnoser.start - _CLOCK_SKEW_MS
    start = _offset_at(transport, topics.lessons, written_from)
    spec = _latest_spec(transport, topics.lessons, start)
    for lesson in _lessons(transport, topics.lessons, start, spec):
        if lesson.output != diagnoser.output or not diagnoser.covers(lesson.tenant):
            continue
        is_retracted = spec.retracts(lesson) if spec else _was_blocked(lesson)
        lesson = renamed(lesson, spec.renames) if spec and spec.renames else lesson
        if lesson.origin == "message":
            diagnoser.add_message(lesson.time, lesson.text or "", lesson.served)
        if not is_retracted:
            diagnoser.add_label(lesson)

    # The log has no erased message, but the seen topic keeps them until its window has passed.
    may_have_erased = spec.erasures if spec else transport.offset_ranges(topics.lessons)[0].start
    erased = History(settings, transport).erased() if may_have_erased else set()
    renames = spec.renames if spec else ()
    for record in read_stored(
        transport, topics.seen, _offset_at(transport, topics.seen, written_from)
    ):
        for entry in batches.unpack_seen(record):
            if type(entry) is not Seen or entry.revised or (erased and id_hash(entry.id) in erased):
                continue
            if diagnoser.covers(entry.tenant) and (served := entry.served_for(diagnoser.output)):
                served = renamed_served(served, renames, diagnoser.output)
                diagnoser.add_message(entry.time, entry.text, served)


def _log_id(transport: Transport, topic: str) -> str:
    for record in read_stored(transport, topic, transport.offset_ranges(topic)[0].start):
        return batches.log_key(record).log_id
    return ""


def _latest_spec(transport: Transport, topic: str, start: int) -> ModelSpec | None:
    """None if it is older than `start`, in which case the lessons from there already follow it."""
    latest = None
    for record in read_stored(transport, topic, start):
        if batches.log_key(record).kind == "plan":
            latest = record
    return batches.unpack_spec(latest) if latest else None


def _lessons(
    transport: Transport, topic: str, start: int, spec: ModelSpec | None
) -> Iterator[Lesson]:
    sequence = 0
    for record in read_stored(transport, topic, max(start, spec.first_offset if spec else 0)):
        key = batches.log_key(record)
        is_in_force = key.is_part_of(spec) if spec else key.generation is None
        if key.kind == "lessons" and is_in_force and key.last_sequence > sequence:
            sequence = key.last_sequence
            yield from batches.unpack_lessons(record)


def _was_blocked(lesson: Lesson) -> bool:
    return lesson.effect is not None and lesson.effect.outcome == "retracted"


def _offset_at(transport: Transport, topic: str, time: int) -> int:
    """An offset shortly before the first record that was written at that time, by bisection."""
    low, high = transport.offset_ranges(topic)[0]
    with closing(transport.reader(topic)) as reader:
        while high - low > _NEAR_ENOUGH_OFFSETS:
            middle = (low + high) // 2
            reader.assign({0: middle})
            # If nothing comes, going back too far only costs time.
            records = reader.poll(1.0, 1) or reader.poll(1.0, 1)
            if records and records[0].timestamp < time:
                low = middle
            else:
                high = middle
    return low
