"""What the field settings make of one object, whether it came in a record or is a file's row."""

from typing import Any

from streamnb.engine.log.lessons import Attributes
from streamnb.engine.records import values
from streamnb.engine.records.examples import Example
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import KEY, FieldPath
from streamnb.engine.records.text import read_texts

Fields = dict[str, Any]

_ABSENT: Any = object()


class FieldReader:
    """Every method but `flatten` takes flattened fields, and may raise `UnusableError`."""

    def __init__(self, form: RecordFormat) -> None:
        self.form = form
        paths = (FieldPath(path) for _, path in form.paths)
        self.nested_paths = [path for path in paths if not path.is_name]
        self._surely_short = form.max_text_bytes // 4

    def flatten(self, fields: Fields) -> Fields:
        """A copy of the fields, with what each path finds under that path's whole name."""
        found = ((path.text, path.find(fields, _ABSENT)) for path in self.nested_paths)
        return fields | {name: value for name, value in found if value is not _ABSENT}

    def texts(self, fields: Fields) -> list[str]:
        parts: list[str] = []
        for path in self.form.text_fields:
            if type(found := fields.get(path)) is str:
                parts.append(found)
            elif found is not None:
                parts += values.as_texts(found, path)
        return parts

    def attributes(self, fields: Fields, is_row: bool = False) -> Attributes:
        """A table's row may have a column named `features` for a purpose of its own."""
        if paths := self.form.feature_fields:
            return values.as_attributes({path: fields.get(path) for path in paths})
        given = fields.get("features")
        if given is None or (is_row and type(given) is not dict):
            return None
        return values.as_attributes(given)

    def read(self, fields: Fields, texts: list[Any], attributes: Attributes) -> Example:
        """Its id is empty if the fields have none. An e-mail among `texts` may be bytes."""
        form, text = self.form, None
        if texts:
            if form.text_format == "plain":
                text = "\n".join(texts)
            else:
                text, attributes = read_texts(texts, attributes, form.text_format)
            if len(text) > self._surely_short:
                values.within_limit(text, form.max_text_bytes)
        given = None if form.id_field == KEY else values.as_id(fields.get(form.id_field))
        label = fields.get(form.label_field)
        return Example(
            given or "",
            text,
            attributes,
            None if label is None else values.as_label(label, form.label_field),
            values.as_source(fields.get(form.source_field)) if form.source_field else None,
            values.as_author(fields.get(form.author_field)) if form.author_field else None,
            values.as_vector(fields.get(form.vector_field)) if form.vector_field else None,
        )


def standard_source(fields: Fields) -> str | None:
    """Nobody asked for this field, so another program's object of that name is no error."""
    source = fields.get("source")
    return None if source is None or type(source) in (dict, list) else values.as_source(source)
