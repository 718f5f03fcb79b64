"""Rows as the records that a service reads."""

from collections.abc import Callable
from typing import Any

import msgspec

from streamnb.cli.files.reader import Row
from streamnb.engine.dead_letters import UnusableError
from streamnb.engine.decoding import Decoder
from streamnb.engine.settings import KAFKA_KEY, RecordFormat
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from streamnb.wire import Record


def message_value(row: Row, shape: RecordFormat) -> bytes:
    """A message in the standard fields, and also in those that the settings name.

    The field settings name the file's columns, and the service may run with them or without.
    """
    if shape.message_format == "text":
        return (row.text or "").encode()
    record = _standard_fields(row)
    for path in shape.text_fields[1:]:  # the first holds the joined text
        record.pop(path, None)
    named = {shape.text_fields[0]: row.text, shape.label_field: row.label}
    if shape.id_field != KAFKA_KEY:
        named[shape.id_field] = row.id
    named |= {path: row.features.get(path) for path in shape.feature_fields}
    for path, value in named.items():
        _put(record, path, value)
    return msgspec.json.encode(record)


def feedback_value(message_id: str, label: str | None, source: str | None) -> bytes:
    """A null label takes the standing one back."""
    record = {"id": message_id, "label": label}
    return msgspec.json.encode(record | {"source": source} if source else record)


def row_check(settings: Settings) -> Callable[[Row], None]:
    """A function that refuses any row that the service would dead-letter."""
    decoder = Decoder(RecordFormat(max_text_bytes=settings.max_text_bytes))

    def check(row: Row) -> None:
        value = msgspec.json.encode(_standard_fields(row))
        _decode(decoder.message, value)
        if row.source and row.label:
            _decode(decoder.feedback, value)

    return check


def check_feedback(value: bytes) -> None:
    _decode(Decoder(RecordFormat()).feedback, value)


def _decode(decode: Callable[[Record, int], object], value: bytes) -> None:
    try:
        decode(Record("", 0, 0, 0, None, value), 0)
    except UnusableError as error:
        raise StreamnbError(f"{error.reason.replace('_', ' ')}: {error.detail}") from None


def _standard_fields(row: Row) -> dict[str, Any]:
    fields = {
        "id": row.id,
        "text": row.text,
        "features": dict(row.features) or None,
        "label": row.label,
        "source": row.source,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _put(record: dict[str, Any], path: str, value: str | None) -> None:
    *parents, last = path.split(".")
    for parent in parents:
        if not isinstance(record.get(parent), dict):
            if value is None:
                return
            record[parent] = {}
        record = record[parent]
    if value is None:
        record.pop(last, None)
    else:
        record[last] = value
