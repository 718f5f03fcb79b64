"""Keeping a class that has only a few labels from taking another class's messages.

The term weights are fitted on mistakes. Where the classes are easy to tell apart there are none,
so the weights say nothing of a new class, and one label could outscore a thousand of the same text.
This changes only the answer that is given. Learning goes by the probabilities from before it.
"""

from streamnb.model.compiler import helper
from streamnb.model.counts.table import Counts
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.scoring.scores import Scores, normalise
from streamnb.model.scoring.terms import SHARE, TERMS, TEXT_TERMS

# A class is new while it has fewer labels than this, and its rival has this many times as many.
FEW = 5
# A new class is taken to hold this much more of the text's counts, so its odds are never zero.
SHARE_PADDING = 0.01


@helper
def hold_back(counts: Counts, scores: Scores, which: int) -> bool:
    """Limit the new classes' probabilities; say whether any changed.

    The rival is the likeliest of the other classes. If it holds most of the text's counts, the text
    gives a new class no better odds against it than their shares of those counts.
    """
    classes, rival, any_new, all_shares = counts.head[0]["classes"], -1, False, 0.0
    for label in range(classes):
        all_shares += scores.classes[label]["terms"][SHARE]
        if counts.classes[label]["examples"] < FEW:
            any_new = True
        elif rival < 0 or scores.classes[label]["sum"] > scores.classes[rival]["sum"]:
            rival = label
    if not any_new or rival < 0 or scores.classes[rival]["terms"][SHARE] <= all_shares / 2:
        return False
    theirs, weights, changed = scores.classes[rival]["terms"], scores.mix[which]["weights"], False
    for label in range(classes):
        examples, result = counts.classes[label]["examples"], scores.classes[label]
        if not 0 < examples < FEW or FEW * examples > counts.classes[rival]["examples"]:
            continue
        odds = (result["terms"][SHARE] + SHARE_PADDING * all_shares) / theirs[SHARE]
        limit = scores.classes[rival]["sum"] + quick_log(odds)
        for term in range(TEXT_TERMS, TERMS):
            limit += weights[term] * (result["terms"][term] - theirs[term])
        if result["sum"] > limit:
            result["sum"], changed = limit, True
    if changed:
        normalise(counts, scores)
    return changed
