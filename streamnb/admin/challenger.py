"""A dry run: today's model and a request's, each replayed, and scored on the same recent labels.

Each message is predicted just before the replay first meets it, so neither model has learnt it.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from streamnb.admin.history import History
from streamnb.admin.requests import OnProgress
from streamnb.engine.log.lessons import Answer, Lesson, Served
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.predicting.descriptions import Encode
from streamnb.engine.quality.comparison import Comparison, compare
from streamnb.engine.quality.scores import Labelled, Score
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.renames import renamed
from streamnb.engine.state.replay import replayed
from streamnb.engine.state.specs import next_specs

RECENT_LABELS = 2_000
_LESSONS_A_REPORT = 500

Key = tuple[str, str]  # an id and an output


class _Answer(NamedTuple):
    sequence: int
    label: Answer | None
    confidence: float


def challenge(
    history: History, request: Request, on_progress: OnProgress, encode: Encode | None = None
) -> Comparison | None:
    """None if no label can tell the two apart. `encode` gives the candidate its vectors."""
    today, end = history.spec, max(history.sequence, 1)
    [candidate] = next_specs(today, history.sequence, _last_version(history), [request], 0)
    scores, parted_at = _recent_labels(history, today, candidate)
    if not scores:
        return None
    ids = set(scores)
    before = _answers(history, today, ids, lambda at: on_progress(at / end / 2))
    after = _answers(history, candidate, ids, lambda at: on_progress(0.5 + at / end / 2), encode)
    telling = [id for id in scores if before[id].sequence > parted_at]
    served = [scores[id] for id in telling]

    def as_answered(answers: dict[Key, _Answer]) -> Labelled:
        return Labelled.of(
            [
                replace(score, predicted=answers[id].label, confidence=answers[id].confidence)
                for id, score in zip(telling, served, strict=True)
            ]
        )

    return compare(Labelled.of(served), as_answered(before), as_answered(after))


def _last_version(history: History) -> int:
    """At least the model's version, which each entry raises by one at most."""
    return history.spec.version + history.sequence


def _recent_labels(
    history: History, today: ModelSpec, candidate: ModelSpec
) -> tuple[dict[Key, Score], int]:
    """The latest labels that both specs keep, and the first lesson that only one of them does."""
    latest: OrderedDict[Key, Lesson] = OrderedDict()
    parted_at = 0
    for lesson in history.lessons():
        retracted = today.retracts(lesson), candidate.retracts(lesson)
        if retracted[0] != retracted[1]:
            parted_at = parted_at or lesson.sequence
        held = latest.get(_key(lesson))
        if not any(retracted) and (held is None or lesson.rank >= held.rank):
            latest[_key(lesson)] = replace(lesson, text=None, attributes=None, vector=None)
            if len(latest) > RECENT_LABELS:
                latest.popitem(last=False)
    unserved = Served({}, 0, 0)
    return {
        _key(lesson): Score.of(lesson, lesson.served or unserved, lesson.label)
        for lesson in (renamed(each, today.renames) for each in latest.values())
        if lesson.label is not None
    }, parted_at


def _answers(
    history: History,
    spec: ModelSpec,
    ids: set[Key],
    on_sequence: Callable[[int], None],
    encode: Encode | None = None,
) -> dict[Key, _Answer]:
    answers: dict[Key, _Answer] = {}

    def preview(state: ModelState, lesson: Lesson) -> None:
        if encode and lesson.text:
            lesson.vector = encode(lesson.text)
        if (key := _key(lesson)) in ids and key not in answers:
            features = state.features(*astuple(lesson.content))
            output = state.output(lesson.output, isinstance(lesson.label, tuple))
            answer: Any = output.model.predict(features, 1)
            label = tuple(sorted(answer.labels)) if output.is_tags else answer.label
            answers[key] = _Answer(lesson.sequence, label, answer.confidence)
        if lesson.sequence % _LESSONS_A_REPORT == 0:
            on_sequence(lesson.sequence)

    with replayed(spec, history.records(), allow_gaps=True, preview=preview):
        return answers


def _key(lesson: Lesson) -> Key:
    return lesson.id, lesson.output
