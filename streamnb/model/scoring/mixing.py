"""Fitting the adaptive model's few term weights online. This is also what calibrates it."""

import math
from typing import Any

import numpy as np

from streamnb.model.compiler import helper, inlined
from streamnb.model.counts.table import Counts
from streamnb.model.scoring.scores import COUNTS_ALONE, MEANING, TERMS, Scores

# The share of the curvature kept at each label: a memory of 1,000 labels.
MEMORY = 0.999
# Classes less likely than this add too little curvature to be worth the time.
UNLIKELY = 1e-3
# The least curvature in any direction, which bounds the size of a step.
DAMPING = 1.0
FIRST_WEIGHTS = (0.5, 1.0, 0.4, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.25, 1.0, 1.5)


def reset_weights(scores: Scores) -> None:
    scores.mix["weights"], scores.mix["curvature"] = FIRST_WEIGHTS, DAMPING * np.eye(TERMS)
    scores.mix[COUNTS_ALONE]["weights"][MEANING:] = 0.0
    scores.summary["weighted"] = scores.summary["centred"] = True


@inlined
def solve(mix: Any, size: int) -> None:
    """Divide `step` by `curvature` (its lower triangle), by Cholesky's method."""
    step, factor = mix["step"], mix["factor"]  # the diagonal of `factor` holds reciprocals
    for i in range(size):
        for j in range(i + 1):
            value = mix["curvature"][i, j]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            # A pivot can fall under DAMPING only through rounding.
            factor[i, j] = 1 / math.sqrt(max(value, DAMPING)) if i == j else value * factor[j, j]
        for k in range(i):
            step[i] -= factor[i, k] * step[k]
        step[i] *= factor[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            step[i] -= factor[k, i] * step[k]
        step[i] *= factor[i, i]


@helper
def fit_mix(counts: Counts, scores: Scores, which: int, truth: int, size: int, part: float) -> None:
    """Take one Newton step on a `part` of the log-loss of the message in hand, for `size` terms.

    The curvature is half the Hessian and 0.35 of the gradient's square. The Hessian alone is near
    zero for a confident mistake, and one wrong label could then throw the weights anywhere.
    """
    classes, mix = counts.head[0]["classes"], scores.mix[which]
    mean, step, curvature = mix["mean"], mix["step"], mix["curvature"]
    for i in range(size):
        mean[i] = 0.0
        for j in range(i + 1):
            curvature[i, j] *= 1 - part * (1 - MEMORY)
        curvature[i, i] += part * (1 - MEMORY) * DAMPING
    for label in range(classes):
        for i in range(size):
            mean[i] += scores.classes[label]["probability"] * scores.classes[label]["terms"][i]
    for label in range(classes):
        share = scores.classes[label]["probability"] + 0.7 * (label == truth)
        if share > UNLIKELY:
            terms = scores.classes[label]["terms"]
            for i in range(size):
                step[i] = terms[i] - mean[i]
                for j in range(i + 1):
                    curvature[i, j] += 0.5 * part * share * step[i] * step[j]
    for i in range(size):
        step[i] = scores.classes[truth]["terms"][i] - mean[i]
    solve(mix, size)
    for i in range(size):
        mix["weights"][i] += part * step[i]
