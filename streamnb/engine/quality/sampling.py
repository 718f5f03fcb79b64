"""Which labels say how right the model is.

Labels are rarely a fair sample. Choosing them by confidence, as the review queue does, can be
allowed for. Choosing them because the prediction was wrong cannot, so those are left out.
"""

import numpy as np

from streamnb.engine.quality.changes import BEYOND_CHANCE, LEAST_VARIANCE, since_last_change
from streamnb.engine.quality.scores import (
    ASSUMED,
    AUDITED,
    VOLUNTEERED,
    Floats,
    Labelled,
    Mask,
    Predictions,
)

_FEWEST_AUDITED = 5
_LEAST_VARIANCE = 0.02  # of an outcome, however sure its prediction was
# Corrections bear out less than this share of what the confidences promised.
_BORNE_OUT_BY_CORRECTIONS = 0.1
# Whatever has changed, a model that learns is right once in this many labels.
_LONGEST_RUN_OF_ERRORS = 120
_NEARLY_ALL = 0.8
# Sure predictions are corrected more often than they claim: this many times as often, and also
# for wrong labels, at this share of the usual rate of errors.
_OVERCONFIDENCE, _LABEL_NOISE = 1.5, 0.05


def usable(labels: Labelled, traffic: Predictions) -> Mask:
    """The labels since the last change, less those that were given for being mistakes."""
    kept = audit_weights(labels) > 0
    # A queue holds messages from before a change, so the order that matters is the predictions'.
    order = np.flatnonzero(kept)[np.argsort(labels.version[kept], kind="stable")]
    fair = labels[order]
    variance = np.maximum(fair.confidence * (1 - fair.confidence), LEAST_VARIANCE)
    # A change shows in the sure predictions. Close calls are right about as often either way.
    weights = (fair.confidence**2 + 0.01) / variance
    kept[order[: since_last_change(fair.surprise, weights, variance).start]] = False
    latest = labels[kept]
    if not len(latest) or not len(traffic):
        return kept
    first, last = latest.version.min(), latest.version.max()
    meanwhile = traffic[(traffic.version >= first) & (traffic.version <= last)]
    # The traffic has no ids, but a confidence nearly always names one prediction.
    labelled = np.count_nonzero(np.isin(latest.confidence, meanwhile.confidence))
    if labelled >= _NEARLY_ALL * len(meanwhile) > 0:
        return kept
    # Confidences move, so labels are best compared with the predictions of their own time.
    source, compared = traffic, latest
    if len(meanwhile) >= len(latest):
        source, compared = meanwhile, latest[latest.version >= meanwhile.version[0]]
    if _show_a_real_change(compared, source):
        return kept
    if are_all_corrections(latest):
        return np.zeros_like(kept)
    unasked = latest[latest.kind == VOLUNTEERED]
    if _fall_short(unasked) and not are_a_fair_sample(unasked, source[~source.uncertain]):
        kept &= labels.kind != VOLUNTEERED
    return kept


def are_all_corrections(labels: Labelled) -> bool:
    """Whether they look it. So do the labels after a break, until the model has learnt again."""
    # The start of a run is found only roughly, so its first labels may be ordinary ones.
    later = labels[len(labels) // 4 :]
    promised = later.confidence.sum()
    return _fall_short(labels) and later.right.sum() < _BORNE_OUT_BY_CORRECTIONS * promised


def are_a_fair_sample(labels: Labelled, traffic: Predictions) -> bool:
    """Whether the labelled predictions are as sure as any sample of the traffic would be."""
    if not len(traffic):
        return True
    among, sample = np.sort(traffic.confidence), labels.confidence
    ranks = np.searchsorted(among, sample) + np.searchsorted(among, sample, side="right")
    # In a fair sample the ranks are uniform. This allows their mean two standard errors.
    return bool(abs(ranks.mean() / (2 * len(among)) - 0.5) <= 2 / np.sqrt(12 * len(sample)))


def audit_weights(labels: Labelled) -> Floats:
    """One over the chance that a label was asked for, and zero for one that proves nothing."""
    weights = np.ones(len(labels))
    audited = labels.kind == AUDITED
    unasked = (labels.kind >= VOLUNTEERED) & (labels.audit_share > 0)
    if not _ignore_audit(labels, audited, unasked):
        weights[audited] = 1 / labels.audit_share[audited]
        weights[unasked] = 0
    return weights


def _ignore_audit(labels: Labelled, audited: Mask, unasked: Mask) -> bool:
    """Whether certain predictions are labelled alike, audited or not, as when all of them are."""
    if not unasked.any() or (labels.kind[unasked] == ASSUMED).any():
        return False
    shares = labels.audit_share[audited | unasked]
    if (audited.sum() - shares.sum()) ** 2 > BEYOND_CHANCE**2 * (shares * (1 - shares)).sum():
        return False
    if audited.sum() < _FEWEST_AUDITED:  # too few to compare with, but complaints are mostly errors
        return not _fall_short(labels[unasked])
    surprise = labels.surprise
    gap = surprise[audited].mean() - surprise[unasked].mean()
    noise = surprise[audited | unasked].var() * (1 / audited.sum() + 1 / unasked.sum())
    return bool(gap**2 <= BEYOND_CHANCE**2 * noise)


def _fall_short(labels: Labelled) -> bool:
    """Whether there are clearly more errors than the confidences allow."""
    noise = np.maximum(labels.confidence * (1 - labels.confidence), _LEAST_VARIANCE).sum()
    return bool(labels.surprise.sum() < -BEYOND_CHANCE * np.sqrt(noise))


def _show_a_real_change(labels: Labelled, traffic: Predictions) -> bool:
    """Whether more errors are in the surer half of the traffic than corrections would be.

    Corrections gather where the confidence is low. A real change contradicts sure predictions as
    often as any others.
    """
    if len(labels) >= _LONGEST_RUN_OF_ERRORS and not labels.right[-_LONGEST_RUN_OF_ERRORS:].any():
        return False
    doubt = 1 - traffic.confidence
    surest, doubt = np.median(traffic.confidence), doubt + _LABEL_NOISE * doubt.mean() + 1e-9
    share = _OVERCONFIDENCE * doubt[traffic.confidence >= surest].sum() / doubt.sum()
    wrong = labels.confidence[~labels.right]
    expected = share * len(wrong)
    return bool(np.count_nonzero(wrong >= surest) > expected + BEYOND_CHANCE * np.sqrt(expected))
