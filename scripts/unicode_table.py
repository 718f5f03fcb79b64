"""Write streamnb/model/features/spelling/unicode.json from Unicode's data files.

Learning rule 2 is frozen with that table, so this script only records how it was made:

    python3.11 scripts/unicode_table.py UCD_FOLDER confusables.txt

It was given version 15.0 of the Unicode Character Database (Debian's unicode-data), of which it
keeps the characters of version 14.0, and version 13.0 of confusables.txt (UTS #39).
"""

import json
import re
import string
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

TABLE = Path(__file__).parents[1] / "streamnb/model/features/spelling/unicode.json"
CREDIT = "Derived from data files © Unicode, Inc., under https://www.unicode.org/license.txt"
ASSIGNED = {point for point in range(0x110000) if unicodedata.category(chr(point)) != "Cn"}
# The everyday letters of the scripts that a word can be restored to.
ALPHABETS = {
    "Latin": string.ascii_letters,
    "Cyrillic": "".join(
        map(chr, [*range(0x410, 0x450), *range(0x400, 0x410), *range(0x450, 0x460)])
    ),
    "Greek": "".join(map(chr, range(0x391, 0x3CA))),
}
LOOK_ALIKE_SCRIPTS = [*ALPHABETS, "Armenian", "Cherokee", "Coptic", "Lisu"]
FANCY_LETTER = re.compile(
    "(?:LATIN LETTER SMALL CAPITAL|NEGATIVE (?:CIRCLED|SQUARED) LATIN CAPITAL LETTER) ([A-Z])"
)


def records(path: Path) -> Iterator[list[str]]:
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        if data := line.partition("#")[0].strip():
            yield [field.strip() for field in data.split(";")]


def properties(path: Path) -> dict[str, set[int]]:
    found = defaultdict(set)
    for span, value, *_ in records(path):
        first, _, last = span.partition("..")
        found[value].update(range(int(first, 16), int(last or first, 16) + 1))
    return found


def ranges(points: Iterable[int]) -> str:
    spans = []
    for _, run in groupby(enumerate(sorted(points)), lambda pair: pair[1] - pair[0]):
        first, *rest = (point for _, point in run)
        spans.append(f"{first:X}-{rest[-1]:X}" if rest else f"{first:X}")
    return " ".join(spans)


def category(prefix: str) -> set[int]:
    return {point for point in ASSIGNED if unicodedata.category(chr(point)).startswith(prefix)}


def decomposed(point: int, form: str = "NFKD") -> str:
    return unicodedata.normalize(form, chr(point))


def character_sets(ucd: Path) -> dict[str, set[int]]:
    scripts, blocks = properties(ucd / "Scripts.txt"), properties(ucd / "Blocks.txt")
    ignorable = properties(ucd / "DerivedCoreProperties.txt")["Default_Ignorable_Code_Point"]
    letters, marks = category("L"), category("M") - ignorable
    in_letters = marks & {ord(part) for point in letters for part in decomposed(point, "NFD")}
    generic = marks & set().union(*(blocks[name] for name in blocks if "Combining" in name))
    abjads = scripts["Arabic"] | blocks["Arabic"] | scripts["Hebrew"] | scripts["Syriac"]
    names = {point: unicodedata.name(chr(point)) for point in generic}
    return {
        **{major: category(major) for major in "LNMPS"},
        **{script: scripts[script] & letters for script in LOOK_ALIKE_SCRIPTS},
        "unassigned": set(range(0x110000)) - ASSIGNED - ignorable,
        "ignorable": ignorable,
        # With the few letters that normalisation turns into marks.
        "marks": marks
        | {point for point in ASSIGNED if unicodedata.combining(decomposed(point)[0])},
        "generic_marks": generic,
        # Those of precomposed letters, and three that Yoruba and Taiwanese write with no such form.
        "accents": generic & in_letters | {0x30D, 0x329, 0x358},
        "lines": {p for p in generic if re.search("OVERLAY|OVERLINE|LOW LINE|ENCLOSING", names[p])},
        # Hamza and madda make other letters, so they are not among these.
        "vowel_points": marks & abjads - set(range(0x653, 0x656)),
    }


def plain_forms() -> dict[str, str]:
    """ASCII for the digits of every script, and for the fancy letters that NFKC leaves alone."""
    forms = {chr(point): str(unicodedata.decimal(chr(point))) for point in category("Nd")}
    for character in map(chr, ASSIGNED):
        if fancy := FANCY_LETTER.fullmatch(unicodedata.name(character, "")):
            forms[character] = fancy[1].lower()
    return {c: forms[c] for c in sorted(forms) if not decomposed(ord(c)).isascii()}


def look_alikes(confusables: Path, sets: dict[str, set[int]]) -> dict[str, dict[str, str]]:
    """For each alphabet, the letters of other scripts that pass for one of its own."""
    prototypes = {
        chr(int(source, 16)): "".join(chr(int(point, 16)) for point in target.split())
        for source, target, _ in records(confusables)
    }
    tables: dict[str, dict[str, str]] = {}
    for script, alphabet in ALPHABETS.items():
        by_prototype = defaultdict(list)
        for letter in alphabet:
            if decomposed(ord(letter)) == letter:
                by_prototype[prototypes.get(letter, letter)].append(letter)
        others = set().union(*(sets[other] for other in LOOK_ALIKE_SCRIPTS if other != script))
        tables[script] = {}
        for letter in map(chr, sorted(others)):
            twins = by_prototype.get(prototypes.get(letter, letter))
            if twins and decomposed(ord(letter)) == letter:
                # I and l look alike too, so a twin of the same case is preferred.
                same_case = [twin for twin in twins if twin.islower() == letter.islower()]
                tables[script][letter] = (same_case or twins)[0]
    return tables


def pairs(mapping: dict[str, str]) -> str:
    return " ".join(f"{ord(source):X}>{ord(target):X}" for source, target in mapping.items())


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        sys.exit("run this with Python 3.11, whose unicodedata is version 14.0")
    ucd, confusables = map(Path, sys.argv[1:])
    sets = character_sets(ucd)
    maps = {"plain_forms": plain_forms(), **look_alikes(confusables, sets)}
    table = {
        "credit": CREDIT,
        "sets": {name: ranges(points) for name, points in sets.items()},
        "maps": {name: pairs(mapping) for name, mapping in maps.items()},
    }
    TABLE.write_text(json.dumps(table, indent=1) + "\n", encoding="ascii")


if __name__ == "__main__":
    main()
