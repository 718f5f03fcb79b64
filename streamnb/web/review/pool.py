"""The unlabelled messages of one kind that are held in memory: the latest, up to a bound."""

from collections import OrderedDict
from dataclasses import dataclass, field
from itertools import count

from streamnb.engine.log.seen import Seen
from streamnb.web.review.copies import Answer

_MOST_CHARACTERS = 16_000_000


@dataclass(slots=True, eq=False)
class Candidate:
    message: Seen
    size: int
    # Between the two likeliest classes, by the model at `version`.
    margin: float
    version: int
    arrival: int = field(default_factory=count().__next__)
    # The labeller who was last shown it, and until when others should be shown something else.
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
        served = message.served
        # As a first estimate only. No version is negative, so it is soon worked out again.
        return cls(message, size, margin(served.probabilities) if served else 0.0, -1)


class Pool:
    def __init__(self, capacity: int) -> None:
        self.candidates: OrderedDict[str, Candidate] = OrderedDict()
        self._capacity, self._size = capacity, 0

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


def margin(probabilities: dict[str, float]) -> float:
    """With one class listed, all the rest is counted as the runner-up's."""
    likeliest = iter(probabilities.values())
    first = next(likeliest, 0.0)
    return max(0.0, first - next(likeliest, 1 - first))
