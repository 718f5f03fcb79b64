"""Predictions in Avro, under a registered schema."""

import struct
from typing import Any

from streamnb.engine.predicting.prediction import Prediction
from streamnb.service.schemas.registry import Registry

_EVIDENCE = {
    "type": "record",
    "name": "Evidence",
    "fields": [{"name": "feature", "type": "string"}, {"name": "weight", "type": "double"}],
}
# Registries check a new version against the last, so a field that is added needs a default.
PREDICTION_SCHEMA: dict[str, Any] = {
    "type": "record",
    "name": "Prediction",
    "namespace": "streamnb",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "label", "type": ["null", "string"], "default": None},
        {"name": "confidence", "type": "double"},
        {"name": "probabilities", "type": {"type": "map", "values": "double"}},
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
    ],
}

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
    return b"".join(parts)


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
