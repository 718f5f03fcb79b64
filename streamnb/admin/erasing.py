"""Finding someone's messages in the internal topics, and having the learner erase them."""

from contextlib import closing, suppress
from dataclasses import dataclass, field

from streamnb.admin.history import History
from streamnb.admin.requests import OnProgress, announcements, relearn
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Label, Lesson
from streamnb.engine.log.seen import Erasure, Request, Seen
from streamnb.engine.log.spec import ModelSpec, id_hash
from streamnb.engine.state.selection import Matcher
from streamnb.errors import StreamnbError
from streamnb.migrations.records import readable
from streamnb.service.io.reading import HeldBackError, read_to_end
from streamnb.service.settings import Settings
from streamnb.service.state.snapshots import chunk_key
from streamnb.transport.base import OffsetGoneError, Transport

_SAMPLES = 20


@dataclass
class Matches:
    labelled: set[str] = field(default_factory=set)
    unlabelled: set[str] = field(default_factory=set)
    samples: dict[str, Label | Lesson | Seen] = field(default_factory=dict)  # the first few, by id
    is_partial: bool = False  # an open transaction hid the end of the seen topic

    def add(self, entry: Label | Lesson | Seen) -> None:
        if entry.id not in self.labelled:
            (self.labelled if isinstance(entry, Lesson) else self.unlabelled).add(entry.id)
        if len(self.samples) < _SAMPLES:
            self.samples.setdefault(entry.id, entry)


def find_matches(
    settings: Settings, transport: Transport, history: History, erasure: Erasure
) -> Matches:
    matcher, matches, erased = Matcher([erasure]), Matches(), history.erased()
    for lesson in filter(matcher.matches, history.lessons()):
        matches.add(lesson)
    try:
        for record in readable(read_to_end(transport, settings.topics.seen)):
            for entry in matcher.among(batches.unpack_seen(record)):
                if id_hash(entry.id) not in erased:
                    matches.add(entry)
    except HeldBackError:
        matches.is_partial = True
    return matches


def require_right_to_erase(settings: Settings, transport: Transport) -> None:
    topics = settings.topics
    for topic in filter(transport.describe, (topics.lessons, topics.snapshots)):
        if not transport.may_trim(topic):
            raise StreamnbError(
                f"erasing deletes records of {topic}, and this user may not; grant it the ACL for "
                f"Delete on topic {topic}. Nothing was changed"
            )


def erase(
    settings: Settings, transport: Transport, erasure: Erasure, on_progress: OnProgress
) -> ModelSpec:
    """Returns once the log, the snapshots and every running worker are clean."""
    require_right_to_erase(settings, transport)
    spec = relearn(settings, transport, Request(erasure=erasure), on_progress)
    # The learner deletes these too, but later, and only if it has the right.
    transport.trim(settings.topics.lessons, 0, spec.first_offset)
    _trim_older_snapshots(settings.topics.snapshots, transport, spec)
    return spec


def feedback_window_ms(settings: Settings, transport: Transport) -> int:
    """The longest of the running workers', any of which may become the learner; 0 if none runs."""
    announced = announcements(settings, transport)
    members = (announced.get(member.member_id) for member in transport.members(settings.name))
    return max((each.feedback_window_ms for each in members if each), default=0)


def _trim_older_snapshots(topic: str, transport: Transport, spec: ModelSpec) -> None:
    if transport.describe(topic) is None:
        return
    before = transport.offset_ranges(topic)[0].start
    with (
        suppress(HeldBackError, OffsetGoneError),
        closing(read_to_end(transport, topic)) as records,
    ):
        for record in records:
            if (key := chunk_key(record)) and key.spec >= spec.sequence:
                break
            before = record.offset + 1
    transport.trim(topic, 0, before)
