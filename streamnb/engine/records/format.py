"""Where things are in users' records."""

from dataclasses import dataclass
from typing import Literal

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

    @property
    def paths(self) -> list[tuple[str, str]]:
        """Each flag that names a field, with its path."""
        paths = [
            ("--id-field", self.id_field),
            *(("--text-field", path) for path in self.text_fields),
            ("--label-field", self.label_field),
            *(("--feature-field", path) for path in self.feature_fields),
            ("--source-field", self.source_field),
            ("--author-field", self.author_field),
            ("--vector-field", self.vector_field),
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
