"""Which of a table's columns holds what."""

from collections.abc import Sequence
from typing import Any

from streamnb.cli.files.layout import FileError, Layout, Notes, excerpt, listing
from streamnb.engine.records.fields import Fields
from streamnb.engine.records.paths import HEADER, KEY, FieldPath, column_key

FEATURE_PREFIX = "features."


class Columns:
    """The index of each column that the settings name. A name may be a number, counted from 1."""

    def __init__(self, names: list[str], line: int | None, layout: Layout, notes: Notes) -> None:
        self.names, self._line, self._layout = names, line, layout
        self.named: dict[str, int] = {}
        unasked = ["ts"] if layout.source_field else ["ts", "source"]
        for flag, name in [*layout.paths, *(("", name) for name in unasked)]:
            found = [at for at, cell in enumerate(names) if cell == name]
            found = found or [
                at for at, cell in enumerate(names) if column_key(cell) == column_key(name)
            ]
            if len(found) > 1 and flag:
                raise FileError(
                    f"has {len(found)} columns named {excerpt(name)}; rename all but one, or give"
                    f" {flag} a column number",
                    line,
                )
            if found or (name.isdecimal() and 1 <= int(name) <= len(names)):
                self.named[name] = found[0] if found else int(name) - 1
        self.attributes = {
            name[len(FEATURE_PREFIX) :]: at
            for at, name in enumerate(names)
            if name.lower().startswith(FEATURE_PREFIX) and not layout.feature_fields
        }
        for name, at in self.attributes.items():
            if names[at].isupper() and name.isupper():  # as some databases export every name
                notes.add(
                    "capitals",
                    f"the attribute {excerpt(name)} keeps its capitals, and messages must spell it"
                    " so",
                )

    @property
    def used(self) -> set[int]:
        return {*self.named.values(), *self.attributes.values()}

    @property
    def content(self) -> set[int]:
        """Those that are classified."""
        named = self.at(*self._layout.text_fields, *self._layout.feature_fields)
        return {*named, *self.attributes.values()}

    def at(self, *names: str) -> list[int]:
        return [self.named[name] for name in names if name in self.named]

    def require(self, flag: str, name: str) -> None:
        """Raises unless it names a column, or is a path that may reach into one."""
        is_path = FieldPath(name).is_expression or name.split(".")[0] in (*self.names, KEY, HEADER)
        if name not in self.named and not is_path:
            raise FileError(
                f"has no column {excerpt(name)} (the columns are {listing(self.names)}); give"
                f" {flag} one of these names or a column number, and --no-header if this line is"
                " data",
                self._line,
            )

    def values(self, row: Sequence[Any]) -> Fields:
        found = {name: row[at] for name, at in self.named.items()}
        if self.attributes:
            found["features"] = {name: row[at] for name, at in self.attributes.items()}
        return found
