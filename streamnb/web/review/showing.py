"""A message as a person is shown it: its text, today's prediction, and the reasons."""

import dataclasses
from typing import Any

import msgspec

from streamnb.engine.log.seen import Seen
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.predicting.predictor import Predictor
from streamnb.engine.records.decoding import Message
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.web.review.marks import marks
from streamnb.wire import Record

_EVIDENCE = 8
# A word is marked if it weighs at least this share of the weightiest.
_WORTH_MARKING = 0.15
_NO_RECORD = Record("", 0, 0, 0, None, None)


class Presenter:
    """Call with the model's lock held."""

    def __init__(self, settings: EngineSettings) -> None:
        explaining = dataclasses.replace(settings, explain=settings.explain or _EVIDENCE)
        self._predictor = Predictor(explaining, SizeLimits().prediction, msgspec.json.encode)

    def for_review(self, seen: Seen, state: ModelState) -> dict[str, Any]:
        """The flags are as they were served, for they say why it needs a person."""
        message = Message(_NO_RECORD, seen.id, seen.time, seen.text, seen.attributes, None)
        message.vector = seen.vector
        shown = self.explained(message, state) | {"id": seen.id, "time": seen.time}
        if seen.served:
            shown |= {"uncertain": seen.served.uncertain, "audit": seen.served.audit}
            shown["unfamiliar"] = seen.served.unfamiliar
        return shown

    def explained(self, message: Message, state: ModelState) -> dict[str, Any]:
        output = Output()
        self._predictor.serve(message, state, output)
        shown: dict[str, Any] = msgspec.json.decode(output.predictions[0][1])
        evidence = shown["explanation"]
        least = _WORTH_MARKING * max((each["weight"] for each in evidence), default=0)
        words = [each["feature"] for each in evidence if each["weight"] >= least]
        shown |= {"id": None, "audit": False, "text": message.text}
        shown["marks"] = marks(message.text, words)
        return shown | ({"features": message.attributes} if message.attributes else {})
