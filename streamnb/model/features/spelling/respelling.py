"""One compiled pass that replaces each character by its plain form, and surveys the result.

That is all the folding that most texts need, and a regular expression for each further step would
cost more than scoring them. The survey may ask for a step that then changes nothing, but never
leaves out one that would.
"""

import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import bind, inlined, kernel
from streamnb.model.features.spelling.characters import (
    ALPHABETS,
    OTHER_ALPHABETS,
    PLAIN_FORMS,
    ranges,
)

# What the survey can find.
UNASSIGNED = 1  # a character that came after Unicode 14.0
COMPOSES = 2  # one that may join the character before it
ODD_MARKS = 4
SCRIPTS_MEET = 8
HIDDEN = 16  # an invisible character inside a word
BLANKS = 32  # invisible characters that may stand in for spaces
RARE = 64  # a character that this pass cannot fold alone
_FINDINGS = 127
# Further properties of a character. The top bits number its alphabet, from 1, or are 0.
_MARK, _ACCENT, _INVISIBLE, _ALPHABET_SHIFT = 128, 256, 512, 10
# More marks than this on one letter are rare in any script, and get a closer look.
_USUAL_MARKS = 2

# The tables end here, and their last entry stands for every later character.
_END = 0x20000
# But U+E0000 to U+E0FFF, the tags that make flags of emoji, are as invisible as the joiner.
_TAGS, _JOINER = 0xE0, 0x200D
# The most bytes of plain form for each byte of a character, which is that of U+FDFA.
_GROWTH = 11


def _properties() -> NDArray[np.uint16]:
    table = np.zeros(_END + 1, np.uint16)
    bits = {"ignorable": _INVISIBLE, "unassigned": UNASSIGNED, "generic_marks": ODD_MARKS}
    bits |= {"marks": _MARK | COMPOSES, "accents": _ACCENT}
    for number, script in enumerate(ALPHABETS + OTHER_ALPHABETS, 1):
        bits[script] = number << _ALPHABET_SHIFT
    for name, bit in bits.items():
        for first, last in ranges(name):
            table[first : last + 1] |= bit
    table[(table & _ACCENT) > 0] &= 0xFFFF ^ ODD_MARKS
    table[0x307] |= ODD_MARKS  # the dot of the Turkish İ
    table[0x1161:0x11C3] |= COMPOSES  # the vowels and final consonants of Hangul
    # Case folding makes the Greek iota subscript a letter, so marks must be put in order first.
    table[0x345] |= RARE
    table[0x1F80:0x2000] |= RARE
    table[_END] = RARE | UNASSIGNED
    return table


def _plain_forms() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The code points of all the plain forms, and where each character's form starts among them."""
    points = np.arange(_END + 1, dtype=np.uint32)
    stays = (_PROPERTIES & (UNASSIGNED | _INVISIBLE) > 0) | (points == 0)
    # One call folds them all, with a zero after each. Those that stay are spaces meanwhile.
    spaced = np.column_stack([np.where(stays, ord(" "), points), np.zeros_like(points)])
    text = spaced.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    text = unicodedata.normalize("NFKD", text).casefold().translate(str.maketrans(PLAIN_FORMS))
    folded = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    starts = np.append(0, np.flatnonzero(folded == 0) - points)
    forms = folded[folded > 0]
    forms[starts[:-1][stays]] = points[stays]
    return forms.astype(np.uint32), starts.astype(np.uint32)


_PROPERTIES = _properties()
_FORMS, _STARTS = _plain_forms()


@inlined
def read_character(data: bytes, at: int) -> tuple[int, int]:
    """The code point at an offset in UTF-8, and the offset of the next."""
    point, end = np.int64(data[np.uint64(at)]), at + 1
    if point >= 0x80:
        end = at + (2 if point < 0xE0 else 3 if point < 0xF0 else 4)
        point &= 0xFF >> (end - at + 1)
        for following in range(at + 1, end):
            point = point << 6 | data[np.uint64(following)] & 0x3F
    return int(point), end


@inlined
def _write_character(out: bytearray, at: int, point: int) -> int:
    if point < 0x80:
        out[at] = point
        return at + 1
    size = 2 if point < 0x800 else 3 if point < 0x10000 else 4
    for following in range(at + size - 1, at, -1):
        out[following] = 0x80 | point & 0x3F
        point >>= 6
    out[at] = 0xF00 >> size & 0xFF | point
    return at + size


@kernel
def _respell(data: bytes, out: bytearray) -> tuple[int, int]:
    found = at = size = marks = last_point = last = gaps = 0
    after_gap = has_space = False
    while at < len(data):
        given, at = read_character(data, at)
        entry = np.uint64(_JOINER if given >> 12 == _TAGS else min(given, _END))
        has_space |= given == 0x20
        found |= _PROPERTIES[entry] & RARE
        if _PROPERTIES[entry] & _INVISIBLE:
            after_gap = last >> _ALPHABET_SHIFT > 0 or last & _ACCENT > 0
            gaps += after_gap
            continue
        for form in range(_STARTS[entry], _STARTS[entry + np.uint64(1)]):
            point = given if given >= _END else int(_FORMS[form])
            size = _write_character(out, size, point)
            this = int(_PROPERTIES[np.uint64(min(point, _END))])
            found |= this & _FINDINGS
            alphabet, last_alphabet = this >> _ALPHABET_SHIFT, last >> _ALPHABET_SHIFT
            if alphabet * last_alphabet * (alphabet - last_alphabet):
                found |= SCRIPTS_MEET
            if after_gap and alphabet:
                found |= HIDDEN
            marks = marks + 1 if this & _MARK else 0
            if marks:
                # Accents go on the letters of alphabets, and other marks on those of other scripts.
                if this & _ACCENT:
                    foreign = last & (_MARK | _ACCENT) == _MARK
                else:
                    foreign = last_alphabet > 0 or last & _ACCENT > 0
                if marks > _USUAL_MARKS or point == last_point or foreign:
                    found |= ODD_MARKS
            last_point, last, after_gap = point, this, False
    return size, found | BLANKS * (gaps > 1 and not has_space)


@cache
def _compiled() -> Callable[[bytes, Any], tuple[int, int]]:
    return bind(_respell, b"", bytearray())


def respell(text: str) -> tuple[bytes, int]:
    """The text's UTF-8, decomposed and in plain forms, and the sum of the survey's findings."""
    data = text.encode("utf-8", "surrogatepass")
    out = bytearray(_GROWTH * len(data))
    size, found = _compiled()(data, out)
    return bytes(out[:size]), found
