"""One message's distinct features: for each a 64-bit key, a kind, and a span of its bytes."""

import secrets
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import helper, inlined

# The kinds of feature, of which the first three come from text. A RUN is several characters of a
# script without spaces, and a CUE is any other text feature that is not a word. A VALUE is one
# value of an attribute, and an ATTRIBUTE counts the messages that have any value for it.
# OWN is any feature under the key of one tenant.
WORD, RUN, CUE, VALUE, ATTRIBUTE, OWN = range(6)
TEXT_KINDS, KINDS = 3, 6

MAX_PER_MESSAGE = 1 << 17

# Neither byte occurs in UTF-8, so they can frame attributes ahead of the text.
END_OF_NAME, END_OF_VALUE = 0xFE, 0xFF
# The name of a number's band is the number's name, this byte and one more. It is not UTF-8 either.
BAND_MARK = 0xFD

SEED = np.uint64(0xCBF29CE484222325)
ODD = np.uint64(0x9E3779B97F4A7C15)

FOUND = np.dtype(
    [
        ("key", "u8"),
        ("row", "i4"),
        ("kind", "i4"),
        ("times", "i4"),
        ("start", "i4"),
        ("end", "i4"),
        ("weight", "f4"),
        # Scoring sets these, for a text feature that the model knows.
        ("total", "f8"),  # its count in all classes
        ("squares", "f8"),  # the sum of its squared counts
        ("gain", "f8"),  # its weight, and what it gains for being repeated
        ("strength", "f8"),
    ],
    align=True,
)
_TALLY = np.dtype([("size", "i8"), ("mask", "i8"), ("scatter", "u8")])


class Message(NamedTuple):
    """Room for one message's features, which is used again for the next message."""

    tally: NDArray[Any]
    found: NDArray[Any]
    places: NDArray[np.int32]  # a hash set over `found`
    known: NDArray[np.uint32]  # where the text features that the model knows are in `found`


def new_message(longest: int) -> Message:
    """Room for the features of up to `longest` bytes, which must be a power of two."""
    room = min(4 * longest, MAX_PER_MESSAGE)  # no text has three features for each byte
    tally = np.zeros(1, _TALLY)
    tally["scatter"] = random_scatter()
    return Message(
        tally, np.zeros(room, FOUND), np.zeros(2 * room, np.int32), np.zeros(room, np.uint32)
    )


def random_scatter() -> int:
    """A secret multiplier that decides where a hash table keeps each key.

    Anyone can compute a word's key. If the key alone gave the place, a text of words chosen to
    crowd one part of a table would take quadratic time. No result depends on the places.
    """
    return secrets.randbits(64) | 1


def readable(span: bytes) -> str:
    """A feature's bytes as a person reads them."""
    return " ".join(span.replace(b"\xfe", b"=").decode("utf-8", "ignore").split())


@inlined
def place_of(key: Any, scatter: Any, mask: int) -> int:
    return int(np.int64((key * scatter) >> np.uint64(32)) & mask)


@inlined
def mix(key: Any, value: Any) -> Any:
    key = (np.uint64(key) ^ np.uint64(value)) * ODD
    return key ^ (key >> np.uint64(29))


@inlined
def salt(way: int) -> Any:
    return mix(ODD, way)


@helper
def clear(message: Message, least_places: int) -> None:
    """Empty the message. Only as much of the hash set is wiped as the next one can need."""
    places = 64
    while places < least_places and places < len(message.places):
        places *= 2
    for place in range(places):
        message.places[place] = 0
    message.tally[0]["size"], message.tally[0]["mask"] = 0, places - 1


@inlined
def emit(message: Message, key: Any, kind: int, start: int, end: int, weight: float) -> None:
    """Add a feature to the message, or count it again if it is there."""
    tally = message.tally[0]
    key = mix(key, 0)
    place = place_of(key, tally["scatter"], tally["mask"])
    while message.places[np.uint64(place)]:
        earlier = message.found[np.uint64(message.places[np.uint64(place)] - 1)]
        if earlier["key"] == key:
            earlier["times"] += 1
            return
        place = (place + 1) & tally["mask"]
    if tally["size"] < MAX_PER_MESSAGE:
        feature = message.found[np.uint64(tally["size"])]
        feature["key"], feature["kind"], feature["times"] = key, kind, 1
        feature["start"], feature["end"], feature["weight"] = start, end, weight
        tally["size"] += 1
        message.places[np.uint64(place)] = tally["size"]
