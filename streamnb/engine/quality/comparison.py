"""Two models' answers to the same labels, for a dry run."""

from typing import Literal, NamedTuple

import numpy as np

from streamnb.engine.quality import sampling
from streamnb.engine.quality.report import Z_95
from streamnb.engine.quality.scores import Labelled

# Labels are hard for a model if they bear out less than this share of what it claims.
_BORNE_OUT = 0.7
# Taught only by corrections, a model claims too little, so it is held to this much.
_USUAL_CLAIM = 0.8


class Comparison(NamedTuple):
    labels: int
    today: float  # accuracy
    candidate: float
    margin: float  # of the difference, at 95% confidence
    is_of_mistakes: bool  # the labels seem to have been given because today's model was wrong

    @property
    def verdict(self) -> Literal["better", "worse", "no clear difference", "no verdict"]:
        gain = self.candidate - self.today
        if self.is_of_mistakes and gain > 0:
            return "no verdict"
        if abs(gain) <= self.margin:
            return "no clear difference"
        return "better" if gain > 0 else "worse"


def compare(served: Labelled, today: Labelled, candidate: Labelled) -> Comparison | None:
    """None if no label counts."""
    weights = sampling.audit_weights(served)
    if not weights.any():
        return None
    count, weights = int(np.count_nonzero(weights)), weights / weights.sum()
    gains = candidate.right.astype(float) - today.right
    margin = Z_95 * np.linalg.norm(weights * (gains - weights @ gains))
    # Fair labels also contradict a model that was taught badly, but a sound one gets them right.
    # Corrections are the hard messages, on which no model does as well as today's claims to.
    claimed = weights @ served.confidence
    if sampling.are_all_corrections(served):
        claimed = max(claimed, _USUAL_CLAIM)
    else:
        claimed = min(claimed, weights @ candidate.confidence)
    is_of_mistakes = (
        weights @ served.right < _BORNE_OUT * (weights @ served.confidence)
        and weights @ candidate.right < _BORNE_OUT * claimed
    )
    right = float(weights @ today.right), float(weights @ candidate.right)
    return Comparison(count, *right, float(margin), bool(is_of_mistakes))
