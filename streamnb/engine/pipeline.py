"""Decode, predict, join, learn: records and the time in, records out.

Both entry points stop early once the output is full, and return how many records they took.
"""

from typing import NamedTuple

import msgspec

from streamnb.engine.join.forwarding import Forwarder
from streamnb.engine.join.join import Join
from streamnb.engine.join.learner import Encode, Learner
from streamnb.engine.log.lessons import Label
from streamnb.engine.output import FULL_LOAD, Output, SizeLimits
from streamnb.engine.predicting.batch import Asked, PredictionBatch
from streamnb.engine.predicting.encoding_ahead import encoding_ahead
from streamnb.engine.predicting.predictor import EncodePrediction, Predictor
from streamnb.engine.records.dead_letters import Original, UnusableError
from streamnb.engine.records.decoding import Decoder, Message, Skip
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.steps import Steps
from streamnb.wire import Record

# What one record holds: None for a tombstone.
_Item = Message | Label | Skip | UnusableError | None

# So many records go through each stage before the next. More would not stay in the CPU's cache.
_RECORDS_A_STAGE = 256
_NO_ROOM = UnusableError(
    "record_too_large", "its prediction, key and headers do not fit in the predictions topic"
)


class Codecs(NamedTuple):
    decoder: Decoder
    encode_prediction: EncodePrediction


class Pipeline:
    def __init__(
        self, settings: EngineSettings, limits: SizeLimits, codecs: Codecs | None = None
    ) -> None:
        codecs = codecs or Codecs(
            Decoder(settings.records, decides=bool(settings.decisions_topic)), msgspec.json.encode
        )
        self._settings, self._limits = settings, limits
        self._decoder = codecs.decoder
        self._odd_lengths: set[int] = set()  # of vectors, that have been warned of
        self._predictor = Predictor(settings, limits.prediction, codecs.encode_prediction)

    def serve(
        self,
        records: list[Record],
        state: ModelState,
        output: Output,
        now: int,
        encode: Encode | None = None,
    ) -> int:
        """Predict messages on a worker that is not the learner, and hand them over."""
        items = self._decode(records, state, output, now)
        with encoding_ahead(encode) as ahead:
            batch = PredictionBatch(self._predictor, state, Steps(), output, ahead)
            return self._take(records, items, batch, Forwarder(state, self._limits, output))

    def serve_and_learn(
        self, records: list[Record], learner: Learner, output: Output, now: int
    ) -> int:
        """Take messages and feedback, in order."""
        state = learner.state
        items = self._decode(records, state, output, now)
        with (
            encoding_ahead(learner.encode) as ahead,
            learner.joining(*_labelled_and_not(items), output, now, ahead) as join,
        ):
            steps, text_for = join.log.steps, join.text_to_encode
            batch = PredictionBatch(self._predictor, state, steps, output, ahead, text_for)
            return self._take(records, items, batch, join)

    def _take(
        self,
        records: list[Record],
        items: list[_Item],
        batch: PredictionBatch,
        to: Join | Forwarder,
    ) -> int:
        taken, output = 0, to.output
        while taken < len(items) and not output.is_full:
            some = items[taken : taken + _RECORDS_A_STAGE]
            prepared = [batch.prepare(item) if type(item) is Message else item for item in some]
            batch.encode_ahead(prepared)
            for item in prepared:
                if output.load >= FULL_LOAD:
                    break
                record = records[taken]
                taken += 1
                if type(item) is Label:
                    to.offer(item, record)
                elif type(item) is not Asked:
                    self._pass_over(record, item, output)
                elif not batch.serve(item):
                    self._pass_over(record, _NO_ROOM, output)
                elif item.label:
                    to.offer(item.label, record)
                else:
                    to.note(item.seen, record)
            batch.publish()
        return taken

    def _decode(
        self, records: list[Record], state: ModelState, output: Output, now: int
    ) -> list[_Item]:
        """One item for each record. It changes nothing, as the last may be left for next time."""
        items: list[_Item] = []
        decoder = self._decoder
        for record in records:
            if record.value is None:
                items.append(None)
            else:
                try:
                    read = decoder.feedback if record.is_feedback else decoder.message
                    items.append(read(record, now))
                except UnusableError as error:
                    # A copy, as the error's traceback and causes hold all that was parsed.
                    items.append(UnusableError(error.reason, error.detail))
        if self._settings.records.vector_field and (dimensions := state.model.dimensions):
            vectors = (item.vector for item in items if isinstance(item, Message | Label))
            for length in set(map(len, filter(None, vectors))) - self._odd_lengths - {dimensions}:
                self._odd_lengths.add(length)
                output.warnings.append(
                    f"a vector has {length} numbers, and the model's have {dimensions}, so such "
                    "vectors are not used; mend the producer, or retract the other length's labels"
                )
        output.renames = state.spec.renames
        output.warnings += decoder.take_warnings()
        return items

    def _pass_over(self, record: Record, item: object, output: Output) -> None:
        if isinstance(item, UnusableError):
            output.reject(Original.of(record, self._limits.dead_letter), item.reason, item.detail)
            if record.is_feedback:
                output.feedback["invalid"] += 1
        elif item is Skip.FILTERED:
            output.skipped += 1
        elif item is None and not (record.is_feedback and self._decoder.is_shared):
            output.tombstones += 1


def _labelled_and_not(items: list[_Item]) -> tuple[list[str], list[Message]]:
    """The ids that come with a label, and the messages that have none."""
    labelled: list[str] = []
    unlabelled: list[Message] = []
    for item in items:
        if type(item) is Message and item.label is None and item.outputs is None:
            unlabelled.append(item)
        elif type(item) is Message or type(item) is Label:
            labelled.append(item.id)
    return labelled, unlabelled
