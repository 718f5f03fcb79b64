"""Turns what a worker commits into metrics and log lines."""

import dataclasses
import logging
from collections.abc import Collection, Iterable

from streamnb.engine.log.lessons import FIRST
from streamnb.engine.log.spec import Rename
from streamnb.engine.output import Output
from streamnb.engine.quality.input_drift import InputDrift
from streamnb.engine.quality.report import Report
from streamnb.engine.quality.thresholds import Shortfall
from streamnb.engine.state.model_state import ModelState
from streamnb.service.leader.term import TermState
from streamnb.service.observe.metrics import Metrics
from streamnb.service.observe.status import ModelStatus, Status
from streamnb.service.session import Session
from streamnb.service.settings import Settings
from streamnb.service.state.checkpointer import Checkpointer
from streamnb.service.timers import Every

_DRIFT_NEWS = {
    "errors": "errors have risen",
    "unseen_words": "many more words are new to the model",
    "class_shift": "the mix of predicted classes has changed",
    "confidence": "predictions have become less confident",
}
_LABELS_FOR_A_HINT, _CONTRADICTED_SHARE = 50, 0.95
_HELD_SECONDS = 60

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, settings: Settings) -> None:
        self.metrics = Metrics(settings.name, settings.record_format.outputs)
        self._settings = settings
        self._input_drift = InputDrift()
        self._renames: tuple[Rename, ...] = ()
        self._described: tuple[int, int] | None = None  # the spec and lesson behind status.model
        self._summary_timer, self._summarised = Every(30.0), (0, 0)
        self._reason_timers: dict[str, Every] = {}
        # By output, the targets that the log last said had no threshold.
        self._unmet: dict[str, set[str]] = {}
        self._unmet_timer = Every(600.0)
        self._has_hinted = False
        self._held_since: float | None = None

    def count(self, output: Output, now: float) -> list[str]:
        """The output must be committed. Returns the kinds of drift that began."""
        metrics, by_label = self.metrics, self.metrics.by_label
        drifts = ["errors"] * output.drift_events[FIRST]
        if output.observations:
            metrics.totals["messages"] += len(output.observations)
            metrics.totals["uncertain_predictions"] += output.uncertain
            now_ms = round(now * 1000)
            metrics.latency.observe([now_ms - each[0] for each in output.observations])
            if output.renames != self._renames:  # or the new names would look like a shift
                self._input_drift, self._renames = InputDrift(), output.renames
            drifts += self._input_drift.observe(output.observations)
        metrics.totals["decisions"] += sum(map(len, output.decisions.values()))
        metrics.totals["tombstones"] += output.tombstones
        metrics.totals["skipped_records"] += output.skipped
        metrics.label_delay.observe(output.label_delays)
        by_label["feedback"].update(output.feedback)
        by_label["lessons"].update([lesson.origin for lesson in output.lessons])
        by_label["drift_events"].update(drifts)
        by_label["dead_letters"].update(output.reasons)
        for kind in drifts:
            log.warning("drift: %s", _DRIFT_NEWS[kind])
        for name in output.drift_events.keys() & metrics.others_drift.keys():
            metrics.others_drift[name] += output.drift_events[name]
            log.warning("drift in %s: %s", name, _DRIFT_NEWS["errors"])
            drifts.append("errors")
        for warning in output.warnings:
            log.warning("%s", warning)
        self._log_dead_letters(output.reasons, now)
        return drifts

    def look_at(self, session: Session, checkpointer: Checkpointer, now: float) -> None:
        before, follower, role, saved = (
            self.metrics.status,
            session.follower,
            session.role,
            checkpointer.saved,
        )
        lag = {"messages": session.messages.lag(), "lessons": follower.lag()}
        if role:
            lag |= {"feedback": role.feedback.lag(), "seen": role.seen.lag()}
        self.metrics.status = status = Status(
            time=now,
            is_ready=session.is_serving,
            is_learner=session.term is not None,
            is_replaying=follower.is_replaying,
            is_rewriting=session.term is not None and session.term.state is TermState.REWRITING,
            model=self._describe(follower.serving) if follower.serving else before.model,
            lag=lag,
            labels_waiting=role.learner.index.pending_count if role else None,
            refused_trims=len(role.housekeeping.refused_trims) if role else None,
            quality={name: role.learner.report(name) for name in role.learner.finders}
            if role
            else {},
            signals=self._input_drift.signals,
            checkpoint_time=saved and saved.time,
            checkpoint_version=saved and saved.version,
            checkpoint_failures=checkpointer.failures,
        )
        if status.is_ready and not before.is_ready:
            log.info("ready")
        if status.quality and status.model is not before.model:
            self._hint_at_corrections_only(next(iter(status.quality.values())))
        if role:
            is_due = self._unmet_timer.due(now)
            for name, finder in role.learner.finders.items():
                classes = role.learner.state.outputs[name].model.class_names
                self._log_shortfalls(name, finder.shortfalls, classes, is_due)
        is_taking_over = session.term is not None and not role and not session.term.has_more
        self._warn_if_held(not status.is_replaying and (is_taking_over or not status.is_ready), now)
        if self._summary_timer.due(now):
            self._summarise(status)

    def note_recovery(self, now: float) -> None:
        self.metrics.totals["recoveries"] += 1
        self.metrics.status = dataclasses.replace(
            self.metrics.status,
            time=now,
            is_ready=False,
            is_learner=False,
            is_rewriting=False,
            labels_waiting=None,
            quality={},
        )

    def _describe(self, model_state: ModelState) -> ModelStatus:
        at, known = (model_state.spec.sequence, model_state.sequence), self.metrics.status.model
        if known and at == self._described:
            return known
        self._described = at
        return ModelStatus.of(model_state)

    def _log_dead_letters(self, reasons: Iterable[str], now: float) -> None:
        for reason in reasons:
            if self._reason_timers.setdefault(reason, Every(60.0)).due(now):
                log.warning(
                    "%d so far sent to %s as %s; each one's headers say more",
                    self.metrics.by_label["dead_letters"][reason],
                    self._settings.topics.dead_letters,
                    reason,
                )

    def _log_shortfalls(
        self, output: str, shortfalls: list[Shortfall], classes: Collection[str], is_due: bool
    ) -> None:
        unmet, before = {each.label for each in shortfalls}, self._unmet.get(output, set())
        where = f"{output}: " if output else ""
        for shortfall in shortfalls:
            if is_due or shortfall.label not in before:
                log.warning("%s%s", where, shortfall.explained(classes))
        for label in before - unmet:
            target = repr(label) if label else "the target"
            log.info("%sthe labels now support a threshold for %s", where, target)
        self._unmet[output] = unmet

    def _warn_if_held(self, is_held: bool, now: float) -> None:
        self._held_since = (self._held_since or now) if is_held else None
        if self._held_since and now - self._held_since >= _HELD_SECONDS:
            self._held_since = now
            log.warning(
                "waited another minute for a rebalance or an open transaction to end; if the "
                "brokers are well, run kafka-transactions.sh find-hanging"
            )

    def _hint_at_corrections_only(self, report: Report) -> None:
        if self._settings.assume_right_after or self._has_hinted:
            return
        recent = report.scores[-2 * _LABELS_FOR_A_HINT :]
        wrong = [each.predicted != each.label for each in recent if each.predicted is not None]
        if len(wrong) >= _LABELS_FOR_A_HINT and sum(wrong) >= _CONTRADICTED_SHARE * len(wrong):
            self._has_hinted = True
            log.warning(
                "%d of the last %d labels contradict their prediction. If only mistakes are "
                "labelled, the accuracy cannot be known: answer some messages from the review "
                "queue, or set --assume-right-after",
                sum(wrong),
                len(wrong),
            )

    def _summarise(self, status: Status) -> None:
        totals = self.metrics.totals["messages"], self.metrics.by_label["lessons"].total()
        if status.model and totals != self._summarised:
            self._summarised = totals
            accuracy = next((report.accuracy for report in status.quality.values()), None)
            log.info(
                "%d messages and %d labels since the start; model version %d; accuracy %s; lag %d",
                *totals,
                status.model.version,
                f"{accuracy.right:.1%} ± {100 * accuracy.margin:.1f}" if accuracy else "unknown",
                status.lag["messages"],
            )
