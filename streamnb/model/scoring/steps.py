"""The kernels that Python calls, one call for each thing done to a message."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, kernel
from streamnb.model.counts.table import NO_ROOM, Counts, add, has_room, is_known, look_up, subtract
from streamnb.model.features.message import ATTRIBUTE, TEXT_KINDS, Message
from streamnb.model.features.tokens import tokenise
from streamnb.model.scoring.mixing import fit_mix
from streamnb.model.scoring.new_classes import hold_back
from streamnb.model.scoring.runs import note_label, steady_surprise
from streamnb.model.scoring.scores import Scores, rank
from streamnb.model.scoring.terms import (
    COUNT_TERMS,
    COUNTS_ALONE,
    DAMPING,
    MEANING,
    TERMS,
    TEXT_TERMS,
    WITH_VECTOR,
    add_text,
    add_value,
    finish_text,
    set_probabilities,
    set_terms,
    weighted_sum,
)

# The surprise of a message that was already classified with certainty.
LEAST_SURPRISE = 0.07
# A message with more features than this counts for less in each, and one with fewer for more.
USUAL_FEATURES = 40
# The weight of the vector of a message that was already classified with certainty.
LEAST_VECTOR_WEIGHT = 0.3


@helper
def _answer(counts: Counts, scores: Scores, which: int, top: int) -> None:
    set_probabilities(counts, scores, which)
    scores.mix[COUNTS_ALONE]["held_back"] = hold_back(counts, scores, which)
    rank(counts, scores, top)


@kernel
def read(
    counts: Counts, message: Message, scores: Scores, data: bytes, disguised: bool, top: int
) -> float:
    """Extract and score a message; return the share of its words never seen."""
    tokenise(message, data, disguised, counts.head[0]["adaptive"] != 0)
    look_up(counts, message)
    unseen = set_terms(counts, message, scores)
    _answer(counts, scores, COUNTS_ALONE, top)
    return unseen


@kernel
def add_meaning(counts: Counts, scores: Scores, meaning: NDArray[np.float64], top: int) -> None:
    """Score the message just read again, with each class's two terms of meaning."""
    for label in range(counts.head[0]["classes"]):
        for term in range(TERMS - MEANING):
            scores.classes[label]["terms"][MEANING + term] = meaning[label, term]
    _answer(counts, scores, WITH_VECTOR, top)


@helper
def _fit(counts: Counts, scores: Scores, which: int, truth: int, size: int) -> None:
    fit_mix(counts, scores, scores.mix[which], truth, size, DAMPING)


@kernel
def learn(
    counts: Counts,
    message: Message,
    scores: Scores,
    runs: NDArray[Any],
    data: bytes,
    label: int,
    has_meaning: bool,
    force: bool,
) -> tuple[float, float]:
    """Count the message just read, and return its weight and the weight for its vector.

    If eviction must come first, nothing changes and the weights are NO_ROOM.
    """
    if not force and not has_room(counts, message):
        return NO_ROOM, NO_ROOM
    weight = vector_weight = 1.0
    if counts.head[0]["adaptive"]:
        if scores.mix[COUNTS_ALONE]["held_back"]:
            set_probabilities(counts, scores, WITH_VECTOR if has_meaning else COUNTS_ALONE)
        result = scores.classes[label]
        fits = not note_label(counts, runs, label) and counts.classes[label]["examples"] > 0
        if has_meaning:
            if fits:
                vector_weight -= (1 - LEAST_VECTOR_WEIGHT) * result["probability"]
                _fit(counts, scores, WITH_VECTOR, label, TERMS)
            # The counts and their own weights are learnt just as they would be with no vector.
            set_probabilities(counts, scores, COUNTS_ALONE)
        if fits:
            _fit(
                counts,
                scores,
                COUNTS_ALONE,
                label,
                COUNT_TERMS if counts.head[0]["known"][ATTRIBUTE] else TEXT_TERMS,
            )
        doubt = 1 - result["probability"] if counts.classes[label]["examples"] else 1.0
        surprise = LEAST_SURPRISE + (1 - LEAST_SURPRISE) * math.sqrt(doubt)
        size = 0.0
        for i in range(message.tally[0]["size"]):
            size += message.found[i]["weight"]
        weight = steady_surprise(counts, runs, label, surprise) * math.sqrt(
            USUAL_FEATURES / (size + 1)
        )
    add(counts, message, data, label, weight)
    return weight, vector_weight


@kernel
def unlearn(counts: Counts, message: Message, label: int, weight: float, left: float) -> None:
    """Take back the message just read."""
    subtract(counts, message, label, weight, left)


@kernel
def weigh_features(
    counts: Counts, message: Message, scores: Scores, which: int, margins: NDArray[np.float64]
) -> None:
    """Score each feature alone, for the two best classes of the message just read."""
    attribute = 0
    for i in range(len(margins)):
        feature = message.found[i]
        if feature["kind"] == ATTRIBUTE:
            attribute = i
        if not is_known(counts, feature["row"]) or feature["kind"] == ATTRIBUTE:
            continue
        for term in range(TERMS):
            scores.classes[scores.best[0]]["terms"][term] = 0.0
            scores.classes[scores.best[1]]["terms"][term] = 0.0
        say = 0.0
        if feature["kind"] < TEXT_KINDS:
            say = add_text(counts, scores, feature)
        elif is_known(counts, message.found[attribute]["row"]):
            add_value(counts, scores, message.found[attribute], feature)
        for place in range(2):
            finish_text(counts, scores, scores.best[place], say)
            margins[i] += (1 - 2 * place) * weighted_sum(counts, scores, scores.best[place], which)
