"""The unlabelled messages of one kind that are held in memory: the latest, up to a bound."""

from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from streamnb.engine.log.lessons import Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.state.model_state import ModelState
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.web.review.copies import Answer
from streamnb.web.review.known import questions

_MOST_CHARACTERS = 16_000_000
_UNFAMILIAR_MARGIN = 0.25  # the share of an unfamiliar message's margin that is believed
# Each request works out margins again for about this many characters, the stalest first.
_CHARACTERS_A_REQUEST, _CHARACTERS_A_CALL, _CHARACTERS_A_VECTOR = 600_000, 150, 1_000


@dataclass(slots=True, eq=False)
class Candidate:
    message: Seen
    size: int
    # Between the two likeliest answers to its closest question, by the model at `version`.
    margin: float
    version: int
    arrival: int = field(default_factory=count().__next__)
    # The caller who was last given it, and until when others should be shown something else.
    holder: str | None = None
    held_until: float = 0.0
    # The answer that it nearly copies, and the last answer with which it was compared.
    original: Answer | None = None
    compared: int = 0

    @classmethod
    def of(cls, message: Seen) -> "Candidate":
        size = len(message.text) + len(message.vector or b"")
        if message.attributes:
            size += len(str(message.attributes))
        # As a first estimate only. No version is negative, so it is soon worked out again.
        return cls(message, size, min(map(_served_margin, questions(message).values())), -1)


class Pool:
    def __init__(self, capacity: int) -> None:
        self.candidates: OrderedDict[str, Candidate] = OrderedDict()
        self._capacity, self._size = capacity, 0

    def of(self, tenant: str | None) -> Collection[Candidate]:
        """With no tenant, all."""
        every = self.candidates.values()
        return every if tenant is None else [x for x in every if x.message.tenant == tenant]

    def add(self, candidate: Candidate) -> None:
        self.take(candidate.message.id)
        self.candidates[candidate.message.id] = candidate
        self._size += candidate.size
        while len(self.candidates) > self._capacity or self._size > _MOST_CHARACTERS:
            self._size -= self.candidates.popitem(last=False)[1].size

    def take(self, id: str) -> Candidate | None:
        if candidate := self.candidates.pop(id, None):
            self._size -= candidate.size
        return candidate


def refresh_margins(candidates: list[Candidate], state: ModelState) -> None:
    budget = _CHARACTERS_A_REQUEST
    for candidate in sorted(candidates, key=attrgetter("version", "margin")):
        if candidate.version == state.version or budget <= 0:
            return
        seen, margins = candidate.message, []
        features = state.features(seen.text, seen.attributes, seen.vector, seen.tenant)
        for name, served in questions(seen).items():
            if (output := state.outputs.get(name)) and isinstance(output.model, NaiveBayes):
                answer = output.model.predict(features, 2)
                believed = _UNFAMILIAR_MARGIN if answer.unfamiliar else 1
                margins.append(believed * _margin(answer.probabilities) * answer.recognised)
            else:
                margins.append(_served_margin(served))
            budget -= candidate.size + (_CHARACTERS_A_VECTOR if seen.vector else _CHARACTERS_A_CALL)
        candidate.margin, candidate.version = min(margins), state.version


def _served_margin(served: Served) -> float:
    if served.tags is None:
        return _margin(served.probabilities)
    return min((abs(2 * share - 1) for share in served.probabilities.values()), default=0.0)


def _margin(probabilities: dict[str, float]) -> float:
    """With one class listed, all the rest is counted as the runner-up's."""
    likeliest = iter(probabilities.values())
    first = next(likeliest, 0.0)
    return max(0.0, first - next(likeliest, 1 - first))
