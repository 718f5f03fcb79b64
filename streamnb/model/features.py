"""From a message to its distinct features, each a 64-bit key and a span of the message's bytes.

Keys are stored in checkpoints: changing how one is made needs a new RULE_VERSION.
"""

import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper

# Kinds of feature. The first three are text; an ATTRIBUTE counts the messages that have it.
WORD, PAIR, PIECE, VALUE, ATTRIBUTE = range(5)
TEXT_KINDS = 3

MAX_PER_MESSAGE = 1 << 17
PREFIX_LETTERS = 4

# Neither byte occurs in UTF-8, so they can frame attributes ahead of the text.
END_OF_NAME, END_OF_VALUE = 0xFE, 0xFF

SPACE, LETTER, DIGIT, MARK, PUNCTUATION, SYMBOL, SYLLABLE, UNSPACED, INVISIBLE = range(9)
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
        data = text.casefold().encode("utf-8", "replace")
    if not attributes:
        return data
    framed = [
        b"%b\xfe%b\xff" % (name.encode("utf-8", "replace"), value.encode("utf-8", "replace"))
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
_SEED = np.uint64(0xCBF29CE484222325)
_ODD = np.uint64(0x9E3779B97F4A7C15)


@helper
def _mix(key: Any, value: Any) -> Any:
    key = (np.uint64(key) ^ np.uint64(value)) * _ODD
    return key ^ (key >> np.uint64(29))


@helper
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


@helper
def _emit(message: Message, key: Any, kind: int, start: int, end: int) -> None:
    tally = message.tally[0]
    key = _mix(key, kind + 1)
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
    key, start = _SEED, 0
    for at in range(text_start):
        key = _mix(key, data[at])
        if data[at] == END_OF_NAME:
            _emit(message, key, ATTRIBUTE, start, at)
        elif data[at] == END_OF_VALUE:
            _emit(message, key, VALUE, start, at)
            key, start = _SEED, at + 1
    return text_start


@helper
def extract(message: Message, data: bytes, rich: bool) -> None:
    """Fill `message` from `encode`'s bytes. Without `rich`, only words are features."""
    places = 64
    while places < 6 * len(data) and places < len(message.places):
        places *= 2
    for place in range(places):
        message.places[place] = 0
    message.tally[0]["size"], message.tally[0]["mask"] = 0, places - 1

    at = _extract_attributes(message, data)
    previous, previous_start, previous_type = _SEED, -1, SPACE
    while at < len(data):
        start = at
        point, first_type, at = _character(data, at)
        if first_type in (SPACE, INVISIBLE, MARK) or (first_type == PUNCTUATION and not rich):
            previous_type = SPACE
            continue
        key = _mix(_SEED, point)
        if first_type == UNSPACED:
            window = point & 0xFFF
            while at < len(data):
                point, next_type, end = _character(data, at)
                if next_type != UNSPACED:
                    break
                at, key = end, _mix(key, point)
                window = (window & 0xFFFFFFFFFFFF) << 12 | point & 0xFFF
                if at - start >= 9:
                    _emit(message, _mix(1, window & 0xFFFFFFFFF), WORD, at - 9, at)
                if at - start >= 15 and rich:
                    _emit(message, _mix(2, window), PAIR, at - 15, at)
            if at - start < 9:
                _emit(message, key, WORD, start, at)
            previous_start, previous_type = -1, SPACE
            continue
        if first_type in (LETTER, DIGIT):
            letters, digits, prefix = 1, int(first_type == DIGIT), key
            while at < len(data):
                point, next_type, end = _character(data, at)
                if next_type not in (LETTER, DIGIT, MARK, INVISIBLE):
                    break
                at = end
                if next_type != INVISIBLE:
                    key = _mix(key, point)
                    letters += 1
                    digits += next_type == DIGIT
                    if letters <= PREFIX_LETTERS:
                        prefix = key
            if rich and digits:
                _emit(message, _mix(3, 2 * min(digits, 12) + (digits < letters)), PIECE, start, at)
            elif rich and letters >= PREFIX_LETTERS:
                _emit(message, prefix, PIECE, start, at)
        _emit(message, key, WORD, start, at)
        if previous_start >= 0 and (rich or first_type == previous_type == SYLLABLE):
            _emit(message, _mix(previous * _ODD, key), PAIR, previous_start, at)
        previous, previous_start, previous_type = key, start, first_type
