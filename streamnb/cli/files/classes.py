"""The classes that a file's labels name, and the labels that look like slips."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from streamnb.cli.files.layout import FileError, Notes, excerpt
from streamnb.engine.log.lessons import Answer, names_in
from streamnb.engine.records.labels import class_key, trimmed
from streamnb.engine.records.values import as_label, as_tags
from streamnb.service.settings.records import MAX_OUTPUTS

_MAX_COMPARED = 10_000
_BETWEEN_TAGS = re.compile(r"[,;|#\n]")
_AROUND_TAGS = " []{}'\""  # Python and PostgreSQL write a list as ['a', 'b'] and {a,b}


class Classes:
    def __init__(self, fold_case: bool, notes: Notes, *, are_tags: bool = False) -> None:
        self.names: dict[str, str] = {}  # by class key
        self._fold_case, self._notes, self._are_tags = fold_case, notes, are_tags
        self._lookalikes: dict[str, str] = {}
        self._single: set[str] = set()
        self._joined: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)  # by each part

    def name(self, label: str, line: int) -> str:
        """The class's first spelling in the file."""
        key = class_key(label, self._fold_case)
        if key not in self.names and len(self.names) < _MAX_COMPARED:
            self.names[key] = label
            self._note_lookalike(key, label, line)
            if not self._are_tags:
                self._refuse_tags(key, label, line)
        return self.names.get(key, label)

    def _note_lookalike(self, key: str, label: str, line: int) -> None:
        loose = unicodedata.normalize("NFKC", key).casefold().rstrip(".。")
        if (other := self._lookalikes.setdefault(loose, label)) != label:
            self._notes.add(
                "spell them alike",
                f"the label {excerpt(label)} on {self._notes.place(line)} and {excerpt(other)} are"
                " separate classes; spell them alike if they are one",
            )

    def _refuse_tags(self, key: str, label: str, line: int) -> None:
        """A class's name may hold a comma. It is a list if all its parts are classes too."""
        parts = {part.strip(_AROUND_TAGS) for part in _BETWEEN_TAGS.split(key)} - {""}
        if len(parts) > 1:
            suspects = [(label, parts)]
            for part in parts:
                self._joined[part] += suspects
        else:
            self._single |= parts
            suspects = [each for part in parts for each in self._joined[part]]
        for joined, tags in suspects:
            if tags <= self._single:
                raise FileError(
                    f"the label {excerpt(joined)} joins {len(tags)} of the file's classes. A"
                    " message has one class; name the column with --tags-field to read them as"
                    " tags, keep one label in each row, or join them with + to make a class of"
                    " their own (for an export, with `streamnb classes rename`)",
                    line if joined == label else None,
                )


class OtherLabels:
    """A file's labels for the outputs but the first, each of which has classes of its own."""

    def __init__(self, fold_case: bool, notes: Notes) -> None:
        self.classes: dict[str, Classes] = {}  # by output
        self._fold_case, self._notes = fold_case, notes

    def named(self, given: Mapping[str, Answer | None], line: int) -> dict[str, Answer | None]:
        """In the file's first spellings."""
        found: dict[str, Answer | None] = {}
        for output, answer in given.items():
            are_tags = isinstance(answer, tuple)
            if output not in self.classes:
                if len(self.classes) == MAX_OUTPUTS:
                    raise FileError(f"has over {MAX_OUTPUTS} outputs, which is the most", line)
                self.classes[output] = Classes(self._fold_case, self._notes, are_tags=are_tags)
            spelt = filter(None, map(spelling_of, names_in(answer)))
            names = sorted({self.classes[output].name(each, line) for each in spelt})
            if are_tags or names:
                found[output] = tuple(names) if are_tags else names[0]
        return found


def spelling_of(label: str | None) -> str | None:
    return unicodedata.normalize("NFC", trimmed(label or "")) or None


def exported_outputs(given: object) -> dict[str, Answer | None]:
    """From the `outputs` of a row of `export`, in which a list shows that an output is of tags."""
    named = given if isinstance(given, dict) else {}
    return {
        output: as_tags(value, output) if isinstance(value, list) else as_label(value, output)
        for output, value in named.items()
    }
