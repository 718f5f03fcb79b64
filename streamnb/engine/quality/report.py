"""The quality of a live model: the one place where its figures are worked out.

A report is made from some scores and some predictions, so one for a part of the messages needs only
that part of each. Making it costs nothing. Each figure is worked out when it is first read.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from streamnb.engine.log.lessons import Served
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.quality import sampling
from streamnb.engine.quality.calibration import Calibration
from streamnb.engine.quality.certainty import targets, under_target
from streamnb.engine.quality.scorecard import CALIBRATION_BINS, Scorecard, Tradeoff, tradeoff
from streamnb.engine.quality.scores import (
    ASSUMED,
    Floats,
    Labelled,
    Mask,
    Predictions,
    Score,
    recent_traffic,
)

Z_95 = 1.96
# The shares that are certain, unfamiliar and corrected are of this many predictions.
SHARES_WINDOW = 1_000
# With fewer labels than this, an estimate would only repeat what the model claims.
_FEWEST_LABELS, _FEWEST_CERTAIN_LABELS = 10, 5
# More of the traffic than this may not be uncertain with no label at all.
_NEGLIGIBLE_SHARE = 0.05
_LABELS_A_BAND = 5
_FEWEST_COMPARED = 100  # of the predictions that the labels are compared with


class Accuracy(NamedTuple):
    right: float
    margin: float  # half the width of the 95% interval
    labels: int


class SourceScore(NamedTuple):
    source: str | None
    labels: int
    disagreement: float


@dataclass(frozen=True)
class Report:
    """Every figure stands for all recent messages, and is None if it cannot be known."""

    scores: Sequence[Score]
    served: Sequence[Served]  # the latest predictions of messages that came with no label
    thresholds: Thresholds
    window: int  # how many of the latest scores count
    teacher_agreement: float | None = None  # among the latest predictions that a teacher labelled

    @cached_property
    def accuracy(self) -> Accuracy | None:
        if self._is_plain:
            return _plain_share(self._labels.right)
        return self._estimate(self._traffic, self._used) if self._can_estimate else None

    @cached_property
    def certain_accuracy(self) -> Accuracy | None:
        return self._when_certain(lambda each: np.ones(len(each), bool))

    @cached_property
    def accuracy_by_target(self) -> dict[str, Accuracy]:
        """Of the certain predictions under each target."""
        found = {
            label: self._when_certain(partial(under_target, self.thresholds, label))
            for label in targets(self.thresholds)
        }
        return {label: each for label, each in found.items() if each}

    @cached_property
    def coverage(self) -> float | None:
        return _recent_share(~self._traffic.uncertain)

    @cached_property
    def unfamiliar(self) -> float | None:
        return _recent_share(self._traffic.unfamiliar)

    @cached_property
    def corrected(self) -> float | None:
        """Corrections that came for older predictions stand in for those that are yet to come."""
        recent = self._traffic[-SHARES_WINDOW:]
        if not len(recent):
            return None
        first, last = recent.version[[0, -1]].tolist()
        wrong = [each for each in self.scores if each.predicted != each.label]
        meanwhile = sum(first <= each.labelled_at < last for each in wrong)
        # The traffic has no ids, but a version and a confidence nearly always name one prediction.
        since = Counter((s.version, s.confidence) for s in wrong if s.labelled_at >= last)
        since &= Counter(zip(recent.version.tolist(), recent.confidence.tolist(), strict=True))
        return min(1.0, (meanwhile + since.total()) / len(recent))

    @cached_property
    def scorecard(self) -> Scorecard | None:
        """The labels, each weighted by the number of messages that it stands for."""
        if self.accuracy is None:
            return None
        card = Scorecard()
        for row, (score, weight) in enumerate(zip(self._scores, self._weights(), strict=True)):
            if weight:
                answer = score.predicted, score.confidence, score.probability
                card.score(row, score.label, *answer, weight=weight)
        return card

    @cached_property
    def calibration_error(self) -> float | None:
        if self._is_plain or self.scorecard is None:
            return self.scorecard.ece if self.scorecard else None
        confidence = self._traffic.confidence
        bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        return float(np.abs(np.bincount(bins, confidence - self._chances)).sum() / len(bins))

    @cached_property
    def tradeoff(self) -> Tradeoff | None:
        if self._is_plain:
            return tradeoff(self._labels.confidence, self._labels.right.astype(float))
        return self.accuracy and tradeoff(self._traffic.confidence, self._chances)

    @cached_property
    def sources(self) -> list[SourceScore]:
        """Busiest first. A source's own labels are all seen, so they need no weights."""
        return _grouped((each.source, each) for each in self._scores if each.kind != ASSUMED)

    @cached_property
    def tenants(self) -> list[SourceScore]:
        """Busiest first, by their labels as they came."""
        return _grouped((each.tenant, each) for each in self._scores if each.tenant)

    @property
    def labels(self) -> int:
        return len(self._scores)

    @cached_property
    def has_only_corrections(self) -> bool:
        return bool(sampling.audit_weights(self._labels).any() and not self._used.any())

    @cached_property
    def _scores(self) -> Sequence[Score]:
        return self.scores[-self.window :]

    @cached_property
    def _labels(self) -> Labelled:
        return Labelled.of(self._scores)

    @cached_property
    def _traffic(self) -> Predictions:
        return recent_traffic(self.served, self.scores)

    @cached_property
    def _used(self) -> Mask:
        return sampling.usable(self._labels, self._traffic)

    @cached_property
    def _chances(self) -> Floats:
        return Calibration(self._labels[self._used]).chances(self._traffic)

    @cached_property
    def _is_plain(self) -> bool:
        """Whether the labels can simply be counted, as when every message has one."""
        labels, traffic = self._labels, self._traffic
        return bool(
            self._used.any()
            and self._used[self._used.argmax() :].all()
            and 2 * len(labels) >= min(len(traffic), self.window)
            and (sampling.audit_weights(labels) == 1).all()
            and sampling.are_a_fair_sample(labels, traffic[-max(len(labels), _FEWEST_COMPARED) :])
        )

    @cached_property
    def _can_estimate(self) -> bool:
        used = self._labels[self._used]
        if len(used) < _FEWEST_LABELS or not len(self._traffic):
            return False
        return bool(used.uncertain.any() or self._traffic.uncertain.mean() <= _NEGLIGIBLE_SHARE)

    def _when_certain(self, among: Callable[[Predictions], Mask]) -> Accuracy | None:
        labels, traffic = self._labels, self._traffic
        used = among(labels) if self._is_plain else among(labels) & self._used
        certain = labels[used & ~labels.uncertain]
        if len(certain) < _FEWEST_CERTAIN_LABELS:
            return None
        if self._is_plain:
            return _plain_share(certain.right)
        served = traffic[among(traffic) & ~traffic.uncertain]
        return self._estimate(served, used)._replace(labels=len(certain)) if len(served) else None

    def _estimate(self, predictions: Predictions, used: Mask) -> Accuracy:
        calibration = Calibration(self._labels[used])
        chances, running = (
            calibration.chances(predictions),
            calibration.running_accuracy(predictions),
        )
        # Even a curve that was known exactly would leave the luck of these very predictions.
        variance = running.variance[-1] + chances @ (1 - chances) / len(chances) ** 2
        return Accuracy(float(chances.mean()), float(Z_95 * np.sqrt(variance)), int(used.sum()))

    def _weights(self) -> list[float]:
        """The right labels share out the traffic's right predictions, and the wrong its errors."""
        labels, weights = self._labels, np.ones(len(self._labels))
        if not self._is_plain:
            weights[:] = 0
            for outcome, mass in (
                (labels.right, self._chances),
                (~labels.right, 1 - self._chances),
            ):
                if (chosen := outcome & self._used).any():
                    weights[chosen] = _share_out(mass, self._traffic, labels.confidence[chosen])
        return weights.tolist()


def _grouped(scores: Iterable[tuple[str | None, Score]]) -> list[SourceScore]:
    labels, wrong = Counter[str | None](), Counter[str | None]()
    for name, score in scores:
        labels[name] += 1
        wrong[name] += score.predicted != score.label
    return [SourceScore(name, size, wrong[name] / size) for name, size in labels.most_common()]


def _plain_share(right: Mask) -> Accuracy:
    """The margin is Agresti and Coull's, which is not zero when every label agrees."""
    size = len(right) + Z_95**2
    middle = (right.sum() + Z_95**2 / 2) / size
    margin = Z_95 * np.sqrt(middle * (1 - middle) / size)
    return Accuracy(float(right.mean()), float(margin), len(right))


def _recent_share(marked: Mask) -> float | None:
    return float(marked[-SHARES_WINDOW:].mean()) if len(marked) else None


def _share_out(mass: Floats, traffic: Predictions, confidence: Floats) -> Floats:
    """Give each prediction's mass to the few labels that are nearest to it in confidence."""
    edges = np.unique(np.sort(confidence)[_LABELS_A_BAND:-_LABELS_A_BAND:_LABELS_A_BAND])
    edges = edges[edges > confidence.min()]
    bands = np.searchsorted(edges, confidence, side="right")
    in_band = np.searchsorted(edges, traffic.confidence, side="right")
    shares: Floats = (np.bincount(in_band, mass, len(edges) + 1) / np.bincount(bands))[bands]
    return shares
