"""From terms to probabilities, by logistic regression that is fitted online and so calibrates them.

All tags share the weights, so a rare or a new tag is judged by what the others have shown. Each has
only a bias of its own. The fitting is that of scoring/mixing.py, for answers of yes or no.
"""

import math
from typing import Any

import numpy as np

from streamnb.model.compiler import helper, inlined
from streamnb.model.counts.table import Counts
from streamnb.model.scoring.mixing import DAMPING, MEMORY, UNLIKELY, solve
from streamnb.model.tags.scores import (
    COUNTS_ALONE,
    FOR_TENANT,
    MEANING,
    OWN,
    SHARED,
    TERMS,
    TERMS_OF_MIX,
    WHOLE_ANSWER,
    WITH_VECTOR,
    Scores,
    is_live,
    tag_places,
)

FIRST_WEIGHTS = (-6.0, 2.5, 1.0, 2.0, 1.5, 1.0, 1.2, 1.0, 0.5, 2.5, -0.3)
FIRST_MEANING_WEIGHTS = (0.0, 0.5, 0.0, 0.5)
# The least curvature of a tag's bias, which bounds the size of a step.
BIAS_DAMPING = 1.0
# Past this a probability would round to 0 or 1.
MOST_ODDS = 30.0


def reset_weights(scores: Scores) -> None:
    weights = scores.mix["weights"]
    weights[:], scores.mix["curvature"] = 0.0, DAMPING * np.eye(TERMS)
    weights[COUNTS_ALONE, :MEANING] = FIRST_WEIGHTS
    weights[WITH_VECTOR, : TERMS_OF_MIX[WITH_VECTOR]] = FIRST_WEIGHTS + FIRST_MEANING_WEIGHTS
    weights[WHOLE_ANSWER, 1] = 1.0


@inlined
def sigmoid(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


@helper
def set_odds(counts: Counts, scores: Scores, which: int) -> None:
    """Mix each tag's terms. The mix for a tenant adds to the shared answer."""
    summary, weights = scores.summary[0], scores.mix[which]["weights"]
    side = OWN if which == FOR_TENANT else SHARED
    for tag in range(tag_places(counts)):
        result = scores.tags[tag]
        odds = result["odds"][summary["shared_mix"]] if side else scores.fitted[tag]["bias"][which]
        for term in range(TERMS_OF_MIX[which]):
            odds += weights[term] * result["terms"][side, term]
        result["odds"][which] = max(-MOST_ODDS, min(MOST_ODDS, odds))
    summary["last_mix"] = which
    if side == SHARED:
        summary["shared_mix"] = which


@helper
def _start_step(mix: Any, size: int) -> None:
    for i in range(size):
        mix["step"][i] = 0.0
        for j in range(i + 1):
            mix["curvature"][i, j] *= MEMORY
        mix["curvature"][i, i] += (1 - MEMORY) * DAMPING


@helper
def _add_case(mix: Any, size: int, terms: Any, probability: float, truth: bool) -> float:
    """Add one answer's gradient and curvature, and return the curvature of its log-odds."""
    error = truth - probability
    curvature = 0.5 * probability * (1 - probability) + 0.35 * error * error
    for i in range(size):
        mix["step"][i] += error * terms[i]
    if curvature > UNLIKELY / 10:
        for i in range(size):
            for j in range(i + 1):
                mix["curvature"][i, j] += curvature * terms[i] * terms[j]
    return curvature


@helper
def _take_step(mix: Any, size: int) -> None:
    solve(mix, size)
    for i in range(size):
        mix["weights"][i] += mix["step"][i]


@helper
def fit_mix(counts: Counts, scores: Scores, which: int) -> None:
    """Take one Newton step on the log-loss of all the tags of the message just scored."""
    mix, size = scores.mix[which], TERMS_OF_MIX[which]
    side = OWN if which == FOR_TENANT else SHARED
    _start_step(mix, size)
    for tag in range(tag_places(counts)):
        if not is_live(counts, tag):
            continue
        result, fitted = scores.tags[tag], scores.fitted[tag]
        probability = sigmoid(result["odds"][which])
        curvature = _add_case(mix, size, result["terms"][side], probability, result["applies"])
        if side == SHARED:
            curvature += MEMORY * fitted["curvature"][which]
            fitted["curvature"][which] = curvature
            fitted["bias"][which] += (result["applies"] - probability) / (curvature + BIAS_DAMPING)
    _take_step(mix, size)


@helper
def fit_confidence(scores: Scores, right: bool) -> None:
    mix, size, summary = scores.mix[WHOLE_ANSWER], TERMS_OF_MIX[WHOLE_ANSWER], scores.summary[0]
    _start_step(mix, size)
    _add_case(mix, size, summary["whole"], summary["confidence"], right)
    _take_step(mix, size)
