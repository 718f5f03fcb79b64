"""ADWIN (Bifet and Gavaldà, 2007) for right-or-wrong outcomes, up to the first change it finds.

It fires on the same outcome as river 0.27's ADWIN with `clock=8`, at a fraction of the cost.
ADWIN groups its window into buckets of 1, 2, 4... outcomes and compares the error rates on the two
sides of each boundary between them. The caller restarts it after a change, so the boundaries
follow from the window's length alone, and a running count of errors stands in for the buckets.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import bind, kernel

# The chance of a false alarm that each test allows.
DELTA = 0.002
# The window is tested after every so many outcomes, once it is longer than GRACE.
CLOCK = 8
GRACE = 10
# When there are more buckets of one size than this, the two oldest merge.
MAX_BUCKETS = 5
SHORTEST_SIDE = 5


@kernel
def has_change(errors: NDArray[np.int64], width: int) -> bool:
    """`errors[n]` is the number of errors among the first n outcomes."""
    rate = errors[width] / width
    variance = rate * (1 - rate)
    confidence = math.log(2 * math.log(width) / DELTA)
    older, size = width, 1
    while older:
        # Buckets of this size that were ever made, less those that merged in pairs.
        made = older // size
        buckets = made if made <= MAX_BUCKETS else MAX_BUCKETS - (made - MAX_BUCKETS) % 2
        for _ in range(buckets):
            older -= size
            newer = width - older
            if older >= SHORTEST_SIDE and newer >= SHORTEST_SIDE:
                gap = errors[older] / older - (errors[width] - errors[older]) / newer
                spread = 1 / (older - SHORTEST_SIDE + 1) + 1 / (newer - SHORTEST_SIDE + 1)
                bound = math.sqrt(2 * spread * variance * confidence) + 2 / 3 * confidence * spread
                if abs(gap) > bound:
                    return True
        size *= 2
    return False


class Adwin:
    def __init__(self, longest: int) -> None:
        """The caller must restart it before it has had more than `longest` outcomes."""
        self._errors = np.zeros(longest + 1, np.int64)
        self._view = self._errors.data
        self._width = 0
        self._has_change = bind(has_change, self._errors, 0)

    def update(self, wrong: bool) -> bool:
        """Add an outcome, and say whether the error rate has changed within the window."""
        self._width = width = self._width + 1
        self._view[width] = self._view[width - 1] + wrong
        return not width % CLOCK and width > GRACE and self._has_change(self._errors, width)

    def restart(self, outcomes: bytearray) -> bool:
        """Start again from these outcomes (zero is right), and say whether they hold a change."""
        self._width = len(outcomes)
        self._errors[1 : self._width + 1] = np.cumsum(np.array(outcomes) != 0)
        widths = range(CLOCK, self._width + 1, CLOCK)
        return any(self._has_change(self._errors, width) for width in widths if width > GRACE)


def change_point(outcomes: bytearray) -> tuple[int, float, float]:
    """The split that best separates two error rates, and the rates before and after it."""
    size = len(outcomes)
    errors = np.cumsum(np.array(outcomes) != 0)
    at = np.arange(SHORTEST_SIDE, size - SHORTEST_SIDE + 1)
    before, after = errors[at - 1] / at, (errors[-1] - errors[at - 1]) / (size - at)
    best = np.argmax((after - before) ** 2 * at * (size - at))
    return int(at[best]), float(before[best]), float(after[best])
