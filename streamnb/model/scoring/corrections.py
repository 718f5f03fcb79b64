"""Learning while people label only the mistakes.

Fitted on such labels, the term weights would learn that the model is always wrong, so they are not
fitted while it lasts. People often label every doubtful answer and only correct the sure ones, so
those two kinds of answer are watched apart.

Mistakes also lie between the classes. Counting only those blurs the counts, and would make every
answer less sure than it should be. So a correction counts for less than another label, and the
weights are scaled together to keep wrong answers as sure as they were before.

A change of concept looks the same at first, but its wrong answers are as sure as any. Once that is
plain its labels are learnt as usual. Until then confidence stays up, as the drift detector needs.
"""

from typing import Any

from streamnb.model.compiler import helper, inlined
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.scoring.scores import SURE, TERMS, Scores

# Among corrections, answers are right this many times more rarely than their confidence says. Some
# still are, because the model has mended them by the time that the label comes.
RARER = 8.0
# The evidence is a CUSUM of log-likelihood ratios. It takes three mistakes at least to pass the
# threshold, so one wrong label does not.
THRESHOLD = 6.0
LARGEST_STEP = 2.5
MOST_EVIDENCE = 16.0

# The share of a label that a correction counts for.
CORRECTION_SHARE = 0.4
# The usual confidence of a wrong answer starts here, and is a mean over about so many.
FIRST_MISTAKEN = 0.6
MISTAKES_REMEMBERED = 50
# It is raised by this, because the mistakes of a model that goes on learning get surer.
MISTAKEN_RISE = 0.02
SCALING_RATE = 0.03
# A change is plain once the confidence of wrong answers, past the usual and a slack, sums to this.
CHANGE_EXCESS = 10.0
CHANGE_SLACK = 0.04


def forget_corrections(summary: Any) -> None:
    summary["corrections"] = summary["excess"] = 0.0
    summary["mistaken"], summary["scaled"] = FIRST_MISTAKEN, 1.0


@inlined
def gets_only_corrections(summary: Any, confidence: float) -> bool:
    """Whether that is so of answers as sure as this."""
    evidence = summary["corrections"][int(confidence >= SURE)]
    return bool(evidence > THRESHOLD and summary["excess"] < CHANGE_EXCESS)


@helper
def is_correction(scores: Scores, confidence: float, right: bool) -> bool:
    """Add a label to the evidence; say whether answers as sure as this get only corrections."""
    correction, factor = weigh_correction(scores.summary[0], confidence, right)
    if factor != 1:
        _scale(scores, factor)
    return correction


@helper
def weigh_correction(summary: Any, confidence: float, right: bool) -> tuple[bool, float]:
    """As `is_correction`, but it returns the factor for the weights and does not apply it."""
    evidence, kind, factor = summary["corrections"], int(confidence >= SURE), 1.0
    ratio = 1 / RARER if right else (1 - confidence / RARER) / max(1 - confidence, 1e-9)
    step = min(LARGEST_STEP, quick_log(ratio))
    evidence[kind] = min(MOST_EVIDENCE, max(0.0, evidence[kind] + step))
    if max(evidence[0], evidence[1]) <= THRESHOLD:
        summary["scaled"], summary["excess"] = 1.0, 0.0
        if not right:
            summary["mistaken"] += (confidence - summary["mistaken"]) / MISTAKES_REMEMBERED
    elif not right and summary["excess"] < CHANGE_EXCESS:
        excess = confidence - summary["mistaken"] - MISTAKEN_RISE
        summary["excess"] = max(0.0, summary["excess"] + excess - CHANGE_SLACK)
        factor = 1 - SCALING_RATE * excess
    return gets_only_corrections(summary, confidence), factor


@inlined
def _scale(scores: Scores, factor: float) -> None:
    """The weights never fall below those that were fitted."""
    factor = max(factor, 1 / scores.summary[0]["scaled"])
    scores.summary[0]["scaled"] *= factor
    for which in range(len(scores.mix)):
        for term in range(TERMS):
            scores.mix[which]["weights"][term] *= factor
