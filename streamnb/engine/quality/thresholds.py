"""The learner's search for the thresholds, which it logs for every worker to follow.

Its evidence is the scoreboard, which comes from the log, and the latest predictions.
"""

import difflib
import math
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamnb.engine.log.lessons import Served
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.quality import sampling
from streamnb.engine.quality.calibration import CAUTIOUS, SELF_TAUGHT, Calibration, Prior
from streamnb.engine.quality.certainty import OTHER_CLASSES, targets, under_target
from streamnb.engine.quality.changes import since_last_change
from streamnb.engine.quality.scoreboard import Scoreboard
from streamnb.engine.quality.scores import (
    TRAFFIC_WINDOW,
    Floats,
    Labelled,
    Predictions,
    recent_traffic,
)

# A threshold needs this many labels, of which this many are for predictions that reach it.
FEWEST_LABELS, _FEWEST_ABOVE = 30, 10
_MARGIN = 1.1  # in standard errors
# A new learner leaves the logged thresholds alone until it has seen this many predictions.
_LEAST_TRAFFIC = 100
# A search takes milliseconds. One is due once the traffic has been replaced this many times, once
# the evidence has grown by this share, or after this many errors beyond those expected.
_TRAFFIC_A_SEARCH, _GROWTH_A_SEARCH, _ERRORS_A_SEARCH = 4, 0.2, 10
# The log is kept for good, so a change that moves a smaller share of predictions is not written.
# With no new label, most changes are only the chance of which predictions came last.
_WORTH_LOGGING, _WORTH_LOGGING_UNLABELLED = 0.01, 0.05


class Shortfall(NamedTuple):
    """A target for which no threshold is safe."""

    label: str
    target: float
    labels: int

    def explained(self, classes: Collection[str]) -> str:
        if self.label and self.label not in classes:
            by_folded = {name.casefold(): name for name in classes}
            nearest = difflib.get_close_matches(self.label.casefold(), by_folded, 1)
            hint = f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
            return f"no class is named {self.label!r} yet, so its target applies to nothing{hint}"
        which = f"predictions of {self.label!r}" if self.label else "predictions"
        if self.labels < FEWEST_LABELS:
            cause = (
                f"a threshold needs {FEWEST_LABELS} labelled predictions since the last change, and"
                f" there are {self.labels}; label more of them"
            )
        else:
            cause = f"the last {self.labels:,} with labels show no confidence that is high enough"
        return f"for a precision of {self.target:g}, all {which} are uncertain: {cause}"


class ThresholdFinder:
    """Call `see` with every served prediction, and `search` whenever `is_due`."""

    def __init__(self, scoreboard: Scoreboard, earlier: Iterable[Served] = ()) -> None:
        """`earlier` has the latest predictions that the last learner saw."""
        self.traffic = deque(earlier, TRAFFIC_WINDOW)
        self.shortfalls: list[Shortfall] = []
        self._board = scoreboard
        self._searched_at = -1  # the scoreboard's changes at the last search
        # A search is due when this reaches zero, or the scoreboard reaches either of the others.
        self._predictions_left: float = 0
        self._due_at_changes = self._due_at_errors = 0.0

    def see(self, served: Served) -> bool:
        """For a message that came with no label. True if a search is due."""
        self.traffic.append(served)
        self._predictions_left -= 1
        return self._predictions_left <= 0

    @property
    def is_due(self) -> bool:
        return self.may_be_due(0)

    def may_be_due(self, unscored: int) -> bool:
        """Whether a search could be due once so many more labels are scored."""
        board = self._board
        return (
            board.changes + unscored >= self._due_at_changes
            or board.excess_errors + unscored >= self._due_at_errors
        )

    def search(self, wanted: Thresholds, logged: Thresholds | None) -> Thresholds | None:
        """The thresholds to log for the targets in `wanted`, or None if the log's will do."""
        board, traffic, logged = self._board, self.traffic, logged or Thresholds()
        is_new = replace(logged, sequence=0, overall=None, by_class={}) != wanted
        self._predictions_left = self._due_at_changes = self._due_at_errors = math.inf
        if not targets(wanted):
            return wanted if is_new else None
        if len(traffic) < _LEAST_TRAFFIC and not is_new and (logged.overall or logged.by_class):
            self._predictions_left = _LEAST_TRAFFIC - len(traffic)
            return None
        all_labels, all_served = _evidence(board, traffic)
        self._predictions_left = max(_LEAST_TRAFFIC, _TRAFFIC_A_SEARCH * len(traffic))
        self._due_at_changes = board.changes + max(10, _GROWTH_A_SEARCH * len(all_labels))
        self._due_at_errors = board.excess_errors + _ERRORS_A_SEARCH
        has_labels, self._searched_at = board.changes != self._searched_at, board.changes
        least_move = _WORTH_LOGGING if has_labels else _WORTH_LOGGING_UNLABELLED
        prior = SELF_TAUGHT if wanted.assumes_right else CAUTIOUS
        found, has_moved, self.shortfalls = {}, is_new, []
        for label, target in targets(wanted).items():
            labels = all_labels[under_target(wanted, label, all_labels)]
            served = all_served[under_target(wanted, label, all_served)]
            # Before any traffic, and for a rare class, the labels must stand in for it.
            served = served if len(served) >= FEWEST_LABELS else labels
            threshold = _least_confidence(target, served, labels, prior)
            if threshold is None:
                self.shortfalls.append(Shortfall(label, target, len(labels)))
            else:
                found[label] = threshold
            before = logged.by_class.get(label) if label else logged.overall
            has_moved |= _share_moved(before, threshold, served.confidence) > least_move
        overall = found.pop(OTHER_CLASSES, None)
        return replace(wanted, overall=overall, by_class=found) if has_moved else None


def _evidence(board: Scoreboard, served: Sequence[Served]) -> tuple[Labelled, Predictions]:
    """The labels and the traffic, each since it last changed.

    Guesses and unfamiliar messages are uncertain at any threshold, so they are left out.
    """
    labels, traffic = Labelled.of(board.evidence()), recent_traffic(served, board.latest())
    labels = labels[~labels.guess & ~labels.unfamiliar]
    traffic = traffic[~traffic.guess & ~traffic.unfamiliar]
    variance = np.full(len(traffic), traffic.confidence.var() + 1e-9 if len(traffic) else 1.0)
    steady = since_last_change(traffic.confidence, np.ones(len(traffic)), variance)
    return labels[sampling.usable(labels, traffic)], traffic[steady]


def _least_confidence(
    target: float, served: Predictions, labels: Labelled, prior: Prior
) -> float | None:
    """The lowest at which the precision, less a margin, meets the target. None if none does."""
    if len(labels) < FEWEST_LABELS:
        return None
    served = served[np.argsort(-served.confidence)]
    confidence = served.confidence
    precision = Calibration(labels, prior).running_accuracy(served)
    safe = precision.mean - _MARGIN * np.sqrt(precision.variance) >= target
    safe &= confidence <= np.sort(labels.confidence)[-_FEWEST_ABOVE]
    safe[:-1] &= confidence[1:] < confidence[:-1]  # a threshold cannot separate equals
    return float(confidence[np.flatnonzero(safe)[-1]]) if safe.any() else None


def _share_moved(before: float | None, after: float | None, served: Floats) -> float:
    """Of the predictions that either threshold makes certain, those that the other does not."""
    if before is None or after is None or len(served) < FEWEST_LABELS:
        return float(before != after)
    fewer, more = sorted(int(np.count_nonzero(served >= each)) for each in (before, after))
    return (more - fewer) / max(more, 1)
