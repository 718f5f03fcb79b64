"""The kernels that Python calls, one call for each thing done to a message."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined, kernel
from streamnb.model.counts.table import Counts, is_known, look_up
from streamnb.model.counts.updating import NO_ROOM, add, has_room, subtract
from streamnb.model.features.message import ATTRIBUTE, TEXT_KINDS, Message
from streamnb.model.features.tokens import tokenise
from streamnb.model.scoring.corrections import CORRECTION_SHARE, is_correction
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.scoring.mixing import fit_mix
from streamnb.model.scoring.new_classes import expect_new_classes, hold_back, keep_back
from streamnb.model.scoring.runs import is_catching_up, note_label, steady_surprise
from streamnb.model.scoring.scores import (
    COUNT_TERMS,
    COUNTS_ALONE,
    MEANING,
    STRONGEST,
    TERMS,
    TEXT_TERMS,
    WITH_VECTOR,
    Scores,
    rank,
    set_probabilities,
    weighted_sum,
)
from streamnb.model.scoring.terms import (
    add_text,
    add_value,
    clear_terms,
    finish_text,
    prepare_classes,
    set_terms,
)

# The surprise of a message that was already classified with certainty.
LEAST_SURPRISE = 0.07
# A message with more features than this counts for less in each, and one with fewer for more.
USUAL_FEATURES = 40
LENGTH_POWER = 0.4
# The weight of the vector of a message that was already classified with certainty.
LEAST_VECTOR_WEIGHT = 0.3


@inlined
def surprise(doubt: float) -> float:
    return LEAST_SURPRISE + (1 - LEAST_SURPRISE) * math.sqrt(doubt)


@inlined
def brevity(message: Message) -> float:
    size = 0.0
    for i in range(message.tally[0]["size"]):
        size += message.found[i]["weight"]
    return math.exp(LENGTH_POWER * quick_log(USUAL_FEATURES / (size + 1)))


@helper
def _answer(counts: Counts, scores: Scores, which: int, top: int) -> float:
    """Rank the classes, and return the share of the text that the likeliest has seen."""
    summary = scores.summary[0]
    set_probabilities(counts, scores, which)
    summary["held_back"] = counts.head[0]["adaptive"] and hold_back(counts, scores, which)
    rank(counts, scores, top)
    keep_back(scores, top)
    size = summary["text_size"]
    return float(scores.classes[scores.best[0]]["seen"] / size) if size else 1.0


@kernel
def read(
    counts: Counts,
    message: Message,
    scores: Scores,
    data: bytes,
    disguised: bool,
    top: int,
    changed: bool,
) -> tuple[float, bool, float]:
    """Score a message. `changed` says that the model may have changed since the last one.

    Returns the share of its words never seen, whether any is known, and its text's familiarity.
    """
    if changed:
        prepare_classes(counts, scores)
        expect_new_classes(counts, scores)
    tokenise(message, data, disguised, counts.head[0]["adaptive"] != 0)
    look_up(counts, message)
    set_terms(counts, message, scores)
    familiarity = _answer(counts, scores, COUNTS_ALONE, top)
    return scores.summary[0]["unseen"], scores.summary[0]["recognised"] > 0, familiarity


@kernel
def add_meaning(counts: Counts, scores: Scores, meaning: NDArray[np.float64], top: int) -> float:
    """Score the message just read again, with each class's two terms of meaning."""
    for label in range(counts.head[0]["classes"]):
        for term in range(TERMS - MEANING):
            scores.classes[label]["terms"][MEANING + term] = meaning[label, term]
    return _answer(counts, scores, WITH_VECTOR, top)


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
) -> tuple[float, float, float]:
    """Count the message just read, and return its weight, its vector's, and the share that counts.

    If the tables must first grow or evict, nothing changes and the weights are NO_ROOM.
    """
    if not force and not has_room(counts, message):
        return NO_ROOM, NO_ROOM, NO_ROOM
    weight = vector_weight = share = 1.0
    if counts.head[0]["adaptive"]:
        if scores.summary[0]["held_back"]:
            set_probabilities(counts, scores, WITH_VECTOR if has_meaning else COUNTS_ALONE)
        result = scores.classes[label]
        fits = not note_label(counts, runs, label) and counts.classes[label]["examples"] > 0
        best = scores.best[0]
        if counts.classes[label]["examples"] and is_correction(
            scores, scores.classes[best]["probability"], best == label
        ):
            fits, share = False, CORRECTION_SHARE
        if is_catching_up(counts, runs, label):
            fits, share = True, 1.0
        if has_meaning:
            if fits:
                vector_weight -= (1 - LEAST_VECTOR_WEIGHT) * result["probability"]
                fit_mix(counts, scores, WITH_VECTOR, label, TERMS, 1.0)
            # The counts and their own weights are learnt just as they would be with no vector.
            set_probabilities(counts, scores, COUNTS_ALONE)
        if fits:
            terms = COUNT_TERMS if counts.head[0]["known"][ATTRIBUTE] else TEXT_TERMS
            fit_mix(counts, scores, COUNTS_ALONE, label, terms, 1.0)
        doubt = 1 - result["probability"] if counts.classes[label]["examples"] else 1.0
        weight = steady_surprise(counts, runs, label, surprise(doubt)) * brevity(message)
    add(counts, message, data, label, weight, share)
    return weight, vector_weight, share


@kernel
def unlearn(counts: Counts, message: Message, label: int, weight: float, left: float) -> None:
    """Take back the message just read."""
    subtract(counts, message, label, weight, left)


@kernel
def weigh_features(
    counts: Counts, message: Message, scores: Scores, which: int, margins: NDArray[np.float64]
) -> None:
    """Score each feature alone, for the two best classes of the message just read."""
    attribute, answer, runner_up = 0, scores.best[0], scores.best[1]
    # Only the first feature to reach a class's STRONGEST is credited with it.
    for label in (answer, runner_up):
        scores.classes[label]["sum"] = scores.classes[label]["terms"][STRONGEST]
    for i in range(len(margins)):
        feature = message.found[i]
        if feature["kind"] == ATTRIBUTE:
            attribute = i
        if (
            feature["kind"] == ATTRIBUTE
            or not is_known(counts, feature["row"])
            or feature["start"] == feature["end"]
        ):
            continue
        clear_terms(scores, answer)
        clear_terms(scores, runner_up)
        strength = shares = supports = 0.0
        if feature["kind"] < TEXT_KINDS:
            strength, shares, supports = add_text(counts, scores, feature)
        elif is_known(counts, message.found[attribute]["row"]):
            add_value(counts, scores, message.found[attribute], feature)
        for label, sign in ((answer, 1), (runner_up, -1)):
            finish_text(counts, scores, label, strength, shares, supports)
            result = scores.classes[label]
            if result["terms"][STRONGEST] >= result["sum"]:
                result["sum"] = math.inf
            else:
                result["terms"][STRONGEST] = 0.0
            margins[i] += sign * weighted_sum(counts, scores, label, which)
