"""`train`: hands labelled rows to the learner, and if one is running, waits for it to learn."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from streamnb.admin.history import History
from streamnb.admin.requests import OnProgress, Patience, require_taken_over, send
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Label, Outcome
from streamnb.engine.log.seen import ForwardedLabel
from streamnb.engine.log.spec import ModelSpec, id_hash
from streamnb.engine.records.examples import Example
from streamnb.service.io.reading import read_stored, read_visible
from streamnb.service.io.topics import prepare_input
from streamnb.service.settings import Settings
from streamnb.transport.base import OffsetGoneError, Transport

# A worker that was started a moment ago has this long to show itself.
_WAIT_FOR_A_WORKER, _WAIT_FOR_THE_FIRST_WORKER = 4.0, 20.0


class TrainingRow(NamedTuple):
    number: int  # its place in the file: of two rows with one id, the later stands
    example: Example
    time: int | None = None  # when its label was given, if that is known
    column: str | None = None  # as in `Label`


class Trained(NamedTuple):
    rows: int
    refusals: Counter[str]  # rows that were dead-lettered, by reason
    # What the others did. It is short of some if the log was rewritten meanwhile.
    outcomes: Counter[Outcome]
    labels: int  # in the rows that were sent
    is_waiting: bool = False  # no worker is running, so the rows are still to be learnt

    @property
    def refused(self) -> int:
        return self.refusals.total()


class Target(NamedTuple):
    """What `train` must know of the name."""

    spec: ModelSpec | None  # None if no worker has run, and so the first one's settings will hold
    erased: set[int]


def target_of(settings: Settings, transport: Transport) -> Target:
    if transport.describe(settings.topics.lessons) is None:
        return Target(None, set())
    if not (history := History(settings, transport)).has_spec:
        return Target(None, set())
    require_taken_over(settings, history.spec)
    return Target(history.spec, history.erased())


def train(
    settings: Settings,
    transport: Transport,
    target: Target,
    rows: Iterable[TrainingRow],
    on_progress: OnProgress,
) -> Trained:
    """Teach rows in the order given."""
    topics, refusals = settings.topics, Counter[str]()
    if transport.describe(topics.seen) is None:
        prepare_input(settings, transport, topics.seen)
    start, lessons, dead_letters = (
        _ends(transport, topic) for topic in (topics.seen, topics.lessons, topics.dead_letters)
    )
    now, labels = round(time.time() * 1000), 0

    def entries() -> Iterator[ForwardedLabel]:
        nonlocal labels
        for row in rows:
            if target.erased and id_hash(row.example.id) in target.erased:
                refusals["erased"] += 1  # here, so that its text reaches no topic
            else:
                entry = _forwarded(row, now)
                labels += len(entry.label.answers)
                yield entry

    sent = send(settings, transport, entries())
    total = sent + refusals.total()
    if not sent or not _await_learner(settings, transport, target, start[0], sent, on_progress):
        return Trained(total, refusals, Counter(), labels, is_waiting=sent > 0)
    refusals += _refusals(transport, topics.dead_letters, dead_letters)
    outcomes = _outcomes(transport, topics.lessons, lessons.get(0, 0), now)
    return Trained(total, refusals, outcomes, labels)


def _ends(transport: Transport, topic: str) -> dict[int, int]:
    ranges = transport.offset_ranges(topic) if transport.describe(topic) else {}
    return {partition: held.end for partition, held in ranges.items()}


def _await_learner(
    settings: Settings,
    transport: Transport,
    target: Target,
    start: int,
    sent: int,
    on_progress: OnProgress,
) -> bool:
    """True once all that was sent is learnt, and False if there is no worker to learn it."""
    topics, began = settings.topics, time.monotonic()
    end, reached = transport.offset_ranges(topics.seen)[0].end, start
    patience = Patience(settings, f"the {sent} rows are")
    while reached < end:
        waited = time.monotonic() - began
        if waited > _WAIT_FOR_A_WORKER and not transport.members(settings.learner_group):
            # A name's first worker makes the topics, and compiles the model before it joins.
            is_starting = target.spec is None and transport.describe(topics.positions)
            if not is_starting or waited > _WAIT_FOR_THE_FIRST_WORKER:
                return False
        committed = (transport.committed(settings.learner_group, topics.seen, [0]) or {}).get(0, 0)
        patience.wait(has_moved=committed > reached)
        reached = max(reached, committed)
        on_progress(min(1.0, (reached - start) / (end - start)))
    return True


def _forwarded(row: TrainingRow, now: int) -> ForwardedLabel:
    example = row.example
    label = Label(example.id, example.label, "train", now, 0, row.number, example.text or "")
    label.attributes = dict(example.attributes) if example.attributes else None
    label.source, label.author = example.source or "train", example.author
    # Rank goes by `now`, so the row's own time has no say in which label stands.
    # Databases write 1970 or the year 1 for a time that they do not know.
    label.given_at = row.time if 0 < (row.time or 0) < now else None
    label.vector, label.tenant, label.column = example.vector, example.tenant, row.column
    label.outputs, label.skips_first = example.outputs, example.label is None
    return ForwardedLabel(label)


def _refusals(transport: Transport, topic: str, starts: dict[int, int]) -> Counter[str]:
    reasons: Counter[str] = Counter()
    for record in read_visible(transport, topic, starts):
        headers = dict(record.headers or ())
        if headers.get("streamnb.topic") == b"train":
            reasons[(headers["streamnb.reason"] or b"").decode()] += 1
    return reasons


def _outcomes(transport: Transport, topic: str, start: int, now: int) -> Counter[Outcome]:
    outcomes: Counter[Outcome] = Counter()
    with suppress(OffsetGoneError):
        for record in read_stored(transport, topic, start):
            outcomes.update(
                lesson.effect.outcome
                for lesson in batches.unpack_lessons(record)
                if lesson.effect and (lesson.origin, lesson.time) == ("train", now)
            )
    return outcomes
