"""From a message's folded bytes to its features.

The bytes are each attribute's name, END_OF_NAME, a value and END_OF_VALUE, and then the text.
Keys are stored in checkpoints, so the way that each is made can never change.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined
from streamnb.model.features.attributes import FRACTION_BITS
from streamnb.model.features.message import (
    ATTRIBUTE,
    BAND_MARK,
    CUE,
    END_OF_NAME,
    END_OF_VALUE,
    ODD,
    RUN,
    SEED,
    VALUE,
    WORD,
    Message,
    clear,
    emit,
    mix,
    salt,
)
from streamnb.model.features.spelling import major_categories
from streamnb.model.features.spelling.respelling import read_character

PREFIX_LETTERS = 4
SHORT_PREFIX_LETTERS = 3
LONGEST_NUMBER = 12

# These features mostly repeat what their words say.
PAIR_WEIGHT = 0.75
SHORT_PREFIX_WEIGHT = 0.5
# A number's bands together weigh as much as one value.
BAND_WEIGHT = 1 / len(FRACTION_BITS)

# Types of character. Those up to INVISIBLE continue a word.
LETTER, DIGIT, MARK, INVISIBLE, SPACE, PUNCTUATION, SYMBOL, SYLLABLE, UNSPACED = range(9)
_BY_CATEGORY = {"L": LETTER, "N": DIGIT, "M": MARK, "P": PUNCTUATION, "S": SYMBOL}
_SCRIPTS = {
    # Kana, Han and Hangul: each character is a word.
    SYLLABLE: [(0x3005, 0x30FF), (0x3400, 0x9FFF), (0xAC00, 0xD7A3), (0xF900, 0xFAFF)],
    # Thai and Lao, Myanmar, Khmer: no spaces between words, and three bytes a character.
    UNSPACED: [(0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF)],
}


def _character_types() -> NDArray[np.uint8]:
    categories = major_categories()
    types = np.full(len(categories), SPACE, np.uint8)
    for category, character_type in _BY_CATEGORY.items():
        types[categories == ord(category)] = character_type
    for script, ranges in _SCRIPTS.items():
        for first, last in ranges:
            block = types[first : last + 1]
            block[(block == LETTER) | (block == MARK)] = script
    types[0x1F300:0x1FB00] = SYMBOL  # also the emoji that this Python does not know yet
    types[0xFE00:0xFE10] = INVISIBLE  # variation selectors
    types[[0xAD, 0x200C, 0x200D, 0x2060, 0xFEFF]] = INVISIBLE  # soft hyphen and joiners
    return types


_TYPES = _character_types()

# Each way of making a feature has its own salt, so that a prefix never has the key of a word.
_THREE, _FIVE, _SHAPE, _PREFIX, _FIRST, _LAST, _LENGTH, _SHORT_PREFIX = range(1, 9)
_DISGUISE = 100


@inlined
def _character(data: bytes, at: int) -> tuple[int, int, int]:
    """The code point at a byte offset, its type, and the offset of the next."""
    point, end = read_character(data, at)
    if point >= 0x20000:
        return point, SYLLABLE if point < 0x40000 else INVISIBLE, end
    return point, int(_TYPES[np.uint64(point)]), end


@helper
def _extract_attributes(message: Message, data: bytes, rich: bool) -> int:
    """Emit each attribute and then its values; return where the text starts."""
    text_start = len(data)
    while text_start and data[text_start - 1] != END_OF_VALUE:
        text_start -= 1
    key, start, is_band = ~SEED, 0, False
    for at in range(text_start):
        key = mix(key, data[at])
        is_band |= data[at] == BAND_MARK
        if data[at] >= END_OF_NAME and (rich or not is_band):
            kind = ATTRIBUTE if data[at] == END_OF_NAME else VALUE
            emit(message, key, kind, start, at, BAND_WEIGHT if is_band else 1.0)
        if data[at] == END_OF_VALUE:
            key, start, is_band = ~SEED, at + 1, False
    return text_start


@helper
def _extract_unspaced(message: Message, data: bytes, start: int, rich: bool) -> int:
    """Emit a run of Thai or the like by three and five characters; return where it ends."""
    at, window = start, 0  # the last five characters, twelve bits each
    while at < len(data):
        point, character_type, end = _character(data, at)
        if character_type != UNSPACED:
            break
        at = end
        window = (window & 0xFFFFFFFFFFFF) << 12 | point & 0xFFF
        if at - start >= 9:
            emit(message, mix(salt(_THREE), window & 0xFFFFFFFFF), WORD, at - 9, at, 1.0)
        if at - start >= 15 and rich:
            emit(message, mix(salt(_FIVE), window), RUN, at - 15, at, 1.0)
    if at - start < 9:
        emit(message, mix(salt(_THREE), window), WORD, start, at, 1.0)
    return at


@helper
def _read_word(message: Message, data: bytes, start: int, rich: bool) -> tuple[Any, int]:
    """Return a word's key and end, having emitted its prefixes or the shape of its digits."""
    at, key, prefix, short_prefix, letters, digits = start, SEED, SEED, SEED, 0, 0
    while at < len(data):
        point, character_type, end = _character(data, at)
        if character_type > INVISIBLE:
            break
        at = end
        if character_type != INVISIBLE:
            key = mix(key, point)
            letters += 1
            digits += character_type == DIGIT
            if letters == PREFIX_LETTERS:
                prefix = key
            elif letters == SHORT_PREFIX_LETTERS:
                short_prefix = key
    if rich and not digits and letters >= SHORT_PREFIX_LETTERS:
        emit(message, mix(salt(_SHORT_PREFIX), short_prefix), CUE, start, at, SHORT_PREFIX_WEIGHT)
    if rich and digits:
        shape = 2 * min(digits, LONGEST_NUMBER) + (digits < letters)
        emit(message, mix(salt(_SHAPE), shape), CUE, start, at, 1.0)
    elif rich and letters >= PREFIX_LETTERS:
        emit(message, mix(salt(_PREFIX), prefix), CUE, start, at, 1.0)
    return key, at


@helper
def tokenise(message: Message, data: bytes, disguised: bool, rich: bool) -> None:
    """Replace the features in `message`. Only `rich` ones include cues, bands and longer runs."""
    clear(message, 6 * len(data))
    at = text_start = _extract_attributes(message, data, rich)
    last, last_start, last_end, pair, pair_start = SEED, -1, -1, SEED, -1
    tokens = syllables = 0  # tokens so far, and how many of the latest were syllables
    while at < len(data):
        start = at
        point, first_type, at = _character(data, at)
        if first_type in (SPACE, INVISIBLE, MARK) or (first_type == PUNCTUATION and not rich):
            syllables = 0
            continue
        tokens += 1
        syllables = syllables + 1 if first_type == SYLLABLE else 0
        if first_type == UNSPACED:
            at, last_start = _extract_unspaced(message, data, start, rich), -1
            continue
        key = mix(SEED, point)
        if first_type in (LETTER, DIGIT):
            key, at = _read_word(message, data, start, rich)
        emit(message, key, CUE if first_type == PUNCTUATION else WORD, start, at, 1.0)
        if rich and tokens == 1:
            emit(message, mix(salt(_FIRST), key), CUE, start, at, 1.0)
        if rich and syllables >= 3:
            emit(message, mix(pair * ODD, key), RUN, pair_start, at, 1.0)
        if last_start >= 0 and (rich or syllables >= 2):
            pair, pair_start = mix(last * ODD, key), last_start
            kind, weight = (RUN, 1.0) if syllables >= 2 else (CUE, PAIR_WEIGHT)
            emit(message, pair, kind, pair_start, at, weight)
        last, last_start, last_end = key, start, at
    if rich and last_start >= 0:
        emit(message, mix(salt(_LAST), last), CUE, last_start, last_end, 1.0)
    if rich and tokens:
        half_octaves = int(math.log2((at - text_start) ** 2 + 0.5))
        emit(message, mix(salt(_LENGTH), half_octaves), CUE, at, at, 1.0)
    if rich and disguised:
        emit(message, salt(_DISGUISE), CUE, at, at, 1.0)
