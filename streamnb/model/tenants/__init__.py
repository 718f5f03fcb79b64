"""Answers for each tenant: the shared model's, adjusted by what that tenant has taught."""

import struct
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import bind
from streamnb.model.counts.explanation import margins_by_span
from streamnb.model.counts.table import Counts
from streamnb.model.counts.updating import NO_ROOM
from streamnb.model.features import Features
from streamnb.model.features.message import Message, new_message
from streamnb.model.scoring.scorer import Scorer, fitted
from streamnb.model.scoring.scores import WITH_VECTOR, Scores
from streamnb.model.tenants import answering, learning
from streamnb.model.tenants.state import (
    FIRST_TRUST,
    FITTED,
    OWN_TERMS,
    PORTION,
    SHARED,
    SHARED_MODEL,
    TENANT,
    Experts,
    new_experts,
    reset_experts,
)

MAX_TENANTS = 100_000

# The end of a tenant's receipt. This is a stored format: the message's weight in the tenant's
# counts, its share in the shared ones, the shared answer, and the first feature that was counted.
_RECEIPT = struct.Struct("<ddii")
_LONGEST_WITHOUT_TENANT = 24


def split_receipt(receipt: bytes) -> tuple[bytes, bytes]:
    """The shared model's part, and the tenant's, which is empty if there was no tenant."""
    if len(receipt) <= _LONGEST_WITHOUT_TENANT:
        return receipt, b""
    return receipt[: -_RECEIPT.size], receipt[-_RECEIPT.size :]


class TenantScorer(Scorer):
    """A message with no tenant, or with one that has no labels, gets the shared answer."""

    def __init__(self, counts: Counts, names: Iterable[str] = ()) -> None:
        self._experts, self._own_scores = new_experts(len(counts.classes))
        super().__init__(counts)
        self.tenants = {name: np.zeros(1, TENANT) for name in names}
        self.receipt = b""  # the tenant's part, for the message that was learnt last
        self._name: str | None = None  # the tenant of the message that was scored last
        self._shared_ranking = self.best, self.probabilities
        self._own_ranking = self._own_scores.best.data, self._own_scores.best_probabilities.data
        tenant, state = np.zeros(1, TENANT), self._state(counts)
        self._answer = bind(answering.answer, *state, tenant, 0)
        self._judge = bind(learning.judge, *state, tenant, b"", 0, False)
        self._count = bind(learning.count, *state[:3], tenant, b"", 0, 0, 0.0)

    @classmethod
    def following(cls, scorer: Scorer, counts: Counts) -> Self:
        """One that carries on exactly from a scorer without tenants."""
        new, classes = cls(counts), counts.head[0]["classes"]
        Scorer.restore(new, classes, scorer.snapshot(classes))
        return new

    def score(self, counts: Counts, features: Features, top: int) -> tuple[float, bool]:
        self.best, self.probabilities = self._shared_ranking
        result = super().score(counts, features, top)
        self._name = name = features.tenant
        if name is not None and (tenant := self.tenants.get(name)) is not None:
            familiarity = self._answer(*self._state(counts), tenant, top)
            if self.cut is self._cuts[WITH_VECTOR]:
                familiarity *= self.meaning.closeness(self.best[0]) or 0.0
            # What a tenant has taught is familiar to it, even if the shared counts left that out.
            self.familiarity = max(self.familiarity, familiarity)
            self.best, self.probabilities = self._own_ranking
        return result

    def learn(
        self, counts: Counts, data: bytes, place: int, force: bool
    ) -> tuple[float, float, float]:
        if self._name is None:
            return super().learn(counts, data, place, force)
        state, tenant = self._state(counts), self.tenants.get(self._name)
        if tenant is None:
            tenant = self.tenants[self._name] = self._newcomer()
            self._answer(*state, tenant, 1)
        weight, answer, dissent = self._judge(*state, tenant, data, place, force)
        if weight == NO_ROOM:
            return NO_ROOM, NO_ROOM, NO_ROOM
        if dissent:
            shared = 1.0, 1.0, learning.DISSENT_SHARE
        else:
            shared = super().learn(counts, data, place, True)
        first = self._count(*state[:3], tenant, data, place, answer, weight)
        self.receipt = _RECEIPT.pack(weight, shared[2], answer, first)
        return shared

    def unlearn_own(self, counts: Counts, place: int, receipt: bytes, left: float) -> None:
        """Take the message just scored from its tenant, which goes with its last example."""
        assert self._name is not None
        tenant = self.tenants[self._name][0]
        weight, share, answer, first = _RECEIPT.unpack(receipt)
        where = counts, self.message, self._own, tenant["serial"], place
        learning.uncount(*where, answer, first, weight, left / share)
        tenant["examples"] -= 1
        if not tenant["examples"]:
            del self.tenants[self._name]

    def is_dissent(self, counts: Counts, features: Features, place: int) -> bool:
        if features.tenant is None or (tenant := self.tenants.get(features.tenant)) is None:
            return False
        self.score(counts, features, 1)
        return learning.is_dissent(counts, self._own, self._scores, self._experts, tenant, place)

    def margins(self, counts: Counts, features: Features) -> dict[bytes, float]:
        """The shared margins, as far as they bear on the tenant's answer, and those of its votes.

        They name only parts of the message itself, so never a word of another tenant's.
        """
        by_span = super().margins(counts, features)
        if features.tenant is None or (tenant := self.tenants.get(features.tenant)) is None:
            return by_span
        scores, trust = self._own_scores, tenant[0]["trust"]
        weights = trust[:FITTED] @ scores.mix["weights"][:, :OWN_TERMS]
        weights[SHARED] += trust[SHARED_MODEL]
        terms = scores.classes["terms"]
        lead = weights[:PORTION] @ np.subtract(*terms[scores.best[:2], :PORTION])
        shared_lead = np.subtract(*terms[self._scores.best[:2], SHARED])
        bearing = float(np.clip(lead / max(shared_lead, 1e-9), -1, 1))
        by_span = {span: bearing * margin for span, margin in by_span.items()}
        votes = np.zeros(self.message.tally[0]["size"])
        answering.weigh_votes(
            counts, self.message, self._own, scores, self._experts, weights, votes
        )
        for span, margin in margins_by_span(self.message, features.data, votes).items():
            by_span[span] = by_span.get(span, 0.0) + margin
        return by_span

    def start_afresh(self) -> None:
        super().start_afresh()
        reset_experts(self._experts, self._own_scores)
        for tenant in self.tenants.values():
            tenant["trust"] = FIRST_TRUST

    def snapshot(self, classes: int) -> dict[str, NDArray[Any]]:
        joined = b"".join(tenant.tobytes() for tenant in self.tenants.values())
        stored = self._own_stored(np.frombuffer(joined, TENANT))
        return super().snapshot(classes) | {name: array.copy() for name, array in stored.items()}

    def restore(self, classes: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        super().restore(classes, arrays)
        tenants = np.zeros(len(self.tenants), TENANT)
        for name, array in self._own_stored(tenants).items():
            array[:] = arrays[name]
        self.tenants = {name: tenants[i : i + 1] for i, name in enumerate(self.tenants)}

    def _own_stored(self, tenants: NDArray[Any]) -> dict[str, NDArray[Any]]:
        crowd, relevance = self._experts.crowd, self._experts.relevance
        tables = {"tenant": tenants, "crowd": crowd, "relevance": relevance}
        return {f"experts_{name}": array for name, array in fitted(self._own_scores).items()} | {
            f"{prefix}_{field}": table[field]
            for prefix, table in tables.items()
            for field in table.dtype.names or ()
        }

    def _newcomer(self) -> NDArray[Any]:
        """Its keys come from a serial number, so no name can be chosen to share another's."""
        crowd = self._experts.crowd[0]
        crowd["serials"] += 1
        return np.array([(crowd["serials"], 0, crowd["trust"])], TENANT)

    def _state(self, counts: Counts) -> tuple[Counts, Message, Message, Scores, Scores, Experts]:
        return counts, self.message, self._own, self._scores, self._own_scores, self._experts

    def _make_room(self, size: int) -> None:
        super()._make_room(size)
        self._own = new_message(self._longest)
