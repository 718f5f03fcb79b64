"""Fitting the adaptive model's few term weights online. This is also what calibrates it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.model.compiler import inlined
from streamnb.model.counts.table import Counts
from streamnb.model.scoring.scores import Scores

# The share of the curvature kept at each label: a memory of 2,000 labels.
MEMORY = 0.9995
# Classes less likely than this add too little curvature to be worth the time.
UNLIKELY = 1e-3


def mix_dtype(terms: int, *more: str) -> np.dtype[Any]:
    """Only the weights and the curvature are state. The rest is working space."""
    vectors = [(name, "f8", terms) for name in ("weights", "mean", "step")]
    matrices = [(name, "f8", (terms, terms)) for name in ("curvature", "factor")]
    return np.dtype([*vectors, *matrices, *((name, "f8") for name in more)])


def reset_mix(mix: Any, weights: Sequence[float], damping: float) -> None:
    """`damping` is the least curvature in any direction, which bounds the size of a step."""
    mix["weights"], mix["curvature"] = weights, damping * np.eye(len(weights))


@inlined
def _solve(mix: Any, size: int, damping: float) -> None:
    """Divide `step` by `curvature` (its lower triangle), by Cholesky's method."""
    step, factor = mix["step"], mix["factor"]  # the diagonal of `factor` holds reciprocals
    for i in range(size):
        for j in range(i + 1):
            value = mix["curvature"][i, j]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            # A pivot can fall under damping only through rounding.
            factor[i, j] = 1 / math.sqrt(max(value, damping)) if i == j else value * factor[j, j]
        for k in range(i):
            step[i] -= factor[i, k] * step[k]
        step[i] *= factor[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            step[i] -= factor[k, i] * step[k]
        step[i] *= factor[i, i]


@inlined
def fit_mix(
    counts: Counts, scores: Scores, mix: Any, truth: int, size: int, damping: float
) -> None:
    """Take one Newton step on the log-loss of the message just scored, for `size` terms.

    The curvature is half the Hessian and half the gradient's square. The Hessian alone is near zero
    for a confident mistake, and one wrong label could then throw the weights anywhere.
    """
    classes = counts.head[0]["classes"]
    mean, step, curvature = mix["mean"], mix["step"], mix["curvature"]
    for i in range(size):
        mean[i] = 0.0
        for j in range(i + 1):
            curvature[i, j] *= MEMORY
        curvature[i, i] += (1 - MEMORY) * damping
    for label in range(classes):
        for i in range(size):
            mean[i] += scores.classes[label]["probability"] * scores.classes[label]["terms"][i]
    for label in range(classes):
        share = scores.classes[label]["probability"] + (label == truth)
        if share > UNLIKELY:
            terms = scores.classes[label]["terms"]
            for i in range(size):
                step[i] = terms[i] - mean[i]
                for j in range(i + 1):
                    curvature[i, j] += 0.5 * share * step[i] * step[j]
    for i in range(size):
        step[i] = scores.classes[truth]["terms"][i] - mean[i]
    _solve(mix, size, damping)
    for i in range(size):
        mix["weights"][i] += step[i]
