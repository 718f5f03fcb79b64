"""Scores each served prediction against its label, reports drift, and fades the model after it.

Like the model, this follows from the lessons log alone.
"""

from typing import Any
from zlib import crc32

import msgspec

from streamnb.engine.log.lessons import Answer, Effect, Lesson, Served, Tags, names_in
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.quality.scoreboard import SavedScoreboard, Scoreboard
from streamnb.model.fading import ErrorDrift
from streamnb.model.features import Features
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.tags import TagModel

# Answers to the rows of `train` before this one say little of the model that they make.
_FIRST_TELLING_ROW = 100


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

    def note(
        self, lesson: Lesson, effect: Effect, features: Features, version: int, examples: int
    ) -> None:
        """Call this for every lesson, before the model, as it is then, learns it."""
        label, truth = lesson.label, effect.truth
        is_learnt = effect.outcome in ("learned", "corrected")
        if effect.outcome == "retracted":
            self._has_retracted = True
        for name in names_in(label) if is_learnt else ():
            if not self._model.knows(name):
                self.scoreboard.note_class(name, version)
        if truth is not None and lesson.served:
            if lesson.by_teacher:
                self.scoreboard.agreement.append(lesson.served.answer == truth)
            else:
                self._score(lesson, lesson.served, truth, version)
            self._watch_for_fading(lesson, lesson.served, truth, features)
        elif (
            effect.outcome == "learned"
            and label is not None
            and lesson.origin == "train"
            and not lesson.by_teacher
        ):
            self._score_history(lesson, label, features, version, examples)
        elif (is_learnt or effect.outcome == "taken_back") and not lesson.by_teacher:
            self._revise_score(lesson, label, version)

    def snapshot(self) -> SavedScoring:
        return SavedScoring(
            self.scoreboard.snapshot(),
            self._drift.snapshot(),
            self.drift_events,
            self.last_drift_time,
            self._has_retracted,
        )

    def _score(self, lesson: Lesson, served: Served, label: Answer, version: int) -> None:
        self.scoreboard.enter(lesson, served, label, version)
        if served.audit_share and self.scoreboard.errors_have_risen():
            self._note_drift(lesson)

    def _score_history(
        self, lesson: Lesson, label: Answer, features: Features, version: int, examples: int
    ) -> None:
        served = self._answer(features, version)
        served.guess |= examples < _FIRST_TELLING_ROW
        self.scoreboard.enter_history(lesson, served, label)

    def _answer(self, features: Features, version: int = 0) -> Served:
        """What the model would answer now."""
        answer, is_tags = self._model.predict(features, 1), isinstance(self._model, TagModel)
        served = Served(answer.probabilities, answer.classes, version)
        served.guess = answer.classes < (1 if is_tags else 2) or not answer.recognised
        served.unfamiliar = answer.unfamiliar
        if is_tags:
            served.tags, served.tags_confidence = tuple(sorted(answer.labels)), answer.confidence
        return served

    def _revise_score(self, lesson: Lesson, label: Answer | None, version: int) -> None:
        """The lesson has changed its id's label."""
        if label is None or not lesson.served:
            self.scoreboard.remove(lesson.id)
        elif not lesson.deferred or lesson.id in self.scoreboard:
            self._score(lesson, lesson.served, label, version)

    def _watch_for_fading(
        self, lesson: Lesson, served: Served, truth: Answer, features: Features
    ) -> None:
        """Only an id's first score counts here, so a correction is no second error."""
        wrong = served.answer != truth
        if self._has_retracted and served.version < self._spec.version:
            # Errors that retracted lessons caused are no reason to fade the counts that remain.
            wrong = self._answer(features).answer != truth
        if wrong and isinstance(truth, str) and self._model.is_dissent(features, truth):
            return
        factor = self._drift.observe(
            wrong,
            mended=wrong and self._answer(features).answer == truth,
            truth=truth if isinstance(truth, str) else _one_of(truth, lesson.id),
            predicted=served.label,
            confidence=served.confidence,
            uncertain=served.uncertain,
        )
        if factor is None:
            return
        # Under an audit the labels are no fair sample, so the scoreboard reports drift instead.
        if self._drift.began_incident and (lesson.by_teacher or not served.audit_share):
            self._note_drift(lesson)
        if self._fades and factor < 1:
            self._model.fade(factor)

    def _note_drift(self, lesson: Lesson) -> None:
        self.drift_events += 1
        self.last_drift_time = lesson.time


def _one_of(tags: Tags, id: str) -> str:
    """Errors are compared with the same class's earlier ones, but a set of tags seldom recurs.

    So one of them stands for it. Taking the first would make a streak of a tag that always applies.
    """
    return tags[crc32(id.encode()) % len(tags)] if tags else ""
