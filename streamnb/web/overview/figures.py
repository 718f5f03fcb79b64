"""One output's quality report, as the page's overview takes it."""

import math
from collections import Counter
from typing import Any

import numpy as np

from streamnb.engine.log.lessons import Served
from streamnb.engine.quality.certainty import OTHER_CLASSES, least_confidences, targets
from streamnb.engine.quality.report import SHARES_WINDOW, Report
from streamnb.engine.quality.scorecard import Tradeoff
from streamnb.engine.quality.thresholds import FEWEST_LABELS
from streamnb.engine.settings import EngineSettings

_POINTS = 100
# The precision of a smaller share of the messages is mostly chance.
_LEAST_COVERAGE = 0.02


def figures(report: Report, settings: EngineSettings) -> dict[str, Any]:
    accuracy, certain = report.accuracy, report.certain_accuracy
    return {
        "scored_labels": accuracy.labels if accuracy else report.labels,
        "accuracy": accuracy and accuracy.right,
        "accuracy_margin": accuracy and accuracy.margin,
        "has_only_corrections": report.has_only_corrections,
        "corrected": report.corrected,
        "unfamiliar": report.unfamiliar,
        "coverage": report.coverage,
        "why_uncertain": _why_uncertain(report, settings),
        "certain_accuracy": certain and certain.right,
        "certain_labels": certain.labels if certain else 0,
        "target": report.thresholds.target,
        "targets": _targets(report, settings),
        "curve": _points(report.tradeoff) if report.tradeoff else [],
    }


def _targets(report: Report, settings: EngineSettings) -> list[dict[str, Any]]:
    least = least_confidences(settings.min_confidence, report.thresholds)
    achieved = {label: each.right for label, each in report.accuracy_by_target.items()}
    return [
        {
            "label": label,
            "target": target,
            "threshold": least[label] if math.isfinite(least[label]) else None,
            "achieved": achieved.get(label),
        }
        for label, target in reversed(targets(report.thresholds).items())
    ]


def _why_uncertain(report: Report, settings: EngineSettings) -> str | None:
    """The two commonest causes among the latest predictions, with their remedies."""
    least = least_confidences(settings.min_confidence, report.thresholds)

    def cause(served: Served) -> str:
        if served.guess and not served.unfamiliar:
            return f"came before the model had {settings.warm_up:,} labels and a choice to make"
        if math.isinf(least.get(served.label or "", least[OTHER_CLASSES])):
            return (
                "had no threshold that meets the target, for which Review must give at least"
                f" {FEWEST_LABELS} labels"
            )
        return "were unfamiliar" if served.unfamiliar else "were not confident enough"

    recent = report.served[-SHARES_WINDOW:]
    causes = Counter(cause(served) for served in recent if served.uncertain).most_common(2)
    parts = [f"{100 * times / len(recent):.3g}% {words}" for words, times in causes]
    return f"Of recent messages, {', and '.join(parts)}." if parts else None


def _points(curve: Tradeoff) -> list[dict[str, float]]:
    places = np.unique(np.searchsorted(curve.coverage, np.linspace(_LEAST_COVERAGE, 1, _POINTS)))
    return [{name: float(each[at]) for name, each in curve._asdict().items()} for at in places]
