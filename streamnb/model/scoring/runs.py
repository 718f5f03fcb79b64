"""Noticing a run of one class among the labels, as in a sorted file or a wave of spam.

Two parts of learning assume that labels come well mixed. In a run, the term weights would learn
that the latest class always wins, so they are left alone until it ends. And the run's messages
would soon stop being surprising, so they would count for less than other classes' messages do.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper
from streamnb.model.counts.table import Counts
from streamnb.model.scoring.logarithm import quick_log

# In a run, labels of the other classes are this many times rarer than usual.
RARER = 8.0
# The evidence for a run is a CUSUM of log-likelihood ratios. It takes two labels at least to pass
# the threshold, and three of other classes at most to fall back.
THRESHOLD = 7.5
LARGEST_STEP = 4.0
MOST_EVIDENCE = 12.0
# The share of `recent` kept at each label: a memory of 2,000 labels.
MEMORY = 0.9995
# A class has been missing if its share of `recent` is under this part of its share of all labels.
MISSING = 0.7
# A class's usual surprise starts from that of all classes, as if from this many labels.
CLASS_PADDING = 20.0
# That of all classes starts from FIRST_SURPRISE, as if from this many labels.
FIRST_SURPRISE = 0.8
OVERALL_PADDING = 100.0

# For each class. `mixed` and `in_runs` count its labels, and `surprise` sums the mixed ones'.
RUN_STATE = np.dtype(
    [(name, "f8") for name in ("evidence", "recent", "mixed", "in_runs", "surprise")]
)


@helper
def note_label(counts: Counts, runs: NDArray[Any], truth: int) -> bool:
    """Add a label that is about to be learnt to the evidence; say whether any class is in a run."""
    head = counts.head[0]
    ever = lately = 0.0
    for label in range(head["classes"]):
        ever += counts.classes[label]["prior"] * head["scale"]
        lately += runs[label]["recent"]
    # Taking the larger share lets a lasting change in the mix of classes become the usual one.
    usual = max(
        (counts.classes[truth]["prior"] * head["scale"] + 1) / (ever + 2),
        (runs[truth]["recent"] + 1) / (lately + 2),
    )
    step = min(LARGEST_STEP, quick_log((1 - (1 - usual) / RARER) / usual))
    step_down, any_run = quick_log(RARER), False
    for label in range(head["classes"]):
        run = runs[label]
        evidence = run["evidence"] + (step if label == truth else -step_down)
        run["evidence"] = min(MOST_EVIDENCE, max(0.0, evidence))
        run["recent"] = run["recent"] * MEMORY + (label == truth)
        any_run |= run["evidence"] > THRESHOLD
    return any_run


@helper
def is_catching_up(counts: Counts, runs: NDArray[Any], truth: int) -> bool:
    """Whether this label's run only makes up for a time in which its class was missing.

    The term weights learnt then that the class never wins, and only such labels can unteach that.
    """
    if runs[truth]["evidence"] <= THRESHOLD:
        return False
    ever = lately = 0.0
    for label in range(counts.head[0]["classes"]):
        ever += counts.classes[label]["prior"]
        lately += runs[label]["recent"]
    return bool(runs[truth]["recent"] * ever < MISSING * counts.classes[truth]["prior"] * lately)


@helper
def steady_surprise(counts: Counts, runs: NDArray[Any], truth: int, surprise: float) -> float:
    """The surprise to count a label with, once `note_label` has seen it.

    The more of its class's labels came in runs, the more a label in a run takes the class's usual
    surprise in place of its own. A class with no rival is in a run.
    """
    if not counts.classes[truth]["examples"]:
        return surprise
    run, rivals = runs[truth], 0
    all_surprise, all_mixed = FIRST_SURPRISE * OVERALL_PADDING, OVERALL_PADDING
    for label in range(counts.head[0]["classes"]):
        if label != truth:
            rivals += counts.classes[label]["examples"]
        all_surprise += runs[label]["surprise"]
        all_mixed += runs[label]["mixed"]
    if rivals and run["evidence"] <= THRESHOLD:
        run["mixed"] += 1
        run["surprise"] += surprise
        return surprise
    run["in_runs"] += 1
    padding = CLASS_PADDING * all_surprise / all_mixed
    usual = (run["surprise"] + padding) / (run["mixed"] + CLASS_PADDING)
    return float(surprise + (usual - surprise) * run["in_runs"] / (run["in_runs"] + run["mixed"]))
