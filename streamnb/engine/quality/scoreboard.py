"""The latest scores, by id. They are reported and they set the thresholds, but never fade a model.

A scoreboard is a pure function of the lessons log, so it survives a restart or a takeover. It only
keeps scores: figures are worked out from them when somebody asks.
"""

from collections import OrderedDict, deque
from collections.abc import Iterable, Sequence
from itertools import islice

import msgspec
import numpy as np

from streamnb.engine.log.lessons import Answer, Lesson, Served, names_in
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.quality.changes import LEAST_VARIANCE, clearest_change
from streamnb.engine.quality.report import Report
from streamnb.engine.quality.sampling import audit_weights
from streamnb.engine.quality.scores import HISTORY, TRAFFIC_WINDOW, Labelled, Score

# How many scores are kept for the thresholds.
_EVIDENCE = 5_000
# This many rows of history are evidence too. Each live label takes the place of some of them.
_HISTORY, _ROWS_A_LIVE_LABEL = 2_000, 2

_DRIFT_WINDOW, _DRIFT_INTERVAL = 2_000, 100
_LEAST_RISE = 0.05


class SavedScoreboard(msgspec.Struct):
    scores: dict[str, Score]
    count: int
    steady_from: int = 0
    checked_at: int = 0
    history: dict[str, Score] = {}
    first_labelled_at: dict[str, int] = {}
    agreement: list[bool] = []


class Scoreboard:
    def __init__(self, window: int, saved: SavedScoreboard | None = None) -> None:
        saved = saved or SavedScoreboard({}, 0)
        self._window = window
        # These two start from zero in each process, and tell a reader when to look again.
        self.changes = 0
        self.excess_errors = 0.0  # beyond those that the confidences implied
        self._count = saved.count  # of all the scores ever entered
        self._capacity = max(window, _EVIDENCE)
        self._scores, self._history = OrderedDict(saved.scores), OrderedDict(saved.history)
        self._first_labelled_at = dict(saved.first_labelled_at)  # each class's first version
        # Whether the latest predictions that a teacher labelled had its answer.
        self.agreement = deque(saved.agreement, window)
        self._steady_from = saved.steady_from  # the number of the first score since a change
        self._checked_at = saved.checked_at
        self._listed: Sequence[Score] = ()
        self._listed_at = -1

    def __contains__(self, id: str) -> bool:
        return id in self._scores

    def latest(self) -> Sequence[Score]:
        """All that a report needs, oldest first. A worker asks at every turn of its loop."""
        if self._listed_at != self.changes:
            self._listed = _latest(self._scores, max(self._window, TRAFFIC_WINDOW))
            self._listed_at = self.changes
        return self._listed

    def report(self, served: Iterable[Served], thresholds: Thresholds | None) -> Report:
        """It holds copies, so another thread may read it."""
        agreed = sum(self.agreement) / len(self.agreement) if self.agreement else None
        return Report(
            self.latest(), tuple(served), thresholds or Thresholds(), self._window, agreed
        )

    def evidence(self) -> list[Score]:
        """What thresholds rest on: history, and then live labels.

        Errors from before their true class was known say nothing of the model now. Only the first
        of each class stays, to stand for the classes that are yet to come.
        """
        rows = max(0, _HISTORY - _ROWS_A_LIVE_LABEL * len(self._scores))
        scores = _latest(self._history, rows) + _latest(self._scores, _EVIDENCE)
        first = self._first_labelled_at.get
        newest = max(self._first_labelled_at.values(), default=-1)
        return [
            s
            for s in scores
            if s.version > newest
            or not any(s.version <= first(name, -1) < s.labelled_at for name in names_in(s.label))
        ]

    def note_class(self, label: str, version: int) -> None:
        """The model at this version is about to learn its first message of the class."""
        self._first_labelled_at[label] = version

    def enter(self, lesson: Lesson, served: Served, label: Answer, version: int) -> None:
        """Score the id's prediction, in place of any score that it had."""
        held = self._scores.get(lesson.id)
        # A correction that comes after its score has left the window counts as a recent score.
        # Otherwise a stream whose corrections are slow would always look perfect.
        if held and held.number > self._count - self._window:
            number = held.number
        else:
            if held:
                del self._scores[lesson.id]
                newest = next(reversed(self._scores.values()), held)
                served = msgspec.structs.replace(served, version=newest.version)
            number = self._count = self._count + 1
        score = self._scores[lesson.id] = Score.of(lesson, served, label, number, version)
        self.changes += 1
        self.excess_errors += score.confidence - (score.predicted == label)
        if len(self._scores) > self._capacity:
            self._scores.popitem(last=False)

    def enter_history(self, lesson: Lesson, answer: Served, label: Answer) -> None:
        """Score what the model would have answered, just before it learns a row of `train`."""
        score = Score.of(lesson, answer, label)
        self._history[lesson.id] = msgspec.structs.replace(score, kind=HISTORY)
        self.changes += 1
        if len(self._history) > _HISTORY:
            self._history.popitem(last=False)

    def remove(self, id: str) -> None:
        for scores in (self._scores, self._history):
            self.changes += scores.pop(id, None) is not None

    def errors_have_risen(self) -> bool:
        """Among all messages, as the audit shows them. Ask after each new score."""
        if self._count < self._checked_at + _DRIFT_INTERVAL:
            return False
        self._checked_at = self._count
        scores = _latest(self._scores, min(self._count - self._steady_from + 1, _DRIFT_WINDOW))
        labels = Labelled.of(scores)
        weights = audit_weights(labels)
        used = np.flatnonzero(weights)
        right, weights = labels.right[used].astype(float), weights[used]
        variance = max(float(labels.right.var()), LEAST_VARIANCE)
        if (change := clearest_change(right, weights, variance)) is None:
            return False
        self._steady_from = scores[used[change]].number
        before = np.average(right[:change], weights=weights[:change])
        return bool(before - np.average(right[change:], weights=weights[change:]) >= _LEAST_RISE)

    def snapshot(self) -> SavedScoreboard:
        return SavedScoreboard(
            dict(self._scores),
            self._count,
            self._steady_from,
            self._checked_at,
            dict(self._history),
            dict(self._first_labelled_at),
            list(self.agreement),
        )


def _latest(scores: OrderedDict[str, Score], count: int) -> list[Score]:
    return list(islice(reversed(scores.values()), count))[::-1]
