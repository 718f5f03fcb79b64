"""From counts to each tag's terms.

A feature's lift for a tag is (P(tag | feature) - P(tag)) / (1 - P(tag)), and its cover is that
times P(feature | tag). One telling feature is enough for a tag, whatever else the message is about,
so most terms are the best of these and not their sum. MISTAKES says how like the message is to
those in which the tag was missed, less how like it is to the tag's false alarms.
"""

import math

import numpy as np

from streamnb.model.compiler import helper, inlined
from streamnb.model.counts.table import Counts, cell_of, cells_of
from streamnb.model.features.message import ATTRIBUTE, CUE, Message
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.tags.scores import (
    BEST,
    BEST_COVER,
    CONSTANT,
    COVER_SHARE,
    DOUBTED_ODDS,
    FALSE_ALARM,
    FALSE_ALARM_RATE,
    LENGTH,
    MISS_RATE,
    MISSED,
    MISTAKES,
    OWN,
    OWN_TERMS,
    PRIOR,
    RARITY,
    SECOND,
    SHARED,
    SHARED_ODDS,
    SQUARES,
    SQUARES_SHARE,
    TAGGED,
    Scores,
    class_of,
    tag_places,
)

# A feature's count and a tag's are padded with these, so that one sighting is not taken for a rule.
FEATURE_PADDING = 1.0
TAG_PADDING = 2.0
# A smaller lift is passed over. Most cells are those of common features, and have one.
LEAST_LIFT = 0.05
# The leading tag's sum is padded with this, so that it does not lead for a trace of evidence.
LEAD_PADDING = 0.1
# A tenant's own terms have half their full effect after this many labels.
TENANT_PADDING = 5.0
USUAL_SIZE = 40
# A term's unit sets how readily its weight moves.
SQUARES_UNIT, MISTAKES_UNIT, ODDS_UNIT, LENGTH_UNIT = 3.0, 10.0, 0.3, 0.5


@inlined
def count_of(counts: Counts, row: int, of_class: int) -> float:
    cell = cell_of(counts, row, of_class) if row >= 0 else -1
    return float(counts.cells[cell]["count"] * counts.head[0]["scale"]) if cell >= 0 else 0.0


@helper
def _sum_cells(counts: Counts, message: Message, scores: Scores, side: int) -> tuple[float, bool]:
    """Set the sums of one side's classes, whose `messages` are set.

    Returns what their `linear` sums must be divided by, and whether any word or value is known.
    """
    scale, messages = counts.head[0]["scale"], scores.sums[side]["messages"]
    for tag in range(tag_places(counts)):
        sums = scores.sums[class_of(side, tag, TAGGED)]
        sums["prior"] = min(sums["messages"], messages) / (messages + 1)
        sums["per_rest"] = 1 / (1 - sums["prior"])
        sums["least_share"] = sums["prior"] + LEAST_LIFT * (1 - sums["prior"])
        sums["per_message"] = scale / (sums["messages"] + TAG_PADDING)
        sums["best"] = sums["second"] = sums["best_cover"] = sums["cover"] = sums["squares"] = 0.0
        for role in (MISSED, FALSE_ALARM):
            sums = scores.sums[class_of(side, tag, role)]
            sums["linear"], sums["least_share"] = 0.0, math.inf
    scores.sums[side]["least_share"] = math.inf
    per_log, norm, recognised = 1 / quick_log(messages + 2), 1e-9, False
    for i in range(message.tally[0]["size"]):
        feature = message.found[i]
        if feature["kind"] == ATTRIBUTE:
            continue
        seen, gain = count_of(counts, feature["row"], side), float(feature["weight"])
        if feature["times"] > 1:
            gain *= 1 + quick_log(float(feature["times"]))
        weight = gain * (1 - quick_log(seen + 1) * per_log) ** 2  # rare features count for more
        norm += weight * gain if side == SHARED else weight
        if not seen:
            continue
        recognised |= feature["kind"] != CUE
        per_seen = scale / (seen + FEATURE_PADDING)
        weight *= scale if side == SHARED else per_seen
        for cell in cells_of(counts, feature["row"]):
            count = counts.cells[cell]["count"]
            sums = scores.sums[np.uint64(counts.cells[cell]["label"])]
            sums["linear"] += weight * count
            if count * per_seen > sums["least_share"]:
                lift = min(1.0, (count * per_seen - sums["prior"]) * sums["per_rest"])
                cover = lift * count * sums["per_message"]
                sums["second"] = max(sums["second"], min(sums["best"], lift))
                sums["best"] = max(sums["best"], lift)
                sums["best_cover"] = max(sums["best_cover"], cover)
                sums["cover"] += gain * cover
                sums["squares"] += gain * lift * lift
    return math.sqrt(norm) if side == SHARED else norm, recognised


@helper
def _set_side(counts: Counts, message: Message, scores: Scores, side: int) -> bool:
    """Set the terms that both sides have. Returns whether any word or value is known."""
    norm, recognised = _sum_cells(counts, message, scores, side)
    length = LENGTH_UNIT * quick_log(scores.summary[0]["size"] / USUAL_SIZE)
    most_squares = most_cover = 0.0
    for tag in range(tag_places(counts)):
        sums = scores.sums[class_of(side, tag, TAGGED)]
        most_squares = max(most_squares, sums["squares"])
        most_cover = max(most_cover, sums["cover"])
    for tag in range(tag_places(counts)):
        sums, terms = scores.sums[class_of(side, tag, TAGGED)], scores.tags[tag]["terms"]
        missed = scores.sums[class_of(side, tag, MISSED)]["linear"]
        false_alarms = scores.sums[class_of(side, tag, FALSE_ALARM)]["linear"]
        terms[side, CONSTANT] = 1.0
        terms[side, BEST], terms[side, SECOND] = sums["best"], sums["second"]
        terms[side, BEST_COVER] = sums["best_cover"]
        terms[side, SQUARES] = SQUARES_UNIT * math.sqrt(sums["squares"] / scores.summary[0]["size"])
        terms[side, SQUARES_SHARE] = sums["squares"] / (most_squares + LEAD_PADDING)
        terms[side, COVER_SHARE] = sums["cover"] / (most_cover + LEAD_PADDING)
        terms[side, MISTAKES] = MISTAKES_UNIT * (missed - false_alarms) / norm
        tagged = sums["messages"]
        others = max(0.0, scores.sums[side]["messages"] - tagged)
        terms[side, PRIOR] = ODDS_UNIT * quick_log((tagged + 0.5) / (others + 0.5))
        terms[side, RARITY], terms[side, LENGTH] = 1 / math.sqrt(tagged + 1), length
    return recognised


@helper
def set_shared_terms(counts: Counts, message: Message, scores: Scores) -> bool:
    """Returns whether any word or value of the message is known."""
    scale, size = counts.head[0]["scale"], 1.0
    for i in range(message.tally[0]["size"]):
        size += message.found[i]["weight"]
    scores.summary[0]["size"] = size
    scores.sums[SHARED]["messages"] = counts.classes[SHARED]["prior"] * scale
    for tag in range(tag_places(counts)):
        of_class = class_of(SHARED, tag, TAGGED)
        scores.sums[of_class]["messages"] = counts.classes[of_class]["prior"] * scale
    return _set_side(counts, message, scores, SHARED)


@helper
def set_own_terms(counts: Counts, own: Message, scores: Scores) -> bool:
    """Set a tenant's terms. Returns False, and sets none, if it has taught nothing.

    The last feature of `own` is in all the tenant's messages, so its counts are their totals.
    Each term is given twice: by how much the tenant has taught, and by how far that departs from
    the shared answers. So the same weights serve tenants who agree and tenants who do not.
    """
    row, sums = own.found[own.tally[0]["size"] - 1]["row"], scores.sums
    if not count_of(counts, row, OWN):
        return False
    for of_class in range(counts.head[0]["classes"]):
        sums[of_class]["messages"] = 0.0
    for cell in cells_of(counts, row):
        count = counts.cells[cell]["count"] * counts.head[0]["scale"]
        sums[counts.cells[cell]["label"]]["messages"] = count
    _set_side(counts, own, scores, OWN)
    all_mistakes = all_cases = 0.0
    for tag in range(tag_places(counts)):
        tagged = sums[class_of(OWN, tag, TAGGED)]["messages"]
        missed = min(tagged, sums[class_of(OWN, tag, MISSED)]["messages"])
        false_alarms = sums[class_of(OWN, tag, FALSE_ALARM)]["messages"]
        expected, terms = tagged - missed + false_alarms, scores.tags[tag]["terms"]
        odds = ODDS_UNIT * scores.tags[tag]["odds"][scores.summary[0]["shared_mix"]]
        terms[OWN, SHARED_ODDS] = odds
        terms[OWN, MISS_RATE] = missed / (tagged + 1)
        terms[OWN, FALSE_ALARM_RATE] = false_alarms / (expected + 1)
        terms[OWN, DOUBTED_ODDS] = odds * (missed + false_alarms) / (tagged + expected + 1)
        all_mistakes += missed + false_alarms
        all_cases += tagged + expected
    taught = sums[OWN]["messages"] / (sums[OWN]["messages"] + TENANT_PADDING)
    departure = 2 * all_mistakes / (all_cases + TENANT_PADDING)
    for tag in range(tag_places(counts)):
        terms = scores.tags[tag]["terms"]
        for term in range(OWN_TERMS):
            terms[OWN, OWN_TERMS + term] = departure * terms[OWN, term]
            terms[OWN, term] *= taught
    return True
