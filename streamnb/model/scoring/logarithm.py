"""A table-driven logarithm. The adaptive model takes two for every count that it reads."""

import math

import numpy as np

from streamnb.model.compiler import inlined

_BITS = 9
_MIDPOINTS = [1 + (i + 0.5) / (1 << _BITS) for i in range(1 << _BITS)]
# The tangent at each midpoint, as its value at 0 and its slope, less the exponent's bias.
_TABLE = np.array(
    [(math.log(middle) - 1 - 1023 * math.log(2), 1 / middle) for middle in _MIDPOINTS]
)
_LOG_2 = math.log(2)
_FRACTION = (1 << 52) - 1
_ONE = 1023 << 52


@inlined
def quick_log(x: float) -> float:
    """The natural logarithm of a positive, normal number, to within 5e-7."""
    bits = np.float64(x).view(np.int64)
    entry = np.uint64((bits & _FRACTION) >> (52 - _BITS))
    mantissa = np.int64(bits & _FRACTION | _ONE).view(np.float64)
    return float(((bits >> 52) * _LOG_2 + _TABLE[entry, 0]) + mantissa * _TABLE[entry, 1])
