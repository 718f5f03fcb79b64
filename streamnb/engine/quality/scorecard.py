"""Scores of served predictions against their labels. A null prediction is wrong.

Tags are right only as a whole, but precision, recall and F1 are those of each tag.
A score's weight is the number of messages that it stands for, and every figure is weighted.
"""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from streamnb.engine.log.lessons import Answer, names_in

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from streamnb.engine.quality.scores import Floats

CALIBRATION_BINS = 15
_SMALLEST_PROBABILITY = 1e-15


class ClassScore(NamedTuple):
    label: str
    support: float
    precision: float
    recall: float
    f1: float


class Confusion(NamedTuple):
    label: str
    predicted: str | None
    times: float


class CalibrationBin(NamedTuple):
    confidence: float
    accuracy: float
    size: float


class Tradeoff(NamedTuple):
    confidence: Floats
    coverage: Floats
    precision: Floats


def tradeoff(confidences: ArrayLike, chances: ArrayLike) -> Tradeoff:
    """What each fixed threshold would give, highest first. An outcome is a chance of 0 or 1."""
    import numpy as np  # here, so that `--help` does not load it

    order = np.argsort(-np.asarray(confidences))
    confidence = np.asarray(confidences)[order]
    hits = np.cumsum(np.asarray(chances)[order], dtype=float)
    ends = np.flatnonzero(np.append(confidence[1:] < confidence[:-1], True))
    return Tradeoff(confidence[ends], (ends + 1) / len(order), hits[ends] / (ends + 1))


def spelt(answer: Answer) -> str:
    return ", ".join(names_in(answer))


class Scorecard:
    def __init__(self) -> None:
        self.rows = 0
        self.drift_events: list[int] = []
        self.pairs: dict[tuple[Answer, Answer | None], float] = {}
        # For the curves: each scored row's number, counted from 1, its confidence and its outcome.
        self.scored_rows = array("Q")
        self.confidences = array("d")
        self.outcomes = bytearray()
        self._loss = 0.0
        self._certain = self._certain_hits = 0.0
        self._bin_sizes: list[float] = [0] * CALIBRATION_BINS
        self._bin_hits: list[float] = [0] * CALIBRATION_BINS
        self._bin_confidence = [0.0] * CALIBRATION_BINS

    def score(
        self,
        row: int,
        label: Answer,
        predicted: Answer | None,
        confidence: float,
        probability: float,
        *,
        certain: bool = True,
        weight: float = 1,
    ) -> None:
        """`probability` is what the prediction gave the true label."""
        right = predicted == label
        self.pairs[label, predicted] = self.pairs.get((label, predicted), 0) + weight
        self.scored_rows.append(row)
        self.confidences.append(confidence)
        self.outcomes.append(right)
        self._loss -= weight * math.log(max(probability, _SMALLEST_PROBABILITY))
        self._certain += weight * certain
        self._certain_hits += weight * (certain and right)
        at = min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        self._bin_sizes[at] += weight
        self._bin_hits[at] += weight * right
        self._bin_confidence[at] += weight * confidence

    @property
    def scored(self) -> int:
        return len(self.outcomes)

    @property
    def weight(self) -> float:
        return sum(self._bin_sizes)

    @property
    def accuracy(self) -> float:
        return sum(self._bin_hits) / self.weight

    @property
    def coverage(self) -> float:
        return self._certain / self.weight

    @property
    def certain_accuracy(self) -> float | None:
        return self._certain_hits / self._certain if self._certain else None

    def tradeoff(self) -> Tradeoff:
        """It ignores weights."""
        return tradeoff(self.confidences, self.outcomes)

    @property
    def majority_baseline(self) -> float:
        """The accuracy of always answering the commonest label."""
        support: dict[Answer, float] = defaultdict(int)
        for (label, _), times in self.pairs.items():
            support[label] += times
        return max(support.values()) / self.weight

    @property
    def micro_f1(self) -> float:
        """Where no tag applied and none was chosen, this and `macro_f1` are 1."""
        support, answered, hits = (sum(each.values()) for each in self._tallies())
        return 2 * hits / (support + answered) if support + answered else 1.0

    @property
    def macro_f1(self) -> float:
        classes = self.classes()
        return sum(each.f1 for each in classes) / len(classes) if classes else 1.0

    @property
    def log_loss(self) -> float:
        return self._loss / self.weight

    @property
    def ece(self) -> float:
        gaps = (abs(each.accuracy - each.confidence) * each.size for each in self.calibration())
        return sum(gaps) / self.weight

    def calibration(self) -> list[CalibrationBin]:
        bins = zip(self._bin_confidence, self._bin_hits, self._bin_sizes, strict=True)
        return [CalibrationBin(sure / size, hits / size, size) for sure, hits, size in bins if size]

    def classes(self) -> list[ClassScore]:
        """Commonest first."""
        support, answered, all_hits = self._tallies()
        scores = []
        for label in sorted({*support, *answered}, key=lambda label: (-support[label], label)):
            hits = all_hits[label]
            precision, recall = hits / (answered[label] or 1), hits / (support[label] or 1)
            f1 = 2 * hits / (answered[label] + support[label])
            scores.append(ClassScore(label, support[label], precision, recall, f1))
        return scores

    def confusions(self) -> list[Confusion]:
        """Commonest first."""
        pairs = sorted(self.pairs.items(), key=lambda pair: -pair[1])
        return [
            Confusion(spelt(label), None if other is None else spelt(other), times)
            for (label, other), times in pairs
            if label != other
        ]

    def _tallies(self) -> list[dict[str, float]]:
        """For each class or tag: how often it was the label, the answer, and both."""
        tallies: list[dict[str, float]] = [defaultdict(int) for _ in range(3)]
        for (label, predicted), times in self.pairs.items():
            true, answered = names_in(label), names_in(predicted)
            both = [name for name in true if name in answered]
            for tally, names in zip(tallies, (true, answered, both), strict=True):
                for name in names:
                    tally[name] += times
        return tallies
