"""The advertised loop with no broker: the service's engine, its review queue, and a person."""

import random
from contextlib import AbstractContextManager
from typing import NamedTuple

from benchmarks.datasets import Rows
from streamnb.engine.log.lessons import Label
from streamnb.engine.log.seen import Seen
from streamnb.engine.offline import OfflineService
from streamnb.engine.predicting.prediction import Prediction
from streamnb.engine.quality.certainty import targets
from streamnb.engine.quality.report import Report
from streamnb.engine.records.examples import Example
from streamnb.model.settings import ModelSettings
from streamnb.service.settings import Settings
from streamnb.web.review.queue import ReviewQueue

_ANSWERS_A_REQUEST = 10


class Outcome(NamedTuple):
    prediction: Prediction
    truth: str

    @property
    def right(self) -> bool:
        return self.prediction.label == self.truth


class Loop(AbstractContextManager):
    """Each run has other ids, and so another audit, and other random picks from the queue."""

    def __init__(self, run: int = 0, encode=None, **settings) -> None:
        self._settings = Settings(**settings).engine
        self._service = OfflineService(self._settings, ModelSettings(), encode)
        self._queue = ReviewQueue(self._settings, lambda: 0, seed=run)
        self._chance = random.Random(run)
        self._truths: dict[str, str] = {}

    def __exit__(self, *_) -> None:
        self._service.close()

    @property
    def report(self) -> Report:
        return self._service.learner.report()

    def train(self, rows: Rows) -> None:
        for text, label in rows:
            self._service.train(Example(self._new_id(), text, label=label))

    def teach(self, rows: Rows) -> None:
        """As feedback with its own text, which is learnt but is no evidence."""
        for text, label in rows:
            self._service.label(self._new_id(), label, text)

    def serve(self, rows: Rows, *, queued: bool = True) -> list[Outcome]:
        outcomes = []
        for text, truth in rows:
            id = self._new_id()
            outcomes.append(Outcome(self._service.predict(Example(id, text))[1], truth))
            if queued:
                self._truths[id] = truth
                self._queue.add([Seen(id, 0, text, self._service.learner.finders[""].traffic[-1])])
        return outcomes

    def label(self, outcome: Outcome) -> bool:
        """True if the label showed drift."""
        return self._service.label(outcome.prediction.id, outcome.truth).drift_events.total() > 0

    def label_those_asked_for(self, outcomes: list[Outcome]) -> None:
        for each in outcomes:
            if each.prediction.uncertain or each.prediction.audit:
                self.label(each)

    def review(self, count: int) -> None:
        """A person answers this many messages from the queue."""
        state, settings = self._service.learner.state, self._settings
        selective = bool(targets(settings.targets) or settings.min_confidence)
        for done in range(0, count, _ANSWERS_A_REQUEST):
            wanted = min(_ANSWERS_A_REQUEST, count - done)
            offered = self._queue.choose(state, wanted, selective=selective, holder="person")
            ids = [each.id for each in offered]
            for id in ids:
                self._service.label(id, self._truths[id])
            self._queue.note_answers(Label(id, self._truths[id], "feedback", 0, 0, 0) for id in ids)

    def _new_id(self) -> str:
        return f"{self._chance.getrandbits(64):x}"


def accuracy(outcomes: list[Outcome]) -> float:
    """With no predictions, none is wrong."""
    return sum(each.right for each in outcomes) / len(outcomes) if outcomes else 1.0


def certain(outcomes: list[Outcome]) -> list[Outcome]:
    return [each for each in outcomes if not each.prediction.uncertain]


def precision_and_coverage(outcomes: list[Outcome]) -> tuple[float, float]:
    return accuracy(certain(outcomes)), len(certain(outcomes)) / len(outcomes)
