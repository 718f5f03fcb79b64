"""Test-then-train with no broker: the service's own pipeline, fed one row at a time."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, repeat
from typing import NamedTuple

import msgspec

from streamnb.engine.join.learner import Encode, Learner
from streamnb.engine.join.seen_index import SeenIndex
from streamnb.engine.log.lessons import TEACHER_PREFIX, Label
from streamnb.engine.log.seen import Seen
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.pipeline import Codecs, Pipeline
from streamnb.engine.predicting.prediction import Prediction
from streamnb.engine.quality.certainty import NONE_OF_THESE, for_the_teacher
from streamnb.engine.records.decoding import Decoder, Message, Skip
from streamnb.engine.records.examples import Example, check_example
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.ledger import Ledger
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.specs import new_spec
from streamnb.model.settings import ModelSettings
from streamnb.wire import Record

_decode_prediction = msgspec.json.Decoder(Prediction).decode


class Trial(NamedTuple):
    example: Example
    record: bytes  # the prediction, as the service would send it
    predicted: str | None
    confidence: float
    probability: float  # of the row's own label, among all classes; 0 if it has none
    drift: bool  # the label handed over after this row showed that errors had risen
    refused: bool  # that label found no room under max_classes
    uncertain: bool
    is_labelled: bool  # its label, if it has one, goes to the model
    is_asked: bool = False  # it was put to the teacher


class _RowDecoder(Decoder):
    """A row's vector is already quantised, so it goes beside the record and not in it."""

    vector: bytes | None = None

    def message(self, record: Record, now: int) -> Message | Skip:
        message = super().message(record, now)
        if isinstance(message, Message):
            message.vector = self.vector
        return message


class OfflineService:
    """One worker that is its own learner, and stores nothing. Close it after use."""

    def __init__(
        self, settings: EngineSettings, model: ModelSettings, encode: Encode | None = None
    ) -> None:
        self._text_limit = settings.records.max_text_bytes
        records = RecordFormat(max_text_bytes=self._text_limit)
        settings = dataclasses.replace(settings, records=records)
        self._decoder = _RowDecoder(records)
        codecs = Codecs(self._decoder, msgspec.json.Encoder().encode)
        self._pipeline = Pipeline(settings, SizeLimits(), codecs)
        self._ledger, self._index, self._offset = Ledger(None), SeenIndex(None), 0
        state = ModelState(new_spec("offline", model), self._ledger, settings.quality_window)
        self.learner = Learner(state, self._index, settings, SizeLimits(), encode)

    def predict(self, example: Example) -> tuple[bytes, Prediction, float]:
        """The record that goes out, what it says, and its probability for the example's label."""
        check_example(example, self._text_limit)
        self._decoder.vector = example.vector
        output = self._hand_over(Example(example.id, example.text, example.attributes), False)
        [(_, record, _)], [seen] = output.predictions, output.seen
        prediction = _decode_prediction(record)
        assert isinstance(seen, Seen)
        self.last_seen = seen
        probabilities, state = prediction.probabilities, self.learner.state
        if example.label is not None and example.label not in probabilities:
            features = state.features(seen.text, seen.attributes, seen.vector)
            every = state.spec.settings.max_classes
            probabilities = state.model.predict(features, every).probabilities
        return record, prediction, probabilities.get(example.label or "", 0.0)

    def label(
        self, id: str, label: str, text: str | None = None, source: str | None = None
    ) -> Output:
        return self._hand_over(Example(id, text, label=label, source=source), True)

    def train(self, example: Example) -> None:
        """As a row of `streamnb train`."""
        self._offset += 1
        label = Label(example.id, example.label, "train", 0, 0, self._offset, example.text or "")
        label.attributes, label.vector = dict(example.attributes or {}) or None, example.vector
        with self.learner.joining([example.id], (), Output(), 0) as join:
            join.offer(label, None)

    def close(self) -> None:
        self._ledger.close()
        self._index.close()

    def _hand_over(self, value: Example, is_feedback: bool) -> Output:
        self._offset += 1
        record, output = Record("", 0, self._offset, 0, None, msgspec.json.encode(value)), Output()
        record.is_feedback = is_feedback
        self._pipeline.serve_and_learn([record], self.learner, output, 0)
        return output


def try_then_learn(
    examples: Iterable[Example], settings: EngineSettings, model: ModelSettings, delay: int = 0
) -> Iterator[Trial]:
    with closing(OfflineService(settings, model)) as service:
        yield from trials(service, examples, delay)


def trials(
    service: OfflineService,
    examples: Iterable[Example],
    delay: int = 0,
    *,
    review: bool = False,
    teacher: Iterable[str | None] = (),
) -> Iterator[Trial]:
    """Each label is handed over, as feedback, once `delay` more rows have been predicted.

    With `review`, only the labels of uncertain and audited predictions are. `teacher` gives an
    LLM's answer for each row that has one. Such a row teaches only that, and only if it is asked.
    """
    unanswered: deque[tuple[str, str | None, str | None]] = deque()
    for example, taught in zip(examples, chain(teacher, repeat(None)), strict=False):
        record, prediction, probability = service.predict(example)
        is_labelled = not taught and (not review or prediction.uncertain or prediction.audit)
        if is_asked := bool(taught and for_the_teacher(service.last_seen)):
            label = None if taught == NONE_OF_THESE else taught
            unanswered.append((example.id, label, f"{TEACHER_PREFIX}recorded"))
        else:
            unanswered.append((example.id, example.label if is_labelled else None, None))
        drift = refused = False
        if len(unanswered) > delay:
            id, label, source = unanswered.popleft()
            if label:
                learnt = service.label(id, label, source=source)
                drift, refused = bool(learnt.drift_events), bool(learnt.dead_letters)
        answer = prediction.label, prediction.confidence, probability
        yield Trial(
            example, record, *answer, drift, refused, prediction.uncertain, is_labelled, is_asked
        )
