"""The quality report, as the page's overview takes it."""

from typing import Any

import numpy as np

from streamnb.engine.quality.report import Report
from streamnb.engine.quality.scorecard import Tradeoff

_POINTS = 100
# The precision of a smaller share of the messages is mostly chance.
_LEAST_COVERAGE = 0.02


def overview(report: Report) -> dict[str, Any]:
    accuracy, certain = report.accuracy, report.certain_accuracy
    return {
        "scored_labels": accuracy.labels if accuracy else report.labels,
        "accuracy": accuracy and accuracy.right,
        "accuracy_margin": accuracy and accuracy.margin,
        "baseline_accuracy": report.scorecard and report.scorecard.majority_baseline,
        "has_only_corrections": report.has_only_corrections,
        "corrected": report.corrected,
        "unfamiliar": report.unfamiliar,
        "coverage": report.coverage,
        "certain_accuracy": certain and certain.right,
        "certain_labels": certain.labels if certain else 0,
        "target": report.thresholds.target,
        "class_targets": report.thresholds.class_targets,
        "curve": _points(report.tradeoff) if report.tradeoff else [],
    }


def _points(curve: Tradeoff) -> list[dict[str, float]]:
    places = np.unique(np.searchsorted(curve.coverage, np.linspace(_LEAST_COVERAGE, 1, _POINTS)))
    return [{name: float(each[at]) for name, each in curve._asdict().items()} for at in places]
