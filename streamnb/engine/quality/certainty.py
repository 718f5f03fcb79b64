"""Whether a prediction is certain, and whether it is audited. Every worker decides alike."""

import math
from zlib import crc32

import numpy as np

from streamnb.engine.log.lessons import names_in
from streamnb.engine.log.seen import Seen
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.quality.scores import Mask, Predictions

# Where targets are listed by class, this stands for all the classes that have none of their own.
OTHER_CLASSES = ""
# What a teacher answers when no class fits.
NONE_OF_THESE = "none of these"

USUAL_MIN_CONFIDENCE, MIN_CONFIDENCE_UNDER_A_TARGET = 0.8, 0.5


def min_confidence(given: float | None, thresholds: Thresholds) -> float:
    """Where silence means that an answer was right, people see every answer anyway."""
    if given is not None:
        return given
    if thresholds.target or thresholds.class_targets:
        return MIN_CONFIDENCE_UNDER_A_TARGET
    return 0.0 if thresholds.assumes_right else USUAL_MIN_CONFIDENCE


def targets(thresholds: Thresholds) -> dict[str, float]:
    overall = {OTHER_CLASSES: thresholds.target} if thresholds.target else {}
    return overall | thresholds.class_targets


def under_target(thresholds: Thresholds, label: str, predictions: Predictions) -> Mask:
    """Which of these predictions the target of that class, or of that tag, applies to."""
    answers = map(names_in, predictions.predicted)
    if label != OTHER_CLASSES:
        return np.array([label in names for names in answers], bool)
    return np.array([thresholds.class_targets.keys().isdisjoint(names) for names in answers], bool)


def least_confidences(given: float | None, thresholds: Thresholds) -> dict[str, float]:
    """What a certain prediction needs, by class: infinity under a target with no threshold."""
    floor, found = min_confidence(given, thresholds), dict(thresholds.by_class)
    if thresholds.overall is not None:
        found[OTHER_CLASSES] = thresholds.overall
    needed = {label: max(floor, found.get(label, math.inf)) for label in targets(thresholds)}
    return {OTHER_CLASSES: floor} | needed


def is_audited(id: str, share: float) -> bool:
    return crc32(id.encode()) < share * 2**32


def for_the_teacher(message: Seen) -> list[str]:
    """The outputs that an LLM is asked about. An audit needs a person, so it is not one."""
    return [output for output, served in message.latest.items() if served.uncertain]
