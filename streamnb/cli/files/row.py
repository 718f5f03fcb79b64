"""A file's row, once it is read and checked."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from streamnb.engine.log.lessons import FIRST, Answer, names_in
from streamnb.engine.records.examples import Example


class Row(NamedTuple):
    line: int
    id: str
    text: str | None
    attributes: Mapping[str, str | list[str]]
    label: str | None  # as the file first spells this class
    ts: int | None = None  # milliseconds since the epoch
    source: str | None = None
    repeats_id: bool = False
    author: str | None = None
    vector: bytes | None = None
    spelling: str | None = None  # the row's own, if it is not `label` and a service takes it for it
    teacher: str | None = None  # the answer in --teacher-field
    tenant: str | None = None
    outputs: dict[str, Answer | None] | None = None  # the labels for outputs but the first
    column: str | None = None  # the field that `label` came from, if the user named it
    copied: dict[str, Any] | None = None  # the values of --copy-field, by path

    @property
    def answers(self) -> dict[str, Answer | None]:
        """All its labels, by output."""
        first: dict[str, Answer | None] = {} if self.label is None else {FIRST: self.label}
        return first | (self.outputs or {})

    @property
    def main_label(self) -> str | None:
        """Its first label as one text, by which a file may turn out to be sorted."""
        return next((", ".join(names_in(answer)) for answer in self.answers.values()), None)

    @property
    def example(self) -> Example:
        attributes = dict(self.attributes) or None
        example = Example(self.id, self.text, attributes, self.label, self.source, self.author)
        example.vector, example.tenant, example.outputs = self.vector, self.tenant, self.outputs
        example.copied = self.copied
        return example

    def as_spelt(self) -> "Row":
        """For a service, in which two spellings may be classes that already exist."""
        return self._replace(label=self.spelling) if self.spelling else self
