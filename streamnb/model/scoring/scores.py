"""Each class's terms, score and probability for the message in hand, and the likeliest classes."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined
from streamnb.model.counts.table import Counts

# The terms come in three groups, so that a model fits only as many as its messages use.
TEXT_PRIOR, LIKELIHOOD, COMPLEMENT, SHARE, SUPPORT, CLASS_SIZE, COVERAGE, STRONGEST = range(8)
ATTRIBUTE_PRIOR, VALUES, BANDS = range(8, 11)
MEANING = 11  # and the term after it
TEXT_TERMS, COUNT_TERMS, TERMS = 8, 11, 13

# There are two sets of weights for the terms, so that the model is calibrated both for messages
# that have a vector and for those that do not.
COUNTS_ALONE, WITH_VECTOR = range(2)

# The confidence from which an answer is usually acted on, and so is seldom checked.
SURE = 0.8

# Only the weights and the curvature are state. The rest is working space.
MIX = np.dtype(
    [(name, "f8", TERMS) for name in ("weights", "mean", "step")]
    + [(name, "f8", (TERMS, TERMS)) for name in ("curvature", "factor")]
)
SUMMARY = np.dtype(
    [
        # These six are state. The first two switch on refinements of the terms. They are false only
        # in a model whose weights were fitted without those, until they are fitted afresh.
        ("weighted", "i8"),  # classes by their size, and features by their kind and count
        ("centred", "i8"),  # on each class's portion of the counts
        ("corrections", "f8", 2),  # the evidence of them, for doubtful and for sure answers
        ("mistaken", "f8"),  # the usual confidence of a wrong answer
        ("scaled", "f8"),  # how far corrections have scaled the weights up
        ("excess", "f8"),  # how much surer than usual they have been
        # These two change only when the counts do. new_classes.py explains them.
        ("kept_back", "f8"),
        ("kept_for_each", "f8"),
        # The rest are of the message in hand.
        ("shrink", "f8"),  # keeps a long message from being certain for being long
        ("text_size", "f8"),  # the weight of its text features
        ("unseen", "f8"),
        ("recognised", "i8"),
        ("held_back", "i8"),  # whether new_classes.py changed its probabilities
    ]
)
SCORE = np.dtype(
    [
        ("terms", "f8", TERMS),
        ("seen", "f8"),  # how much of the text the class has seen, out of `text_size`
        # From here to `per_message`, these change only when the counts do.
        ("balance", "f8"),  # what the class's stored text counts are multiplied by
        ("per_smoothing", "f8"),
        ("portion", "f8"),
        *((name, "f8") for name in ("log_total", "log_others", "log_size", "log_prior")),
        ("per_message", "f8"),
        ("share", "f8"),  # how much of the counts of the text's features it holds
        ("fixed", "f8"),  # the part of its sum that has no fitted weight
        ("sum", "f8"),
        ("probability", "f8"),
    ]
)


class Scores(NamedTuple):
    mix: NDArray[Any]
    summary: NDArray[Any]
    classes: NDArray[Any]
    best: NDArray[np.int64]
    best_probabilities: NDArray[np.float64]


def new_scores(max_classes: int) -> Scores:
    return Scores(
        mix=np.zeros(2, MIX),
        summary=np.zeros(1, SUMMARY),
        classes=np.zeros(max_classes, SCORE),
        best=np.zeros(max_classes, np.int64),
        best_probabilities=np.zeros(max_classes),
    )


@inlined
def weighted_sum(counts: Counts, scores: Scores, label: int, which: int) -> float:
    terms, weights = scores.classes[label]["terms"], scores.mix[which]["weights"]
    if not counts.head[0]["adaptive"]:
        return float(terms[LIKELIHOOD] + terms[VALUES])
    total = 0.0
    for term in range(TERMS):
        total += weights[term] * terms[term]
    return total


@helper
def set_probabilities(counts: Counts, scores: Scores, which: int) -> None:
    """Mix the terms with one of the two sets of weights."""
    for label in range(counts.head[0]["classes"]):
        result = scores.classes[label]
        result["sum"] = result["fixed"] + weighted_sum(counts, scores, label, which)
    normalise(counts, scores)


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
