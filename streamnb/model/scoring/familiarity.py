"""How unlike its predicted class a message must be, to be called unfamiliar.

A message's familiarity is the share of its text that the class has seen: each feature counts for
n / (n + 1), where n is its count in the class. With a vector, that is multiplied by the squared
cosine to the class's mean. What is usual depends on the data, so the cut comes from the labels.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.model.scoring.scores import SURE

# Of the latest messages that were answered rightly, one in this many is under the cut.
ONE_IN = 20
WINDOW = 256
# The cut is found again after this many messages.
REFRESH = 16
# However alike the labelled messages are, one that is this familiar is never under the cut.
HIGHEST_CUT = 0.42
HIGHEST_CUT_WITH_VECTOR = 0.125
# A review queue sends only uncertain messages for labels. They are the less familiar ones, and
# would pull the cut ever lower. So after the first few, each must be matched by a certain one.
FIRST_FEW = 64
MOST_UNMATCHED = 16


class FamiliarityCut:
    def __init__(self, highest: float) -> None:
        self.value = 0.0
        self._highest = highest
        self._ring = np.zeros(WINDOW)  # the latest familiarities
        self._added = 0
        self._unmatched = 0  # the certain messages that no uncertain one has followed yet

    def add(self, familiarity: float, confidence: float) -> None:
        """Note a message whose label has shown that its answer was right."""
        if confidence >= SURE and familiarity >= self.value:
            self._unmatched += self._unmatched < MOST_UNMATCHED
        elif self._unmatched:
            self._unmatched -= 1
        elif self._added >= FIRST_FEW:
            return
        self._ring[self._added % WINDOW] = familiarity
        self._added += 1
        if not self._added % REFRESH:
            recent = self._ring[: self._added].copy()
            recent.partition(place := len(recent) // ONE_IN)
            self.value = min(self._highest, recent.item(place))

    def snapshot(self) -> NDArray[np.float64]:
        oldest_first = np.roll(self._ring[: self._added], -self._added)
        return np.array([self.value, self._added, self._unmatched, *oldest_first])

    def restore(self, stored: NDArray[np.float64]) -> None:
        self.value, added, unmatched, *recent = stored.tolist()
        self._added, self._unmatched = int(added), int(unmatched)
        self._ring[: len(recent)] = np.roll(recent, self._added)
