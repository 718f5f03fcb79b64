"""Telling corrections from a change of concept, when nearly every label is an error.

A model's own mistakes fall mostly on its doubtful answers. A change contradicts its sure answers as
often as any. So an error that is surer than the earlier errors is evidence of a change. A label
that confirms a certain answer is too, because it is no correction.
"""

import math
import statistics
from collections.abc import Callable, Sequence

from msgspec.structs import astuple

from streamnb.model.fading.outcomes import RIGHT, Outcome

MOSTLY = 0.7
# Errors are compared with so many outcomes before them. A model that learns keeps getting surer, so
# older ones would make any error look too sure.
EARLIER = 600
# A good model makes few errors, so those that its confidence foretold count as this many more.
FORETOLD_ERRORS = 60
# The usual sureness is raised by about its standard error, which is this over the root of their
# number. If it were too low, each correction would add a little evidence. Where the answers are
# all about as sure as each other it is known better, and a margin would only cancel other evidence.
MARGIN = 0.5
# In per cent. Answers that are surer than this are not wrong any less often.
LEAST_DOUBT = 0.2
# A model that got so many labels right, with no error, has no usual errors to correct.
FLAWLESS = 100
# Under this share of certain answers, the earlier labels came from a review queue.
FEW_CERTAIN = 0.1

# The evidence is a CUSUM of log-likelihood ratios.
THRESHOLD = 7.0
LARGEST_STEP = 1.0
CONFIRMATION_STEP = 2.0
# An uncertain error all but rules out that only certain answers are being corrected.
UNCERTAIN_STEP = 3.0


def are_mostly_errors(outcomes: Sequence[Outcome]) -> bool:
    """Among the certain answers, if there are any: a review queue labels all the others."""
    certain = _certain(outcomes) or outcomes
    return sum(outcome.result != RIGHT for outcome in certain) >= MOSTLY * len(certain)


def are_corrections(earlier: Sequence[Outcome], outcomes: Sequence[Outcome]) -> bool:
    """Whether these errors could be the model's usual ones, with the right answers left out."""
    if len(earlier) >= FLAWLESS and all(outcome.result == RIGHT for outcome in earlier):
        return False
    if len(_certain(earlier)) < FEW_CERTAIN * len(earlier):
        outcomes = [outcome for outcome in outcomes if outcome.uncertain]
    # People may correct every mistake, or only those that were certain and so were acted on.
    against_all, against_certain = _evidence(earlier), _evidence(_certain(earlier))
    not_all = not_certain = 0.0
    for _, uncertain, confidence, result in map(astuple, outcomes):
        if result != RIGHT:
            steps = (
                against_all(confidence),
                UNCERTAIN_STEP if uncertain else against_certain(confidence),
            )
        else:
            steps = (0.0, 0.0) if uncertain else (CONFIRMATION_STEP, CONFIRMATION_STEP)
        not_all, not_certain = max(0.0, not_all + steps[0]), max(0.0, not_certain + steps[1])
    return min(not_all, not_certain) <= THRESHOLD


def _certain(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if not outcome.uncertain]


def _evidence(earlier: Sequence[Outcome]) -> Callable[[float], float]:
    """From an error's confidence to the log of its sureness over that of the usual error."""
    # One doubtful answer is added, for those that have not come up yet.
    confidences = [70, *(outcome.confidence for outcome in earlier)]
    foretold = math.fsum(_doubt(each) * _sureness(each) for each in confidences)
    foretold /= math.fsum(map(_doubt, confidences))
    made = [_sureness(outcome.confidence) for outcome in earlier if outcome.result != RIGHT]
    errors = len(made) + FORETOLD_ERRORS
    usual = (math.fsum(made) + FORETOLD_ERRORS * foretold) / errors
    spread = statistics.pstdev(map(_sureness, confidences)) / usual
    usual *= 1 + min(MARGIN, spread) / math.sqrt(errors)
    return lambda confidence: min(LARGEST_STEP, math.log(_sureness(confidence) / usual))


def _doubt(confidence: float) -> float:
    return max(LEAST_DOUBT, 100 - confidence)


def _sureness(confidence: float) -> float:
    """The root keeps the odd wrong label on a very sure answer from swamping the mean."""
    return 1 / math.sqrt(_doubt(confidence))
