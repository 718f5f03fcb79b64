"""What the model knows of Unicode, frozen at version 14.0 in unicode.json.

Python's own tables grow with each release. Workers on two releases would read a newly added
character differently, and learn different models from one log.
"""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_TABLE = json.loads(Path(__file__).with_name("unicode.json").read_bytes())
_LAST_BASIC = 0xFFFF

# The scripts to which a word of look-alike letters can be restored, and others that have some.
ALPHABETS = ("Latin", "Cyrillic", "Greek")
OTHER_ALPHABETS = ("Armenian", "Cherokee", "Coptic", "Lisu")


def ranges(*names: str) -> list[tuple[int, int]]:
    spans = (span.split("-") for name in names for span in _TABLE["sets"][name].split())
    return [(int(span[0], 16), int(span[-1], 16)) for span in spans]


def members(*names: str) -> frozenset[str]:
    """The characters of the named sets."""
    return frozenset(chr(p) for first, last in ranges(*names) for p in range(first, last + 1))


def mapping(name: str) -> dict[str, str]:
    pairs = (pair.split(">") for pair in _TABLE["maps"][name].split())
    return {chr(int(source, 16)): chr(int(target, 16)) for source, target in pairs}


def one_of(*names: str) -> str:
    """A regular expression for one character of the named sets.

    `re` tries the ranges above U+FFFF one by one, even for a character below them all. So a quick
    test comes first, and only a character that passes it is compared with those ranges.
    """
    spans = ranges(*names)
    basic = "".join(_span(a, min(b, _LAST_BASIC)) for a, b in spans if a <= _LAST_BASIC)
    higher = "".join(_span(max(a, _LAST_BASIC + 1), b) for a, b in spans if b > _LAST_BASIC)
    if not higher:
        return f"[{basic}]"
    return f"(?:[{basic}\U00010000-\U0010ffff](?<![^\0-\uffff{higher}]))"


def _span(first: int, last: int) -> str:
    return rf"\U{first:08x}-\U{last:08x}"


def major_categories() -> NDArray[np.uint8]:
    """For each code point below 0x20000, `ord` of L, N, M, P or S, or 0 for any other category."""
    categories = np.zeros(0x20000, np.uint8)
    for major in "LNMPS":
        for first, last in ranges(major):
            categories[first : last + 1] = ord(major)
    return categories


# What replaces a character once the text is decomposed and case-folded.
PLAIN_FORMS = {
    **mapping("plain_forms"),
    **dict.fromkeys(members("vowel_points"), ""),
    **dict.fromkeys("\u0640\u07fa\u180a", ""),  # tatweel and its kin, which only stretch a word
    **dict.fromkeys("\x85\u1680\u2028\u2029\u2800", " "),
    **dict.fromkeys("‘’ʼ", "'"),
    **dict.fromkeys("“”", '"'),
    "‐": "-",
    # Turkish has two letters i, and one of them shares its capital with everybody else's.
    "ı": "i",
    # Persian keyboards have their own kaf and yeh, which look like the Arabic ones inside a word.
    "\u06a9": "\u0643",
    "\u06cc": "\u064a",
}
