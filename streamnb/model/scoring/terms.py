"""From counts to each class's terms.

The textbook model sums a class's log prior and log-likelihoods. The adaptive model takes a
weighted sum of all the terms, and mixing.py fits the weights.

A feature adds to the terms of the classes that it was seen with, and each gets the difference from
a count of zero. So a message costs nothing for the counts that are not there.
"""

import math
from typing import Any

import numpy as np

from streamnb.model.compiler import helper, inlined
from streamnb.model.counts.table import Counts, cells_of, is_known, vocabulary
from streamnb.model.features.message import ATTRIBUTE, CUE, TEXT_KINDS, WORD, Message
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.scoring.scores import (
    ATTRIBUTE_PRIOR,
    BANDS,
    CLASS_SIZE,
    COMPLEMENT,
    COVERAGE,
    LIKELIHOOD,
    SHARE,
    STRONGEST,
    SUPPORT,
    TERMS,
    TEXT_PRIOR,
    VALUES,
    Scores,
)

# A term's unit sets how readily its weight moves. That of SUPPORT is small because the term grows
# with the counts: a large weight, fitted on one kind of text, misjudges the next kind.
SUPPORT_UNIT = 0.07
CLASS_SIZE_UNIT = 0.2
COVERAGE_UNIT = 0.6
# A class's total is padded with this much, so that its first few messages are not inflated.
BALANCE_PADDING = 200.0
# And with this much for its portion of all the counts, which is then never zero.
PORTION_PADDING = 20.0
# A feature's purity is judged as if it had this much more count, spread over other classes.
PURITY_PADDING = 0.5
# What a feature gains for being repeated, times the logarithm of how often.
REPEAT_GAIN = 0.25
# Stands in for a prior of zero.
TINY = 1e-300


@helper
def prepare_classes(counts: Counts, scores: Scores) -> None:
    """Work out what depends on the counts but not on the message."""
    head, summary = counts.head[0], scores.summary[0]
    scale, words = head["scale"], max(1, vocabulary(counts))
    if not head["adaptive"]:
        for label in range(head["classes"]):
            result, of_class = scores.classes[label], counts.classes[label]
            result["log_prior"] = math.log(of_class["prior"] * scale + TINY)
            result["log_total"] = math.log(of_class["total"] * scale + head["alpha"] * words)
        return
    total = live = all_totals = 0.0
    for label in range(head["classes"]):
        total += counts.classes[label]["total"] * scale
        live += counts.classes[label]["examples"] > 0
    live = max(live, 1.0)
    # Each class's text counts are scaled halfway, in ratio, toward those of a class of mean size.
    for label in range(head["classes"]):
        size = counts.classes[label]["total"] * scale
        ratio = (total / live + BALANCE_PADDING) / (size + BALANCE_PADDING)
        scores.classes[label]["balance"] = scale * (math.sqrt(ratio) if summary["weighted"] else 1)
        all_totals += counts.classes[label]["total"] * scores.classes[label]["balance"]
    for label in range(head["classes"]):
        result, of_class = scores.classes[label], counts.classes[label]
        size, smoothing = of_class["total"] * result["balance"], head["alpha"]
        result["portion"] = 0.0
        # A class is smoothed in proportion to its size, and its share of a feature is judged
        # against its portion of all the counts. A feature that tells nothing then favours no class.
        if summary["centred"]:
            result["portion"] = (size + PORTION_PADDING) / (all_totals + PORTION_PADDING * live)
            smoothing *= 2 * math.sqrt(live) * result["portion"]
        result["per_smoothing"] = 1 / smoothing
        result["log_total"] = quick_log(size / smoothing + words)
        result["log_others"] = quick_log(all_totals - size + head["alpha"] * words)
        result["log_size"] = CLASS_SIZE_UNIT * quick_log(size + 1)
        result["log_prior"] = quick_log(of_class["prior"] * scale + 1)
        result["per_message"] = COVERAGE_UNIT / math.sqrt(of_class["prior"] * result["balance"] + 2)


@inlined
def clear_terms(scores: Scores, label: int) -> None:
    scores.classes[label]["seen"] = 0.0
    for term in range(TERMS):
        scores.classes[label]["terms"][term] = 0.0


@inlined
def _add_logs(
    counts: Counts, scores: Scores, row: int, term: int, times: float, smoothing: float
) -> None:
    """Add `times` the log of each smoothed count, less that of a count of zero."""
    log_zero = math.log(smoothing)
    for cell in cells_of(counts, row):
        log_count = math.log(counts.cells[cell]["count"] * counts.head[0]["scale"] + smoothing)
        scores.classes[counts.cells[cell]["label"]]["terms"][term] += times * (log_count - log_zero)


@helper
def add_value(counts: Counts, scores: Scores, attribute: Any, value: Any) -> None:
    alpha, term = counts.head[0]["alpha"], BANDS if value["weight"] < 1 else VALUES
    choices = max(1.0, float(counts.notes[attribute["row"]]["link"]))
    _add_logs(counts, scores, value["row"], term, 1.0, alpha)
    _add_logs(counts, scores, attribute["row"], term, -1.0, alpha * choices)


@inlined
def _sum_counts(counts: Counts, scores: Scores, feature: Any) -> None:
    """Total a known text feature's counts, and add it to what each class has seen."""
    unit, total, squares = 1 / counts.head[0]["scale"], 0.0, 0.0
    for cell in cells_of(counts, feature["row"]):
        stored = counts.cells[cell]["count"]
        result = scores.classes[np.uint64(counts.cells[cell]["label"])]
        result["seen"] += feature["weight"] * stored / (stored + unit)
        count = stored * result["balance"]
        total += count
        squares += count * count
    feature["total"], feature["squares"] = total, squares


@inlined
def _set_strength(scores: Scores, feature: Any) -> None:
    """A feature's strength grows with how much it keeps to one class, and slowly with its count."""
    total, gain, padding = feature["total"], float(feature["weight"]), PURITY_PADDING
    if not scores.summary[0]["weighted"]:
        gain, padding = 1.0, 0.0
    elif feature["times"] > 1:
        gain *= 1 + REPEAT_GAIN * quick_log(float(feature["times"]))
    purity = feature["squares"] / (total * (total + padding) + TINY)
    feature["gain"], feature["strength"] = gain, gain * purity * math.sqrt(math.sqrt(1 + total))


@inlined
def add_text(counts: Counts, scores: Scores, feature: Any) -> tuple[float, float, float]:
    """Add a text feature to the terms. Returns its strength, and its SHARE and SUPPORT in all."""
    alpha = counts.head[0]["alpha"]
    if not counts.head[0]["adaptive"]:
        _add_logs(counts, scores, feature["row"], LIKELIHOOD, float(feature["times"]), alpha)
        return float(feature["times"]), 0.0, 0.0
    strength, gain, total = feature["strength"], feature["gain"], feature["total"]
    per_count = 1 / (total + alpha)
    share = strength * per_count
    support = share * math.sqrt(total + alpha)
    for cell in cells_of(counts, feature["row"]):
        result = scores.classes[np.uint64(counts.cells[cell]["label"])]
        count, terms = counts.cells[cell]["count"] * result["balance"], result["terms"]
        terms[LIKELIHOOD] += strength * quick_log(1 + count * result["per_smoothing"])
        terms[SHARE] += share * count
        terms[SUPPORT] += support * count
        terms[COVERAGE] += gain * math.sqrt(count)
        terms[STRONGEST] = max(terms[STRONGEST], share * count)
        terms[COMPLEMENT] -= strength * quick_log((total - count + alpha) * per_count)
    return strength, share * total, support * total


@inlined
def finish_text(
    counts: Counts, scores: Scores, label: int, strength: float, shares: float, supports: float
) -> None:
    """Finish a class's text terms, given the sums of what `add_text` returned."""
    result = scores.classes[label]
    terms = result["terms"]
    terms[LIKELIHOOD] -= strength * result["log_total"]
    if not counts.head[0]["adaptive"]:
        return
    result["share"] = terms[SHARE]
    terms[COMPLEMENT] += strength * result["log_others"]
    terms[SHARE] -= shares * result["portion"]
    terms[SUPPORT] = SUPPORT_UNIT * (terms[SUPPORT] - supports * result["portion"])
    terms[CLASS_SIZE] = strength * result["log_size"]
    terms[COVERAGE] *= result["per_message"]
    for term in range(LIKELIHOOD, STRONGEST):
        terms[term] *= scores.summary[0]["shrink"]


@inlined
def _set_priors(counts: Counts, scores: Scores, text: float, values: float, size: float) -> None:
    """`text` and `values` are the weights of the known features, and `size` is that of all.

    The prior's weights were fitted on familiar messages. The more of this message is unknown, the
    nearer its weight moves to 1.
    """
    known = text + values
    strangeness = (1 - known / max(size, TINY)) ** 2 if counts.head[0]["adaptive"] else 1.0
    fitted = (1 - strangeness) / max(known, TINY)
    for label in range(counts.head[0]["classes"]):
        result = scores.classes[label]
        result["fixed"] = strangeness * result["log_prior"]
        result["terms"][TEXT_PRIOR] = text * fitted * result["log_prior"]
        result["terms"][ATTRIBUTE_PRIOR] = values * fitted * result["log_prior"]


@helper
def set_terms(counts: Counts, message: Message, scores: Scores) -> None:
    """Set each class's terms, and the summary of the message."""
    for label in range(counts.head[0]["classes"]):
        clear_terms(scores, label)
    words = known_words = attribute = weighed = 0
    values_size = text_size = text = values = strength = shares = supports = 0.0
    recognised = False
    for i in range(message.tally[0]["size"]):
        feature = message.found[i]
        kind, known = feature["kind"], is_known(counts, feature["row"])
        recognised |= known & (kind != CUE) & (kind != ATTRIBUTE)
        if kind < TEXT_KINDS:
            words += (kind == WORD) * feature["times"]
            known_words += (known & (kind == WORD)) * feature["times"]
            # The length and the disguise come last, and have no span. They are skipped unless some
            # other text feature is known. Arithmetic spares a branch that would be mispredicted.
            known &= (weighed > 0) | (feature["start"] < feature["end"])
            message.known[np.uint64(weighed)] = i
            weighed += known
            text += known * feature["weight"]
            text_size += feature["weight"]
        elif kind == ATTRIBUTE:
            attribute = i
        else:
            values_size += feature["weight"]
            if known and is_known(counts, message.found[attribute]["row"]):
                values += feature["weight"]
                add_value(counts, scores, message.found[attribute], feature)
    # These are passes of their own, so that the processor need not wait for each one's results.
    for i in range(weighed):
        _sum_counts(counts, scores, message.found[message.known[i]])
    for i in range(weighed):
        _set_strength(scores, message.found[message.known[i]])
    for i in range(weighed):
        added = add_text(counts, scores, message.found[message.known[i]])
        strength, shares, supports = strength + added[0], shares + added[1], supports + added[2]
    summary = scores.summary[0]
    summary["shrink"] = 1 / math.sqrt(max(strength, 1.0))
    summary["unseen"], summary["recognised"] = (words - known_words) / max(words, 1), recognised
    summary["text_size"] = text_size
    for label in range(counts.head[0]["classes"]):
        finish_text(counts, scores, label, strength, shares, supports)
    _set_priors(counts, scores, text, values, text_size + values_size)
