"""Scores each served prediction against its label, reports drift, and fades the model after it.

Like the model, this follows from the lessons log alone.
"""

from itertools import filterfalse
from typing import Any
from zlib import crc32

import msgspec

from streamnb.engine.log.lessons import LEARNT, Answer, Effect, Lesson, Served, Tags, names_in
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.quality.scoreboard import SavedScoreboard, Scoreboard
from streamnb.engine.state.ledger import LabelState
from streamnb.model.fading import ErrorDrift
from streamnb.model.features import Features
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.tags import TagModel

# Answers to the rows of `train` before this one say little of the model that they make.
_FIRST_TELLING_ROW = 100


class LessonStep(msgspec.Struct, gc=False):
    """A lesson on its way to one output's model and scoreboard."""

    lesson: Lesson
    effect: Effect
    features: Features
    version: int  # the model's, before it
    state: LabelState | None  # the id's, which keeps the model's receipt
    is_new: bool  # it teaches a class, a tag or a tenant that has no example yet
    tried: Served | None = None  # for a row of `train`, the model's answer just before it


class SavedScoring(msgspec.Struct):
    scoreboard: SavedScoreboard
    drift: dict[str, Any]
    drift_events: int
    last_drift_time: int | None
    has_retracted: bool


class Scoring:
    def __init__(
        self,
        spec: ModelSpec,
        model: NaiveBayes | TagModel,
        window: int,
        saved: SavedScoring | None = None,
    ) -> None:
        self.scoreboard = Scoreboard(window, saved.scoreboard if saved else None)
        self.drift_events = saved.drift_events if saved else 0
        self.last_drift_time = saved.last_drift_time if saved else None
        self._spec = spec
        self._model: Any = model
        self._drift = ErrorDrift.restore(saved.drift) if saved else ErrorDrift()
        self._fades = spec.settings.fade_on_drift and spec.settings.model == "adaptive"
        self._has_retracted = saved.has_retracted if saved else False

    def watch(self, step: LessonStep, examples: int) -> None:
        """The part that needs the model as it is just before the lesson."""
        lesson, effect = step.lesson, step.effect
        if step.is_new:
            for name in filterfalse(self._model.knows, names_in(lesson.label)):
                self.scoreboard.note_class(name, step.version)
        if effect.truth is not None and lesson.served:
            self._watch_for_fading(lesson, lesson.served, effect.truth, step.features)
        elif effect.outcome == "retracted":
            self._has_retracted = True
        elif effect.outcome == "learned" and lesson.origin == "train" and not lesson.by_teacher:
            step.tried = self._try(step.features, step.version)
            step.tried.guess |= examples < _FIRST_TELLING_ROW

    def score(self, step: LessonStep) -> None:
        """The part that only the scoreboard needs, once `watch` has had the step."""
        lesson, board, label = step.lesson, self.scoreboard, step.effect.truth
        if lesson.by_teacher:
            return
        if label is None:
            label = self._score_without_truth(step)
        if label is not None and lesson.served:
            board.enter(lesson, lesson.served, label, step.version)
            if lesson.served.audit_share and board.errors_have_risen():
                self._note_drift(lesson)

    def snapshot(self) -> SavedScoring:
        return SavedScoring(
            self.scoreboard.snapshot(),
            self._drift.snapshot(),
            self.drift_events,
            self.last_drift_time,
            self._has_retracted,
        )

    def _score_without_truth(self, step: LessonStep) -> Answer | None:
        """For a lesson that gives no first score. Returns the label for a revised one, if any."""
        lesson, board = step.lesson, self.scoreboard
        if step.tried and lesson.label is not None:
            board.enter_history(lesson, step.tried, lesson.label)
        elif step.effect.outcome in (*LEARNT, "taken_back"):
            if lesson.label is None or not lesson.served:
                board.remove(lesson.id)
            elif not lesson.deferred or lesson.id in board:
                return lesson.label
        return None

    def _try(self, features: Features, version: int) -> Served:
        """What the model would serve now."""
        answer, is_tags = self._model.predict(features, 1), isinstance(self._model, TagModel)
        served = Served(answer.probabilities, answer.classes, version)
        served.guess = answer.classes < (1 if is_tags else 2) or not answer.recognised
        served.unfamiliar = answer.unfamiliar
        if is_tags:
            served.tags, served.tags_confidence = tuple(sorted(answer.labels)), answer.confidence
        return served

    def _watch_for_fading(
        self, lesson: Lesson, served: Served, truth: Answer, features: Features
    ) -> None:
        """Only an id's first score counts here, so a correction is no second error."""
        model, (predicted, confidence) = self._model, served.top()
        wrong = predicted != truth
        if lesson.by_teacher:
            self.scoreboard.agreement.append(not wrong)
        if self._has_retracted and served.version < self._spec.version:
            # Errors that retracted lessons caused are no reason to fade the counts that remain.
            wrong = model.answer(features) != truth
        mended = wrong and model.answer(features) == truth
        if not isinstance(truth, str):
            truth = _one_of(truth, lesson.id)
        elif wrong and model.is_dissent(features, truth):
            return
        factor = self._drift.observe(wrong, mended, truth, confidence, served.uncertain)
        if factor is None:
            return
        # Under an audit the labels are no fair sample, so the scoreboard reports drift instead.
        if self._drift.began_incident and (lesson.by_teacher or not served.audit_share):
            self._note_drift(lesson)
        if self._fades and factor < 1:
            self._model.fade(factor)

    def _note_drift(self, lesson: Lesson) -> None:
        self.drift_events += 1
        self.last_drift_time = max(lesson.time, self.last_drift_time or 0)


def _one_of(tags: Tags, id: str) -> str:
    """Errors are compared with the same class's earlier ones, but a set of tags seldom recurs.

    So one of them stands for it. Taking the first would make a streak of a tag that always applies.
    """
    return tags[crc32(id.encode()) % len(tags)] if tags else ""
