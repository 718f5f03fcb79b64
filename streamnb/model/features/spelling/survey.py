"""One compiled pass over a text, to find which steps of folding it needs.

Most texts need none, and a regular expression for each step would cost more than scoring them.
A survey may ask for a step that then changes nothing, but never leaves out one that would.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import bind, kernel
from streamnb.model.features.spelling.characters import (
    ALPHABETS,
    OTHER_ALPHABETS,
    PLAIN_FORMS,
    ranges,
)

# What a survey can find. A single character can be enough for each.
UNUSUAL = 1  # an invisible character, or one that came after Unicode 14.0
HAS_PLAIN_FORM = 2
ODD_MARKS = 4
SCRIPTS_MEET = 8
# Further properties of a character. The top two bits number its alphabet, from 1, or are 0.
_MARK, _ACCENT, _ALPHABET_SHIFT = 16, 32, 6
_FINDINGS = UNUSUAL | HAS_PLAIN_FORM | ODD_MARKS | SCRIPTS_MEET
# More marks than this on one letter are rare in any script, and get a closer look.
_USUAL_MARKS = 2


def _properties() -> NDArray[np.uint8]:
    table = np.zeros(0x20001, np.uint8)
    bits = {"ignorable": UNUSUAL, "unassigned": UNUSUAL, "marks": _MARK, "accents": _ACCENT}
    bits |= {"generic_marks": ODD_MARKS} | dict.fromkeys(OTHER_ALPHABETS, SCRIPTS_MEET)
    bits |= {script: number << _ALPHABET_SHIFT for number, script in enumerate(ALPHABETS, 1)}
    for name, bit in bits.items():
        for first, last in ranges(name):
            table[first : last + 1] |= bit
    table[(table & _ACCENT) > 0] &= 0xFF ^ ODD_MARKS
    table[0x307] |= ODD_MARKS  # the dot of the Turkish İ
    table[[ord(character) for character in PLAIN_FORMS]] |= HAS_PLAIN_FORM
    table[-1] = UNUSUAL | ODD_MARKS  # stands for every character past the table
    return table


_PROPERTIES = _properties()


@kernel
def _survey(data: bytes) -> int:
    found = at = marks = last_point = last = 0
    while at < len(data):
        point, size = np.int64(data[at]), 1
        if point >= 0x80:
            size = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
            point &= 0xFF >> (size + 1)
            for following in range(at + 1, at + size):
                point = point << 6 | data[following] & 0x3F
        at += size
        this = int(_PROPERTIES[min(int(point), len(_PROPERTIES) - 1)])
        found |= this & _FINDINGS
        alphabet, last_alphabet = this >> _ALPHABET_SHIFT, last >> _ALPHABET_SHIFT
        if alphabet and last_alphabet and alphabet != last_alphabet:
            found |= SCRIPTS_MEET
        marks = marks + 1 if this & _MARK else 0
        if marks:
            foreign = not this & _ACCENT and (last_alphabet > 0 or (last & _ACCENT) > 0)
            if marks > _USUAL_MARKS or point == last_point or foreign:
                found |= ODD_MARKS
        last_point, last = int(point), this
    return found


@cache
def _compiled() -> Callable[[bytes], int]:
    return bind(_survey, b"")


def survey(text: str) -> int:
    """The sum of the flags that apply."""
    return _compiled()(text.encode("utf-8", "surrogatepass"))
