"""Detecting drift: a rise in errors is judged against what the same labels would have had before.

Errors also rise when a harder class becomes common, or when people turn to labelling only the
uncertain predictions. Neither makes the counts wrong. So outcomes are grouped by their true
class and by how sure the prediction was, and only errors beyond each group's usual are drift.
ADWIN on the plain errors says when to look.

Where nearly every label is an error, people may have turned to sending only corrections.
sureness.py tells that from a change of concept.
"""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec
from msgspec.structs import astuple

from streamnb.model.fading.adwin import Adwin, change_point
from streamnb.model.fading.outcomes import MENDED, RIGHT, WRONG, Outcome
from streamnb.model.fading.sureness import EARLIER, are_corrections, are_mostly_errors

# ADWIN holds between this many outcomes and twice as many.
WINDOW = 4096
# A smaller rise in the error rate is not worth an operator's attention.
LEAST_RISE = 0.05
# A rise is a break if less than this share of the usual accuracy is left. The counts then fade by
# the share that is left, raised to FADE_POWER.
BREAK_SHARE = 0.8
FADE_POWER = 4
DEEPEST_FADE = 0.01
# Unless errors recover sooner, further rises within this many labels are the same incident.
INCIDENT_LABELS = 2000
# Labels that make a streak of one class longer than this are passed over. They say nothing of the
# other classes, and those could not be learnt again from them.
LONGEST_STREAK = 8
# The edges between bands of confidence, in per cent.
BANDS = (60, 90)
# Errors count as drift only if they exceed those expected by this many standard errors.
LEAST_SCORE = 3.5
# A rise is judged again this often, on at most so many of the latest labels.
REVIEW_EVERY = 50
EARLY_REVIEW_EVERY = 10
REVIEW_LABELS = 200

# For a class, an `uncertain` flag and a band: the labels, their errors and their summed confidence.
Baseline = dict[tuple[str, bool, int], tuple[int, int, float]]


class _Rise(msgspec.Struct, kw_only=True):
    """A rise in the plain errors. It becomes an incident once it is found to be drift."""

    baseline: list[tuple[tuple[str, bool, int], tuple[int, int, float]]] = []
    labels_left: int = 0
    labels_since: int = 0
    recovered_below: float = 0.0
    is_incident: bool = False
    faded: float = 1.0
    faded_at_share: float = 1.0


class _Stored(msgspec.Struct):
    history: list[Outcome] = []
    window: int = 0  # how many of the latest outcomes ADWIN holds
    streak: int = 0
    rise: _Rise = msgspec.field(default_factory=_Rise)


class ErrorDrift:
    """Finds incidents of drift, and says how far each should fade the model."""

    def __init__(self) -> None:
        # Whether the last factor began an incident, rather than deepened the fading for one.
        self.began_incident = False
        self._history: list[Outcome] = []
        self._window = bytearray()
        self._streak = 0
        self._rise = _Rise()
        self._adwin = Adwin(2 * WINDOW)

    def observe(
        self,
        wrong: bool,
        mended: bool,
        truth: str,
        confidence: float,
        uncertain: bool,
    ) -> float | None:
        """None, or the factor by which to fade the model (1.0: report drift, but fade nothing).

        `mended` says that the model has since come to answer this message rightly. Such errors are
        reported, but are no reason to fade: a burst on a new topic gives many while labels lag.
        `confidence` and `uncertain` are as they were served.
        """
        history, window = self._history, self._window
        if not history or truth != history[-1].truth:
            self._streak = 0
        elif self._streak == LONGEST_STREAK:
            return None
        self._streak += 1
        result = (MENDED if mended else WRONG) if wrong else RIGHT
        history.append(Outcome(truth, uncertain, int(10_000 * confidence) / 100, result))
        window.append(result)
        factor = self._review() if self._rise.labels_left else None
        changed = self._adwin.update(wrong)
        if not changed and len(window) >= 2 * WINDOW:
            del window[:-WINDOW]
            changed = self._adwin.restart(window)
        while changed:
            at, before, after = change_point(window)
            del window[:at]
            if factor is None and after - before >= LEAST_RISE:
                factor = self._note_rise(before, after)
            changed = self._adwin.restart(window)
        if len(history) >= 3 * WINDOW:
            del history[:WINDOW]
        return factor

    def snapshot(self) -> dict[str, Any]:
        stored = _Stored(self._history, len(self._window), self._streak, self._rise)
        meta: dict[str, Any] = msgspec.to_builtins(stored)
        return meta

    @classmethod
    def restore(cls, meta: Mapping[str, Any]) -> Self:
        stored, fading = msgspec.convert(meta, _Stored), cls()
        fading._history, fading._streak, fading._rise = stored.history, stored.streak, stored.rise
        held = stored.history[len(stored.history) - stored.window :]
        fading._window = bytearray(outcome.result for outcome in held)
        fading._adwin.restart(fading._window)
        return fading

    def _note_rise(self, before: float, after: float) -> float | None:
        rise, since = self._rise, len(self._window)
        if not (rise.labels_left and rise.is_incident and before >= rise.recovered_below):
            earlier = self._history[-since - WINDOW : -since]
            self._rise = _Rise(
                baseline=list(_baseline(earlier).items()),
                labels_left=INCIDENT_LABELS,
                labels_since=since,
                recovered_below=(before + after) / 2,
            )
        return self._judge(self._history[-since:])

    def _review(self) -> float | None:
        rise = self._rise
        rise.labels_left -= 1
        rise.labels_since += 1
        # Soon after a rise, a few more labels may be all that is needed to show a change.
        is_early = rise.labels_since < REVIEW_LABELS and not rise.is_incident
        if rise.labels_left % (EARLY_REVIEW_EVERY if is_early else REVIEW_EVERY):
            return None
        latest = self._history[-min(rise.labels_since, REVIEW_LABELS) :]
        factor = self._judge(latest)
        if not rise.labels_left:
            if not rise.is_incident and are_mostly_errors(latest):
                # Errors can rise no further, so ADWIN would miss a change among the corrections.
                rise.labels_left = REVIEW_EVERY
            else:
                self._rise = _Rise()
        return factor

    def _is_drift(self, outcomes: Sequence[Outcome]) -> bool:
        if not _are_unexpected(dict(self._rise.baseline), outcomes):
            return False
        earlier = self._history[-len(outcomes) - EARLIER : -len(outcomes)]
        return not (are_mostly_errors(outcomes) and are_corrections(earlier, outcomes))

    def _judge(self, outcomes: Sequence[Outcome]) -> float | None:
        rise = self._rise
        self.began_incident = not rise.is_incident
        if self.began_incident and not self._is_drift(outcomes):
            return None
        rise.is_incident, before = True, rise.faded
        share = _share_left(dict(rise.baseline), outcomes)
        if share < min(BREAK_SHARE, rise.faded_at_share - LEAST_RISE):
            rise.faded, rise.faded_at_share = max(before * share**FADE_POWER, DEEPEST_FADE), share
        return rise.faded / before if self.began_incident or rise.faded < before else None


def _baseline(outcomes: Sequence[Outcome]) -> Baseline:
    baseline: Baseline = {}
    for truth, uncertain, confidence, result in map(astuple, outcomes):
        key = truth, uncertain, bisect(BANDS, confidence)
        labels, errors, confidences = baseline.get(key, (0, 0, 0))
        baseline[key] = labels + 1, errors + (result != RIGHT), confidences + confidence
    return baseline


def _are_unexpected(baseline: Baseline, outcomes: Sequence[Outcome]) -> bool:
    """Whether there are clearly more errors than the same classes had at the same confidence.

    Outcomes with nothing like them in the baseline, such as those of a new class, are left out.
    """
    labels = 0
    excess = variance = 0.0
    for key, (count, errors, confidences) in _baseline(outcomes).items():
        if key not in baseline:
            continue
        earlier, earlier_errors, earlier_confidences = baseline[key]
        # One error more than was seen allows for a group that holds few labels. Within a band,
        # predictions that are less sure than the earlier ones are also wrong more often.
        less_sure = (earlier_confidences / earlier - confidences / count) / 100
        rate = min(1.0, (earlier_errors + 1) / (earlier + 1) + max(0.0, less_sure))
        labels += count
        excess += errors - count * rate
        variance += count * rate * (1 - rate) * (1 + count / (earlier + 1))
    return excess > max(LEAST_RISE * labels, LEAST_SCORE * math.sqrt(variance))


def _share_left(baseline: Baseline, outcomes: Sequence[Outcome]) -> float:
    """The share of these classes' earlier accuracy that is surely left.

    Confidence is not allowed for here. Once there is drift, the model loses confidence because of
    it, and that would explain the very errors that call for fading.
    """
    earlier: Counter[tuple[str, bool]] = Counter()
    right: Counter[tuple[str, bool]] = Counter()
    for key, (count, errors, _) in baseline.items():
        earlier[key[:2]] += count
        right[key[:2]] += count - errors
    labels = wrong = 0
    expected_right = 0.0
    for truth, uncertain, _, result in map(astuple, outcomes):
        if count := earlier[truth, uncertain]:
            labels, wrong = labels + 1, wrong + (result == WRONG)
            expected_right += right[truth, uncertain] / count
    return labels * (1 - _least_rate(wrong, labels)) / expected_right if expected_right else 1.0


def _least_rate(errors: int, labels: int) -> float:
    """The lower end of Wilson's interval, at two standard errors."""
    return (errors + 2 - 2 * math.sqrt(errors * (labels - errors) / labels + 1)) / (labels + 4)
