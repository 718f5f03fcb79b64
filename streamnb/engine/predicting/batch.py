"""The predictions of one batch: prepared together, listed as steps, and written together."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import attrgetter

import msgspec

from streamnb.engine.log.lessons import Label, Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.output import ENCODING_LOAD, FULL_LOAD, Output
from streamnb.engine.predicting.descriptions import Encode
from streamnb.engine.predicting.encoding_ahead import EncodingAhead
from streamnb.engine.predicting.prediction import Prediction
from streamnb.engine.predicting.predictor import Predictor
from streamnb.engine.records.dead_letters import stored_size
from streamnb.engine.records.decoding import Message
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.steps import Steps
from streamnb.model.features import Features, extract

# Under this size, a key and headers are not what makes a prediction too large for its topic.
_ORDINARY_BYTES = 2_048

_NO_PROBABILITIES: dict[str, float] = {}  # shared, as a prediction's are replaced and not changed
_key, _headers = attrgetter("message.record.key"), attrgetter("message.headers")
_prediction, _uncertain = attrgetter("prediction"), attrgetter("prediction.uncertain")


class Asked(msgspec.Struct, gc=False):
    """A message on its way to a prediction."""

    message: Message
    seen: Seen
    features: Features
    label: Label | None  # the labels that it carries
    may_be_large: bool
    prediction: Prediction | None = None
    encoded: bytes | None = None  # the prediction, if its size had to be known


class PredictionBatch:
    def __init__(
        self,
        predictor: Predictor,
        state: ModelState,
        steps: Steps,
        output: Output,
        encode: EncodingAhead | None,
        text_for: Callable[[Label], str | None] = attrgetter("text"),
    ) -> None:
        """`text_for` gives the text that some feedback will have encoded, if any."""
        self._predictor, self._state, self._steps, self._output = predictor, state, steps, output
        self._encode, self._text_for = encode, text_for
        self._asked: list[Asked] = []

    def prepare(self, message: Message) -> Asked:
        """It changes no state, so the message may yet be left for the next batch."""
        predictor, key, headers = self._predictor, message.record.key, message.headers
        if self._encode:
            message.vector = None  # a row may bring one that is not the encoder's
        seen = Seen(
            message.id,
            message.time,
            message.text,
            Served(_NO_PROBABILITIES, 0, 0) if predictor.first else None,
            message.attributes,
            message.vector,
            message.author,
            message.tenant,
            message.envelope,
        )
        size = stored_size(key, b"", headers) if headers else len(key or b"")
        return Asked(
            message,
            seen,
            extract(message.text, message.attributes, message.vector, message.tenant),
            None if message.label is None and message.outputs is None else message.as_label(seen),
            size > _ORDINARY_BYTES or predictor.has_others,
        )

    def encode_ahead(self, items: Sequence[object]) -> None:
        """Start on the texts that are likely to need a vector, as far as the output has room."""

        def texts() -> Iterator[str | None]:
            for item in items:
                if type(item) is Label:
                    yield self._text_for(item)
                elif type(item) is Asked and self._needs_vector(item):
                    yield item.seen.text

        if self._encode and len(items) > 1:
            room = max(0, FULL_LOAD - self._output.load) // ENCODING_LOAD
            self._encode.start(islice(filter(None, texts()), room))

    def serve(self, asked: Asked) -> bool:
        """List its prediction. False if that would not fit in its topic."""
        message, state, served = asked.message, self._state, asked.seen.served
        self._output.load += len(message.record.value or b"")
        if self._encode:
            self._add_vector(asked, self._encode)
        if served:
            served.version = state.version
        if asked.label:  # it is learnt next
            state.keep_features(message.text, message.attributes, asked.features)
        if not asked.may_be_large:
            self._steps.of_models.append((self._predict, asked))
        elif not self._predict_if_it_fits(asked):
            return False
        self._asked.append(asked)
        return True

    def publish(self) -> None:
        """Put the predictions so far in the output."""
        self._steps.run()
        asked, output = self._asked, self._output
        encode = self._predictor.encode
        values = [each.encoded or encode(_prediction(each)) for each in asked]
        output.predictions += zip(map(_key, asked), values, map(_headers, asked), strict=True)
        output.uncertain += sum(map(_uncertain, asked))
        asked.clear()

    def _predict(self, asked: Asked) -> None:
        predictor, seen = self._predictor, asked.seen
        asked.prediction = predictor.fill_in(seen, asked.features, self._state, self._encode)
        first = predictor.leading
        self._output.observations.append((seen.time, first.label, first.confidence, first.unseen))

    def _predict_if_it_fits(self, asked: Asked) -> bool:
        self._steps.run()
        self._predict(asked)
        if asked.label:
            asked.label.others = asked.seen.others
        value = asked.encoded = self._predictor.encode(_prediction(asked))
        if not (fits := self._predictor.has_room(_key(asked), value, _headers(asked))):
            self._output.observations.pop()
        return fits

    def _needs_vector(self, asked: Asked) -> bool:
        """A message that carries its label needs one to be learnt, whatever its prediction does."""
        self._steps.run()
        return bool(asked.label) or self._predictor.needs_vector(asked.features, self._state)

    def _add_vector(self, asked: Asked, encode: Encode) -> None:
        if self._needs_vector(asked):
            vector = asked.message.vector = asked.seen.vector = encode(asked.seen.text)
            asked.features = msgspec.structs.replace(asked.features, vector=vector)
            if asked.label:
                asked.label.vector = vector
            self._output.load += ENCODING_LOAD
