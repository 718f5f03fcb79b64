"""Where the mean of a series changed."""

import numpy as np

from streamnb.engine.quality.scores import Floats

# A difference of fewer standard errors than this is put down to chance.
BEYOND_CHANCE = 3.0
# A change must be clearer, because every position is tried.
_CLEAR_CHANGE = 4.5
_SHORTEST_SIDE = 10
# Rare errors are far from normally distributed, and two in a row must not pass for a change.
LEAST_VARIANCE = 0.1


def clearest_change(values: Floats, weights: Floats, variance: Floats | float) -> int | None:
    """The position that best separates two weighted means, if they differ beyond chance."""
    if len(values) < 2 * _SHORTEST_SIDE:
        return None
    size, total, spread = map(np.cumsum, (weights, weights * values, weights**2 * variance))
    at = slice(_SHORTEST_SIDE - 1, -_SHORTEST_SIDE)
    before, after = size[at], size[-1] - size[at]
    gap = total[at] / before - (total[-1] - total[at]) / after
    noise = spread[at] / before**2 + (spread[-1] - spread[at]) / after**2
    strength = gap**2 / (noise + 1e-12)
    best = int(strength.argmax())
    return best + _SHORTEST_SIDE if strength[best] >= _CLEAR_CHANGE**2 else None


def since_last_change(values: Floats, weights: Floats, variance: Floats) -> slice:
    """The latest stretch over which the values have one weighted mean."""
    start = 0
    while change := clearest_change(values[start:], weights[start:], variance[start:]):
        start += change
    return slice(start, None)
