"""Allowing for classes that have only a few labels, and for those that have none yet.

This changes only the answer that is given. Learning goes by the probabilities from before it.
"""

from streamnb.model.compiler import helper
from streamnb.model.counts.table import Counts
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.scoring.scores import TERMS, TEXT_TERMS, Scores, normalise

# A class is new while it has fewer labels than this, and its rival has this many times as many.
FEW = 5
# A new class is taken to hold this much more of the text's counts, so its odds are never zero.
SHARE_PADDING = 0.01
# So many classes may have a single label and be no sign of more to come: every model starts so.
FIRST_CLASSES = 2


@helper
def expect_new_classes(counts: Counts, scores: Scores) -> None:
    """Set the chance that a message is of a class with no labels yet.

    By Good and Turing's estimate, it is the share of the labels that are their class's only one.
    """
    labels = singles = classes = 0
    for label in range(counts.head[0]["classes"]):
        examples = counts.classes[label]["examples"]
        labels += examples
        singles += examples == 1
        classes += examples > 0
    chance = max(0, singles - FIRST_CLASSES) / (labels + 1) if counts.head[0]["adaptive"] else 0.0
    summary = scores.summary[0]
    summary["kept_back"], summary["kept_for_each"] = chance, chance / max(classes, 1)


@helper
def keep_back(scores: Scores, top: int) -> None:
    """Take that chance from the ranked answers. It is spread evenly, so they still sum to 1."""
    summary = scores.summary[0]
    for place in range(top):
        scores.best_probabilities[place] *= 1 - summary["kept_back"]
        scores.best_probabilities[place] += summary["kept_for_each"]


@helper
def hold_back(counts: Counts, scores: Scores, which: int) -> bool:
    """Limit the new classes' probabilities; say whether any changed.

    The term weights are fitted on mistakes. Where the classes are easy to tell apart there are
    none, so the weights say nothing of a new class, and one label could outscore a thousand.

    The rival is the likeliest of the other classes. If it holds most of the text's counts, the text
    gives a new class no better odds against it than their shares of those counts.
    """
    classes, rival, any_new, all_shares = counts.head[0]["classes"], -1, False, 0.0
    for label in range(classes):
        all_shares += scores.classes[label]["share"]
        if counts.classes[label]["examples"] < FEW:
            any_new = True
        elif rival < 0 or scores.classes[label]["sum"] > scores.classes[rival]["sum"]:
            rival = label
    if not any_new or rival < 0 or scores.classes[rival]["share"] <= all_shares / 2:
        return False
    theirs, weights, changed = scores.classes[rival]["terms"], scores.mix[which]["weights"], False
    for label in range(classes):
        examples, result = counts.classes[label]["examples"], scores.classes[label]
        if not 0 < examples < FEW or FEW * examples > counts.classes[rival]["examples"]:
            continue
        odds = (result["share"] + SHARE_PADDING * all_shares) / scores.classes[rival]["share"]
        limit = scores.classes[rival]["sum"] + quick_log(odds)
        for term in range(TEXT_TERMS, TERMS):
            limit += weights[term] * (result["terms"][term] - theirs[term])
        if result["sum"] > limit:
            result["sum"], changed = limit, True
    if changed:
        normalise(counts, scores)
    return changed
