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
# Labels of predictions this sure tell corrections from a real change, once there are this many.
_SURE, _FEWEST_SURE = 0.8, 6
# Corrections bear out less than this share of what the confidences promised.
_BORNE_OUT_BY_CORRECTIONS = 0.25
_NEARLY_ALL = 0.8
# Whatever has changed, a model that learns is right once in this many labels.
_LONGEST_RUN_OF_ERRORS = 120


def usable(labels: Labelled, traffic: Predictions) -> Mask:
    """The labels since the last change, less those that were given for being mistakes."""
    kept = audit_weights(labels) > 0
    # A queue holds messages from before a change, so the order that matters is the predictions'.
    order = np.flatnonzero(kept)[np.argsort(labels.version[kept], kind="stable")]
    fair = labels[order]
    variance = np.maximum(fair.confidence * (1 - fair.confidence), LEAST_VARIANCE)
    kept[order[: since_last_change(fair.surprise, variance).start]] = False
    latest = labels[kept]
    if len(latest) and not _reach_sure_predictions(latest, traffic):
        if are_all_corrections(latest):
            kept[:] = False
        elif _fall_short(latest[latest.kind == VOLUNTEERED]):
            kept &= labels.kind != VOLUNTEERED
    return kept


def are_all_corrections(labels: Labelled) -> bool:
    """Whether they look it. So do the labels after a break, until the model has learnt again."""
    promised = labels.confidence.sum()
    return _fall_short(labels) and labels.right.sum() < _BORNE_OUT_BY_CORRECTIONS * promised


def are_a_fair_sample(labels: Labelled, traffic: Predictions) -> bool:
    """Whether the labelled predictions are as sure as any sample of the traffic would be."""
    if not len(traffic):
        return True
    gap = _mean_rank(labels.confidence, traffic.confidence[-max(len(labels), 100) :]) - 0.5
    return abs(gap) <= 2 * _rank_error(len(labels))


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


def _reach_sure_predictions(labels: Labelled, traffic: Predictions) -> bool:
    """Whether the surest predictions are labelled as often as those that are only fairly sure.

    Mistakes, and so corrections, gather at the lower confidences. Labels that were not chosen by
    their outcome do not, even when a real change makes them contradict the model.
    """
    if not len(traffic):
        return True
    first, last = labels.version.min(), labels.version.max()
    meanwhile = traffic[(traffic.version >= first) & (traffic.version <= last)]
    # The traffic has no ids, but a confidence nearly always names one prediction.
    labelled = np.count_nonzero(np.isin(labels.confidence, meanwhile.confidence))
    if labelled >= _NEARLY_ALL * len(meanwhile) > 0:
        return True
    if len(labels) >= _LONGEST_RUN_OF_ERRORS and not labels.right[-_LONGEST_RUN_OF_ERRORS:].any():
        return False
    served = (meanwhile if len(meanwhile) >= len(labels) else traffic).confidence
    served, sure = served[served >= _SURE], labels.confidence[labels.confidence >= _SURE]
    if min(len(sure), len(served)) < _FEWEST_SURE:
        return False
    return _mean_rank(sure, served) >= 0.5 - min(2 * _rank_error(len(sure)), 0.15)


def _mean_rank(sample: Floats, among: Floats) -> float:
    """From 0, if the sample is below all the others, to 1. A fair sample gives a half."""
    among = np.sort(among)
    places = np.searchsorted(among, sample) + np.searchsorted(among, sample, side="right")
    return float(places.mean() / (2 * len(among)))


def _rank_error(size: int) -> float:
    """The standard error of a fair sample's mean rank."""
    return float(np.sqrt(1 / (12 * size)))
