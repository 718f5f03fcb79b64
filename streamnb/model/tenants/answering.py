"""From the shared model's answer and a tenant's counts to that tenant's answer."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined, kernel
from streamnb.model.counts.table import Counts, cell_of, cells_of, find, is_known, look_up
from streamnb.model.features.message import TEXT_KINDS, Message
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.scoring.new_classes import keep_back
from streamnb.model.scoring.scores import Scores, normalise, rank
from streamnb.model.scoring.terms import PORTION_PADDING, PURITY_PADDING, TINY, clear_terms
from streamnb.model.tenants.state import (
    EXPERTS,
    FITTED,
    MAPPED,
    OWN_TERMS,
    PORTION,
    RELEVANT_VOTE,
    SHARED,
    SHARED_MODEL,
    STRONG_VOTE,
    VOTE,
    Experts,
    map_key,
    own_features,
    relevance_of,
    salt_features,
    shared_answer,
)

# Each row of a map starts as if from this many labels that confirmed the shared answer.
MAP_PADDING = 0.5
# A shared answer that is less likely than this is not looked up in the map.
LEAST_MAPPED = 0.01
# Added to a probability, so that its logarithm has a bound.
LEAST_PROBABILITY = 1e-4


@inlined
def count_of(counts: Counts, row: int, label: int) -> float:
    cell = cell_of(counts, row, label) if row >= 0 else -1
    return float(counts.cells[cell]["count"] * counts.head[0]["scale"]) if cell >= 0 else 0.0


@inlined
def sum_of(counts: Counts, row: int) -> float:
    total = 0.0
    if row >= 0:
        for cell in cells_of(counts, row):
            total += counts.cells[cell]["count"]
    return float(total * counts.head[0]["scale"])


@helper
def _set_class_terms(
    counts: Counts, shared: Scores, scores: Scores, experts: Experts, serial: int, totals: int
) -> None:
    """Set the terms that do not come from the tenant's counts of the message's features."""
    classes, scale = counts.head[0]["classes"], counts.head[0]["scale"]
    live = 0
    for label in range(classes):
        clear_terms(scores, label)
        experts.portions[label] = PORTION_PADDING if counts.classes[label]["examples"] else 0.0
        live += counts.classes[label]["examples"] > 0
    if totals >= 0:
        for cell in cells_of(counts, totals):
            experts.portions[counts.cells[cell]["label"]] += counts.cells[cell]["count"] * scale
    for answer in range(classes):
        probability = experts.answers[SHARED_MODEL, answer] = shared.classes[answer]["probability"]
        row = find(counts, map_key(serial, answer)) if probability > LEAST_MAPPED else -1
        part = probability / (sum_of(counts, row) + MAP_PADDING)
        scores.classes[answer]["terms"][MAPPED] += part * MAP_PADDING
        if row >= 0:
            for cell in cells_of(counts, row):
                terms = scores.classes[counts.cells[cell]["label"]]["terms"]
                terms[MAPPED] += part * counts.cells[cell]["count"] * scale
    per_total = 1 / (sum_of(counts, totals) + PORTION_PADDING * max(1, live))
    for label in range(classes):
        terms = scores.classes[label]["terms"]
        experts.portions[label] *= per_total
        terms[SHARED] = quick_log(experts.answers[SHARED_MODEL, label] + LEAST_PROBABILITY)
        terms[MAPPED] = quick_log(terms[MAPPED] + LEAST_PROBABILITY)
        terms[PORTION] = quick_log(experts.portions[label] + TINY)


@inlined
def _vote_weights(experts: Experts, shared: Any, feature: Any) -> tuple[float, float, float]:
    """What each count of a feature adds to VOTE, STRONG_VOTE and RELEVANT_VOTE."""
    per_count = 1 / (feature["total"] + PURITY_PADDING)
    vote = feature["weight"] * per_count
    return vote, feature["strength"] * per_count, vote * relevance_of(experts, shared)["weight"]


@helper
def _set_votes(
    counts: Counts, message: Message, own: Message, scores: Scores, experts: Experts
) -> None:
    """Each feature votes for the classes that have more of its counts than their portions."""
    scale = counts.head[0]["scale"]
    weights = strengths = votes = strong_votes = relevant_votes = 0.0
    for i in range(own_features(own)):
        feature = own.found[i]
        if not is_known(counts, feature["row"]):
            continue
        total = squares = 0.0
        for cell in cells_of(counts, feature["row"]):
            count = counts.cells[cell]["count"] * scale
            total, squares = total + count, squares + count * count
        purity = squares / (total * (total + PURITY_PADDING) + TINY)
        feature["total"] = total
        feature["strength"] = feature["weight"] * purity * math.sqrt(math.sqrt(1 + total))
        vote, strong, relevant = _vote_weights(experts, message.found[i], feature)
        text = feature["weight"] * (message.found[i]["kind"] < TEXT_KINDS)
        for cell in cells_of(counts, feature["row"]):
            count = counts.cells[cell]["count"] * scale
            result = scores.classes[counts.cells[cell]["label"]]
            result["terms"][VOTE] += vote * count
            result["terms"][STRONG_VOTE] += strong * count
            result["terms"][RELEVANT_VOTE] += relevant * count
            result["seen"] += text * count / (count + 1)
        weights, strengths = weights + feature["weight"], strengths + feature["strength"]
        votes, strong_votes = votes + vote * total, strong_votes + strong * total
        relevant_votes += relevant * total
    shrink = experts.shrink
    shrink[VOTE] = shrink[RELEVANT_VOTE] = 1 / math.sqrt(max(1.0, weights))
    shrink[STRONG_VOTE] = 1 / math.sqrt(max(1.0, strengths))
    for label in range(counts.head[0]["classes"]):
        terms, portion = scores.classes[label]["terms"], experts.portions[label]
        for term, cast in enumerate((votes, strong_votes, relevant_votes), VOTE):
            terms[term] = (terms[term] - cast * portion) * shrink[term]


@kernel
def answer(
    counts: Counts,
    message: Message,
    own: Message,
    shared: Scores,
    scores: Scores,
    experts: Experts,
    tenant: NDArray[Any],
    top: int,
) -> float:
    """Score the message that the shared model has just read, for a tenant.

    Returns the share of its text that the tenant has taught as the likeliest class.
    """
    classes, serial = counts.head[0]["classes"], tenant[0]["serial"]
    salt_features(message, own, serial, shared_answer(counts, shared))
    look_up(counts, own)
    _set_class_terms(counts, shared, scores, experts, serial, own.found[own_features(own)]["row"])
    _set_votes(counts, message, own, scores, experts)
    for expert in range(FITTED):
        for label in range(classes):
            total = 0.0
            for term in range(OWN_TERMS):
                total += scores.mix[expert]["weights"][term] * scores.classes[label]["terms"][term]
            scores.classes[label]["sum"] = total
        normalise(counts, scores)
        for label in range(classes):
            experts.answers[expert, label] = scores.classes[label]["probability"]
    for label in range(classes):
        total = 0.0
        for expert in range(EXPERTS):
            total += tenant[0]["trust"][expert] * experts.answers[expert, label]
        scores.classes[label]["probability"] = min(1.0, total)
    rank(counts, scores, top)
    summary, shared_summary = scores.summary[0], shared.summary[0]
    summary["kept_back"] = shared_summary["kept_back"]
    summary["kept_for_each"] = shared_summary["kept_for_each"]
    keep_back(scores, top)
    return float(scores.classes[scores.best[0]]["seen"] / max(shared_summary["text_size"], TINY))


@kernel
def weigh_votes(
    counts: Counts,
    message: Message,
    own: Message,
    scores: Scores,
    experts: Experts,
    weights: NDArray[np.float64],
    margins: NDArray[np.float64],
) -> None:
    """Set what each feature's votes add to the answer's log-odds over the runner-up."""
    for i in range(own_features(own)):
        feature = own.found[i]
        if not is_known(counts, feature["row"]):
            continue
        lead = 0.0
        for label, sign in ((scores.best[0], 1), (scores.best[1], -1)):
            expected = feature["total"] * experts.portions[label]
            lead += sign * (count_of(counts, feature["row"], label) - expected)
        for term, vote in enumerate(_vote_weights(experts, message.found[i], feature), VOTE):
            margins[i] += weights[term] * experts.shrink[term] * vote * lead
