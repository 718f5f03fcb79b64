"""From counts to class probabilities.

A class's score is a weighted sum of terms. The textbook model has the log prior and the
log-likelihoods, with weight 1. The adaptive model has more terms and learns their weights.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper
from streamnb.model.counts import Counts, is_known
from streamnb.model.features import TEXT_KINDS, VALUE, WORD, Message

PRIOR, ATTRIBUTES, LIKELIHOOD, COMPLEMENT, SHARE = range(5)
TERMS = 5

# Stands in for alpha = 0, so that a message that rules out every class still has an answer.
TINY = 1e-300

SCORE = np.dtype([("terms", "f8", TERMS), ("probability", "f8"), ("spare", "f8")])
MIX = np.dtype(
    [
        ("weights", "f8", TERMS),
        ("curvature", "f8", (TERMS, TERMS)),
        ("factor", "f8", (TERMS, TERMS)),
        ("mean", "f8", TERMS),
        ("step", "f8", TERMS),
    ]
)


class Scores(NamedTuple):
    mix: NDArray[Any]
    classes: NDArray[Any]
    best: NDArray[np.int64]
    best_probabilities: NDArray[np.float64]


def new_scores(max_classes: int, adaptive: bool) -> Scores:
    mix = np.zeros(1, MIX)
    mix["weights"] = [0.5, 1, 1, 1, 0] if adaptive else [1, 1, 1, 0, 0]
    mix["curvature"] = 5 * np.eye(TERMS)
    return Scores(
        mix, np.zeros(max_classes, SCORE), np.zeros(max_classes, np.int64), np.zeros(max_classes)
    )


@helper
def _score_attribute(counts: Counts, scores: Scores, attribute: int, value: int) -> None:
    head = counts.head[0]
    alpha = max(head["alpha"], TINY)
    smoothing = alpha * max(1, np.int64(counts.notes[attribute]["link"]))
    for row, prior, sign in ((value, alpha, 1.0), (attribute, smoothing, -1.0)):
        for label in range(head["classes"]):
            scores.classes[label]["spare"] = prior
        entry = counts.rows[row]
        for cell in range(entry["start"], entry["start"] + entry["size"]):
            count = counts.cells[cell]["count"] * head["scale"]
            scores.classes[counts.cells[cell]["label"]]["spare"] += count
        for label in range(head["classes"]):
            score = scores.classes[label]
            score["terms"][ATTRIBUTES] += sign * math.log(score["spare"])


@helper
def score(counts: Counts, message: Message, scores: Scores) -> float:
    """Set each class's terms and probability; return the share of words never seen."""
    head = counts.head[0]
    alpha, scale = max(head["alpha"], TINY), head["scale"]
    everything = 0.0
    for label in range(head["classes"]):
        everything += counts.classes[label]["total"] * scale
        for term in range(TERMS):
            scores.classes[label]["terms"][term] = 0.0
    words = unseen = known = 0
    log_alpha = math.log(alpha)
    for i in range(message.tally[0]["size"]):
        feature = message.found[i]
        words += feature["kind"] == WORD
        if not is_known(counts, feature["row"]):
            unseen += feature["kind"] == WORD
        elif feature["kind"] == VALUE:
            if is_known(counts, message.found[i - 1]["row"]):
                _score_attribute(counts, scores, message.found[i - 1]["row"], feature["row"])
        elif feature["kind"] < TEXT_KINDS:
            times = 1 if head["adaptive"] else feature["times"]
            known += times
            entry = counts.rows[feature["row"]]
            total = alpha
            for cell in range(entry["start"], entry["start"] + entry["size"]):
                total += counts.cells[cell]["count"] * scale
            for cell in range(entry["start"], entry["start"] + entry["size"]):
                count = counts.cells[cell]["count"] * scale
                terms = scores.classes[counts.cells[cell]["label"]]["terms"]
                terms[LIKELIHOOD] += times * (math.log(count + alpha) - log_alpha)
                if head["adaptive"]:
                    terms[COMPLEMENT] -= math.log(max(total - count, alpha) / total)
                    terms[SHARE] += count / total
    smoothing = alpha * max(1, head["known"][0] + head["known"][1] + head["known"][2])
    shrink = 1 / math.sqrt(max(known, 1)) if head["adaptive"] else 1.0
    highest = -math.inf
    for label in range(head["classes"]):
        of_class, result = counts.classes[label], scores.classes[label]
        terms = result["terms"]
        total = of_class["total"] * scale
        terms[PRIOR] = math.log(of_class["prior"] * scale + (1.0 if head["adaptive"] else TINY))
        terms[LIKELIHOOD] = (terms[LIKELIHOOD] - known * math.log(total + smoothing)) * shrink
        rest = max(everything - total, 0.0) + smoothing
        terms[COMPLEMENT] = (terms[COMPLEMENT] + known * math.log(rest)) * shrink
        terms[SHARE] *= shrink
        result["spare"] = 0.0 if of_class["examples"] else -math.inf
        for term in range(TERMS):
            result["spare"] += scores.mix[0]["weights"][term] * terms[term]
        highest = max(highest, result["spare"])
    total = 0.0
    for label in range(head["classes"]):
        result = scores.classes[label]
        live = counts.classes[label]["examples"] > 0
        result["probability"] = math.exp(result["spare"] - highest) if live else 0.0
        total += result["probability"]
    for label in range(head["classes"]):
        scores.classes[label]["probability"] /= max(total, 1.0)
    return unseen / max(words, 1)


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


@helper
def fit_mix(counts: Counts, scores: Scores, truth: int) -> None:
    """One Newton step on the log-loss of the label just scored."""
    mix = scores.mix[0]
    mean, step, curvature, factor = mix["mean"], mix["step"], mix["curvature"], mix["factor"]
    for i in range(TERMS):
        mean[i] = 0.0
        for label in range(counts.head[0]["classes"]):
            mean[i] += scores.classes[label]["probability"] * scores.classes[label]["terms"][i]
        step[i] = scores.classes[truth]["terms"][i] - mean[i]
    for i in range(TERMS):
        for j in range(i + 1):
            curvature[i, j] = 0.9995 * curvature[i, j] + step[i] * step[j] + (i == j) * 0.0025
            value = curvature[i, j]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(max(value, 1e-9)) if i == j else value / factor[j, j]
    for i in range(TERMS):
        for k in range(i):
            step[i] -= factor[i, k] * step[k]
        step[i] /= factor[i, i]
    for i in range(TERMS - 1, -1, -1):
        for k in range(i + 1, TERMS):
            step[i] -= factor[k, i] * step[k]
        step[i] /= factor[i, i]
        mix["weights"][i] += step[i]
