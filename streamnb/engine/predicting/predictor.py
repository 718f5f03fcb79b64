"""One prediction record for each message, with an answer from each output."""

from collections.abc import Callable

import msgspec

from streamnb.engine.log.lessons import FIRST, Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.output import Output
from streamnb.engine.predicting.descriptions import Encode
from streamnb.engine.predicting.prediction import Prediction
from streamnb.engine.predicting.question import Question
from streamnb.engine.records.dead_letters import UnusableError, stored_size
from streamnb.engine.records.decoding import Message
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.model.features import Features, extract

# Under this size, a key and headers are not what makes a prediction too large for its topic.
_ORDINARY_ENVELOPE = 2_048

EncodePrediction = Callable[[Prediction], bytes]


class Predictor:
    def __init__(self, settings: EngineSettings, size_limit: int, encode: EncodePrediction) -> None:
        self.encode = encode
        self._name, self._explains, self._size_limit = settings.name, settings.explain, size_limit
        questions = {output: Question(output, settings) for output in settings.records.outputs}
        self._leading = next(iter(questions.values()))
        self._first = questions.pop(FIRST, None)
        self._others = list(questions.values())

    def serve(
        self, message: Message, state: ModelState, output: Output, encode: Encode | None = None
    ) -> Seen:
        """Raises `UnusableError` if the prediction would not fit in its topic."""
        seen = Seen(
            message.id,
            message.time,
            message.text,
            None,
            message.attributes,
            message.vector,
            message.author,
            message.tenant,
            message.envelope,
        )
        # A message that carries its label is learnt next, so the state keeps its features.
        read = extract if message.label is None else state.features
        features = read(message.text, message.attributes, message.vector, message.tenant)
        prediction = self.answer(seen, features, state, encode)
        key, value, headers = message.record.key, self.encode(prediction), message.headers
        if headers or seen.others or (key and len(key) > _ORDINARY_ENVELOPE):
            self._check_room(message, value)
        output.predictions.append((key, value, headers))
        leading = self._leading
        output.observations.append((seen.time, leading.label, leading.confidence, leading.unseen))
        output.uncertain += prediction.uncertain
        return seen

    def answer(
        self, seen: Seen, features: Features, state: ModelState, encode: Encode | None
    ) -> Prediction:
        """Also notes in `seen` what is served. `encode` is for the descriptions."""
        if first := self._first:
            served = seen.served = first.ask(state, features, seen.id, encode)
            prediction = Prediction(
                seen.id,
                next(iter(served.probabilities), None),
                first.confidence,
                served.probabilities,
                served.version,
                served.uncertain,
                self._name,
                first.explain(state, features) if self._explains else None,
                served.audit,
                served.unfamiliar,
                seen.tenant,
            )
        else:
            prediction = Prediction(seen.id, None, 0.0, {}, state.version, False, self._name)
            prediction.tenant = seen.tenant
        if self._others:
            seen.others = self._ask_others(prediction, features, state, encode)
        if seen.envelope and seen.envelope.fields:
            prediction.fields = msgspec.json.decode(seen.envelope.fields)
        return prediction

    def _ask_others(
        self, prediction: Prediction, features: Features, state: ModelState, encode: Encode | None
    ) -> dict[str, Served]:
        others, prediction.outputs = {}, {}
        for question in self._others:
            served = others[question.output] = question.ask(state, features, prediction.id, encode)
            prediction.outputs[question.output] = question.shown(served, state, features)
        if not self._first:  # with tags alone, the top of the prediction speaks for them
            prediction.uncertain = any(served.uncertain for served in others.values())
            prediction.audit = any(served.audit for served in others.values())
        return others

    def _check_room(self, message: Message, value: bytes) -> None:
        envelope = stored_size(message.record.key, b"", message.headers)
        is_ours = envelope <= _ORDINARY_ENVELOPE and not self._others
        if not is_ours and envelope + len(value) > self._size_limit:
            raise UnusableError("record_too_large", "no room for the key and headers in output")
