"""Folding text, so that spellings that a reader sees as one word become the same bytes.

To give the same bytes on every release of Python, it uses only the sets in characters.py, never
`\\w` or `str.isalpha`. It normalises and case-folds only the characters of Unicode 14.0, for which
Unicode promises that both stay as they are.

Every step takes time in proportion to the text's length.
"""

import re
import unicodedata
from typing import Literal

from streamnb.model.features.spelling.characters import (
    ALPHABETS,
    OTHER_ALPHABETS,
    mapping,
    members,
    one_of,
)
from streamnb.model.features.spelling.respelling import (
    BLANKS,
    COMPOSES,
    HIDDEN,
    ODD_MARKS,
    RARE,
    SCRIPTS_MEET,
    UNASSIGNED,
    respell,
)
from streamnb.model.features.spelling.spelt_out import join_spelt_out

_LETTER = one_of(*ALPHABETS)
_MARK = one_of("marks")

_UNASSIGNED = re.compile(f"({one_of('unassigned')})")
_IGNORABLES = re.compile(one_of("ignorable"))
# The zero-width space and the Hangul fillers, after a letter of a script that has spaces.
_BLANKS = re.compile(f"[\u200b\u3164\uffa0](?<={one_of(*ALPHABETS, 'Armenian')}.)")

# Normalising sorts each run of marks, in quadratic time. Unicode's own limit for a run is 30.
_TOO_MANY_MARKS = re.compile(f"({_MARK}{_MARK}{{29}}){_MARK}+")
_REPEATED_MARK = re.compile(rf"({_MARK})\1+")
_GENERIC_MARK = one_of("generic_marks")
# The stroke of a sign such as ≠ is part of that sign.
_LINES = re.compile(f"{one_of('lines')}(?<![<=>\u2190-\u2aff]\u0338)")
_ACCENT = one_of("accents")
# No language puts three accents on a letter, or one twice, or another script's mark on these.
_DECORATED = re.compile(
    rf"({_MARK})(?:(?<={_GENERIC_MARK})(?:\1|{_GENERIC_MARK}{{2}})"
    f"|(?<!{_ACCENT})(?<={one_of(*ALPHABETS, 'accents')}.))"
)
_DECORATION = re.compile(f"(?<={_LETTER}){_MARK}+|{_GENERIC_MARK}")

_LETTERS = {script: members(script) for script in ALPHABETS}
_TWINS = {script: mapping(script) for script in ALPHABETS}
_SCRIPTS_MEET = re.compile(
    "|".join(
        f"{one_of(script)}{one_of(*(s for s in ALPHABETS + OTHER_ALPHABETS if s != script))}"
        for script in ALPHABETS
    )
    + f"|{one_of(*OTHER_ALPHABETS)}{_LETTER}"
)
_WORD = re.compile(f"{one_of(*ALPHABETS, *OTHER_ALPHABETS, 'accents')}+")
_ACCENTS = members("accents")


def fold(text: str) -> tuple[bytes, bool]:
    """The text in its plain spelling, as UTF-8, and whether a word of it was disguised.

    >>> fold("FIRSATI") == fold("fırsatı") == (b"firsati", False)
    True
    >>> fold("F.R.E.E"), fold("fr\\u200bee")
    ((b'free', True), (b'free', True))
    """
    if text.isascii():
        return join_spelt_out(text.encode().lower())
    data, disguised = _fold_characters(text)
    data, spelt_out = join_spelt_out(data)
    if spelt_out:
        # Letters that were apart may turn out to be a word of look-alikes.
        return _fold_characters(data.decode("utf-8", "surrogatepass"))[0], True
    return data, disguised


def _fold_characters(text: str) -> tuple[bytes, bool]:
    data, found = respell(text)
    disguised = found & HIDDEN > 0
    if found & (BLANKS | ODD_MARKS | RARE | SCRIPTS_MEET):
        text = _TOO_MANY_MARKS.sub(r"\1", _drop_ignorables(text))
        # This comes before case folding: the Cyrillic В passes for B, but в does not pass for b.
        text, mixed = _unmix_scripts(_normalise("NFKD", text, found))
        data, more = respell(text)
        disguised, found = disguised or mixed, found | more
    if found & (COMPOSES | ODD_MARKS):
        text = data.decode("utf-8", "surrogatepass")
        if found & ODD_MARKS:
            text, decorated = _tidy_marks(text)
            disguised |= decorated
        data = _normalise("NFC", text, found).encode("utf-8", "surrogatepass")
    return data, disguised


def _normalise(form: Literal["NFKD", "NFC"], text: str, found: int) -> str:
    """Normalise all but the characters that came after Unicode 14.0."""
    if not found & UNASSIGNED:
        return unicodedata.normalize(form, text)
    pieces = _UNASSIGNED.split(text)
    pieces[::2] = [unicodedata.normalize(form, piece) for piece in pieces[::2]]
    return "".join(pieces)


def _drop_ignorables(text: str) -> str:
    """Invisible characters go, but in a text with no spaces they may stand in for them.

    They do if they cut it into at least three pieces that are as long as words. In Thai or Khmer
    they always go: most writers leave them out, and the features there ignore where words end.
    """
    if " " not in text:
        spaced, blanks = _BLANKS.subn(" ", text)
        if blanks >= 2 and len(text) >= 4 * blanks + 3:
            text = spaced
    return _IGNORABLES.sub("", text)


def _tidy_marks(text: str) -> tuple[str, bool]:
    """Drop the marks that only decorate, and say whether there were any."""
    # The dot is what case folding leaves of the Turkish İ.
    text, lines = _LINES.subn("", text.replace("i\u0307", "i"))
    decorated = _DECORATED.search(text) is not None
    if decorated:
        # In such a word, a real accent cannot be told from the rest.
        words = text.split(" ")
        text = " ".join(_DECORATION.sub("", w) if _DECORATED.search(w) else w for w in words)
    # Dropping a character can bring two runs of marks together, so they are cut short again.
    text = _TOO_MANY_MARKS.sub(r"\1", _REPEATED_MARK.sub(r"\1", text))
    return text, decorated or lines > 0


def _unmix_scripts(text: str) -> tuple[str, bool]:
    """Rewrite each word that mixes alphabets in just one, if all its letters have a twin there.

    The text's main alphabet is tried first, also for whole words: a writer who disguises "free"
    may have replaced every letter of "copy".
    """
    if not _SCRIPTS_MEET.search(text):
        return text, False
    present = set(text)

    def letters_without_twin(script: str) -> int:
        rival = _TWINS["Cyrillic" if script == "Latin" else "Latin"]
        return len((present & _LETTERS[script]).difference(rival))

    scripts = sorted(ALPHABETS, key=letters_without_twin, reverse=True)
    restored = False

    def rewrite(found: re.Match[str]) -> str:
        nonlocal restored
        word = found[0]
        is_mixed = _SCRIPTS_MEET.search(word) is not None
        for script in scripts if is_mixed else scripts[:1]:
            twins = _TWINS[script]
            if set(word) - _LETTERS[script] - _ACCENTS <= twins.keys():
                restored |= is_mixed
                return "".join(twins.get(letter, letter) for letter in word)
        return word

    rewritten = _WORD.sub(rewrite, text)
    return (rewritten, True) if restored else (text, False)
