"""One output's answer to a message, and whether it is certain."""

from copy import copy
from typing import Any

from streamnb.engine.log.lessons import Served
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.predicting.descriptions import Descriptions, Encode
from streamnb.engine.predicting.prediction import Evidence, OutputPrediction
from streamnb.engine.quality.certainty import OTHER_CLASSES, is_audited, least_confidences
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.model.features import Features
from streamnb.model.scoring.scores import SURE

# Once a teacher has answered, a class needs this many labels to be certain. A teacher sees only
# uncertain messages, so a class that looked sure after one or two labels might never get more.
_WARM_UP_OF_A_CLASS = 5
# Counts alone pass many more off-topic messages for familiar than a vector does, so a message goes
# without one only if it is far more familiar than any cut asks.
_PLAINLY_FAMILIAR = 0.6


class Question:
    """After `ask`, the attributes say more about that answer."""

    label: str | None = None  # the likeliest class; None during warm-up
    confidence = unseen = 0.0

    def __init__(self, output: str, settings: EngineSettings) -> None:
        self.output, self.is_tags = output, settings.records.outputs[output]
        self._settings = settings.of(output)
        self._follow(self._settings.wanted)
        is_described = settings.descriptions and not self.is_tags
        self._descriptions = Descriptions(output, settings) if is_described else None

    def ask(
        self, served: Served, state: ModelState, features: Features, id: str, encode: Encode | None
    ) -> Any:
        """Fills in `served`, and returns the model's answer."""
        settings = self._settings
        own = state.output(self.output, self.is_tags) if self.output else state.first
        answer: Any = own.model.predict(features, settings.top_classes)
        if (thresholds := state.thresholds.get(self.output, settings.wanted)) is not self._logged:
            self._follow(thresholds)
        warm = own.examples >= settings.warm_up and answer.classes > (0 if self.is_tags else 1)
        if self.is_tags:
            served.tags, served.tags_confidence = tuple(sorted(answer.labels)), answer.confidence
            named = (self._least[tag] for tag in answer.labels if tag in self._least)
            least = max(named, default=self._least_of_others)
        else:
            self.label, self.unseen = answer.label if warm else None, answer.unseen
            least = self._least.get(answer.label, self._least_of_others)
            if own.scoreboard.agreement and answer.label:
                examples = own.model.examples[answer.label]
                served.guess = examples < min(_WARM_UP_OF_A_CLASS, settings.warm_up)
        if not (warm and answer.recognised):
            # Until the model is warm, everything is new to it.
            served.guess, served.unfamiliar = True, warm
        elif answer.unfamiliar:
            served.unfamiliar = True
        if served.guess or served.unfamiliar or answer.confidence < least:
            served.uncertain = True
            # Descriptions only help a model that is at a loss, and never make an answer certain.
            is_at_a_loss = served.guess or served.unfamiliar or answer.confidence < 0.5
            if self._descriptions and encode and is_at_a_loss:
                served.guess |= self._descriptions.improve(answer, state, features, encode)
        if share := thresholds.audit_share:
            served.audit_share, served.audit = share, not served.uncertain and is_audited(id, share)
        served.probabilities, served.classes = answer.probabilities, answer.classes
        self.confidence = answer.confidence
        return answer

    def is_plain(self, state: ModelState, features: Features) -> bool:
        """Whether the counts alone leave so little doubt that a vector would seldom matter."""
        if self.is_tags:
            return False
        # On a copy, as `ask` leaves its last answer in the attributes.
        answer = copy(self).ask(served := Served({}, 0, 0), state, features, "", None)
        is_sure = not served.uncertain and answer.confidence >= SURE
        return is_sure and bool(answer.familiarity >= _PLAINLY_FAMILIAR)

    def explain(self, state: ModelState, features: Features) -> list[Evidence] | None:
        if not self._settings.explain or self.is_tags:
            return None
        model: Any = state.outputs[self.output].model
        return [Evidence(*pair) for pair in model.explain(features, self._settings.explain)]

    def shown(self, served: Served, state: ModelState, features: Features) -> OutputPrediction:
        shown = OutputPrediction(
            probabilities=served.probabilities,
            uncertain=served.uncertain,
            explanation=self.explain(state, features),
            audit=served.audit,
            unfamiliar=served.unfamiliar,
        )
        if served.tags is None:
            shown.label, shown.confidence = served.label, served.confidence
        else:
            shown.labels = [tag for tag in served.probabilities if tag in served.tags]
        return shown

    def _follow(self, thresholds: Thresholds) -> None:
        self._logged = thresholds
        least = least_confidences(self._settings.min_confidence, thresholds)
        self._least_of_others = least.pop(OTHER_CLASSES)
        self._least = least
