"""From counts to class probabilities.

The textbook model sums a class's log prior and log-likelihoods. The adaptive model takes a
weighted sum of the terms below, and mixing.py fits the weights. It keeps two sets of
weights, so that it is calibrated both for messages that have a vector and for those that do not.
"""

import math
from typing import Any

from streamnb.model.compiler import helper, inlined
from streamnb.model.counts.table import Counts, is_known, vocabulary
from streamnb.model.features.message import ATTRIBUTE, TEXT_KINDS, VALUE, WORD, Message
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.scoring.mixing import mix_dtype
from streamnb.model.scoring.scores import Scores, normalise, score_dtype

# The terms come in three groups, so that a model fits only as many as its messages use.
TEXT_PRIOR, LIKELIHOOD, COMPLEMENT, SHARE, SUPPORT, CLASS_SIZE, COVERAGE = range(7)
ATTRIBUTE_PRIOR, VALUES, BANDS = range(7, 10)
MEANING = 10  # and the term after it
TEXT_TERMS, COUNT_TERMS, TERMS = 7, 10, 12
# A large class knows more of any text's words, so with text the prior starts as a correction.
FIRST_WEIGHTS = (-1.0, 1.8, 0.4, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.25, 1.0, 1.5)
DAMPING = 1.0

# The two sets of weights.
COUNTS_ALONE, WITH_VECTOR = range(2)

# These bring two of the terms to about the range of the others.
CLASS_SIZE_UNIT = 0.2
COVERAGE_UNIT = 0.3
# A class's total is padded with this much, so that its first few messages are not inflated.
BALANCE_PADDING = 200.0
# A feature's purity is judged as if it had this much more count, spread over other classes.
PURITY_PADDING = 0.5
# What a feature gains for being repeated, times the logarithm of how often.
REPEAT_GAIN = 0.25
# Stands in for a prior of zero.
TINY = 1e-300

# `balance` is what a class's stored text counts are multiplied by, and `fixed` is the part of its
# score that has no fitted weight.
SCORE = score_dtype(TERMS, "balance", "fixed")
MIX = mix_dtype(TERMS, "shrink", "all_totals", "held_back")


@inlined
def _balance_classes(counts: Counts, scores: Scores) -> None:
    """Scale each class's text counts halfway, in ratio, toward those of a class of mean size."""
    head, mix = counts.head[0], scores.mix[COUNTS_ALONE]
    total = live = 0.0
    for label in range(head["classes"]):
        total += counts.classes[label]["total"] * head["scale"]
        live += counts.classes[label]["examples"] > 0
    mean = total / max(live, 1.0) + BALANCE_PADDING
    mix["all_totals"] = 0.0
    for label in range(head["classes"]):
        total = counts.classes[label]["total"]
        balance = head["scale"] * math.sqrt(mean / (total * head["scale"] + BALANCE_PADDING))
        scores.classes[label]["balance"] = balance
        mix["all_totals"] += total * balance


@inlined
def _add_logs(
    counts: Counts, scores: Scores, row: int, term: int, times: float, smoothing: float
) -> None:
    """Add `times` the log of each smoothed count, less that of a count of zero."""
    head, entry = counts.head[0], counts.rows[row]
    log_zero = math.log(smoothing)
    for cell in range(entry["start"], entry["start"] + entry["size"]):
        log_count = math.log(counts.cells[cell]["count"] * head["scale"] + smoothing)
        scores.classes[counts.cells[cell]["label"]]["terms"][term] += times * (log_count - log_zero)


@helper
def add_value(counts: Counts, scores: Scores, attribute: Any, value: Any) -> None:
    alpha, term = counts.head[0]["alpha"], BANDS if value["weight"] < 1 else VALUES
    choices = max(1.0, float(counts.notes[attribute["row"]]["link"]))
    for row, sign, smoothing in (
        (value["row"], 1.0, alpha),
        (attribute["row"], -1.0, alpha * choices),
    ):
        _add_logs(counts, scores, row, term, sign, smoothing)


@inlined
def _add_weighted(counts: Counts, scores: Scores, row: int, weight: float) -> float:
    """Add a feature to the terms of the classes that were seen with it; return its say.

    Each gets the difference from a count of zero, so the other classes need no visit. The say
    grows with how much the feature keeps to one class, and slowly with its count.
    """
    head, entry = counts.head[0], counts.rows[row]
    alpha, log_alpha = head["alpha"], head["log_alpha"]
    first, last = entry["start"], entry["start"] + entry["size"]
    total = squares = 0.0
    for cell in range(first, last):
        count = counts.cells[cell]["count"] * scores.classes[counts.cells[cell]["label"]]["balance"]
        total += count
        squares += count * count
    purity = squares / (total * (total + PURITY_PADDING) + TINY)
    say = weight * purity * math.sqrt(math.sqrt(1 + total))
    log_total, share = quick_log(total + alpha), say / (total + alpha)
    support = share * math.sqrt(total + alpha)
    for cell in range(first, last):
        result = scores.classes[counts.cells[cell]["label"]]
        count, terms = counts.cells[cell]["count"] * result["balance"], result["terms"]
        terms[LIKELIHOOD] += say * (quick_log(count + alpha) - log_alpha)
        terms[COMPLEMENT] += say * (log_total - quick_log(total - count + alpha))
        terms[SHARE] += share * count
        terms[SUPPORT] += support * count
        terms[COVERAGE] += weight * math.sqrt(count)
    return say


@inlined
def add_text(counts: Counts, scores: Scores, feature: Any) -> float:
    """Add a known text feature's counts to the terms; return its say."""
    times = float(feature["times"])
    if not counts.head[0]["adaptive"]:
        _add_logs(counts, scores, feature["row"], LIKELIHOOD, times, counts.head[0]["alpha"])
        return times
    gain = 1 + REPEAT_GAIN * quick_log(times) if times > 1 else 1.0
    return _add_weighted(counts, scores, feature["row"], feature["weight"] * gain)


@inlined
def finish_text(counts: Counts, scores: Scores, label: int, say: float) -> None:
    """Give a class's text terms their denominators."""
    head, mix, result = counts.head[0], scores.mix[COUNTS_ALONE], scores.classes[label]
    terms, of_class = result["terms"], counts.classes[label]
    smoothing = head["alpha"] * max(1, vocabulary(counts))
    if not head["adaptive"]:
        terms[LIKELIHOOD] -= say * math.log(of_class["total"] * head["scale"] + smoothing)
        return
    total = of_class["total"] * result["balance"]
    terms[LIKELIHOOD] -= say * quick_log(total + smoothing)
    terms[COMPLEMENT] += say * quick_log(mix["all_totals"] - total + smoothing)
    terms[CLASS_SIZE] = say * CLASS_SIZE_UNIT * quick_log(total + 1)
    terms[COVERAGE] *= COVERAGE_UNIT / math.sqrt(of_class["prior"] * result["balance"] + 2)
    for term in range(LIKELIHOOD, TEXT_TERMS):
        terms[term] *= mix["shrink"]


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


@inlined
def _set_prior(
    counts: Counts, scores: Scores, label: int, text: float, values: float, size: float
) -> None:
    """`text` and `values` are the weights of the known features, and `size` is that of all."""
    head, result = counts.head[0], scores.classes[label]
    prior = counts.classes[label]["prior"] * head["scale"]
    if not head["adaptive"]:
        result["fixed"] = math.log(prior + TINY)
        return
    # The prior's weights were fitted on familiar messages. The more of this message is unknown,
    # the nearer its weight moves to 1.
    log_prior, known = quick_log(prior + 1), text + values
    strangeness = (1 - known / max(size, TINY)) ** 2
    fitted = (1 - strangeness) / max(known, TINY) * log_prior
    result["fixed"] = strangeness * log_prior
    result["terms"][TEXT_PRIOR], result["terms"][ATTRIBUTE_PRIOR] = text * fitted, values * fitted


@helper
def set_terms(counts: Counts, message: Message, scores: Scores) -> float:
    """Set each class's terms from the counts; return the share of words never seen."""
    classes = counts.head[0]["classes"]
    for label in range(classes):
        for term in range(TERMS):
            scores.classes[label]["terms"][term] = 0.0
    _balance_classes(counts, scores)
    words = unseen_words = attribute = 0
    say = size = text = values = 0.0
    for i in range(message.tally[0]["size"]):
        feature = message.found[i]
        kind = feature["kind"]
        if kind == ATTRIBUTE:
            attribute = i
            continue
        size += feature["weight"]
        words += (kind == WORD) * feature["times"]
        # The length and the disguise come last, and have no span. They are skipped unless some
        # other text feature is known.
        if not is_known(counts, feature["row"]) or (
            not text and feature["start"] == feature["end"]
        ):
            unseen_words += (kind == WORD) * feature["times"]
        elif kind < TEXT_KINDS:
            text += feature["weight"]
            say += add_text(counts, scores, feature)
        elif kind == VALUE and is_known(counts, message.found[attribute]["row"]):
            values += feature["weight"]
            add_value(counts, scores, message.found[attribute], feature)
    scores.mix[COUNTS_ALONE]["shrink"] = 1 / math.sqrt(max(say, 1.0))
    for label in range(classes):
        finish_text(counts, scores, label, say)
        _set_prior(counts, scores, label, text, values, size)
    return float(unseen_words / max(words, 1))
