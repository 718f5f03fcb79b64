"""The kernels that Python calls, in the order in which a message meets them."""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined, kernel
from streamnb.model.counts.table import Counts, look_up
from streamnb.model.counts.updating import add, has_room
from streamnb.model.features.message import ATTRIBUTE, CUE, TEXT_KINDS, Message, mix
from streamnb.model.features.tokens import tokenise
from streamnb.model.scoring.corrections import weigh_correction
from streamnb.model.tags.mixing import fit_confidence, fit_mix, set_odds, sigmoid
from streamnb.model.tags.runs import note_tags
from streamnb.model.tags.scores import (
    COUNTS_ALONE,
    FOR_TENANT,
    MEANING,
    SHARED,
    TAGGED,
    WHOLE_ANSWER,
    WITH_VECTOR,
    Scores,
    class_of,
    is_live,
    tag_places,
)
from streamnb.model.tags.terms import count_of, set_own_terms, set_shared_terms

# With calibrated probabilities, the cut that gives a tag its best F1 is half of that F1 (Lipton et
# al., 2014). A tag starts as if it had so many cases at this cut.
FIRST_CUT, FIRST_CASES = 0.3, 6.0
LOWEST_CUT = 0.2
# The share of a tag's hits and cases that is kept at each of its cases.
CUT_MEMORY = 0.995
# Mistakes count for less in a run, where no other tag's labels come to balance them.
RUN_ERROR_SHARE = 0.15
# A message with more features than this has its cues counted on the shared side alone. They are
# most of its features, and counted for each tenant they would crowd out the rest.
SHORT_MESSAGE = 64


@kernel
def read(counts: Counts, message: Message, scores: Scores, data: bytes, disguised: bool) -> bool:
    """Score a message by the shared counts. Returns whether any word or value is known."""
    tokenise(message, data, disguised, True)
    look_up(counts, message)
    recognised = set_shared_terms(counts, message, scores)
    set_odds(counts, scores, COUNTS_ALONE)
    return recognised


@kernel
def add_meaning(counts: Counts, scores: Scores, cosines: NDArray[np.float64]) -> None:
    """Score again with each tag's two cosines, and how far each is behind the leading one."""
    for space in range(2):
        highest = -math.inf
        for tag in range(tag_places(counts)):
            highest = max(highest, cosines[tag, space])
        for tag in range(tag_places(counts)):
            terms = scores.tags[tag]["terms"]
            terms[SHARED, MEANING + space] = cosines[tag, space]
            terms[SHARED, MEANING + 2 + space] = cosines[tag, space] - highest
    set_odds(counts, scores, WITH_VECTOR)


@kernel
def add_tenant(counts: Counts, message: Message, own: Message, scores: Scores, salt: int) -> None:
    """Fill `own` with the features under a tenant's keys, and adjust the scores by their counts."""
    size = 0
    for i in range(min(message.tally[0]["size"], len(own.found) - 1)):
        if message.found[i]["kind"] != CUE or message.tally[0]["size"] <= SHORT_MESSAGE:
            own.found[size] = message.found[i]
            own.found[size]["key"] = mix(message.found[i]["key"], salt)
            own.found[size]["end"] = own.found[size]["start"]  # no name is stored for it
            size += 1
    tenant = own.found[size]
    tenant["key"], tenant["kind"], tenant["times"] = mix(salt, 0), ATTRIBUTE, 1
    tenant["start"] = tenant["end"] = 0
    own.tally[0]["size"] = size + 1
    look_up(counts, own)
    if set_own_terms(counts, own, scores):
        set_odds(counts, scores, FOR_TENANT)


@inlined
def _priority(scores: Scores, tag: int) -> float:
    return float(scores.tags[tag]["chosen"] + scores.tags[tag]["probability"])


@helper
def _rank(counts: Counts, scores: Scores, top: int) -> int:
    """List the chosen tags and then the others, likeliest first. Returns how many are listed."""
    listed = 0
    for tag in range(tag_places(counts)):
        if not is_live(counts, tag):
            continue
        place = listed
        while place and _priority(scores, tag) > _priority(scores, scores.best[place - 1]):
            place -= 1
            if place + 1 < top:
                scores.best[place + 1] = scores.best[place]
        if place < top:
            scores.best[place], listed = tag, min(top, listed + 1)
    for place in range(listed):
        scores.best_probabilities[place] = scores.tags[scores.best[place]]["probability"]
    return listed


@helper
def _familiarity(counts: Counts, message: Message, of_class: int) -> float:
    """The share of the text that a class has seen, as scoring/familiarity.py defines it."""
    seen = size = 0.0
    for i in range(message.tally[0]["size"]):
        feature = message.found[i]
        if feature["kind"] < TEXT_KINDS:
            count = count_of(counts, feature["row"], of_class)
            seen += feature["weight"] * count / (count + 1)
            size += feature["weight"]
    return seen / size if size else 1.0


@kernel
def answer(
    counts: Counts, message: Message, scores: Scores, top: int
) -> tuple[int, int, float, float]:
    """Choose tags. Returns how many are chosen and listed, the confidence and the familiarity."""
    summary, chosen, all_right = scores.summary[0], 0, 1.0
    for tag in range(tag_places(counts)):
        result, fitted = scores.tags[tag], scores.fitted[tag]
        probability = sigmoid(result["odds"][summary["last_mix"]]) * is_live(counts, tag)
        cut = (fitted["hits"] + FIRST_CUT * FIRST_CASES) / (fitted["cases"] + FIRST_CASES)
        result["probability"], result["chosen"] = probability, probability > max(cut, LOWEST_CUT)
        chosen += result["chosen"]
        all_right *= probability if result["chosen"] else 1 - probability
    # Tags are not independent, and one that was never seen may apply, so the product is calibrated.
    whole, weights = summary["whole"], scores.mix[WHOLE_ANSWER]["weights"]
    whole[0], whole[1] = 1.0, math.log((all_right + 1e-4) / (1 - all_right + 1e-4))
    summary["confidence"] = sigmoid(weights[0] + weights[1] * whole[1])
    listed = _rank(counts, scores, max(top, chosen))
    of_class = class_of(SHARED, scores.best[0], TAGGED) if chosen else SHARED
    return chosen, listed, summary["confidence"], _familiarity(counts, message, of_class)


@kernel
def fit(counts: Counts, scores: Scores, errors: NDArray[np.float64]) -> bool:
    """Fit all to the tags marked `applies`, and give the error of each one's shared probability.

    Returns whether the message just answered was answered wholly right.
    """
    summary, right = scores.summary[0], True
    for tag in range(tag_places(counts)):
        result = scores.tags[tag]
        expected = sigmoid(result["odds"][summary["shared_mix"]]) * is_live(counts, tag)
        errors[tag] = result["applies"] - expected
        right &= result["chosen"] == result["applies"]
    # Neither a run of one tag nor a stream of corrections is a fair sample to fit to.
    is_correction, _ = weigh_correction(summary, summary["confidence"], right)
    if note_tags(counts, scores):
        for tag in range(tag_places(counts)):
            errors[tag] *= RUN_ERROR_SHARE
        return right
    if is_correction:
        return right
    for tag in range(tag_places(counts)):
        result, fitted = scores.tags[tag], scores.fitted[tag]
        if is_live(counts, tag) and (result["chosen"] or result["applies"]):
            hit = result["chosen"] and result["applies"]
            fitted["hits"] = CUT_MEMORY * fitted["hits"] + hit
            fitted["cases"] = CUT_MEMORY * fitted["cases"] + 1 + hit
    for which in range(WHOLE_ANSWER):
        if which in (COUNTS_ALONE, summary["shared_mix"], summary["last_mix"]):
            fit_mix(counts, scores, which)
    fit_confidence(scores, right)
    return right


@kernel
def count(
    counts: Counts, message: Message, data: bytes, of_class: int, weight: float, force: bool
) -> bool:
    """Add a message to a class. False, with no change, if the tables must first grow or evict."""
    look_up(counts, message)  # eviction may have moved the rows
    if not force and not has_room(counts, message):
        return False
    add(counts, message, data, of_class, weight, 1.0)
    return True
