"""The chance that a prediction is right, given its confidence, as the labels show it.

This is a Bayesian logistic regression on the log-odds of the confidence. Its prior says that the
model is about as right as it claims, so a few labels are enough, and many labels overrule it.
Choosing the labels by confidence does not bias it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.engine.quality.scores import Floats, Labelled, Predictions

# Predictions are pooled in cells: by their log-odds, and as ordinary, unfamiliar or a guess.
_LOWEST, _HIGHEST, _STEP = -4.0, 7.6, 0.1
_LOG_ODDS = np.arange(_LOWEST, _HIGHEST + _STEP / 2, _STEP)
_X, _GROUP = np.tile(_LOG_ODDS, 3), np.repeat(np.arange(3), len(_LOG_ODDS))
_UNFAMILIAR, _GUESS = 1, 2

# The ways in which the truth may depart from the claim, each scaled by its prior deviation: a
# shift, a slope, bumps along the curve, and a shift and a slope for each group that is set apart.
_TERMS = np.column_stack(
    [
        np.full(len(_X), 0.3),
        0.2 * _X,
        *(0.2 * np.exp(-0.5 * (_X - centre) ** 2) for centre in np.arange(-1.5, 7, 1.5)),
        *(term * (group == _GROUP) for group in (_UNFAMILIAR, _GUESS) for term in (1, 0.3 * _X)),
    ]
)
# The review queue picks close calls by what the model has learnt since it served them, so they are
# a little harder than their confidence says. That shift applies to labels, and not to the traffic.
_CLOSE_CALLS = 0.2 * (_X < 2)
_MOST_STEPS = 50


class Prior(NamedTuple):
    slope: float  # the true log-odds that are expected, over those that are claimed
    # After a change of concept the claims mean little, so the prior is a mixture: each multiple of
    # the terms' deviations, with its probability.
    scales: dict[float, float]


# For the likeliest figure, and for a threshold, where trusting the model too far costs more.
TRUSTING = Prior(1.0, {0.35: 0.9, 1.5: 0.08, 5.0: 0.02})
CAUTIOUS = Prior(0.9, {0.8: 0.95, 5.0: 0.05})
# A model that learns its own answers as right grows surer than it should be.
SELF_TAUGHT = Prior(0.7, {0.35: 0.995, 5.0: 0.005})


class Estimate(NamedTuple):
    mean: Floats
    variance: Floats


class _Fit(NamedTuple):
    chance: Floats  # for each cell
    spread: Floats  # for each cell, how its chance varies along each independent direction
    log_evidence: float


class Calibration:
    def __init__(self, labels: Labelled, prior: Prior = TRUSTING) -> None:
        labels = labels[labels.confidence > 0]
        cells = _cells(labels)
        sizes, hits = (np.bincount(cells, each, len(_X)) for each in (None, labels.right))
        self._fits = [_fit(sizes, hits, prior.slope, scale) for scale in prior.scales]
        evidence = np.array([fit.log_evidence for fit in self._fits])
        shares = np.exp(evidence - evidence.max()) * list(prior.scales.values())
        self._shares = shares / shares.sum()

    def chances(self, predictions: Predictions) -> Floats:
        """Of being right. A null prediction never is."""
        by_cell = self._shares @ [fit.chance for fit in self._fits]
        return np.where(predictions.confidence > 0, by_cell[_cells(predictions)], 0.0)

    def running_accuracy(self, predictions: Predictions) -> Estimate:
        """The expected accuracy of the first prediction, of the first two, and so on."""
        cells, counts = _cells(predictions), np.arange(1, len(predictions) + 1)
        answered = predictions.confidence > 0
        means = np.array([np.cumsum(fit.chance[cells] * answered) / counts for fit in self._fits])
        variances = [
            (np.cumsum(fit.spread[cells] * answered[:, None], axis=0) ** 2).sum(axis=1) / counts**2
            for fit in self._fits
        ]
        mean = self._shares @ means
        return Estimate(mean, self._shares @ (variances + (means - mean) ** 2))


def _cells(predictions: Predictions) -> NDArray[np.intp]:
    confidence = np.clip(predictions.confidence, 1e-9, 1 - 1e-9)
    log_odds = np.clip(np.log(confidence / (1 - confidence)), _LOWEST, _HIGHEST)
    group = np.where(predictions.guess, _GUESS, predictions.unfamiliar * _UNFAMILIAR)
    return np.asarray(group * len(_LOG_ODDS) + np.rint((log_odds - _LOWEST) / _STEP), np.intp)


def _fit(sizes: NDArray[np.generic], hits: NDArray[np.generic], slope: float, scale: float) -> _Fit:
    """The likeliest curve by Newton's method, and Laplace's approximation around it."""
    used = np.flatnonzero(sizes)
    size, hit = sizes[used].astype(float), hits[used].astype(float)
    expected, terms = slope * _X[used], np.column_stack([scale * _TERMS[used], _CLOSE_CALLS[used]])

    def log_posterior(weights: Floats) -> float:
        log_odds = expected + terms @ weights
        return float(hit @ log_odds - size @ np.logaddexp(0, log_odds) - weights @ weights / 2)

    weights = np.zeros(terms.shape[1])
    best = log_posterior(weights)
    for _ in range(_MOST_STEPS):
        chance = _sigmoid(expected + terms @ weights)
        curvature = (terms.T * size * chance * (1 - chance)) @ terms + np.eye(len(weights))
        step = np.linalg.solve(curvature, terms.T @ (hit - size * chance) - weights)
        # A whole step overshoots where sure predictions have turned out wrong.
        while step @ step > 1e-4 and (reached := log_posterior(weights + step)) < best:
            step /= 2
        if step @ step <= 1e-4:
            break
        weights, best = weights + step, reached
    root = np.linalg.cholesky(curvature)
    chance = _sigmoid(slope * _X + scale * _TERMS @ weights[:-1])
    spread = (scale * chance * (1 - chance))[:, None] * (_TERMS @ np.linalg.inv(root).T[:-1])
    return _Fit(chance, spread, best - float(np.log(root.diagonal()).sum()))


def _sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
