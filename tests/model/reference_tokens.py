"""A text's features in plain Python, as tuples rather than hashes."""

import re
import unicodedata

UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
SYLLABLE = re.compile("[\u3005-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff]")
INVISIBLE = re.compile("[\xad\u200c\u200d\u2060\ufeff\ufe00-\ufe0f]")


def type_of(character):
    """L letter, N digit, M mark, I invisible, P punctuation, S symbol, C syllable, U unspaced."""
    category = unicodedata.category(character)[0]
    if INVISIBLE.match(character):
        return "I"
    if "\U0001f300" <= character < "\U0001fb00":
        return "S"
    if character >= "\U00020000":
        return "C" if character < "\U00040000" else "I"
    if category in "LM" and SYLLABLE.match(character):
        return "C"
    if category in "LM" and UNSPACED.match(character):
        return "U"
    return category if category in "LNMPS" else " "


def folded_features(text, rich):
    """The features in order, and for each pair whether it first came as two separate words."""
    types = "".join(map(type_of, text))
    tokens = list(re.finditer("[LN][LNMI]*|U+|[CS]" + ("|P" if rich else ""), types))
    found, spaced, last, before_last = [], {}, None, None
    for token in tokens:
        word = text[token.start() : token.end()]
        if token[0][0] == "U":
            found += [("three", word[i : i + 3]) for i in range(max(1, len(word) - 2))]
            found += [("five", word[i : i + 5]) for i in range(len(word) - 4) if rich]
            last = None
            continue
        word = "".join(character for character in word if type_of(character) != "I")
        found.append(("word", word))
        if last and (rich or types[: token.end()].endswith("CC")):
            found.append(("pair", last, word))
            spaced.setdefault(found[-1], not types[: token.end()].endswith("CC"))
        if rich:
            if digits := token[0].count("N"):
                found.append(("shape", min(digits, 12), digits < len(word)))
            elif len(word) >= 4:
                found.append(("prefix", word[:4]))
            if not digits and len(word) >= 3:
                found.append(("short prefix", word[:3]))
            if token is tokens[0]:
                found.append(("first", word))
            if types[: token.end()].endswith("CCC"):
                found.append(("triple", before_last, last, word))
        before_last, last = last, word
    if rich and last:
        found.append(("last", last))
    if rich and tokens:
        size = len(text.encode("utf-8", "surrogatepass"))
        found.append(("length", (size**2).bit_length() - 1))
    return found, spaced
