"""One prediction record for each message."""

from collections.abc import Callable
from typing import cast

import msgspec

from streamnb.engine.log.lessons import Served
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.output import Output
from streamnb.engine.quality.decisions import OTHER_CLASSES, is_audited, least_confidences
from streamnb.engine.records.dead_letters import UnusableError, stored_size
from streamnb.engine.records.decoding import Message
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.model.features import extract

# Under this size, a key and headers are not what makes a prediction too large for its topic.
_ORDINARY_ENVELOPE = 2_048


class Evidence(msgspec.Struct, gc=False):
    feature: str
    weight: float


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    label: str | None
    confidence: float
    probabilities: dict[str, float]
    model_version: int
    uncertain: bool
    model: str | None = None  # the name
    explanation: list[Evidence] | None = None
    audit: bool = False
    unfamiliar: bool = False


class Predictor:
    def __init__(
        self, settings: EngineSettings, size_limit: int, encode: Callable[[Prediction], bytes]
    ) -> None:
        self._encode = encode
        self._settings = settings
        self._size_limit = size_limit
        self._follow(settings.wanted)

    def serve(self, message: Message, state: ModelState, output: Output) -> Served:
        """Raises `UnusableError` if the prediction would not fit in its topic."""
        settings, model, version = self._settings, state.model, state.version
        # A message that carries its label is learnt next, so the state keeps its features.
        read = extract if message.label is None else state.features
        features = read(message.text, message.attributes, message.vector)
        answer = model.predict(features, settings.top_classes)
        label, confidence, probabilities = answer.label, answer.confidence, answer.probabilities
        if (thresholds := state.thresholds or settings.wanted) is not self._thresholds:
            self._follow(thresholds)
        warm = answer.classes > 1 and state.examples >= settings.warm_up
        guess = not (warm and answer.recognised)
        # Until the model is warm, everything is new to it.
        unfamiliar = warm and (answer.unfamiliar or guess)
        uncertain = (
            guess or unfamiliar or confidence < self._least.get(label, self._least_of_others)
        )
        share = thresholds.audit_share
        audit = share > 0 and not uncertain and is_audited(message.id, share)
        prediction = Prediction(
            message.id,
            label,
            confidence,
            probabilities,
            version,
            uncertain,
            settings.name,
            None,
            audit,
            unfamiliar,
        )
        if settings.explain:
            evidence = model.explain(features, settings.explain)
            prediction.explanation = [Evidence(*pair) for pair in evidence]
        key, value, headers = message.record.key, self._encode(prediction), message.headers
        if headers or (key and len(key) > _ORDINARY_ENVELOPE):
            self._check_room(message, value)
        output.predictions.append((key, value, headers))
        output.observations.append(
            (message.time, label if warm else None, confidence, answer.unseen)
        )
        output.uncertain += uncertain
        return Served(
            probabilities, answer.classes, version, uncertain, audit, share, guess, unfamiliar
        )

    def _follow(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        least = least_confidences(self._settings.min_confidence, thresholds)
        self._least_of_others = least.pop(OTHER_CLASSES)
        self._least = cast(dict[str | None, float], least)

    def _check_room(self, message: Message, value: bytes) -> None:
        envelope = stored_size(message.record.key, b"", message.headers)
        if envelope > _ORDINARY_ENVELOPE and envelope + len(value) > self._size_limit:
            raise UnusableError("record_too_large", "no room for the key and headers in output")
