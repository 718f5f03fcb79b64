"""Decode, predict, join, learn: records and the time in, records out.

Both entry points stop early once the output is full, and return how many records they took.
"""

from typing import NamedTuple

import msgspec

from streamnb.engine.join.learner import Encode, Learner
from streamnb.engine.join.refusals import ERASED, refuse
from streamnb.engine.log.lessons import Label
from streamnb.engine.log.seen import ForwardedLabel, Seen
from streamnb.engine.output import ENCODING_LOAD, FULL_LOAD, Output, SizeLimits
from streamnb.engine.predicting.encoding_ahead import encoding_ahead
from streamnb.engine.predicting.predictor import EncodePrediction, Predictor
from streamnb.engine.records.dead_letters import Original, UnusableError
from streamnb.engine.records.decoding import Decoder, Message, Skip
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.wire import Record

# What one record holds: None for a tombstone.
_Item = Message | Label | Skip | UnusableError | None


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
        items, taken = self._decode(records, state, output, now), 0
        with encoding_ahead(items, encode, output) as vector_of:
            for item in items:
                if output.load >= FULL_LOAD:
                    break
                if type(item) is not Message:
                    self._pass_over(records[taken], item, output)
                elif seen := self._predict(item, state, output, vector_of):
                    self._hand_over(item, seen, state, output)
                taken += 1
        return taken

    def serve_and_learn(
        self, records: list[Record], learner: Learner, output: Output, now: int
    ) -> int:
        """Take messages and feedback, in order."""
        state, taken = learner.state, 0
        items = self._decode(records, state, output, now)
        with (
            encoding_ahead(items, learner.encode, output) as vector_of,
            learner.joining(*_labelled_and_not(items), output, now) as join,
        ):
            for item in items:
                if output.load >= FULL_LOAD:
                    break
                if type(item) is Message:
                    if (seen := self._predict(item, state, output, vector_of)) is None:
                        pass
                    elif item.label is None and item.outputs is None:
                        join.note(seen, item.record)
                    else:
                        join.offer(item.as_label(seen), item.record)
                elif type(item) is Label:
                    join.offer(item, records[taken])
                else:
                    self._pass_over(records[taken], item, output)
                taken += 1
        return taken

    def _hand_over(self, message: Message, seen: Seen, state: ModelState, output: Output) -> None:
        is_erased = state.is_erased(message.id)
        if message.label is None and message.outputs is None:
            if not is_erased:
                output.seen.append(seen)
            return
        forwarded = ForwardedLabel(message.as_label(seen))
        if is_erased or message.outputs or not state.model.knows(message.label or ""):
            forwarded.original = Original.of(message.record, self._limits.stored_original)
        if is_erased and forwarded.original:
            refuse(forwarded.label, forwarded.original, "erased", ERASED, output)
        else:
            output.seen.append(forwarded)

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

    def _predict(
        self, message: Message, state: ModelState, output: Output, encode: Encode | None
    ) -> Seen | None:
        output.load += len(message.record.value or b"")
        if encode:
            message.vector = encode(message.text)
            output.load += ENCODING_LOAD
        try:
            return self._predictor.serve(message, state, output, encode)
        except UnusableError as error:
            self._pass_over(message.record, error, output)
            return None

    def _pass_over(self, record: Record, item: _Item, output: Output) -> None:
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
