"""A message as a person is shown it: its text, today's prediction, and the reasons."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import msgspec

from streamnb.engine.log.lessons import FIRST, Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.output import SizeLimits
from streamnb.engine.predicting.descriptions import Encode
from streamnb.engine.predicting.predictor import Predictor
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.web.review.known import Given
from streamnb.web.review.marks import is_worth_showing, marks

_EVIDENCE = 8
# A word is marked if it weighs at least this share of the weightiest.
_WORTH_MARKING = 0.15
_OF_AN_ANSWER = "label", "confidence", "probabilities", "uncertain", "unfamiliar", "explanation"


class Presenter:
    """Call with the model's lock held."""

    def __init__(self, settings: EngineSettings, encode: Encode | None = None) -> None:
        self._outputs, self._encode = settings.records.outputs, encode
        explaining = dataclasses.replace(settings, explain=settings.explain or _EVIDENCE)
        self._predictor = Predictor(explaining, SizeLimits().prediction, msgspec.json.encode)

    def for_review(
        self,
        seen: Seen,
        state: ModelState,
        asked: Mapping[str, Served],
        labels: Mapping[str, Given],
    ) -> dict[str, Any]:
        """The flags are as they were served, for they say why it needs a person."""
        shown, questions = self._prediction(seen, state), []
        answers = self._by_output(shown, seen.text)
        for output in filter(asked.__contains__, answers):
            question = answers[output] | _flags(asked[output])
            if (given := labels.get(output)) and given.by_teacher:
                question["teacher"] = {"label": given.label, "source": given.source}
            questions.append(question)
        shown |= {"text": seen.text, "time": seen.time, "questions": questions}
        shown["marks"] = answers[FIRST]["marks"] if FIRST in answers else []
        if served := seen.latest.get(FIRST):
            shown |= _flags(served)
        return shown | ({"features": seen.attributes} if seen.attributes else {})

    def explained(self, seen: Seen, state: ModelState) -> list[dict[str, Any]]:
        """An answer for each output."""
        return list(self._by_output(self._prediction(seen, state), seen.text).values())

    def _prediction(self, seen: Seen, state: ModelState) -> dict[str, Any]:
        encode = self._encode if state.spec.encoder else None
        # A copy, in which the predictor notes what it answers.
        prediction = self._predictor.answer(msgspec.structs.replace(seen), state, encode)
        shown: dict[str, Any] = msgspec.to_builtins(prediction)
        return shown

    def _by_output(self, prediction: dict[str, Any], text: str) -> dict[str, dict[str, Any]]:
        first = {name: prediction[name] for name in _OF_AN_ANSWER if name in prediction}
        answers = {}
        for output in self._outputs:
            answer = prediction["outputs"][output] if output else first
            evidence = [x for x in answer.get("explanation", ()) if is_worth_showing(x["feature"])]
            least = _WORTH_MARKING * max((each["weight"] for each in evidence), default=0)
            words = [each["feature"] for each in evidence if each["weight"] >= least]
            reasons = {"explanation": evidence, "marks": marks(text, words)}
            answers[output] = {"output": output} | answer | reasons
        return answers


def _flags(served: Served) -> dict[str, bool]:
    return {"uncertain": served.uncertain, "audit": served.audit, "unfamiliar": served.unfamiliar}
