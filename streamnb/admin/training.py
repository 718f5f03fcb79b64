"""`train`: hands labelled rows to a running learner, and waits until they are learnt."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from streamnb.admin.requests import OnProgress, Patience, send
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Label, Outcome
from streamnb.engine.log.seen import ForwardedLabel
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.records.examples import Example
from streamnb.service.io.reading import HeldBackError, read_stored, read_to_end
from streamnb.service.settings import Settings
from streamnb.transport.base import OffsetGoneError, Transport


class TrainingRow(NamedTuple):
    number: int  # its place in the file: of two rows with one id, the later stands
    example: Example
    time: int | None = None  # when its label was given, if that is known


class Trained(NamedTuple):
    rows: int
    refusals: Counter[str]  # rows that were dead-lettered, by reason
    # What the others did. It is short of some if the log was rewritten meanwhile.
    outcomes: Counter[Outcome]

    @property
    def refused(self) -> int:
        return self.refusals.total()


def train(
    settings: Settings,
    transport: Transport,
    spec: ModelSpec,
    rows: Iterable[TrainingRow],
    on_progress: OnProgress,
) -> Trained:
    """Teach rows in the order given, and wait until they are learnt."""
    topics = settings.topics
    start, lessons = (transport.offset_ranges(t)[0].end for t in (topics.seen, topics.lessons))
    dead_letters = {p: span.end for p, span in transport.offset_ranges(topics.dead_letters).items()}
    now = round(time.time() * 1000)
    sent = send(settings, transport, (_forwarded(row, spec, now) for row in rows))
    end = transport.offset_ranges(topics.seen)[0].end
    patience, reached = Patience(settings, f"the {sent} rows are"), start
    while sent and reached < end:
        committed = (transport.committed(settings.learner_group, topics.seen, [0]) or {}).get(0, 0)
        patience.wait(has_moved=committed > reached)
        reached = max(reached, committed)
        on_progress(min(1.0, (reached - start) / (end - start)))
    return Trained(
        sent,
        _refusals(transport, topics.dead_letters, dead_letters),
        _outcomes(transport, topics.lessons, lessons, now),
    )


def _forwarded(row: TrainingRow, spec: ModelSpec, now: int) -> ForwardedLabel:
    example = row.example
    label = Label(example.id, example.label, "train", now, 0, row.number, example.text or "")
    label.attributes = dict(example.attributes) if example.attributes else None
    label.source, label.author = example.source or "train", example.author
    # Rank goes by `now`, so the row's own time has no say in which label stands.
    # Databases write 1970 or the year 1 for a time that they do not know.
    label.given_at = row.time if 0 < (row.time or 0) < now else None
    label.vector = None if spec.encoder else example.vector
    return ForwardedLabel(label)


def _refusals(transport: Transport, topic: str, starts: dict[int, int]) -> Counter[str]:
    reasons: Counter[str] = Counter()
    with suppress(HeldBackError):
        for record in read_to_end(transport, topic, starts):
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
