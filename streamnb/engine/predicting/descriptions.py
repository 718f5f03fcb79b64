"""What `--describe` says of the classes, and the answers that an encoder gets from it.

A message is likelier to be of a class the closer its vector is to that of the class's description.
That is all there is to go on at first, and it counts for less with each label.
"""

from collections.abc import Callable
from heapq import nlargest
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from streamnb.engine.join.class_names import ClassNames
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.model.features import Features
from streamnb.model.naive_bayes import Answer

# From a text to its vector, under the spec's encoder.
Encode = Callable[[str], bytes | None]

# With this many labels for the average class, descriptions count for nothing.
FADED_AFTER = 20
# A cosine that is greater by this makes a class e times as likely.
_TEMPERATURE = 0.05


def described_classes(
    state: ModelState, settings: EngineSettings, output: str
) -> dict[str, str | None]:
    """Every class that an output has or is meant to have, by today's name, with its description.

    A description that names no output is for those that have its class, or else for the first.
    """
    form = settings.records
    names = {each: ClassNames(state, settings, each) for each in form.outputs}

    def classes_of(output: str) -> set[str]:
        known = *settings.of(output).classes, *state.outputs[output].model.class_names
        return set(filter(None, map(names[output].class_of, known)))

    classes = {each: classes_of(each) for each in form.outputs}
    found: dict[str, str | None] = dict.fromkeys(classes[output])
    for given, description in settings.descriptions.items():
        named, name = form.split_output(given)
        owners = [x for x in classes if name == given and names[x].class_of(name) in classes[x]]
        if output in (owners or [named]) and (label := names[output].class_of(name)):
            found[label] = description
    return dict(sorted(found.items()))


class Descriptions:
    """For one output of classes."""

    def __init__(self, output: str, settings: EngineSettings) -> None:
        self._output, self._settings = output, settings
        self._made_for: object = None
        self._texts: dict[str, str] = {}  # by class
        self._vectors: dict[tuple[object, str], NDArray[np.float64]] = {}
        self._matrix: NDArray[np.float64] | None = None

    def improve(
        self, answer: Answer, state: ModelState, features: Features, encode: Encode
    ) -> bool:
        """Puts the blend in the place of the model's own answer. False if there is none."""
        if not (features.vector and (weight := self._weight(state))):
            return False
        blended = self._blended(state, features, encode, weight)
        likeliest = nlargest(self._settings.top_classes, blended.items(), itemgetter(1))
        answer.probabilities, answer.classes = dict(likeliest), len(blended)
        answer.label, answer.confidence = likeliest[0]
        return True

    def _weight(self, state: ModelState) -> float:
        """From 1 with no labels, down to 0. It is 0 too if none of the classes is described."""
        own = state.outputs[self._output]
        if (made_for := (state.spec, tuple(own.model.class_names))) != self._made_for:
            classes = described_classes(state, self._settings, self._output)
            # A class that has no description is described by its name.
            texts = {name: (text or name).replace("_", " ") for name, text in classes.items()}
            self._texts = texts if any(classes.values()) and len(classes) > 1 else {}
            self._made_for, self._matrix = made_for, None
        return max(0.0, 1 - own.examples / FADED_AFTER / len(self._texts)) if self._texts else 0.0

    def _blended(
        self, state: ModelState, features: Features, encode: Encode, weight: float
    ) -> dict[str, float]:
        vector, model = features.vector or b"", state.outputs[self._output].model
        learnt = model.predict(features, state.spec.settings.max_classes).probabilities
        if self._matrix is None:
            for key in {(state.spec.encoder, x) for x in self._texts.values()} - set(self._vectors):
                self._vectors[key] = _unit(encode(key[1]) or bytes(len(vector)))
            rows = [self._vectors[state.spec.encoder, text] for text in self._texts.values()]
            self._matrix = np.array(rows)
        described = _shares(np.exp(self._matrix @ _unit(vector) / _TEMPERATURE))
        is_known = np.array([name in learnt for name in self._texts])
        # Classes with no label yet keep what the descriptions give them. The others share the rest,
        # by a geometric mean in which the descriptions never have more than half the say.
        shares = np.where(is_known, 0.0, weight * described)
        by_model = np.array([learnt.get(name, 0.0) for name in self._texts]) + 1e-9
        mean = is_known * by_model ** (1 - weight / 2) * described ** (weight / 2)
        shares = _shares(shares + (1 - shares.sum()) * _shares(mean))
        return dict(zip(self._texts, shares.tolist(), strict=True))


def _unit(vector: bytes) -> NDArray[np.float64]:
    numbers = np.frombuffer(vector, np.int8).astype(np.float64)
    return numbers / (float(np.linalg.norm(numbers)) or 1.0)


def _shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    return amounts / (float(amounts.sum()) or 1.0)
