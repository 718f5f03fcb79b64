"""From a message to its distinct features, each a 64-bit key and a span of the message's bytes.

Keys are stored in checkpoints: changing how one is made needs a new RULE_VERSION.
"""

import math
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined

# Kinds of feature, of which the first three are text. A RUN is several characters of a script
# without spaces, a CUE is any other text feature, and an ATTRIBUTE counts messages that have it.
WORD, RUN, CUE, VALUE, ATTRIBUTE = range(5)
TEXT_KINDS = 3

MAX_PER_MESSAGE = 1 << 17
PREFIX_LETTERS = 4
LONGEST_NUMBER = 12

# Neither byte occurs in UTF-8, so they can frame attributes ahead of the text.
END_OF_NAME, END_OF_VALUE = 0xFE, 0xFF

# Types of character. Those up to INVISIBLE continue a word.
LETTER, DIGIT, MARK, INVISIBLE, SPACE, PUNCTUATION, SYMBOL, SYLLABLE, UNSPACED = range(9)
_BY_CATEGORY = {"L": LETTER, "N": DIGIT, "M": MARK, "P": PUNCTUATION, "S": SYMBOL}
_SCRIPTS = {
    # Kana, Han and Hangul: each character is a word.
    SYLLABLE: [(0x3005, 0x30FF), (0x3400, 0x9FFF), (0xAC00, 0xD7A3), (0xF900, 0xFAFF)],
    # Thai and Lao, Myanmar, Khmer: no spaces between words, and three bytes a character.
    UNSPACED: [(0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF)],
}

FOUND = np.dtype(
    [("key", "u8"), ("row", "i4"), ("kind", "i4"), ("times", "i4"), ("start", "i4"), ("end", "i4")],
    align=True,
)
_TALLY = np.dtype([("size", "i8"), ("mask", "i8")])


class Message(NamedTuple):
    """Room for one message's features, used again for the next."""

    tally: NDArray[Any]
    found: NDArray[Any]
    places: NDArray[np.int32]  # a hash set over `found`


def new_message() -> Message:
    return Message(
        np.zeros(1, _TALLY),
        np.zeros(MAX_PER_MESSAGE, FOUND),
        np.zeros(2 * MAX_PER_MESSAGE, np.int32),
    )


def encode(text: str, attributes: Mapping[str, str] | None) -> bytes:
    """The bytes that `extract` reads: attributes by name, then the NFKC, case-folded text."""
    if text.isascii():
        data = text.lower().encode()
    else:
        # The same as NFKC, but CPython skips the slow composing step when nothing composes.
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text))
        data = text.casefold().encode("utf-8", "surrogatepass")
    if not attributes:
        return data
    framed = [
        b"%b\xfe%b\xff"
        % (name.encode("utf-8", "surrogatepass"), value.encode("utf-8", "surrogatepass"))
        for name, value in sorted(attributes.items())
    ]
    return b"".join(framed) + data


def readable(span: bytes) -> str:
    """A feature's bytes as a person reads them."""
    return " ".join(span.replace(b"\xfe", b"=").decode("utf-8", "ignore").split())


def _character_types() -> NDArray[np.uint8]:
    categories = map(unicodedata.category, map(chr, range(0x20000)))
    types = np.array([_BY_CATEGORY.get(category[0], SPACE) for category in categories], np.uint8)
    for script, ranges in _SCRIPTS.items():
        for first, last in ranges:
            block = types[first : last + 1]
            block[(block == LETTER) | (block == MARK)] = script
    types[0x1F300:0x1FB00] = SYMBOL  # also the emoji that this Python does not know yet
    types[0xFE00:0xFE10] = INVISIBLE  # variation selectors
    types[[0xAD, 0x200C, 0x200D, 0x2060, 0xFEFF]] = INVISIBLE  # soft hyphen and joiners
    return types


_TYPES = _character_types()
# What is mixed into a key first, so that features made in different ways differ.
_THREE, _FIVE, _SHAPE, _PREFIX, _FIRST, _LAST, _LENGTH = range(1, 8)
_SEED = np.uint64(0xCBF29CE484222325)
_ODD = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _mix(key: Any, value: Any) -> Any:
    key = (np.uint64(key) ^ np.uint64(value)) * _ODD
    return key ^ (key >> np.uint64(29))


@inlined
def _salt(way: int) -> Any:
    return _mix(_ODD, way)


@inlined
def _character(data: bytes, at: int) -> tuple[int, int, int]:
    """The code point at a byte offset, its type, and the offset of the next."""
    point = np.int64(data[at])
    end = at + 1
    if point >= 0x80:
        end = at + (2 if point < 0xE0 else 3 if point < 0xF0 else 4)
        point &= 0xFF >> (end - at + 1)
        for following in range(at + 1, end):
            point = point << 6 | data[following] & 0x3F
    if point >= 0x20000:
        return int(point), SYLLABLE if point < 0x40000 else INVISIBLE, end
    return int(point), int(_TYPES[point]), end


@inlined
def _emit(message: Message, key: Any, kind: int, start: int, end: int) -> None:
    tally = message.tally[0]
    key = _mix(key, 0)
    place = np.int64(key >> np.uint64(40)) & tally["mask"]
    while message.places[place]:
        earlier = message.found[message.places[place] - 1]
        if earlier["key"] == key:
            earlier["times"] += 1
            return
        place = (place + 1) & tally["mask"]
    if tally["size"] < MAX_PER_MESSAGE:
        feature = message.found[tally["size"]]
        feature["key"], feature["kind"], feature["times"] = key, kind, 1
        feature["start"], feature["end"] = start, end
        tally["size"] += 1
        message.places[place] = tally["size"]


@helper
def _extract_attributes(message: Message, data: bytes) -> int:
    """Emit each attribute and then its value; return where the text starts."""
    text_start = len(data)
    while text_start and data[text_start - 1] != END_OF_VALUE:
        text_start -= 1
    key, start = ~_SEED, 0
    for at in range(text_start):
        key = _mix(key, data[at])
        if data[at] == END_OF_NAME:
            _emit(message, key, ATTRIBUTE, start, at)
        elif data[at] == END_OF_VALUE:
            _emit(message, key, VALUE, start, at)
            key, start = ~_SEED, at + 1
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
            _emit(message, _mix(_salt(_THREE), window & 0xFFFFFFFFF), WORD, at - 9, at)
        if at - start >= 15 and rich:
            _emit(message, _mix(_salt(_FIVE), window), RUN, at - 15, at)
    if at - start < 9:
        _emit(message, _mix(_salt(_THREE), window), WORD, start, at)
    return at


@helper
def _read_word(message: Message, data: bytes, start: int, rich: bool) -> tuple[Any, int]:
    """Return a word's key and end, having emitted its prefix or the shape of its digits."""
    at, key, prefix, letters, digits = start, _SEED, _SEED, 0, 0
    while at < len(data):
        point, character_type, end = _character(data, at)
        if character_type > INVISIBLE:
            break
        at = end
        if character_type != INVISIBLE:
            key = _mix(key, point)
            letters += 1
            digits += character_type == DIGIT
            if letters == PREFIX_LETTERS:
                prefix = key
    if rich and digits:
        shape = 2 * min(digits, LONGEST_NUMBER) + (digits < letters)
        _emit(message, _mix(_salt(_SHAPE), shape), CUE, start, at)
    elif rich and letters >= PREFIX_LETTERS:
        _emit(message, _mix(_salt(_PREFIX), prefix), CUE, start, at)
    return key, at


@helper
def extract(message: Message, data: bytes, rich: bool) -> None:
    """Fill `message` from `encode`'s bytes. Cues and the longer runs need `rich`."""
    places = 64
    while places < 6 * len(data) and places < len(message.places):
        places *= 2
    for place in range(places):
        message.places[place] = 0
    message.tally[0]["size"], message.tally[0]["mask"] = 0, places - 1

    at = text_start = _extract_attributes(message, data)
    last, last_start, last_end, pair, pair_start = _SEED, -1, -1, _SEED, -1
    tokens = syllables = 0  # in all, and in the run that the last token ends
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
        key = _mix(_SEED, point)
        if first_type in (LETTER, DIGIT):
            key, at = _read_word(message, data, start, rich)
        _emit(message, key, CUE if first_type == PUNCTUATION else WORD, start, at)
        if rich and tokens == 1:
            _emit(message, _mix(_salt(_FIRST), key), CUE, start, at)
        if rich and syllables >= 3:
            _emit(message, _mix(pair * _ODD, key), RUN, pair_start, at)
        if last_start >= 0 and (rich or syllables >= 2):
            pair, pair_start = _mix(last * _ODD, key), last_start
            _emit(message, pair, RUN if syllables >= 2 else CUE, pair_start, at)
        last, last_start, last_end = key, start, at
    if rich and last_start >= 0:
        _emit(message, _mix(_salt(_LAST), last), CUE, last_start, last_end)
    if rich and tokens:
        half_octaves = int(math.log2((at - text_start) ** 2 + 0.5))
        _emit(message, _mix(_salt(_LENGTH), half_octaves), CUE, at, at)
