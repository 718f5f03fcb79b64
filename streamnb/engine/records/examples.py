"""A file's row: held to the same limits as a record, and laid out as one."""

from typing import Any

import msgspec

from streamnb.engine.log.lessons import Answer, Attributes
from streamnb.engine.records import values
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import KEY, FieldPath
from streamnb.errors import StreamnbError


class Example(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    text: str | None = None
    attributes: Attributes = msgspec.field(default=None, name="features")
    label: str | None = None
    source: str | None = None
    author: str | None = None
    vector: bytes | None = None
    tenant: str | None = None
    outputs: dict[str, Answer | None] | None = None  # the labels for outputs but the first
    copied: dict[str, Any] | None = None  # the values of --copy-field, by path


def check_example(example: Example, max_text_bytes: int) -> None:
    """Raise `StreamnbError` if a service would dead-letter it."""
    try:
        attributes = values.as_attributes(dict(example.attributes or {}))
        if example.text is None and attributes is None and example.vector is None:
            raise UnusableError("missing_text", "no text and no features; see --text-field")
        values.as_id(example.id)
        values.within_limit(example.text or "", max_text_bytes)
        values.as_label(example.label)
        values.as_author(example.author)
        values.as_tenant(example.tenant)
        if example.label or example.outputs:
            values.as_source(example.source)
    except UnusableError as error:
        raise StreamnbError(str(error)) from None


def example_fields(example: Example, form: RecordFormat) -> dict[str, Any]:
    """A message in the standard fields, and also in those that the settings name.

    The field settings name a file's columns too, and the reader may run with them or without.
    """
    fields: dict[str, Any] = msgspec.to_builtins(example)
    fields.pop("vector", None)
    for path, value in fields.pop("copied", {}).items():
        put(fields, path, value)
    # Avro's writer reads a tuple as the name of a type and a value.
    others = {
        name: list(answer) if type(answer) is tuple else answer
        for name, answer in fields.pop("outputs", {}).items()
    }
    if unnamed := {name: each for name, each in others.items() if name not in form.outputs}:
        fields["outputs"] = unnamed
    for path in form.text_fields[1:]:  # the first holds the joined text
        fields.pop(path, None)
    named: dict[str | None, object] = {
        form.text_fields[0]: example.text,
        form.label_field: example.label,
        form.id_field: example.id,
        form.source_field: example.source,
        form.author_field: example.author,
        form.tenant_field: example.tenant,
        form.vector_field: example.vector and memoryview(example.vector).cast("b").tolist(),
    }
    named |= {path: others.get(path) for path, _ in form.others}
    named |= {path: (example.attributes or {}).get(path) for path in form.feature_fields}
    for name, value in named.items():
        if name and name != KEY:
            put(fields, name, value)
    return fields


def put(fields: dict[str, Any], path: str, value: object) -> None:
    """Put a value where the path finds it. An expression finds the field that has its name."""
    *parents, last = FieldPath(path).steps
    for parent in parents:
        if not isinstance(fields.get(parent), dict):
            if value is None:
                return
            fields[parent] = {}
        fields = fields[parent]
    if value is None:
        fields.pop(last, None)
    else:
        fields[last] = value
