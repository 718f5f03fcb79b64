"""What is kept for tenants besides their counts, and the keys of those counts.

A tenant's counts are rows of the one table, under keys salted for that tenant. So they fade, are
evicted and are saved with all the others. It has three sorts of row:
- one for each feature of its messages;
- its totals, which sum those for each class;
- its map: for each answer of the shared model, the labels that the tenant has lately given.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined
from streamnb.model.counts.table import Counts
from streamnb.model.features.message import ATTRIBUTE, OWN, Message, mix, salt
from streamnb.model.scoring.corrections import forget_corrections
from streamnb.model.scoring.mixing import DAMPING
from streamnb.model.scoring.scores import TERMS, Scores, new_scores

# A tenant's answer mixes those of three experts. The first two are weighted sums of the same terms.
# They start from the map and from the tenant's own counts. The last is the shared model.
MAPPING, OWN_COUNTS, SHARED_MODEL = range(3)
FITTED, EXPERTS = 2, 3
SHARED, MAPPED, PORTION, VOTE, STRONG_VOTE, RELEVANT_VOTE = range(6)
OWN_TERMS = 6
FIRST_WEIGHTS = ((0.0, 1.0, 0.0, 0.0, 0.0, 0.0), (0.0, 0.0, 1.0, 0.5, 1.5, 1.5))
FIRST_TRUST = (0.15, 0.15, 0.7)

# `trust` is the chance that each expert is the right one for the tenant.
TENANT = np.dtype([("serial", "i8"), ("examples", "i8"), ("trust", "f8", EXPERTS)])
CROWD = np.dtype(
    [
        ("serials", "i8"),  # how many have been given out
        ("trust", "f8", EXPERTS),  # the recent mean, which a new tenant starts from
        ("consensus", "f8"),  # the share of recent labels that confirmed the shared answer
        ("last_serial", "i8"),  # whose the last label was
    ]
)
# How far a feature's counts have helped the tenants that had it, and the sum of squared gradients
# that slows the fitting of that. Features share these places by their keys.
RELEVANCE = np.dtype([("weight", "f4"), ("squares", "f4")])
RELEVANCE_PLACES = 1 << 18


class Experts(NamedTuple):
    crowd: NDArray[Any]
    relevance: NDArray[Any]
    # The rest are of the message in hand.
    answers: NDArray[np.float64]  # each expert's probability for each class
    portions: NDArray[np.float64]  # each class's part of the tenant's counts
    shrink: NDArray[np.float64]  # for each vote, what keeps a long message from being certain


def new_experts(max_classes: int) -> tuple[Experts, Scores]:
    relevance = np.zeros(RELEVANCE_PLACES, RELEVANCE)
    answers, portions = np.zeros((EXPERTS, max_classes)), np.zeros(max_classes)
    experts = Experts(np.zeros(1, CROWD), relevance, answers, portions, np.zeros(OWN_TERMS))
    return experts, new_scores(max_classes)


def reset_experts(experts: Experts, scores: Scores) -> None:
    scores.mix["weights"][:, :OWN_TERMS] = FIRST_WEIGHTS
    scores.mix["curvature"] = DAMPING * np.eye(TERMS)
    forget_corrections(scores.summary[0])
    experts.crowd["trust"], experts.crowd["consensus"] = FIRST_TRUST, 0.0


@inlined
def relevance_of(experts: Experts, feature: Any) -> Any:
    return experts.relevance[feature["key"] & np.uint64(RELEVANCE_PLACES - 1)]


@inlined
def shared_answer(counts: Counts, shared: Scores) -> int:
    """With no class to rank, `best` is left over from an earlier message and must not count."""
    return int(shared.best[0]) if counts.classes[shared.best[0]]["examples"] else 0


@inlined
def map_key(serial: int, answer: int) -> Any:
    return mix(mix(salt(serial), 1), answer)


@inlined
def _set(feature: Any, key: Any, times: int, weight: float) -> None:
    feature["key"], feature["kind"], feature["times"], feature["weight"] = key, OWN, times, weight


@helper
def salt_features(message: Message, own: Message, serial: int, answer: int) -> None:
    """Fill `own` with the tenant's keys: the features in order, its totals, and a row of its map.

    They have no spans, so the table stores no names for them.
    """
    size, tenant = min(message.tally[0]["size"], len(own.found) - 2), salt(serial)
    for i in range(size):
        feature = message.found[i]
        weight = 0.0 if feature["kind"] == ATTRIBUTE else feature["weight"]
        _set(own.found[i], mix(tenant, feature["key"]), 1, weight)
    _set(own.found[size], mix(tenant, 0), max(1, size), 0.0)
    _set(own.found[size + 1], map_key(serial, answer), 1, 0.0)
    own.tally[0]["size"] = size + 2


@inlined
def own_features(own: Message) -> int:
    """How many features come before the totals."""
    return int(own.tally[0]["size"] - 2)
