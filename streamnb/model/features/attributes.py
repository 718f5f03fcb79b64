"""From a message's attributes to the (name, value) pairs that the model counts.

A value is folded as text is. A number is counted by its value, because a postcode is a number too,
and by its size, in several bands from wide to narrow. Wide bands learn from a few labels, and
narrow ones find a threshold once there are more.
"""

import re
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache

from streamnb.model.features.message import BAND_MARK
from streamnb.model.features.spelling import fold

# With n bits, each doubling is cut into 2^n bands. The widest band spans four doublings.
FRACTION_BITS = (-2, 0, 1, 2, 3, 4, 7)
# A longer value is not read as a number, which bounds the work on it.
LONGEST_NUMBER = 64

_BAND = bytes([BAND_MARK])
_BAND_ENDINGS = [_BAND + bytes([0x80 + level]) for level in range(len(FRACTION_BITS))]
_SHIFTS = [52 - bits for bits in FRACTION_BITS]
_FLOAT, _BITS = struct.Struct("<d"), struct.Struct("<Q")

# As JSON or a spreadsheet writes it. The comma of 1,234 is taken to separate thousands.
_NUMBER = re.compile(
    r"""(?P<sign>[-+−]?) (?P<before>[$£¥€₹]?) [ ]?
    (?: (?P<whole>[0-9]*|[1-9][0-9]{0,2}(?:[ ,'][0-9]{3})+) (?:\.(?P<fraction>[0-9]*))?
      | (?P<comma_whole>[0-9]+|[1-9][0-9]{0,2}(?:[ .][0-9]{3})+) , (?P<comma_fraction>[0-9]+) )
    (?:e(?P<exponent>[-+]?[0-9]{1,3}))? [ ]? (?P<after>[$£¥€₹%]?)""",
    re.VERBOSE,
)
_NO_SEPARATORS = str.maketrans("", "", " ,.'")


def fold_attributes(attributes: Mapping[str, str | Sequence[str]]) -> list[tuple[bytes, bytes]]:
    """The distinct pairs, sorted. Each item of a list is a value of the list's attribute.

    >>> fold_attributes({"plan": " Free", "tags": ["VIP", "new", "vip"]})
    [(b'plan', b'free'), (b'tags', b'new'), (b'tags', b'vip')]
    >>> b" ".join(value for _, value in fold_attributes({"amount": "150.0"}))
    b'150 32..512 128..256 128..192 128..160 144..160 144..152 150..151'
    """
    pairs: set[tuple[bytes, bytes]] = set()
    for name, values in attributes.items():
        for value in (values,) if isinstance(values, str) else values:
            short = len(name) + len(value) <= 2 * LONGEST_NUMBER
            pairs.update((_remembered_pairs if short else _pairs)(name, value))
    return sorted(pairs)


def is_band(name: bytes) -> bool:
    """Whether this name is one that `fold_attributes` made for a number's bands.

    What sets it apart from the number's own name is not UTF-8, so lenient decoding drops it.
    """
    return _BAND in name


def _pairs(name: str, value: str) -> tuple[tuple[bytes, bytes], ...]:
    key = name.encode("utf-8", "surrogatepass")
    folded = b" ".join(fold(value)[0].split())
    number = _number(folded) if len(folded) <= LONGEST_NUMBER else None
    if number is None:
        # People end a typed word with a full stop, and "pro." is the plan "pro".
        is_typed = folded.endswith(b".") and not folded.endswith(b"..") and len(folded) > 1
        return ((key, folded[:-1] if is_typed else folded),)
    spelling, size = number
    names = [key + ending for ending in _BAND_ENDINGS]
    return ((key, spelling), *zip(names, _bands(size), strict=True))


# Most attributes have a few values that come again and again.
_remembered_pairs = lru_cache(maxsize=4096)(_pairs)


def _number(folded: bytes) -> tuple[bytes, float] | None:
    """One spelling for all the ways to write this number, and its size. None if it is not one."""
    parts = _NUMBER.fullmatch(folded.decode("utf-8", "surrogatepass"))
    if parts is None:
        return None
    whole = (parts["whole"] or parts["comma_whole"] or "").translate(_NO_SEPARATORS)
    fraction = parts["fraction"] or parts["comma_fraction"] or ""
    if not whole + fraction:
        return None
    digits = (whole + fraction).rstrip("0")
    exponent = int(parts["exponent"] or 0) + len(whole) - len(digits)
    digits = digits.lstrip("0")
    sign = "-" if digits and parts["sign"] in ("-", "−") else ""
    size = float(f"{sign}{digits or 0}e{exponent}")
    if abs(size) > 1e300:
        return None
    if whole.startswith("0") and len(whole) > 1 and whole.encode() == folded:
        return folded, size  # the zeros of a code such as 01234 are part of it
    spelling = f"{sign}{parts['before']}{_in_full(digits, exponent)}{parts['after']}"
    return spelling.encode(), size


def _in_full(digits: str, exponent: int) -> str:
    """Write digits × 10^exponent with no rounding, so that long ids stay apart."""
    if not digits:
        return "0"
    if abs(exponent) > LONGEST_NUMBER:
        return f"{digits}e{exponent}"
    if exponent >= 0:
        return digits + "0" * exponent
    digits = digits.rjust(1 - exponent, "0")
    return f"{digits[:exponent]}.{digits[exponent:]}"


def _bands(size: float) -> list[bytes]:
    """The bands that hold a number. A band is the leading bits of a float, so nothing rounds."""
    if size == 0:
        return [b"0"] * len(FRACTION_BITS)
    (bits,) = _BITS.unpack(_FLOAT.pack(size))
    return [_band(bits >> shift, shift) for shift in _SHIFTS]


@lru_cache(maxsize=4096)
def _band(leading: int, shift: int) -> bytes:
    """A band written as its two ends, for `inspect` and explanations to show."""
    ends = (_FLOAT.unpack(_BITS.pack(bits << shift))[0] for bits in (leading, leading + 1))
    return b"%g..%g" % tuple(sorted(ends))
