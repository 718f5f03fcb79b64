"""A message's prediction, with an answer from each output."""

from collections.abc import Callable

import msgspec

from streamnb.engine.log.lessons import FIRST, Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.predicting.descriptions import Encode
from streamnb.engine.predicting.prediction import Prediction
from streamnb.engine.predicting.question import Question
from streamnb.engine.records.dead_letters import stored_size
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.model.features import Features
from streamnb.wire import Headers

EncodePrediction = Callable[[Prediction], bytes]


class Predictor:
    def __init__(self, settings: EngineSettings, size_limit: int, encode: EncodePrediction) -> None:
        self.encode = encode
        self._name, self._explains, self._size_limit = settings.name, settings.explain, size_limit
        # A certain prediction is then learnt, so its vector would only be put off to the learner.
        self._learns_all = bool(settings.assume_right_after_ms)
        questions = {output: Question(output, settings) for output in settings.records.outputs}
        self.leading = next(iter(questions.values()))
        self.first = questions.pop(FIRST, None)
        self._others, self.has_others = list(questions.values()), bool(questions)

    def answer(self, seen: Seen, state: ModelState, encode: Encode | None) -> Prediction:
        """For one message, at once. It notes in `seen` what is served, and any new vector."""
        features = state.features(seen.text, seen.attributes, seen.vector, seen.tenant)
        if encode and seen.vector is None and self.needs_vector(features, state):
            seen.vector = encode(seen.text)
            features = msgspec.structs.replace(features, vector=seen.vector)
        seen.served = Served({}, 0, state.version) if self.first else None
        return self.fill_in(seen, features, state, encode)

    def fill_in(
        self, seen: Seen, features: Features, state: ModelState, encode: Encode | None
    ) -> Prediction:
        """`seen.served` must be blank but for its version. `encode` is for the descriptions."""
        if (first := self.first) and (served := seen.served):
            answer = first.ask(served, state, features, seen.id, encode)
            prediction = Prediction(
                seen.id,
                answer.label,
                answer.confidence,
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

    def needs_vector(self, features: Features, state: ModelState) -> bool:
        """Encoding costs hundreds of times what counting does, so it is kept for the hard cases."""
        questions = filter(None, [self.first, *self._others])
        return self._learns_all or not all(
            question.is_plain(state, features) for question in questions
        )

    def _ask_others(
        self, prediction: Prediction, features: Features, state: ModelState, encode: Encode | None
    ) -> dict[str, Served]:
        others, prediction.outputs = {}, {}
        for question in self._others:
            served = others[question.output] = Served({}, 0, state.version)
            question.ask(served, state, features, prediction.id, encode)
            prediction.outputs[question.output] = question.shown(served, state, features)
        if not self.first:  # with tags alone, the top of the prediction speaks for them
            prediction.uncertain = any(served.uncertain for served in others.values())
            prediction.audit = any(served.audit for served in others.values())
        return others

    def has_room(self, key: bytes | None, value: bytes, headers: Headers | None) -> bool:
        return stored_size(key, value, headers) <= self._size_limit
