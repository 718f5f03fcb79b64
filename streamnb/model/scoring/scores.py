"""Each class's terms, score and probability for the message in hand, and the likeliest classes."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper
from streamnb.model.counts.table import Counts


def score_dtype(terms: int, *more: str) -> np.dtype[Any]:
    numbers = [(name, "f8") for name in ("sum", "probability", *more)]
    return np.dtype([("terms", "f8", terms), *numbers])


class Scores(NamedTuple):
    mix: NDArray[Any]
    classes: NDArray[Any]
    best: NDArray[np.int64]
    best_probabilities: NDArray[np.float64]


def new_scores(max_classes: int, score: np.dtype[Any], mix: NDArray[Any]) -> Scores:
    return Scores(
        mix=mix,
        classes=np.zeros(max_classes, score),
        best=np.zeros(max_classes, np.int64),
        best_probabilities=np.zeros(max_classes),
    )


@helper
def normalise(counts: Counts, scores: Scores) -> None:
    """Turn the sums into probabilities, by softmax over the classes that have examples."""
    classes = counts.head[0]["classes"]
    highest = -math.inf
    for label in range(classes):
        if counts.classes[label]["examples"]:
            highest = max(highest, scores.classes[label]["sum"])
    total = 0.0
    for label in range(classes):
        result = scores.classes[label]
        live = counts.classes[label]["examples"] > 0
        result["probability"] = math.exp(result["sum"] - highest) if live else 0.0
        total += result["probability"]
    for label in range(classes):
        scores.classes[label]["probability"] /= max(total, 1.0)


@helper
def rank(counts: Counts, scores: Scores, top: int) -> None:
    """List the `top` likeliest classes. Equals go in the order of their names."""
    listed = 0
    for label in range(counts.head[0]["classes"]):
        if not counts.classes[label]["examples"]:
            continue
        probability, place = scores.classes[label]["probability"], listed
        while place and (
            probability > scores.best_probabilities[place - 1]
            or (
                probability == scores.best_probabilities[place - 1]
                and counts.classes[label]["rank"] < counts.classes[scores.best[place - 1]]["rank"]
            )
        ):
            place -= 1
            if place + 1 < top:
                scores.best[place + 1] = scores.best[place]
                scores.best_probabilities[place + 1] = scores.best_probabilities[place]
        if place < top:
            scores.best[place], scores.best_probabilities[place] = label, probability
            listed = min(top, listed + 1)
