"""What the field settings make of one object, whether it came in a record or is a file's row."""

from collections.abc import Callable
from typing import Any

import msgspec

from streamnb.engine.log.lessons import Answer, Attributes
from streamnb.engine.records import values
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.examples import Example
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import KEY, FieldPath
from streamnb.engine.records.text import read_texts

Fields = dict[str, Any]

_ABSENT: Any = object()
# In a changed row, this stands for a label that the change left as it was.
UNCHANGED: Any = object()


class FieldReader:
    """Every method but `flatten` takes flattened fields, and may raise `UnusableError`."""

    def __init__(self, form: RecordFormat) -> None:
        self.form = form
        paths = (FieldPath(path) for _, path in form.paths)
        self.nested_paths = [path for path in paths if not path.is_name]
        self._surely_short = form.max_text_bytes // 4
        optional: list[tuple[str, str | None, Callable[[Any], object]]] = [
            ("source", form.source_field, values.as_source),
            ("author", form.author_field, values.as_author),
            ("vector", form.vector_field, values.as_vector),
            ("tenant", form.tenant_field, values.as_tenant),
        ]
        self._optional = [(name, path, as_value) for name, path, as_value in optional if path]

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
        example = Example(given or "", text, attributes)
        label = fields.get(form.label_field)
        if label is not None and label is not UNCHANGED and form.has_first:
            example.label = values.as_label(label, form.label_field)
        for name, path, as_value in self._optional:
            setattr(example, name, as_value(fields.get(path)))
        if form.others:
            example.outputs = self._other_labels(fields)
        return example

    def copied(self, fields: Fields) -> str:
        """The fields to copy, as a JSON object."""
        found = {path: fields[path] for path in self.form.copy_fields if path in fields}
        json = msgspec.json.encode(found, enc_hook=str)
        if len(json) > values.MAX_COPIED_BYTES:
            detail = f"the copied fields are over {values.MAX_COPIED_BYTES} bytes; see --copy-field"
            raise UnusableError("record_too_large", detail)
        return json.decode()

    def answer(self, output: str, value: object) -> Answer | None:
        """None if the value gives no label. An empty list of tags does give one."""
        if value is None or value is UNCHANGED or (type(value) is str and not value.strip()):
            return None
        if self.form.outputs[output]:
            return values.as_tags(value, output)
        return values.as_label(value, self.form.path_of(output)) or None

    def _other_labels(self, fields: Fields) -> dict[str, Answer | None] | None:
        standard = fields["outputs"] if type(fields.get("outputs")) is dict else {}
        given = ((path, fields.get(path, standard.get(path))) for path, _ in self.form.others)
        found = ((path, self.answer(path, value)) for path, value in given)
        return {path: answer for path, answer in found if answer is not None} or None


def standard_source(fields: Fields) -> str | None:
    """Nobody asked for this field, so another program's object of that name is no error."""
    source = fields.get("source")
    return None if source is None or type(source) in (dict, list) else values.as_source(source)
