"""How tags lie in the counts, and each tag's terms and probability for the message in hand."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import inlined

# A message is counted on the side that all tenants share, and again on its tenant's own. On each
# side, the class of the counts with the side's number holds every message.
SHARED, OWN = range(2)
SIDES = 2
# A tag has three classes on each side: the messages that have it, the same weighted by how far the
# model missed it, and the messages that lack it, weighted by how far the model expected it.
TAGGED, MISSED, FALSE_ALARM = range(3)
ROLES = 3

# There are weights for messages without a vector and for those with one, weights that adjust either
# answer to a tenant, and weights for the confidence of the whole answer.
COUNTS_ALONE, WITH_VECTOR, FOR_TENANT, WHOLE_ANSWER = range(4)
MIXES = 4

# The terms that either side's counts give. terms.py explains them.
CONSTANT, BEST, SECOND, BEST_COVER, SQUARES, SQUARES_SHARE, COVER_SHARE, MISTAKES = range(8)
PRIOR, RARITY, LENGTH = range(8, 11)
# The shared side goes on with four terms of meaning.
MEANING = 11
# A tenant's side goes on with these, and then has all of its terms a second time.
SHARED_ODDS, MISS_RATE, FALSE_ALARM_RATE, DOUBTED_ODDS, OWN_TERMS = range(11, 16)
TERMS_OF_MIX = (MEANING, MEANING + 4, 2 * OWN_TERMS, 2)
TERMS = max(TERMS_OF_MIX)

# Only the weights and the curvature are state. The rest is working space.
MIX = np.dtype(
    [(name, "f8", TERMS) for name in ("weights", "step")]
    + [(name, "f8", (TERMS, TERMS)) for name in ("curvature", "factor")]
)
# What is fitted for one tag. All of it is state, and a new tag's is zero.
FITTED = np.dtype(
    [
        ("bias", "f8", MIXES),
        ("curvature", "f8", MIXES),
        ("hits", "f8"),  # how often it was lately chosen rightly
        ("cases", "f8"),  # how often it was chosen, plus how often it applied
        ("recent", "f8"),  # how many of the recent labels had it
        ("run", "f8"),  # the evidence that its labels are in a run
    ]
)
SCORE = np.dtype(
    [
        ("terms", "f8", (SIDES, TERMS)),
        ("odds", "f8", MIXES),  # as logarithms
        ("probability", "f8"),
        ("chosen", "?"),
        ("applies", "?"),  # by the label that is being learnt
    ],
    align=True,
)
# For one class of the counts: the numbers that its cells are judged by, and their sums.
SUMS = np.dtype(
    [(name, "f8") for name in ("messages", "prior", "least_share", "per_rest", "per_message")]
    + [(name, "f8") for name in ("best", "second", "best_cover", "cover", "squares", "linear")]
)
SUMMARY = np.dtype(
    [
        # These are state: how many labels are recent, and what scoring/corrections.py keeps.
        *((name, "f8") for name in ("recent", "mistaken", "scaled", "excess")),
        ("corrections", "f8", 2),
        # The rest are of the message in hand.
        ("size", "f8"),  # the weight of the message's features, plus 1
        ("shared_mix", "i8"),  # the mix that gave the answer for all tenants
        ("last_mix", "i8"),  # and the one that gave the answer
        ("whole", "f8", 2),  # the terms of WHOLE_ANSWER
        ("confidence", "f8"),
    ]
)


class Scores(NamedTuple):
    summary: NDArray[Any]
    mix: NDArray[Any]
    fitted: NDArray[Any]
    tags: NDArray[Any]
    sums: NDArray[Any]
    best: NDArray[np.int64]
    best_probabilities: NDArray[np.float64]


def new_scores(max_tags: int) -> Scores:
    return Scores(
        summary=np.zeros(1, SUMMARY),
        mix=np.zeros(MIXES, MIX),
        fitted=np.zeros(max_tags, FITTED),
        tags=np.zeros(max_tags, SCORE),
        sums=np.zeros(classes_for(max_tags), SUMS),
        best=np.zeros(max_tags, np.int64),
        best_probabilities=np.zeros(max_tags),
    )


@inlined
def classes_for(tags: int) -> int:
    """How many classes of the counts so many tags take."""
    return SIDES + SIDES * ROLES * tags


@inlined
def class_of(side: int, tag: int, role: int) -> int:
    return classes_for(tag) + ROLES * side + role


@inlined
def tag_places(counts: Any) -> int:
    """The places in use, including those of tags that have gone."""
    return int((counts.head[0]["classes"] - SIDES) // (SIDES * ROLES))


@inlined
def is_live(counts: Any, tag: int) -> bool:
    return bool(counts.classes[class_of(SHARED, tag, TAGGED)]["examples"] > 0)
