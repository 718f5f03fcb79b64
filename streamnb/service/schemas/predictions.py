"""Predictions in Avro, under a registered schema."""

import io
import struct
from typing import Any

import fastavro
import msgspec

from streamnb.engine.predicting.prediction import Prediction
from streamnb.service.schemas.registry import Registry

_EVIDENCE = {
    "type": "record",
    "name": "Evidence",
    "fields": [{"name": "feature", "type": "string"}, {"name": "weight", "type": "double"}],
}
_PROBABILITIES = {"type": "map", "values": "double"}
_OUTPUT = {
    "type": "record",
    "name": "OutputPrediction",
    "fields": [
        {"name": "labels", "type": ["null", {"type": "array", "items": "string"}], "default": None},
        {"name": "label", "type": ["null", "string"], "default": None},
        {"name": "confidence", "type": ["null", "double"], "default": None},
        {"name": "probabilities", "type": _PROBABILITIES},
        {"name": "uncertain", "type": "boolean"},
        {
            "name": "explanation",
            "type": ["null", {"type": "array", "items": "Evidence"}],
            "default": None,
        },
        {"name": "audit", "type": "boolean", "default": False},
        {"name": "unfamiliar", "type": "boolean", "default": False},
    ],
}
_COPIED = {"type": "map", "values": ["null", "boolean", "long", "double", "string"]}
# Registries check a new version against the last, so a field that is added needs a default.
PREDICTION_SCHEMA: dict[str, Any] = {
    "type": "record",
    "name": "Prediction",
    "namespace": "streamnb",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "label", "type": ["null", "string"], "default": None},
        {"name": "confidence", "type": "double"},
        {"name": "probabilities", "type": _PROBABILITIES},
        {"name": "model_version", "type": "long"},
        {"name": "uncertain", "type": "boolean"},
        {"name": "audit", "type": "boolean", "default": False},
        {"name": "model", "type": ["null", "string"], "default": None},
        {
            "name": "explanation",
            "type": ["null", {"type": "array", "items": _EVIDENCE}],
            "default": None,
        },
        {"name": "unfamiliar", "type": "boolean", "default": False},
        {"name": "tenant", "type": ["null", "string"], "default": None},
        {"name": "outputs", "type": ["null", {"type": "map", "values": _OUTPUT}], "default": None},
        {"name": "fields", "type": ["null", _COPIED], "default": None},
        {"name": "revised", "type": "boolean", "default": False},
    ],
}

_PARSED_SCHEMA = fastavro.parse_schema(PREDICTION_SCHEMA)
_NULL, _NOT_NULL = b"\0", b"\2"  # which branch of a union follows
_SMALL_LONGS = [bytes([2 * number]) for number in range(64)]
_double, _two_booleans = struct.Struct("<d").pack, struct.Struct("??").pack


class AvroPredictions:
    def __init__(self, registry: Registry, topic: str) -> None:
        self._registry, self._subject = registry, f"{topic}-value"
        self._frame = b""

    def register(self) -> bytes:
        """Asks the registry only until it has answered once."""
        self._frame = self._frame or self._registry.register(self._subject, PREDICTION_SCHEMA)
        return self._frame

    def encode(self, prediction: Prediction) -> bytes:
        return self.register() + avro_prediction(prediction)


def avro_prediction(prediction: Prediction) -> bytes:
    """The bytes that fastavro would write, which takes it about as long as predicting does."""
    if prediction.outputs is not None or prediction.fields is not None or prediction.revised:
        return _by_fastavro(prediction)
    probabilities, explanation = prediction.probabilities, prediction.explanation
    parts = [
        _string(prediction.id),
        _NULL if prediction.label is None else _NOT_NULL + _string(prediction.label),
        _double(prediction.confidence),
        _block([_string(label) + _double(share) for label, share in probabilities.items()]),
        _long(prediction.model_version),
        _two_booleans(prediction.uncertain, prediction.audit),
        _NULL if prediction.model is None else _NOT_NULL + _string(prediction.model),
        _NULL if explanation is None else _NOT_NULL,
    ]
    if explanation is not None:
        parts.append(_block([_string(each.feature) + _double(each.weight) for each in explanation]))
    parts.append(b"\1" if prediction.unfamiliar else b"\0")
    parts.append(_NULL if prediction.tenant is None else _NOT_NULL + _string(prediction.tenant))
    return b"".join(parts) + b"\0\0\0"  # no outputs, no fields, and not revised


def _by_fastavro(prediction: Prediction) -> bytes:
    record, written = msgspec.to_builtins(prediction), io.BytesIO()
    if prediction.fields:
        record["fields"] = {path: _copied(value) for path, value in prediction.fields.items()}
    fastavro.schemaless_writer(written, _PARSED_SCHEMA, record)
    return written.getvalue()


def _copied(value: object) -> object:
    """A list, an object or a number that is too long for Avro is written as JSON text."""
    is_too_long = isinstance(value, int) and not -(2**63) <= value < 2**63
    is_scalar = not (is_too_long or isinstance(value, list | dict))
    return value if is_scalar else msgspec.json.encode(value).decode()


def _string(text: str) -> bytes:
    data = text.encode()
    return (_SMALL_LONGS[len(data)] if len(data) < 64 else _long(len(data))) + data


def _block(items: list[bytes]) -> bytes:
    """An array or a map: a count, the items, and a count of zero to end them."""
    return b"".join([_long(len(items)), *items, b"\0"]) if items else b"\0"


def _long(number: int) -> bytes:
    """For a number that is not negative: doubled, then seven bits to a byte."""
    if number < 64:
        return _SMALL_LONGS[number]
    number, data = 2 * number, bytearray()
    while number > 0x7F:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    data.append(number)
    return bytes(data)
