"""Every metric. Each series has a `name` label, the model's name.

Counters count what this process committed, so they add up across workers and restarts. Quality
comes from the learner alone, so it is never counted twice.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import get_args

import numpy as np
from prometheus_client import Metric
from prometheus_client.registry import Collector

from streamnb.engine.log.lessons import FIRST, Origin, Outcome
from streamnb.engine.quality.input_drift import THRESHOLDS
from streamnb.engine.records.dead_letters import Reason
from streamnb.service.observe.quality import Value, quality_values
from streamnb.service.observe.status import Status

# Name, less "streamnb_": type, labels and help.
Table = dict[str, tuple[str, str | None, str]]
METRICS: Table = {
    "messages": ("counter", None, "Messages predicted."),
    "uncertain_predictions": ("counter", None, "Predictions marked uncertain."),
    "decisions": ("counter", None, "Decisions written."),
    "tombstones": ("counter", None, "Records with no value, skipped."),
    "skipped_records": ("counter", None, "Records that a filter or an envelope passed over."),
    "dead_letters": ("counter", "reason", "Records sent to the dead-letter topic."),
    "feedback": ("counter", "outcome", "Feedback records, each counted once it is settled."),
    "lessons": ("counter", "origin", "Labels written to the lessons log."),
    "recoveries": ("counter", None, "Times that the worker restored from its last commit."),
    "checkpoint_failures": ("counter", None, "Checkpoints that could not be written."),
    "latency_seconds": (
        "histogram",
        None,
        "From a message's timestamp to its committed prediction.",
    ),
    "label_delay_seconds": ("histogram", None, "From a message to its first feedback."),
    "info": ("gauge", "version", "Always 1, with the release of streamnb."),
    "ready": ("gauge", None, "1 while the worker is restored, connected and in its group."),
    "learner": ("gauge", None, "1 on the worker that learns."),
    "replaying": ("gauge", None, "1 while the worker learns its model again from the log."),
    "rewriting": ("gauge", None, "1 while the learner writes the log again, and feedback waits."),
    "logged_lessons": ("gauge", None, "Lessons that the log holds."),
    "untrimmed_topics": ("gauge", None, "Topics whose old records Kafka refused to delete."),
    "lag_records": ("gauge", "input", "Offsets that this worker has yet to read."),
    "labels_waiting": ("gauge", None, "Labels whose message has not come."),
    "model_version": ("gauge", None, "Changes applied to the model."),
    "checkpoint_timestamp_seconds": ("gauge", None, "When the last checkpoint was taken."),
    "checkpoint_model_version": ("gauge", None, "The model version in the last checkpoint."),
    "unseen_words_ratio": ("gauge", None, "Share of recent words that the model has never seen."),
    "class_shift_ratio": ("gauge", None, "Share of recent predictions that moved between classes."),
    "implied_accuracy_ratio": ("gauge", None, "Mean confidence of recent predictions."),
}
# Where a name has several outputs, these also have the label `output`, empty for the first.
BY_OUTPUT: Table = {
    "drift_events": ("counter", "kind", "Times that drift began."),
    "model_evictions": ("counter", None, "Features evicted from the model to stay under its cap."),
    "model_examples": ("gauge", "label", "Messages now learnt as each class."),
    "model_features": ("gauge", None, "Features that the model holds."),
    "model_tenants": ("gauge", None, "Tenants that have a label."),
    "scored_labels": ("gauge", None, "Labels behind the quality metrics."),
    "accuracy_ratio": ("gauge", None, "Share of recent predictions that were right."),
    "accuracy_margin_ratio": ("gauge", None, "Half the width of the accuracy's 95% interval."),
    "corrected_ratio": ("gauge", None, "Share of recent predictions that a label contradicted."),
    "unfamiliar_ratio": ("gauge", None, "Share of recent predictions that were unfamiliar."),
    "teacher_agreement_ratio": ("gauge", None, "Share of a teacher's answers that were predicted."),
    "baseline_accuracy_ratio": ("gauge", None, "Accuracy of always giving the commonest label."),
    "macro_f1_ratio": ("gauge", None, "Mean F1 of the classes."),
    "micro_f1_ratio": ("gauge", None, "F1 of all the tags together."),
    "precision_ratio": ("gauge", "label", "Share of a class's predictions that were right."),
    "recall_ratio": ("gauge", "label", "Share of a class's messages that were found."),
    "log_loss": ("gauge", None, "Mean negative log of the probability served for the true class."),
    "calibration_error_ratio": ("gauge", None, "Expected gap between confidence and accuracy."),
    "coverage_ratio": ("gauge", None, "Share of recent predictions that are certain."),
    "certain_accuracy_ratio": ("gauge", None, "Share of certain predictions that were right."),
    "target_precision_ratio": ("gauge", "label", "Each target; the overall one has no label."),
    "achieved_precision_ratio": ("gauge", "label", "Accuracy of a target's certain predictions."),
    "target_scored_labels": ("gauge", "label", "Labels behind a target's achieved precision."),
    "confidence_threshold_ratio": ("gauge", "label", "The least confidence that meets a target."),
    "confusion_ratio": ("gauge", "label,predicted", "Share of messages given this wrong class."),
    "source_labels": ("gauge", "source", "Scored labels of each busy source, by its digest."),
    "source_disagreement_ratio": ("gauge", "source", "Share of them that differ from the model."),
    "tenant_labels": ("gauge", "tenant", "Scored labels of each busy tenant."),
    "tenant_disagreement_ratio": ("gauge", "tenant", "Share of them that differ from the model."),
    "last_drift_timestamp_seconds": ("gauge", None, "When errors were last found to have risen."),
}
METRICS |= BY_OUTPUT
# These series exist from the start, or `increase` would miss their first event.
_KNOWN_LABELS: dict[str, Sequence[str]] = {
    "dead_letters": get_args(Reason),
    "feedback": (*get_args(Outcome), "expired", "invalid"),
    "lessons": get_args(Origin),
    "drift_events": ("errors", *THRESHOLDS),
}


class Histogram:
    """Takes a batch at a time: prometheus-client's own would cost 2 µs for each message."""

    def __init__(self, *bounds: float) -> None:
        self.bounds = bounds
        self.state = np.zeros(len(bounds) + 1, np.int64), 0.0

    def observe(self, milliseconds: Sequence[int]) -> None:
        if milliseconds:
            seconds = np.maximum(milliseconds, 0) / 1000
            counts, total = self.state
            added = np.bincount(np.searchsorted(self.bounds, seconds), minlength=len(counts))
            self.state = counts + added, total + float(seconds.sum())


class Metrics(Collector):
    """The loop writes, and `collect` reads on another thread. No counter gains a key."""

    def __init__(self, name: str, outputs: Collection[str] = (FIRST,)) -> None:
        self.status = Status()
        self.totals = Counter(
            dict.fromkeys(
                (
                    "messages",
                    "uncertain_predictions",
                    "decisions",
                    "tombstones",
                    "skipped_records",
                    "recoveries",
                ),
                0,
            )
        )
        self.by_label = {key: Counter(dict.fromkeys(ls, 0)) for key, ls in _KNOWN_LABELS.items()}
        self.others_drift = Counter({output: 0 for output in outputs if output})
        self.latency = Histogram(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)
        self.label_delay = Histogram(0.1, 1, 5, 15, 60, 300, 1800, 7200, 28800, 86400, 604800)
        self._name = name
        self._release = version("streamnb")

    @property
    def last_turn(self) -> float | None:
        return self.status.time

    def is_ready(self, now: float) -> bool:
        # A loop that is stuck on a call to the broker cannot say so itself.
        return self.status.is_ready and now - (self.status.time or 0) < 10

    def collect(self) -> Iterator[Metric]:
        yield self._histogram("latency_seconds", self.latency)
        yield self._histogram("label_delay_seconds", self.label_delay)
        values: dict[str, Value] = {"info": {self._release: 1}, **self.totals, **self.by_label}
        status, families = self.status, dict[str, Metric]()
        by_output = {FIRST: values | _status_values(status)}
        for output, events in self.others_drift.items():
            by_output[output] = {"drift_events": {"errors": events}}
        for output, found in by_output.items():
            for metric in as_metrics(METRICS, found | _output_values(status, output), self._name):
                if self.others_drift and metric.name.removeprefix("streamnb_") in BY_OUTPUT:
                    for sample in metric.samples:
                        sample.labels["output"] = output
                if families.setdefault(metric.name, metric) is not metric:
                    families[metric.name].samples += metric.samples
        yield from families.values()

    def _histogram(self, key: str, histogram: Histogram) -> Metric:
        metric = Metric(f"streamnb_{key}", METRICS[key][2], "histogram")
        (counts, total), labels = histogram.state, {"name": self._name}
        bounds = [*(str(float(bound)) for bound in histogram.bounds), "+Inf"]
        for bound, count in zip(bounds, counts.cumsum().tolist(), strict=True):
            metric.add_sample(f"{metric.name}_bucket", labels | {"le": bound}, count)
        metric.add_sample(f"{metric.name}_count", labels, int(counts.sum()))
        metric.add_sample(f"{metric.name}_sum", labels, total)
        return metric


def as_metrics(table: Table, values: Mapping[str, Value], name: str) -> Iterator[Metric]:
    for key, value in values.items():
        if value is None:
            continue
        kind, label, help = table[key]
        metric = Metric(f"streamnb_{key}", help, kind)
        sample = metric.name + "_total" * (kind == "counter")
        if isinstance(value, Mapping):
            for texts, number in value.items():
                parts = (texts,) if isinstance(texts, str) else texts
                labels = dict(zip(str(label).split(","), parts, strict=True))
                metric.add_sample(sample, {"name": name} | labels, number)
        else:
            metric.add_sample(sample, {"name": name}, float(value))
        yield metric


def _status_values(status: Status) -> dict[str, Value]:
    values: dict[str, Value] = {
        "ready": status.is_ready,
        "learner": status.is_learner,
        "replaying": status.is_replaying,
        "rewriting": status.is_rewriting,
        "untrimmed_topics": status.refused_trims,
        "lag_records": status.lag,
        "labels_waiting": status.labels_waiting,
        "checkpoint_timestamp_seconds": status.checkpoint_time,
        "checkpoint_model_version": status.checkpoint_version,
        "checkpoint_failures": status.checkpoint_failures,
    }
    if signals := status.signals:
        values["unseen_words_ratio"] = signals.unseen_words
        values["class_shift_ratio"] = signals.class_shift
        values["implied_accuracy_ratio"] = signals.implied_accuracy
    if model := status.model:
        values["model_version"] = model.version
        values["logged_lessons"] = model.lessons
    return values


def _output_values(status: Status, output: str) -> dict[str, Value]:
    if not status.model or not (model := status.model.outputs.get(output)):
        return {}
    values: dict[str, Value] = {
        "model_examples": model.examples,
        "model_features": model.features,
        "model_evictions": model.evictions,
        "model_tenants": model.tenants or None,
    }
    if report := status.quality.get(output):
        values |= quality_values(report, status.model.log_id)
        if model.is_tags and report.scorecard:
            values["micro_f1_ratio"] = report.scorecard.micro_f1
        values["last_drift_timestamp_seconds"] = (
            model.last_drift_time and model.last_drift_time / 1000
        )
    return values
