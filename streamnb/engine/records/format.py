"""Where things are in users' records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from streamnb.engine.log.lessons import FIRST
from streamnb.engine.records.paths import column_key
from streamnb.engine.records.text import TextFormat

# streamnb's own commands say in this header which input a record is for. No filter or envelope
# applies to such a record, so a label can be given whatever else its topic holds.
INPUT_HEADER = "streamnb.input"
AS_MESSAGE = ((INPUT_HEADER, b"message"),)
AS_FEEDBACK = ((INPUT_HEADER, b"feedback"),)


@dataclass(frozen=True)
class RecordFormat:
    id_field: str = "id"
    text_fields: tuple[str, ...] = ("text",)
    label_field: str = "label"
    feature_fields: tuple[str, ...] = ()  # none: the attributes are the object in "features"
    message_format: Literal["json", "text"] = "json"
    max_text_bytes: int = 262_144
    fold_label_case: bool = True
    text_format: TextFormat = "plain"
    source_field: str | None = None  # none: feedback's "source", if that is a single value
    author_field: str | None = None
    vector_field: str | None = None
    key_format: Literal["string", "json", "long"] = "string"
    envelope: Literal["none", "debezium"] = "none"
    message_filter: str | None = None
    feedback_filter: str | None = None
    # Every output but the first, by its path, and whether it is one of tags.
    others: tuple[tuple[str, bool], ...] = ()
    has_first: bool = True  # False with tags alone, where `label_field` is not read
    tenant_field: str | None = None
    copy_fields: tuple[str, ...] = ()

    @cached_property
    def outputs(self) -> dict[str, bool]:
        """Each output as the log names it, and whether it is one of tags."""
        return ({FIRST: False} if self.has_first else {}) | dict(self.others)

    def path_of(self, output: str) -> str:
        return output or self.label_field

    @cached_property
    def label_paths(self) -> list[str]:
        """Each output's."""
        return [self.path_of(output) for output in self.outputs]

    def output_named(self, name: str) -> str | None:
        """From the name that users give an output to the one that the log does."""
        if name and name in self.outputs:
            return name
        return FIRST if self.has_first and name in (self.label_field, "label") else None

    def output_of_column(self, column: str) -> str | None:
        """As `output_named`, for a name that may be spelt as a file's header has it."""
        if (output := self.output_named(column)) is not None:
            return output
        alike = (x for x in self.outputs if column_key(self.path_of(x)) == column_key(column))
        return next(alike, None)

    def split_output(self, text: str) -> tuple[str, str]:
        """The output that a setting such as `priority:high=0.9` is for, and the rest of it."""
        for output in sorted(self.outputs, key=len, reverse=True):
            if text.startswith(prefix := f"{self.path_of(output)}:"):
                return output, text.removeprefix(prefix)
        return next(iter(self.outputs)), text

    @property
    def paths(self) -> list[tuple[str, str]]:
        """Each flag that names a field, with its path."""
        paths = [
            ("--id-field", self.id_field),
            *(("--text-field", path) for path in self.text_fields),
            *(
                ("--tags-field" if is_tags else "--label-field", self.path_of(output))
                for output, is_tags in self.outputs.items()
            ),
            *(("--feature-field", path) for path in self.feature_fields),
            ("--source-field", self.source_field),
            ("--author-field", self.author_field),
            ("--vector-field", self.vector_field),
            ("--tenant-field", self.tenant_field),
            *(("--copy-field", path) for path in self.copy_fields),
        ]
        return [(flag, path) for flag, path in paths if path is not None]

    @property
    def named_paths(self) -> list[tuple[str, str]]:
        """Those that the user chose, and which should therefore match something."""
        standard = RecordFormat().paths
        return [
            (flag, path)
            for flag, path in self.paths
            if (flag, path) not in standard or (flag == "--text-field" and self.text_fields[1:])
        ]

    @property
    def selects(self) -> bool:
        """Whether some records may be skipped."""
        return bool(self.envelope != "none" or self.message_filter or self.feedback_filter)
