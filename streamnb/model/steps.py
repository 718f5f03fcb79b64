"""The kernels that Python calls, one call for each thing done to a message."""

import math

from streamnb.model.compiler import kernel
from streamnb.model.counts import Counts, add, has_room, look_up, subtract
from streamnb.model.features import Message, extract
from streamnb.model.mixing import fit_mix
from streamnb.model.scoring import Scores, rank, score

# The adaptive weight of a message that was already classified with certainty.
LEAST_WEIGHT = 0.07
# A message with more features than this counts for less in each, and one with fewer for more.
USUAL_FEATURES = 40
NO_ROOM = -1.0


@kernel
def read(counts: Counts, message: Message, scores: Scores, data: bytes, top: int) -> float:
    """Extract and score a message; return the share of its words never seen."""
    extract(message, data, counts.head[0]["adaptive"] != 0)
    look_up(counts, message)
    unseen = score(counts, message, scores)
    rank(counts, scores, top)
    return unseen


@kernel
def learn(
    counts: Counts, message: Message, scores: Scores, data: bytes, label: int, force: bool
) -> float:
    """Count the message just read and return its weight, or change nothing and return NO_ROOM."""
    if not force and not has_room(counts, message):
        return NO_ROOM
    weight = 1.0
    if counts.head[0]["adaptive"]:
        if counts.classes[label]["examples"]:
            weight -= (1 - LEAST_WEIGHT) * scores.classes[label]["probability"]
            fit_mix(counts, scores, label)
        weight *= math.sqrt(USUAL_FEATURES / (message.tally[0]["size"] + 1))
    add(counts, message, data, label, weight)
    return weight


@kernel
def unlearn(counts: Counts, message: Message, label: int, weight: float, left: float) -> None:
    """Take back the message just read."""
    subtract(counts, message, label, weight, left)
