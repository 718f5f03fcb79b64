"""The model as the engine uses it: text and attributes in, probabilities out.

Its state depends only on the order of `learn`, `unlearn` and `fade` calls. It is not thread-safe.
"""

import math
import struct
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import StreamnbError
from streamnb.model import columns, eviction, explanation, steps
from streamnb.model.compiler import bind
from streamnb.model.counts import feature_count, new_counts
from streamnb.model.explanation import Weighted
from streamnb.model.features import encode, new_message
from streamnb.model.mixing import reset_mix
from streamnb.model.scoring import new_scores
from streamnb.model.settings import ModelSettings

Attributes = Mapping[str, str] | None
Receipt = bytes

DEFAULT_ALPHA = {"textbook": 1.0, "adaptive": 0.5}
SNAPSHOT_FORMAT = 1
# A message's weight, and the log of all the fading before it. This is a stored format.
_RECEIPT = struct.Struct("<dd")
UNIT_RECEIPT = _RECEIPT.pack(1.0, 0.0)


class NaiveBayes:
    """Smoothed per-class counts, learnt and taken back one message at a time."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.alpha = DEFAULT_ALPHA[settings.model] if settings.alpha is None else settings.alpha
        self.evictions = 0
        adaptive = settings.model == "adaptive"
        features, classes = settings.max_features, settings.max_classes
        try:
            self._counts = new_counts(features, classes, self.alpha, adaptive)
        except MemoryError:
            raise StreamnbError(
                f"there is no memory for a model of {features:,} features; give it more, "
                "which a `streamnb rebuild` with a lower --max-features needs too"
            ) from None
        self._message = new_message()
        self._scores = new_scores(settings.max_classes)
        reset_mix(self._scores)
        self._labels: list[Any] = []  # by place; None where a class has gone
        self._places: dict[str, int] = {}
        self._log_fade = 0.0
        self._decay = 0.5 ** (1 / settings.half_life) if settings.half_life else None
        # The message that `_message` and `_scores` hold. Any change to the model forgets it.
        self._text: str | None = None
        self._attributes: Attributes = None
        self._data = b""
        self._best = self._scores.best.data
        self._best_probabilities: Any = self._scores.best_probabilities.data
        state = self._counts, self._message, self._scores
        self._read = bind(steps.read, *state, b"", 0)
        self._learn = bind(steps.learn, *state, b"", 0, False)

    def warm_up(self) -> None:
        """Compile now what is otherwise compiled on first use, and would stall a service then."""
        spare = NaiveBayes(ModelSettings(max_features=2, max_classes=2))
        spare.learn("a", None, "a")
        receipt = spare.learn("b", None, "b")
        spare.explain("b", None, 1)
        spare.unlearn("b", None, "b", receipt)
        spare.restore(spare.settings, *spare.snapshot())

    def predict(
        self, text: str, features: Attributes, top: int
    ) -> tuple[dict[str, float], int, float]:
        """The `top` likeliest classes, the number of classes, and the share of unseen words."""
        classes = len(self._places)
        if top > classes:
            top = classes
        self._data = data = encode(text, features)
        self._text, self._attributes = text, dict(features) if features else None
        unseen = self._read(self._counts, self._message, self._scores, data, top)
        labels, best, probabilities = self._labels, self._best, self._best_probabilities
        likeliest = {}
        for i in range(top):
            likeliest[labels[best[i]]] = probabilities[i]
        return likeliest, classes, unseen

    def knows(self, label: str) -> bool:
        return label in self._places

    def accepts(self, label: str) -> bool:
        """False for a new class past `max_classes`."""
        return label in self._places or len(self._places) < self.settings.max_classes

    def learn(self, text: str, features: Attributes, label: str) -> Receipt:
        """Count one message. The receipt is all that `unlearn` needs besides the message."""
        if text != self._text or (features or None) != self._attributes:
            self.predict(text, features, 0)
        place = self._places.get(label)
        if place is None:
            place = self._add_class(label)
        weight = self._learn(self._counts, self._message, self._scores, self._data, place, False)
        if weight == steps.NO_ROOM:
            self.evictions += eviction.evict(self._counts)
            self.predict(text, features, 0)
            weight = self._learn(self._counts, self._message, self._scores, self._data, place, True)
        self._text = None
        receipt = _RECEIPT.pack(weight, self._log_fade)
        if self._decay:
            self._scale(self._decay)
        return receipt

    def unlearn(self, text: str, features: Attributes, label: str, receipt: Receipt) -> None:
        """Subtract what is left of a message. A class goes with its last example."""
        place = self._places.get(label)
        if place is None:
            raise StreamnbError(f"nothing is learnt as {label!r}: take back only what was learnt")
        weight, log_fade = _RECEIPT.unpack(receipt)
        self.predict(text, features, 0)
        self._text = None
        steps.unlearn(
            self._counts, self._message, place, weight, math.exp(self._log_fade - log_fade)
        )
        of_class = self._counts.classes[place]
        if not of_class["examples"]:
            if of_class["cells"]:
                eviction.compact(self._counts)
            of_class["prior"] = of_class["total"] = 0.0
            self._labels[self._places.pop(label)] = None

    def fade(self, factor: float) -> None:
        """After a break: scale all counts by `factor`, and fit the term weights afresh.

        A model of over 10,000 messages fades further, or its past would still outweigh the new
        labels: at a factor of 0.01 what remains is worth 100 messages, whatever there was.
        """
        if not 0 < factor <= 1:
            raise StreamnbError(f"cannot fade by {factor}: give a factor above 0 and at most 1")
        if factor < 1:
            self._text = None
            messages = self._counts.classes["prior"].sum() * self._counts.head[0]["scale"]
            self._scale(factor ** (math.log10(max(messages, 10_000)) / 2 - 1))
            reset_mix(self._scores)

    def explain(self, text: str, features: Attributes, count: int) -> Weighted:
        """The words and attributes that add most to the answer's log-odds over the runner-up."""
        if self.predict(text, features, 2)[1] < 2:
            return []
        self._text = None
        margins = np.zeros(self._message.tally[0]["size"])
        explanation.weigh_features(self._counts, self._message, self._scores, margins)
        return explanation.strongest(self._message, self._data, margins, count)

    def telling_words(self, count: int) -> dict[str, Weighted]:
        """For each class, the words that most set it apart, with their smoothed probabilities."""
        words = explanation.telling_words(self._counts, self.alpha, count)
        return {label: words[place] for label, place in sorted(self._places.items())}

    @property
    def examples(self) -> dict[str, int]:
        """Each class, and how many messages are now learnt as it."""
        examples = self._counts.classes["examples"][: len(self._labels)].tolist()
        return {label: examples[place] for label, place in sorted(self._places.items())}

    @property
    def priors(self) -> dict[str, float]:
        """Each class's share of the examples, after fading."""
        weights = self._counts.classes["prior"][: len(self._labels)]
        if not weights.any():
            weights = np.sign(self._counts.classes["examples"])
        total = float(weights.sum())
        return {name: float(weights[place]) / total for name, place in sorted(self._places.items())}

    @property
    def feature_count(self) -> int:
        return feature_count(self._counts)

    def snapshot(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """JSON-able facts and copies of the arrays, from which `restore` carries on exactly."""
        meta = {
            "format": SNAPSHOT_FORMAT,
            "labels": list(self._labels),
            "log_fade": self._log_fade,
            "evictions": self.evictions,
        }
        mix = {f"mix_{name}": self._scores.mix[0][name].copy() for name in ("weights", "curvature")}
        return meta, columns.to_columns(self._counts) | mix

    @classmethod
    def restore(
        cls, settings: ModelSettings, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> Self:
        if meta["format"] > SNAPSHOT_FORMAT:
            raise StreamnbError("this model was saved by a newer streamnb: upgrade to read it")
        model = cls(settings)
        columns.fill_from_columns(model._counts, arrays)
        for name in ("weights", "curvature"):
            model._scores.mix[0][name] = arrays[f"mix_{name}"]
        model._labels = list(meta["labels"])
        model._places = {label: i for i, label in enumerate(model._labels) if label is not None}
        model._log_fade, model.evictions = meta["log_fade"], meta["evictions"]
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return NaiveBayes.restore, (self.settings, *self.snapshot())

    def _add_class(self, label: str) -> int:
        if not self.accepts(label):
            limit = self.settings.max_classes
            raise StreamnbError(f"{label!r} would be class {limit + 1}: raise max_classes")
        if None not in self._labels:
            self._labels.append(None)
        place = self._labels.index(None)
        self._labels[place], self._places[label] = label, place
        self._counts.head[0]["classes"] = len(self._labels)
        by_name = [self._places[name] for name in sorted(self._places)]
        self._counts.classes["rank"][by_name] = np.arange(len(by_name))
        return place

    def _scale(self, factor: float) -> None:
        self._log_fade += math.log(factor)
        eviction.scale_down(self._counts, factor)
