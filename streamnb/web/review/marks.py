"""Finds in a text the words that an explanation names, which the model knows only folded."""

import re
import unicodedata
from collections.abc import Iterable

# The page marks nothing further into a text than this.
MARKED_CHARACTERS = 20_000

_TOKEN = re.compile(r"\S+|\s+")
# Scripts from Thai on are mostly written without spaces, so a feature may lie inside a word.
_SPACED_LETTER = r"[^\W_\u0e00-\u1cff\u2e80-\U0010ffff]"
_IS_SPACED = re.compile(_SPACED_LETTER).match
# A marked "don" takes the rest of "don't" with it.
_CLITIC = rf"(?:['\u2019]{_SPACED_LETTER}+)?"

Span = tuple[int, int]


def marks(text: str, features: Iterable[str]) -> list[Span]:
    """Where each feature is, as offsets in code points. They are in order and do not touch."""
    folded, origins = _folded(text[:MARKED_CHARACTERS])
    spans = []
    for feature in filter(is_worth_showing, features):
        inside = r"\s+".join(map(re.escape, feature.split()))
        before = f"(?<!{_SPACED_LETTER})" if _IS_SPACED(feature[0]) else ""
        after = f"(?!{_SPACED_LETTER})" if _IS_SPACED(feature[-1]) else ""
        # A feature that is no whole word is a piece of one, such as its stem.
        for pattern in (before + inside + after + _CLITIC, before + inside, inside):
            if found := list(re.finditer(pattern, folded)):
                spans += [(origins[m.start()][0], origins[m.end() - 1][1]) for m in found]
                break
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def is_worth_showing(feature: str) -> bool:
    """Punctuation can be evidence, but a lone comma tells a reader nothing."""
    return any(unicodedata.category(character)[0] not in "PZ" for character in feature)


def _folded(text: str) -> tuple[str, list[Span]]:
    """The folded text, and for each of its characters the part of `text` that it came from."""
    parts: list[str] = []
    origins: list[Span] = []
    for token in _TOKEN.finditer(text):
        whole = _fold(token[0])
        if len(whole) == len(token[0]):
            origins += [(at, at + 1) for at in range(*token.span())]
        elif "".join(pieces := [_fold(character) for character in token[0]]) == whole:
            places = enumerate(pieces, token.start())
            origins += [(at, at + 1) for at, piece in places for _ in piece]
        else:
            origins += [token.span()] * len(whole)
        parts.append(whole)
    return "".join(parts), origins


def _fold(text: str) -> str:
    from streamnb.model.features.spelling import fold

    return fold(text)[0].decode(errors="replace")
