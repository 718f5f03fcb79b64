"""The values of the quality metrics, which only the learner reports."""

from collections.abc import Mapping

from streamnb.engine.log.lessons import names_in
from streamnb.engine.quality.certainty import OTHER_CLASSES, targets
from streamnb.engine.quality.report import Report
from streamnb.engine.quality.scorecard import Scorecard
from streamnb.engine.quality.scores import source_digest

Value = float | Mapping[str, float] | Mapping[tuple[str, str], float] | None

# Sources, tenants and pairs of classes can be many, so only this many of each get a series.
MOST_SERIES = 20


def quality_values(report: Report, log_id: str) -> dict[str, Value]:
    accuracy, certain = report.accuracy, report.certain_accuracy
    values: dict[str, Value] = {
        "scored_labels": accuracy and accuracy.labels,
        "accuracy_ratio": accuracy and accuracy.right,
        "accuracy_margin_ratio": accuracy and accuracy.margin,
        "calibration_error_ratio": report.calibration_error,
        "coverage_ratio": report.coverage,
        "certain_accuracy_ratio": certain and certain.right,
        "corrected_ratio": report.corrected,
        "unfamiliar_ratio": report.unfamiliar,
        "teacher_agreement_ratio": report.teacher_agreement,
    }
    if sources := {source_digest(s.source, log_id): s for s in report.sources[:MOST_SERIES]}:
        values["source_labels"] = {name: s.labels for name, s in sources.items()}
        values["source_disagreement_ratio"] = {name: s.disagreement for name, s in sources.items()}
    if tenants := report.tenants[:MOST_SERIES]:
        values["tenant_labels"] = {each.source or "": each.labels for each in tenants}
        values["tenant_disagreement_ratio"] = {t.source or "": t.disagreement for t in tenants}
    if report.scorecard:
        values |= _scorecard_values(report.scorecard)
    if targets(report.thresholds):
        values |= _target_values(report)
    return values


def _scorecard_values(card: Scorecard) -> dict[str, Value]:
    classes = card.classes()
    answered = {name for _, predicted in card.pairs for name in names_in(predicted)}
    return {
        "baseline_accuracy_ratio": card.majority_baseline,
        "macro_f1_ratio": card.macro_f1,
        "precision_ratio": {c.label: c.precision for c in classes if c.label in answered},
        "recall_ratio": {c.label: c.recall for c in classes if c.support},
        "log_loss": card.log_loss,
        "confusion_ratio": {
            (label, predicted or ""): times / card.weight
            for label, predicted, times in card.confusions()[:MOST_SERIES]
        },
    }


def _target_values(report: Report) -> dict[str, Value]:
    thresholds, achieved = report.thresholds, report.accuracy_by_target
    overall = {} if thresholds.overall is None else {OTHER_CLASSES: thresholds.overall}
    return {
        "target_precision_ratio": targets(thresholds),
        "achieved_precision_ratio": {label: each.right for label, each in achieved.items()},
        "target_scored_labels": {label: each.labels for label, each in achieved.items()},
        "confidence_threshold_ratio": overall | thresholds.by_class,
    }
