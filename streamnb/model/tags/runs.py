"""Noticing a run of one tag among the labels, by the test that scoring/runs.py makes of a class."""

from streamnb.model.compiler import helper
from streamnb.model.counts.table import Counts
from streamnb.model.scoring.logarithm import quick_log
from streamnb.model.scoring.runs import LARGEST_STEP, MEMORY, MOST_EVIDENCE, RARER, THRESHOLD
from streamnb.model.tags.scores import SHARED, TAGGED, Scores, class_of, tag_places

# The evidence for a run loses this at each label, or a tag that always applies would stay in one.
RUN_SLACK = 0.05


@helper
def note_tags(counts: Counts, scores: Scores) -> bool:
    """Add the tags marked `applies` to the evidence; say whether any tag is in a run."""
    summary, scale, any_run = scores.summary[0], counts.head[0]["scale"], False
    for tag in range(tag_places(counts)):
        fitted, applies = scores.fitted[tag], scores.tags[tag]["applies"]
        step = -quick_log(RARER)
        if applies:
            tagged = counts.classes[class_of(SHARED, tag, TAGGED)]["prior"] * scale
            usual = max(
                (tagged + 1) / (counts.classes[SHARED]["prior"] * scale + 2),
                (fitted["recent"] + 1) / (summary["recent"] + 2),
            )
            step = min(LARGEST_STEP, quick_log((1 - (1 - usual) / RARER) / usual)) - RUN_SLACK
        fitted["run"] = min(MOST_EVIDENCE, max(0.0, fitted["run"] + step))
        fitted["recent"] = MEMORY * fitted["recent"] + applies
        any_run |= fitted["run"] > THRESHOLD
    summary["recent"] = MEMORY * summary["recent"] + 1
    return any_run
