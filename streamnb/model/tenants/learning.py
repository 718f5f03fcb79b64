"""Learning a tenant's label, and taking it back.

The counts can be taken back. Trust, the experts' weights and the relevance of features are fitted,
as the shared model's weights are, and keep a trace of a label that has gone.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, kernel
from streamnb.model.counts.table import PRIVATE, Counts, cells_of, is_known, look_up
from streamnb.model.counts.updating import (
    NO_ROOM,
    add,
    add_features,
    has_room,
    room_needed,
    subtract_features,
    write_name,
)
from streamnb.model.features.message import CUE, Message
from streamnb.model.scoring.corrections import gets_only_corrections, is_correction
from streamnb.model.scoring.mixing import fit_mix
from streamnb.model.scoring.scores import SURE, Scores
from streamnb.model.scoring.steps import brevity, surprise
from streamnb.model.scoring.terms import PURITY_PADDING, TINY
from streamnb.model.tenants.answering import MAP_PADDING, count_of, sum_of
from streamnb.model.tenants.state import (
    EXPERTS,
    FIRST_TRUST,
    FITTED,
    OWN_TERMS,
    SHARED_MODEL,
    VOTE,
    Experts,
    own_features,
    relevance_of,
    salt_features,
    shared_answer,
)

# Any label may be a slip, so no expert is taken to have given it less of a chance than this.
SLIP = 1e-3
# At each label a tenant's trust moves this far toward the crowd's, so that it can always change.
# The crowd's moves as far toward the tenant's, and a little back toward FIRST_TRUST.
TRUST_RATE, CROWD_RETURN = 0.01, 0.02
# Where only mistakes get labels, every tenant seems to disagree with the shared model. A label that
# contradicts it is then this many times weaker as evidence.
CORRECTION_DISCOUNT = 20.0
# An expert with less than this part in a label is not worth fitting to it.
LEAST_PART = 0.01
RELEVANCE_RATE, RELEVANCE_MEMORY, RELEVANCE_DAMPING = 1.0, 0.999, 0.01
# The share of a row of the map that is kept at each of its labels: a memory of 20.
MAP_MEMORY = 0.95
CONSENSUS_RATE = 0.02
# A label is a dissent if the tenant's map gives it more than this. The shared counts then get only
# DISSENT_SHARE of it, which is enough for its words to be known.
USUAL, DISSENT_SHARE = 0.6, 0.01
# A tenant with this much trust in the shared model needs no counts of what that gets right.
CONTENT = 0.98
_SERIAL_BYTES = 8


@helper
def _fit_relevance(
    counts: Counts, message: Message, own: Message, experts: Experts, errors: Scores
) -> None:
    """Take one AdaGrad step for each feature. `errors` has each class's error as its sum."""
    expected = 0.0
    for label in range(counts.head[0]["classes"]):
        expected += errors.classes[label]["sum"] * experts.portions[label]
    for i in range(own_features(own)):
        feature = own.found[i]
        if not is_known(counts, feature["row"]):
            continue
        gradient = -expected * feature["total"]
        for cell in cells_of(counts, feature["row"]):
            count = counts.cells[cell]["count"] * counts.head[0]["scale"]
            gradient += count * errors.classes[counts.cells[cell]["label"]]["sum"]
        gradient *= experts.shrink[VOTE] * feature["weight"] / (feature["total"] + PURITY_PADDING)
        relevance = relevance_of(experts, message.found[i])
        squares = relevance["squares"] = RELEVANCE_MEMORY * relevance["squares"] + gradient**2
        relevance["weight"] += RELEVANCE_RATE * gradient / math.sqrt(squares + RELEVANCE_DAMPING)


@helper
def _fit_experts(counts: Counts, scores: Scores, experts: Experts, parts: Any, truth: int) -> None:
    """Fit each expert for its part in the label, and leave each class's error as its sum."""
    for label in range(counts.head[0]["classes"]):
        scores.classes[label]["sum"] = 0.0
    for expert in range(FITTED):
        if parts[expert] > LEAST_PART:
            for label in range(counts.head[0]["classes"]):
                result = scores.classes[label]
                result["probability"] = experts.answers[expert, label]
                result["sum"] += parts[expert] * ((label == truth) - result["probability"])
            fit_mix(counts, scores, expert, truth, OWN_TERMS, parts[expert])


@helper
def _update_trust(experts: Experts, trust: Any, truth: int, discount: float) -> None:
    """Bayes' rule, over which expert is right for this tenant."""
    total = 0.0
    for expert in range(EXPERTS):
        trust[expert] *= experts.answers[expert, truth] + SLIP
        trust[expert] *= discount if expert == SHARED_MODEL else 1.0
        total += trust[expert]
    crowd = experts.crowd[0]["trust"]
    for expert in range(EXPERTS):
        found = trust[expert] / total
        trust[expert] = found + TRUST_RATE * (crowd[expert] - found)
        found += CROWD_RETURN * (FIRST_TRUST[expert] - found)
        crowd[expert] += TRUST_RATE * (found - crowd[expert])


@kernel
def is_dissent(
    counts: Counts,
    own: Message,
    shared: Scores,
    experts: Experts,
    tenant: NDArray[Any],
    truth: int,
) -> bool:
    """Whether the tenant usually departs so from the shared answer, which most others confirm."""
    row = own.found[own_features(own) + 1]["row"]
    return bool(
        truth != shared_answer(counts, shared)
        and count_of(counts, row, truth) > USUAL * (sum_of(counts, row) + MAP_PADDING)
        and tenant[0]["trust"][SHARED_MODEL] < 0.5 < experts.crowd[0]["consensus"]
    )


@kernel
def judge(
    counts: Counts,
    message: Message,
    own: Message,
    shared: Scores,
    scores: Scores,
    experts: Experts,
    tenant: NDArray[Any],
    data: bytes,
    truth: int,
    force: bool,
) -> tuple[float, int, bool]:
    """Fit to the label of the message just answered.

    Returns its weight in the tenant's counts, the shared answer, and whether it is a dissent, which
    is counted here for the shared model. The weight is NO_ROOM if the tables must first make room.
    """
    rows, cells = room_needed(counts, own)
    if not force and not has_room(counts, message, rows, cells):
        return NO_ROOM, 0, False
    for i in range(message.tally[0]["size"]):
        own.known[i] = is_known(counts, message.found[i]["row"])
    answer, trust, crowd = shared_answer(counts, shared), tenant[0]["trust"], experts.crowd[0]
    if not counts.classes[truth]["examples"]:
        return brevity(message), answer, False
    weight = surprise(1 - scores.classes[truth]["probability"]) * brevity(message)
    best, sure = scores.best[0], shared.classes[answer]["probability"]
    corrects_shared = answer != truth and gets_only_corrections(shared.summary[0], sure)
    corrects = is_correction(scores, scores.classes[best]["probability"], best == truth)
    # Corrections always count against the expert that answered. So they take a tenant back to the
    # shared model only where that was sure of the label.
    if not corrects or trust[SHARED_MODEL] > 0.5 or experts.answers[SHARED_MODEL, truth] >= SURE:
        _update_trust(experts, trust, truth, CORRECTION_DISCOUNT if corrects_shared else 1.0)
    if not (corrects or corrects_shared):
        _fit_experts(counts, scores, experts, trust, truth)
        _fit_relevance(counts, message, own, experts, scores)
    # One tenant's labels in a row count once, or a busy tenant could outvote all the others.
    if crowd["last_serial"] != tenant[0]["serial"]:
        crowd["last_serial"] = tenant[0]["serial"]
        crowd["consensus"] += CONSENSUS_RATE * ((answer == truth) - crowd["consensus"])
    dissent = is_dissent(counts, own, shared, experts, tenant, truth)
    if dissent:
        add(counts, message, data, truth, 1.0, DISSENT_SHARE)
    return weight, answer, dissent


@helper
def _guard_names(counts: Counts, message: Message, own: Message, data: bytes, serial: int) -> None:
    """Until a second tenant teaches a word, store the first one's serial in place of its name."""
    for i in range(message.tally[0]["size"]):
        feature = message.found[i]
        if feature["kind"] == CUE or not is_known(counts, feature["row"]):
            continue
        note = counts.notes[feature["row"]]
        if not own.known[i]:
            note["name"][0], note["length"] = PRIVATE, 1 + _SERIAL_BYTES
            for at in range(_SERIAL_BYTES):
                note["name"][1 + at] = (serial >> 8 * at) & 0xFF
        elif note["name"][0] == PRIVATE:
            first = 0
            for at in range(_SERIAL_BYTES):
                first |= int(np.int64(note["name"][1 + at])) << 8 * at
            if first != serial:
                write_name(note, feature, data)


@kernel
def count(
    counts: Counts,
    message: Message,
    own: Message,
    tenant: NDArray[Any],
    data: bytes,
    truth: int,
    answer: int,
    weight: float,
) -> int:
    """Count the message just judged for its tenant. Returns how many features it passed over."""
    size, serial, unit = own_features(own), tenant[0]["serial"], 1 / counts.head[0]["scale"]
    _guard_names(counts, message, own, data, serial)
    tenant[0]["examples"] += 1
    first = size if answer == truth and tenant[0]["trust"][SHARED_MODEL] > CONTENT else 0
    add_features(counts, own, data, truth, weight * unit, range(first, size + 1))
    mapped = own.found[size + 1]
    if mapped["row"] >= 0:
        for cell in cells_of(counts, mapped["row"]):
            counts.cells[cell]["count"] = max(TINY, MAP_MEMORY * counts.cells[cell]["count"])
    add_features(counts, own, data, truth, unit, range(size + 1, size + 2))
    return first


@kernel
def uncount(
    counts: Counts,
    message: Message,
    own: Message,
    serial: int,
    truth: int,
    answer: int,
    first: int,
    weight: float,
    left: float,
) -> None:
    """Take back what `count` did for the message just read. Fading has left `left` of it."""
    salt_features(message, own, serial, answer)
    look_up(counts, own)
    size, left = own_features(own), left / counts.head[0]["scale"]
    subtract_features(counts, own, truth, weight * left, range(first, size + 1))
    subtract_features(counts, own, truth, left, range(size + 1, size + 2))
