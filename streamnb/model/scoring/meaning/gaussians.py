"""The arithmetic of the class models, in a fixed order, so that every machine gets the same bits.

BLAS sums in an order that depends on the processor, so none is used. Most loops here add one row
to another, which the compiler can vectorise without changing any result.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined, kernel

Floats = NDArray[np.float64]

PLAIN, WHITENED = range(2)
# Brings a cosine to about the range of the mix's other terms.
COSINE_UNIT = 5.0
# A squared length or a variance under this, among unit vectors, is only rounding.
NEGLIGIBLE = 1e-12


@inlined
def _add_row(target: Floats, source: Floats, times: float) -> None:
    for i in range(len(target)):
        target[i] += times * source[i]


@helper
def _whiten(pair: Floats, factor: Floats) -> None:
    """Divide the plain vector by the transpose of `factor`, by forward substitution."""
    whitened = pair[WHITENED]
    for i in range(len(whitened)):
        whitened[i] = pair[PLAIN, i]
    for i in range(len(whitened)):
        whitened[i] /= factor[i, i]
        _add_row(whitened[i + 1 :], factor[i, i + 1 :], -whitened[i])


@kernel
def read(vector: NDArray[np.int8], factor: Floats, point: Floats) -> bool:
    """Fill `point` from a stored vector. False if it has no direction."""
    plain, squares = point[PLAIN], 0.0
    for i in range(len(plain)):
        plain[i] = 0.0
        for wrapped in range(i, len(vector), len(plain)):
            plain[i] += vector[wrapped]
        squares += plain[i] * plain[i]
    if not squares:
        return False
    length = math.sqrt(squares)
    for i in range(len(plain)):
        plain[i] /= length
    _whiten(point, factor)
    return True


@kernel
def add(point: Floats, amount: float, class_sums: Floats, scatter: Floats) -> None:
    for space in range(2):
        _add_row(class_sums[space], point[space], amount)
    for i in range(len(scatter)):
        _add_row(scatter[i, i:], point[PLAIN, i:], amount * point[PLAIN, i])


@kernel
def count_labels(weights: Floats, scale: float) -> tuple[float, float]:
    """The labels' weight after fading, and the same less one label for each class's mean."""
    labels = freedom = 0.0
    for weight in weights:
        labels += weight * scale
        freedom += max(0.0, weight * scale - 1)
    return labels, freedom


@kernel
def factor_covariance(
    scatter: Floats, sums: Floats, weights: Floats, shrinkage: float, factor: Floats
) -> None:
    """Set `factor` by Cholesky's method, and whiten the sums with it.

    The covariance is that within classes, scaled to a mean variance of 1 and shrunk to a sphere.
    """
    width, trace, total = len(factor), 0.0, 0.0
    for i in range(width):
        for j in range(i, width):
            factor[i, j] = scatter[i, j]
        for place in range(len(weights)):
            if weights[place]:
                class_sum = sums[place, PLAIN]
                _add_row(factor[i, i:], class_sum[i:], -class_sum[i] / weights[place])
        trace += factor[i, i]
    for weight in weights:
        total += weight
    has_spread = total > 0 and trace > NEGLIGIBLE * total
    unit = (1 - shrinkage) * width / trace if has_spread else 0.0
    sphere = shrinkage if has_spread else 1.0
    if not _cholesky(factor, unit, sphere):
        # Taking back nearly all the weight can leave more rounding than covariance.
        _cholesky(factor, 0.0, 1.0)
    for place in range(len(weights)):
        _whiten(sums[place], factor)


@helper
def _cholesky(matrix: Floats, unit: float, sphere: float) -> bool:
    """Factor `unit * matrix + sphere * identity` in place. False if it is no such covariance."""
    for i in range(len(matrix)):
        row = matrix[i, i:]
        for j in range(len(row)):
            row[j] = row[j] * unit if unit else 0.0
        row[0] += sphere
        for k in range(i):
            _add_row(row, matrix[k, i:], -matrix[k, i])
        if not row[0] > sphere / 2:
            return False
        pivot = math.sqrt(row[0])
        for j in range(len(row)):
            row[j] /= pivot
    return True


@kernel
def cosines(point: Floats, sums: Floats, weights: Floats, centre: Floats, terms: Floats) -> None:
    """Set the terms of each class that has weight.

    Angles are seen from the mean of the classes' means. Unlike the mean of all vectors, that does
    not move towards a class for being common, or for a long run of its labels.
    """
    classes = 0
    for weight in weights:
        classes += weight > 0
    for space in range(2):
        for i in range(len(centre)):
            centre[i] = 0.0
        for place in range(len(weights)):
            if weights[place]:
                _add_row(centre, sums[place, space], 1 / (weights[place] * classes))
        message = point[space]
        _, message_squares = _products(message, message, 1.0, centre)
        for place in range(len(weights)):
            if weights[place]:
                dot, squares = _products(message, sums[place, space], 1 / weights[place], centre)
                if min(squares, message_squares) > NEGLIGIBLE:
                    terms[place, space] = COSINE_UNIT * dot / math.sqrt(squares * message_squares)


@kernel
def closeness(point: Floats, class_sums: Floats) -> float:
    """The squared cosine between a point and a class's mean, or 0 if they point apart."""
    dot = squares = 0.0
    for i in range(point.shape[1]):
        dot += point[PLAIN, i] * class_sums[PLAIN, i]
        squares += class_sums[PLAIN, i] * class_sums[PLAIN, i]
    return dot * dot / squares if dot > 0 and squares > 0 else 0.0


@inlined
def _products(message: Floats, other: Floats, times: float, centre: Floats) -> tuple[float, float]:
    """From `centre`, the dot products of `times * other` with `message` and with itself."""
    dot = squares = 0.0
    for i in range(len(centre)):
        offset = times * other[i] - centre[i]
        dot += offset * (message[i] - centre[i])
        squares += offset * offset
    return dot, squares
