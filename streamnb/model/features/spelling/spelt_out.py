"""Joining words that are spelt out a letter at a time, such as f.r.e.e and f r e e.

The search runs on the text's outline, which has one byte for each character: `a` for a letter,
`0` for a digit, a space, an apostrophe, or `.` for any other sign. The first byte of a character in
UTF-8 decides which. A compiled pass first rules out the texts with no three lone letters in a row.
"""

import re
import string
from collections.abc import Callable
from functools import cache

import numpy as np

from streamnb.model.compiler import bind, kernel

# This many letters make a disguise. Three are more often an abbreviation, such as U.S.A.
DISGUISE_LETTERS = 4

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
# These start the signs of Latin-1, the general punctuation and symbols, and the emoji.
_SIGN_BYTES = b"\xc2\xe2\xf0"


def _outline_of(byte: int) -> str:
    character = chr(byte)
    if character in string.ascii_letters or (byte >= 0xC0 and byte not in _SIGN_BYTES):
        return "a"
    if character in string.digits:
        return "0"
    if character in string.whitespace:
        return " "
    return "'" if character == "'" else "."


_OUTLINE = "".join(map(_outline_of, range(256))).encode()
_IS_LETTER = (np.frombuffer(_OUTLINE, np.uint8) == ord("a")).astype(np.int64)

# The s of "it's" is not a lone letter, nor is the i of "i'm".
_START, _END = rb"(?<![a0])(?<!a')", rb"(?![a0]|'a)"
# Signs come first, so that the a of "a f.r.e.e" stays a word of its own. Each has the fewest
# letters that it joins: with spaces, "u r a" is three words.
_PATTERNS = (
    (re.compile(_START + rb"a(\.{1,3})a(?:\1a)*" + _END), 3),
    (re.compile(_START + rb"a( ?\. | \.| )a(?:\1a)*" + _END), 4),
)


@kernel
def _has_three_lone_letters(data: bytes) -> bool:
    letters = lone = 0  # in this word, and the words of one letter just before it
    for at in range(len(data)):
        if data[at] & 0xC0 != 0x80:
            # Arithmetic in place of branches, which would be mispredicted at every word's end.
            is_letter = _IS_LETTER[data[at]]
            lone = (lone + (letters == 1) * (1 - is_letter)) * (letters < 2)
            letters = (letters + 1) * is_letter
            if lone == 3:
                return True
    return lone == 2 and letters == 1


@cache
def _compiled() -> Callable[[bytes], bool]:
    return bind(_has_three_lone_letters, b"")


def join_spelt_out(data: bytes) -> tuple[bytes, bool]:
    """The UTF-8 text with such words joined, and whether any was long enough for a disguise."""
    if not _compiled()(data):
        return data, False
    text, disguised = data.decode("utf-8", "surrogatepass"), False
    for pattern, fewest in _PATTERNS:
        runs = pattern.finditer(data.translate(_OUTLINE, _CONTINUATION_BYTES))
        words = [(*run.span(), text[run.start() : run.end() : len(run[1]) + 1]) for run in runs]
        disguises = sum(len(word) >= DISGUISE_LETTERS for _, _, word in words)
        disguised |= disguises > 0
        pieces, done = [], 0
        for start, end, word in words:
            # In a text that spells out several words, even "t.o" is one.
            if len(word) >= fewest or disguises > 1:
                pieces += [text[done:start], word]
                done = end
        text = "".join(pieces) + text[done:]
        data = text.encode("utf-8", "surrogatepass")
    return data, disguised
