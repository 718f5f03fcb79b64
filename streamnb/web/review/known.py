"""The latest labels, as far as this process has heard, and the questions that they leave open."""

from collections import OrderedDict
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.admin.live.holders import may_join
from streamnb.engine.log.lessons import (
    FIRST,
    TEACHER_PREFIX,
    TEACHER_TIER,
    TRUSTED_TIER,
    Answer,
    Label,
    Lesson,
    Rank,
    Served,
)
from streamnb.engine.log.seen import Seen
from streamnb.engine.quality.certainty import is_audited

# Accuracy rests on people's labels alone, so they check this share of a teacher's answers.
TEACHER_CHECK_SHARE = 0.1
_REMEMBERED_IDS = 50_000
_NOT_SERVED = {FIRST: Served({}, 0, 0, uncertain=True)}


class Given(NamedTuple):
    rank: Rank
    label: Answer | None
    source: str | None
    tenant: str | None

    @property
    def by_teacher(self) -> bool:
        return self.rank[0] == TEACHER_TIER

    @property
    def settles(self) -> bool:
        """Whether an answer from the page would overwrite a person's."""
        return self.label is not None and self.rank[0] > TEACHER_TIER


class KnownLabels:
    def __init__(self, outputs: Collection[str]) -> None:
        """Only these outputs are asked about."""
        self._outputs = outputs
        self._by_id: OrderedDict[str, dict[str, Given]] = OrderedDict()

    def of(self, id: str) -> dict[str, Given]:
        """By output."""
        return self._by_id.get(id, {})

    def foreseen(self, label: Label, output: str) -> Lesson:
        """As the learner will rank it. Only the log tells which sources the learner trusts."""
        lesson, held = label.lesson(output, label.answers[output]), self.of(label.id).get(output)
        lesson.by_teacher = (label.source or "").startswith(TEACHER_PREFIX)
        if held and held.source == label.source and label.origin == "feedback":
            lesson.trusted = held.rank[0] == TRUSTED_TIER
        return lesson

    def drop_intruders(self, message: Seen) -> None:
        """Another tenant's labels may have come before it."""
        if held := self.of(message.id):
            self._by_id[message.id] = {k: v for k, v in held.items() if may_join(v.tenant, message)}

    def note(self, lesson: Lesson) -> bool:
        """False if a label that outranks it is known."""
        given, held = (
            Given(lesson.rank, lesson.label, lesson.source, lesson.tenant),
            self.of(lesson.id),
        )
        if lesson.output in held and given.rank < held[lesson.output].rank:
            return False
        self._by_id[lesson.id] = held | {lesson.output: given}
        self._by_id.move_to_end(lesson.id)
        if len(self._by_id) > _REMEMBERED_IDS:
            self._by_id.popitem(last=False)
        return True

    def open_questions(self, message: Seen) -> dict[str, Served]:
        """What was served for each output that a person should still label."""
        asked = {name: each for name, each in questions(message).items() if name in self._outputs}
        if not (labels := self.of(message.id)):
            return asked
        is_checked = is_audited(f"teacher/{message.id}", TEACHER_CHECK_SHARE)
        return {
            output: served
            for output, served in asked.items()
            if (given := labels.get(output)) is None
            or given.label is None
            or (given.by_teacher and (served.audit or is_checked))
        }


def questions(message: Seen) -> dict[str, Served]:
    """The outputs that need a person. Of a message that needs nobody, all are asked."""
    served = message.latest or _NOT_SERVED
    return {name: each for name, each in served.items() if each.uncertain or each.audit} or served


def counts(lesson: Lesson, spec_sequence: int) -> bool:
    """False if the learner set it aside, or it only assumes what a person was to be asked."""
    served, outcome = lesson.served, lesson.effect and lesson.effect.outcome
    if lesson.origin == "assumed" and served and (served.uncertain or served.audit):
        return False
    # What outranked a stale lesson under an earlier spec may since have been retracted.
    return outcome != "refused" and (outcome != "stale" or lesson.sequence < spec_sequence)


def with_output(message: Seen, output: str, served: Served) -> Seen:
    if output == FIRST:
        return replace(message, served=served)
    return replace(message, others=(message.others or {}) | {output: served})
