"""The classes that a file's labels name, and the labels that look like slips."""

import re
import unicodedata
from collections import defaultdict

from streamnb.cli.files.layout import FileError, Notes, excerpt
from streamnb.engine.records.labels import class_key

_MAX_COMPARED = 10_000
_BETWEEN_TAGS = re.compile(r"[,;|#\n]")
_AROUND_TAGS = " []{}'\""  # Python and PostgreSQL write a list as ['a', 'b'] and {a,b}


class Classes:
    def __init__(self, fold_case: bool, notes: Notes) -> None:
        self.names: dict[str, str] = {}  # by class key
        self._fold_case, self._notes = fold_case, notes
        self._lookalikes: dict[str, str] = {}
        self._single: set[str] = set()
        self._joined: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)  # by each part

    def name(self, label: str, line: int) -> str:
        """The class's first spelling in the file."""
        key = class_key(label, self._fold_case)
        if key not in self.names and len(self.names) < _MAX_COMPARED:
            self.names[key] = label
            self._note_lookalike(key, label, line)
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
                    " message has one class, and this release has no --tags-field for several; keep"
                    " one label in each row, or join them with + to make a class of their own",
                    line if joined == label else None,
                )
