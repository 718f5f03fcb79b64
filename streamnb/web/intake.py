"""Messages and feedback from requests, taken through the same decoder and pipeline as Kafka's."""

import dataclasses
import re
import secrets
import time
from typing import Any, NamedTuple, cast

import msgspec

from streamnb.engine.join.class_names import ClassNames
from streamnb.engine.join.refusals import ERASED
from streamnb.engine.log.lessons import Label
from streamnb.engine.log.seen import Entry, ForwardedLabel, Seen
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.pipeline import Codecs, Pipeline
from streamnb.engine.predicting.prediction import Prediction
from streamnb.engine.records.dead_letters import Original, Reason, UnusableError
from streamnb.engine.records.decoding import Decoder, Message
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import FieldPath
from streamnb.engine.records.unpacking import SchemaReaders, Unpacker
from streamnb.engine.records.values import mend_json
from streamnb.engine.state.model_state import ModelState
from streamnb.service.settings import Settings
from streamnb.web.errors import ApiError
from streamnb.web.live.model import Serving
from streamnb.wire import Record

_STATUSES: dict[Reason, int] = {
    "invalid_utf8": 400,
    "invalid_json": 400,
    "too_deep": 400,
    "erased": 410,
    "record_too_large": 413,
    "text_too_large": 413,
}
# These settings say where things are in Kafka's records, and have no bearing on a request.
_ADVICE_FOR_TOPICS = re.compile(r"; see --(envelope|message-format|\w+-field).*")
_ADVICE_FOR_REQUESTS: dict[Reason, str] = {
    "missing_text": '; send "text" or "features"',
    "missing_label": '; send "label", which is null to take one back',
}

_encode = msgspec.json.Encoder().encode


class Predicted(NamedTuple):
    predictions: list[bytes]
    entries: list[Entry]  # what the learner must have before the predictions are given out


class _RefusingOutput(Output):
    """A request has a caller to tell, so it fails where a record would be dead-lettered."""

    def reject(self, original: Original, reason: Reason, detail: str) -> None:
        raise _refusal(UnusableError(reason, detail), original.offset)


class _OwnPathsUnpacker(Unpacker):
    """Fills a message's standard fields from the workers' paths, where leaving them would mislead.

    A message that lost its tenant would escape `erase --tenant`. And beside outputs that are found
    under their own paths, the first must be found under its.
    """

    def __init__(self, standard: RecordFormat, given: RecordFormat) -> None:
        super().__init__(standard, SchemaReaders())
        paths = {"tenant": given.tenant_field, "label": given.label_field if given.others else None}
        self._paths = {name: FieldPath(path) for name, path in paths.items() if path}

    def fields(self, record: Record, is_feedback: bool) -> dict[str, Any]:
        fields = super().fields(record, is_feedback)
        for name, path in self._paths.items():
            if (found := path.find(fields)) not in (None, ""):
                fields[name] = found
        return fields


class _RequestDecoder(Decoder):
    """Reads the standard fields, and their contents as the workers read theirs.

    Outputs, copied fields and the tenant are also found under their own paths.
    """

    def __init__(self, given: RecordFormat) -> None:
        standard = RecordFormat(
            max_text_bytes=given.max_text_bytes,
            fold_label_case=given.fold_label_case,
            text_format=given.text_format,
            source_field=given.source_field and "source",
            author_field=given.author_field and "author",
            vector_field=given.vector_field and "vector",
            tenant_field=given.tenant_field and "tenant",
            others=given.others,
            has_first=given.has_first,
            copy_fields=given.copy_fields,
        )
        # Whether there is a decisions topic is for the learner to say, whatever `serve` was told.
        super().__init__(standard, decides=True)
        self._unpacker = _OwnPathsUnpacker(standard, given)
        self._of_labels = Decoder(
            dataclasses.replace(
                standard, label_field=given.label_field, tenant_field=given.tenant_field
            )
        )

    def message(self, record: Record, now: int) -> Message:
        """With no filter and no envelope, the decoder skips no message."""
        message = cast(Message, super().message(record, now))
        if _has_outputs(record) and (label := self.label(record)):
            message.label = cast(str | None, label.label)
            given = (label.outputs or {}).items()
            message.outputs = {name: each for name, each in given if each is not None} or None
        return message

    def label(self, record: Record) -> Label | None:
        """None if every label that it has is a null that means "not given"."""
        label = self._of_labels.feedback(record, record.timestamp)
        return label if isinstance(label, Label) else None


class Intake:
    """Call `records` from one thread only, and the others with the model's lock held.

    In an `ApiError` from here, `index` is the offset of the record at fault.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.engine
        self._decoder = _RequestDecoder(settings.record_format)
        # The decoder names a record that has no id after its topic, and no caller can guess this.
        self._topic = f"http-{secrets.token_hex(8)}"
        codecs = Codecs(self._decoder, self._encode_prediction)
        self._pipeline = Pipeline(self._settings, SizeLimits(), codecs)
        self._last_time = self._next_offset = 0

    def records(self, values: list[bytes]) -> list[Record]:
        """Times never fall and offsets always rise, so of two labels the later one stands.

        Offsets start from the clock's microseconds, which keeps that true across a restart.
        """
        microseconds = time.time_ns() // 1000
        now = self._last_time = max(self._last_time, microseconds // 1000)
        first = max(self._next_offset, microseconds)
        self._next_offset = first + len(values)
        topic = self._topic
        return [Record(topic, 0, at, now, None, value) for at, value in enumerate(values, first)]

    def predict(self, records: list[Record], serving: Serving, labeller: str | None) -> Predicted:
        state, output = serving.state, _RefusingOutput()
        while records:
            now, output.load = records[0].timestamp, 0
            records = records[self._pipeline.serve(records, state, output, now, serving.encode) :]
        entries: list[Entry] = []
        names: dict[str, ClassNames] = {}
        for entry in output.seen:
            if type(entry) is ForwardedLabel:
                if entry.label.id.startswith(self._topic):
                    detail = "a message with a label needs an id; or send it to /v1/feedback"
                    raise ApiError(422, "missing_id", detail, entry.label.offset)
                entries.append(self._forwarded(entry.label, state, names, labeller))
            elif type(entry) is Seen and not entry.id.startswith(self._topic):
                entries.append(entry)
        return Predicted([value for _, value, _ in output.predictions], entries)

    def feedback(
        self, records: list[Record], state: ModelState, labeller: str | None
    ) -> list[ForwardedLabel]:
        labels = []
        names: dict[str, ClassNames] = {}
        for record in records:
            try:
                label = self._decoder.label(record)
            except UnusableError as error:
                raise _refusal(error, record.offset) from None
            if label:
                labels.append(self._forwarded(label, state, names, labeller))
        return labels

    def message(self, record: Record) -> Seen:
        try:
            found = self._decoder.message(record, record.timestamp)
        except UnusableError as error:
            raise _refusal(error, record.offset) from None
        return Seen("", 0, found.text, None, found.attributes, found.vector, tenant=found.tenant)

    def _forwarded(
        self, label: Label, state: ModelState, names: dict[str, ClassNames], labeller: str | None
    ) -> ForwardedLabel:
        """Refuses now what the learner would dead-letter later, as far as that is known.

        `names` is kept for a request, by output, as making one goes through all its classes.
        """
        try:
            if state.is_erased(label.id):
                raise UnusableError("erased", ERASED)
            for output, answer in label.answers.items():
                if answer is not None:
                    if output not in names:
                        names[output] = ClassNames(state, self._settings, output)
                    names[output].resolve(answer)
        except UnusableError as error:
            raise _refusal(error, label.offset) from None
        label.source = labeller or label.source
        if label.source in state.spec.blocked_sources:
            detail = "this source's labels are blocked; see `streamnb retract --undo`"
            raise ApiError(422, "blocked_source", detail, label.offset)
        return ForwardedLabel(label)

    def _encode_prediction(self, prediction: Prediction) -> bytes:
        if prediction.id.startswith(self._topic):  # nobody can label it, so it is not audited
            prediction.id, prediction.audit = cast(str, None), False
            for other in (prediction.outputs or {}).values():
                other.audit = False
        return _encode(prediction)


def _has_outputs(record: Record) -> bool:
    """Whether it gives labels in the standard shape. The first test is only for speed."""
    value = record.value or b""
    return b'"outputs"' in value and bool(msgspec.json.decode(mend_json(value)).get("outputs"))


def _refusal(error: UnusableError, offset: int) -> ApiError:
    detail = _ADVICE_FOR_TOPICS.sub(_ADVICE_FOR_REQUESTS.get(error.reason, ""), error.detail)
    return ApiError(_STATUSES.get(error.reason, 422), error.reason, detail, offset)
