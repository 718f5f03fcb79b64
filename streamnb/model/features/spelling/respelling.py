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
    members,
    ranges,
)

# What the survey can find.
UNASSIGNED = 1  # a character that came after Unicode 14.0
COMPOSES = 2  # one that may join the character before it, or change places with it
ODD_MARKS = 4
SCRIPTS_MEET = 8
HIDDEN = 16  # an invisible character inside a word
BLANKS = 32  # invisible characters that may stand in for spaces
RARE = 64  # a character that this pass cannot fold alone
_FINDINGS = 127
# Further properties of a character. Three bits number its alphabet, from 1, or are 0.
# The top bits are its combining class, by which Unicode orders marks.
_MARK, _ACCENT, _INVISIBLE = 128, 256, 512
_ALPHABET_SHIFT, _ALPHABET, _CLASS_SHIFT = 10, 7 << 10, 16
_LATIN = 1 << _ALPHABET_SHIFT
# More marks than this on one letter are rare in any script, and get a closer look.
_USUAL_MARKS = 2

# The tables end here, and their last entry stands for every later character.
_END = 0x20000
# But U+E0000 to U+E0FFF, the tags that make flags of emoji, are as invisible as the joiner.
_TAGS, _JOINER = 0xE0, 0x200D
# The most bytes of plain form for each byte of a character, which is that of U+FDFA.
_GROWTH = 11


def _properties() -> NDArray[np.uint32]:
    table = np.zeros(_END + 1, np.uint32)
    bits = {"ignorable": _INVISIBLE, "unassigned": UNASSIGNED, "generic_marks": ODD_MARKS}
    bits |= {"marks": _MARK, "accents": _ACCENT}
    for number, script in enumerate(ALPHABETS + OTHER_ALPHABETS, 1):
        bits[script] = number << _ALPHABET_SHIFT
    for name, bit in bits.items():
        for first, last in ranges(name):
            table[first : last + 1] |= bit
    table[(table & _ACCENT) > 0] &= 0xFFFFFFFF ^ ODD_MARKS
    table[0x307] |= ODD_MARKS  # the dot of the Turkish İ
    for mark in members("marks"):
        table[ord(mark)] |= unicodedata.combining(mark) << _CLASS_SHIFT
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
# A mark that no character has inside its form cannot join one.
_INNER = np.delete(_FORMS, _STARTS[:-1][np.diff(_STARTS) > 0])
_PROPERTIES[_INNER[_PROPERTIES[_INNER] & _MARK > 0]] |= COMPOSES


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
        out[np.uint64(at)] = point
        return at + 1
    size = 2 if point < 0x800 else 3 if point < 0x10000 else 4
    for following in range(at + size - 1, at, -1):
        out[np.uint64(following)] = 0x80 | point & 0x3F
        point >>= 6
    out[np.uint64(at)] = 0xF00 >> size & 0xFF | point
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
            after_gap = last & _ALPHABET > 0 or last & _ACCENT > 0
            gaps += after_gap
            continue
        if given < 0x80 and not after_gap and last & _ALPHABET <= _LATIN:
            # Most characters of most texts are ASCII, and have nothing to show the survey.
            out[np.uint64(size)] = last_point = given + 32 * (0x41 <= given <= 0x5A)
            size, marks, last = size + 1, 0, int(_PROPERTIES[entry])
            continue
        for form in range(_STARTS[entry], _STARTS[entry + np.uint64(1)]):
            point = given if given >= _END else int(_FORMS[form])
            size = _write_character(out, size, point)
            this = int(_PROPERTIES[np.uint64(min(point, _END))])
            found |= this & _FINDINGS
            alphabet, last_alphabet = this & _ALPHABET, last & _ALPHABET
            if alphabet * last_alphabet * (alphabet - last_alphabet):
                found |= SCRIPTS_MEET
            if after_gap and alphabet:
                found |= HIDDEN
            marks = marks + 1 if this & _MARK else 0
            if marks:
                if last >> _CLASS_SHIFT > this >> _CLASS_SHIFT > 0:
                    found |= COMPOSES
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
