"""Test-then-train with no broker: the service's own pipeline, fed one row at a time."""

import dataclasses
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, repeat
from typing import NamedTuple

import msgspec

from streamnb.engine.join.learner import Encode, Learner
from streamnb.engine.join.seen_index import SeenIndex
from streamnb.engine.log.lessons import FIRST, TEACHER_PREFIX, Answer, Label, Served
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
from streamnb.errors import StreamnbError
from streamnb.model.settings import ModelSettings
from streamnb.wire import Record

_decode_prediction = msgspec.json.Decoder(Prediction).decode


class Outcome(NamedTuple):
    """One output's answer to a row."""

    predicted: Answer | None
    confidence: float
    probability: float  # of the row's own label, among all classes; 0 if it has none
    uncertain: bool


class Trial(NamedTuple):
    example: Example
    record: bytes  # the prediction, as the service would send it
    outcomes: dict[str, Outcome]  # by output
    drifted: Collection[str]  # the outputs whose errors were found to have risen after this row
    refused: bool  # the labels handed over after this row found no room
    is_labelled: bool  # a label of its own, if it has any, goes to the model
    is_asked: bool  # it was put to the teacher

    @property
    def leading(self) -> Outcome:
        return next(iter(self.outcomes.values()))


class _RowDecoder(Decoder):
    """A row's vector is already quantised, so it and the tenant go beside the record."""

    row = Example("")

    def message(self, record: Record, now: int) -> Message | Skip:
        message = super().message(record, now)
        if isinstance(message, Message):
            message.vector, message.tenant = self.row.vector, self.row.tenant
        return message


class OfflineService:
    """One worker that is its own learner, and stores nothing. Close it after use."""

    def __init__(
        self, settings: EngineSettings, model: ModelSettings, encode: Encode | None = None
    ) -> None:
        self._text_limit = settings.records.max_text_bytes
        records = RecordFormat(
            max_text_bytes=self._text_limit,
            others=settings.records.others,
            has_first=settings.records.has_first,
            tenant_field=settings.records.tenant_field and "tenant",
        )
        self.outputs = records.outputs
        settings = dataclasses.replace(settings, records=records)
        self._decoder = _RowDecoder(records)
        codecs = Codecs(self._decoder, msgspec.json.Encoder().encode)
        self._pipeline = Pipeline(settings, SizeLimits(), codecs)
        self._ledger, self._index, self._offset = Ledger(None), SeenIndex(None), 0
        state = ModelState(new_spec("offline", model), self._ledger, settings.quality_window)
        self.learner = Learner(state, self._index, settings, SizeLimits(), encode)

    def predict(self, example: Example) -> tuple[bytes, Prediction]:
        """The record that goes out, and what it says."""
        check_example(example, self._text_limit)
        self._decoder.row = example
        output = self._hand_over(Example(example.id, example.text, example.attributes), False)
        if output.dead_letters:  # the row itself has been checked
            raise StreamnbError(f"the id {example.id!r} is another tenant's; give each its own ids")
        [(_, record, _)], [seen] = output.predictions, output.seen
        assert isinstance(seen, Seen)
        self.last_seen = seen
        return record, _decode_prediction(record)

    def served(self, output: str) -> Served:
        """For the last message."""
        served = (self.last_seen.others or {})[output] if output else self.last_seen.served
        assert served
        return served

    def outcome(self, output: str, label: Answer | None) -> Outcome:
        """For the last message, before it is learnt."""
        served, seen, state = self.served(output), self.last_seen, self.learner.state
        if isinstance(label, str) and label not in served.probabilities:
            features = state.features(seen.text, seen.attributes, seen.vector, seen.tenant)
            answer = state.outputs[output].model.predict(features, state.spec.settings.max_classes)
            probability = answer.probabilities.get(label, 0.0)
        else:
            probability = 0.0 if label is None else served.probability(label)
        return Outcome(served.answer, served.confidence, probability, served.uncertain)

    def label(self, id: str, label: str, text: str | None = None) -> Output:
        return self._hand_over(Example(id, text, label=label), True)

    def give(self, id: str, labels: Mapping[str, Answer | None], source: str | None) -> Output:
        """Feedback with a label for each of these outputs."""
        named = {output or "label": label for output, label in labels.items()}
        return self._hand_over(Example(id, source=source, outputs=named), True)

    def train(self, example: Example) -> None:
        """As a row of `streamnb train`."""
        self._offset += 1
        label = Label(example.id, example.label, "train", 0, 0, self._offset, example.text or "")
        label.attributes, label.vector = dict(example.attributes or {}) or None, example.vector
        label.tenant, label.outputs = example.tenant, example.outputs
        label.skips_first = example.label is None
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
    unanswered: deque[tuple[str, dict[str, Answer | None], str | None]] = deque()
    for example, taught in zip(examples, chain(teacher, repeat(None)), strict=False):
        record, _ = service.predict(example)
        labels = {FIRST: example.label} | (example.outputs or {})
        outcomes = {name: service.outcome(name, labels.get(name)) for name in service.outputs}
        wanted = [
            name
            for name, outcome in outcomes.items()
            if not taught and (not review or outcome.uncertain or service.served(name).audit)
        ]
        if is_asked := bool(taught and for_the_teacher(service.last_seen)):
            answer: dict[str, Answer | None] = {} if taught == NONE_OF_THESE else {FIRST: taught}
            unanswered.append((example.id, answer, f"{TEACHER_PREFIX}recorded"))
        else:
            given = {name: labels[name] for name in wanted if labels.get(name) is not None}
            unanswered.append((example.id, given, None))
        drifted: Collection[str] = ()
        refused = False
        if len(unanswered) > delay and (due := unanswered.popleft())[1]:
            learnt = service.give(*due)
            drifted, refused = +learnt.drift_events, bool(learnt.dead_letters)
        yield Trial(example, record, outcomes, drifted, refused, bool(wanted), is_asked)
