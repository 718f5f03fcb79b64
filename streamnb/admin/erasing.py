"""Finding someone's messages in the internal topics, and having the learner erase them."""

from contextlib import closing, suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from streamnb.admin.history import History
from streamnb.admin.requests import OnProgress, Patience, follow, relearn, send
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Label, Lesson
from streamnb.engine.log.seen import Erasure, Request, Seen, with_ids
from streamnb.engine.log.spec import ModelSpec, id_hash
from streamnb.engine.state.matching import Matcher
from streamnb.errors import StreamnbError
from streamnb.migrations.records import readable
from streamnb.service.io.reading import HeldBackError, read_stored, read_to_end, read_visible
from streamnb.service.settings import Settings
from streamnb.transport.base import OffsetGoneError, Transport

_SAMPLES = 20
_REWRITES = 4


@dataclass
class Matches:
    labelled: set[str] = field(default_factory=set)
    unlabelled: set[str] = field(default_factory=set)
    samples: dict[str, Label | Lesson | Seen] = field(default_factory=dict)  # the first few, by id
    inside_words: set[str] = field(default_factory=set)  # that have a phrase only in a longer word
    is_partial: bool = False  # an open transaction hid the end of the seen topic

    def add(self, entry: Label | Lesson | Seen) -> None:
        (self.labelled if isinstance(entry, Lesson) else self.unlabelled).add(entry.id)
        if len(self.samples) < _SAMPLES:
            self.samples.setdefault(entry.id, entry)


def find_matches(
    settings: Settings, transport: Transport, history: History, erasure: Erasure
) -> Matches:
    matcher, matches, erased = Matcher([erasure]), Matches(), history.erased()
    loosely = Matcher([replace(erasure, inside_words=True)])
    try:
        for record in readable(read_to_end(transport, settings.topics.seen)):
            entries = batches.unpack_seen(record)
            for entry in loosely.among(entries):
                if id_hash(entry.id) not in erased:
                    matches.inside_words.add(entry.id)
            for entry in matcher.among(entries):
                if id_hash(entry.id) not in erased:
                    matches.add(entry)
    except HeldBackError:
        matches.is_partial = True
    for lesson in history.lessons():
        if is_near := loosely.matches(lesson):
            matches.inside_words.add(lesson.id)
        # What matched may be a version of the message other than the one that was labelled.
        if lesson.id in matches.unlabelled or (is_near and matcher.matches(lesson)):
            matches.add(lesson)
    matches.unlabelled -= matches.labelled
    matches.inside_words -= matches.labelled | matches.unlabelled
    return matches


def require_right_to_erase(settings: Settings, transport: Transport) -> None:
    topics = settings.topics
    for topic in filter(transport.describe, (topics.lessons, topics.seen, topics.snapshots)):
        if not transport.may_trim(topic):
            raise StreamnbError(
                f"erasing deletes records of {topic}, and this user may not; grant it the ACL for "
                f"Delete on topic {topic}. Nothing was changed"
            )


def erase(
    settings: Settings, transport: Transport, erasure: Erasure, on_progress: OnProgress
) -> ModelSpec:
    """Returns once the internal topics and every running worker are clean."""
    require_right_to_erase(settings, transport)
    spec = relearn(settings, transport, Request(erasure=erasure), on_progress)
    # The learner deletes these too, but later, and only if it has the right.
    transport.trim(settings.topics.lessons, 0, spec.first_offset)
    _trim_older_snapshots(settings.topics.snapshots, transport, spec)
    assert spec.generation is not None
    _await_seen_rewrite(settings, transport, spec.generation.requests_before)
    # A worker that had not yet heard of the erasure may have stored a message with an erased id.
    erased = History(settings, transport).erased()
    for _ in range(_REWRITES):
        if not _holds_any(settings, transport, erased):
            return spec
        end = transport.offset_ranges(settings.topics.seen)[0].end
        send(settings, transport, [Request(rewrites_seen=True)])
        _await_seen_rewrite(settings, transport, end)
    raise StreamnbError(
        "the model has forgotten them, but a process still writes erased ids to "
        f"{settings.topics.seen}; restart `streamnb serve`, let `train` end, and erase again"
    )


def _await_seen_rewrite(settings: Settings, transport: Transport, offset: int) -> None:
    """Until the seen topic has been written again past this offset, and trimmed there."""
    topic, patience = settings.topics.seen, Patience(settings, "the rest of the erasure is")
    start = max(offset, transport.offset_ranges(topic)[0].start)
    with closing(follow(transport, topic, start)) as polls:
        for records in polls:
            ends = (batches.number_after(batches.COPIES_END, record) for record in records)
            if (cut := max(filter(None, ends), default=0)) > offset:
                transport.trim(topic, 0, cut)
                return
            patience.wait(has_moved=bool(records))


def _holds_any(settings: Settings, transport: Transport, erased: set[int]) -> bool:
    with suppress(OffsetGoneError):  # then a later erasure has written the topic again
        for record in read_stored(transport, settings.topics.seen):
            if any(id_hash(each.id) in erased for each in with_ids(batches.unpack_seen(record))):
                return True
    return False


def _trim_older_snapshots(topic: str, transport: Transport, spec: ModelSpec) -> None:
    from streamnb.service.state.snapshots import chunk_key

    if transport.describe(topic) is None:
        return
    before = transport.offset_ranges(topic)[0].start
    with suppress(OffsetGoneError), closing(read_visible(transport, topic)) as records:
        for record in records:
            if (key := chunk_key(record)) and key.spec >= spec.sequence:
                break
            before = record.offset + 1
    transport.trim(topic, 0, before)
