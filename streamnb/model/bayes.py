"""The model as the engine uses it: text and attributes in, probabilities out.

Its state depends only on the order of `learn`, `unlearn` and `fade` calls. It is not thread-safe.
"""

import math
import struct
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.model import eviction, steps
from streamnb.model.compiler import bind
from streamnb.model.counts import NAME_BYTES, new_counts, reindex
from streamnb.model.features import ATTRIBUTE, PIECE, WORD, encode, new_message, readable
from streamnb.model.scoring import new_scores
from streamnb.model.settings import ModelSettings

Attributes = Mapping[str, str] | None
Receipt = bytes

DEFAULT_ALPHA = {"textbook": 1.0, "adaptive": 0.2}
# A message's weight, and the log of all fading before it.
_RECEIPT = struct.Struct("<dd")
_SMALLEST_SCALE = 1e-100


class NaiveBayes:
    """Smoothed per-class counts, learnt and taken back one message at a time."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.alpha = DEFAULT_ALPHA[settings.model] if settings.alpha is None else settings.alpha
        self.evictions = 0
        adaptive = settings.model == "adaptive"
        self._counts = new_counts(settings.max_features, settings.max_classes, self.alpha, adaptive)
        self._message = new_message()
        self._scores = new_scores(settings.max_classes, adaptive)
        self._labels: list[str | None] = []
        self._places: dict[str, int] = {}
        self._log_fade = 0.0
        self._decay = 0.5 ** (1 / settings.half_life) if settings.half_life else None
        # What `_message` and `_scores` hold, for as long as the model stays as it is.
        self._text: str | None = None
        self._attributes: Attributes = None
        self._data = b""
        self._best = self._scores.best.data
        self._best_probabilities = self._scores.best_probabilities.data
        state = self._counts, self._message, self._scores
        self._read = bind(steps.read, *state, b"", 0)
        self._learn = bind(steps.learn, *state, b"", 0, False)

    def predict(
        self, text: str, features: Attributes, top: int
    ) -> tuple[dict[str, float], int, float]:
        """The `top` likeliest classes, the number of classes, and the share of unseen words."""
        classes = len(self._places)
        if top > classes:
            top = classes
        self._text, self._attributes = text, dict(features) if features else None
        self._data = data = encode(text, features)
        unseen = self._read(self._counts, self._message, self._scores, data, top)
        labels: list[Any] = self._labels
        best, probabilities = self._best, self._best_probabilities
        likeliest = {}
        for i in range(top):
            likeliest[labels[best[i]]] = probabilities[i]
        return likeliest, classes, unseen

    def accepts(self, label: str) -> bool:
        return label in self._places or len(self._places) < self.settings.max_classes

    def learn(self, text: str, features: Attributes, label: str) -> Receipt:
        if text is not self._text or (features or None) != self._attributes:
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
            self.fade(self._decay)
        return receipt

    def unlearn(self, text: str, features: Attributes, label: str, receipt: Receipt) -> None:
        place = self._places[label]
        weight, log_fade = _RECEIPT.unpack(receipt)
        self.predict(text, features, 0)
        self._text = None
        left = math.exp(self._log_fade - log_fade)
        steps.unlearn(self._counts, self._message, place, weight, left)
        of_class = self._counts.classes[place]
        if not of_class["examples"]:
            if of_class["cells"]:
                eviction.compact(self._counts)
            of_class["prior"] = of_class["total"] = 0.0
            self._labels[self._places.pop(label)] = None

    def fade(self, factor: float) -> None:
        self._text = None
        self._log_fade += math.log(factor)
        head = self._counts.head[0]
        head["scale"] *= factor
        if head["scale"] < _SMALLEST_SCALE:
            self._counts.cells["count"][: head["cells"]] *= head["scale"]
            self._counts.classes["prior"] *= head["scale"]
            head["scale"] = 1.0
            eviction.compact(self._counts)

    def explain(self, text: str, features: Attributes, count: int) -> list[tuple[str, float]]:
        likeliest, _, _ = self.predict(text, features, 2)
        if len(likeliest) < 2:
            return []
        first, second = (self._places[label] for label in likeliest)
        weights = []
        for feature in self._message.found[: self._message.tally[0]["size"]]:
            if feature["row"] >= 0 and feature["kind"] not in (PIECE, ATTRIBUTE):
                shares = self._shares(feature["row"])
                name = readable(self._data[feature["start"] : feature["end"]])
                weights.append((name, math.log(shares[first] / shares[second])))
        return sorted((pair for pair in weights if pair[1] > 0), key=lambda pair: -pair[1])[:count]

    def telling_words(self, count: int) -> dict[str, list[tuple[str, float]]]:
        notes = self._counts.notes[: self._counts.head[0]["rows"]]
        words: dict[str, list[tuple[str, float]]] = {label: [] for label in self._places}
        for row in np.flatnonzero(notes["kind"] == WORD):
            shares = self._shares(row)
            name = readable(notes[row]["name"][: min(NAME_BYTES, notes[row]["length"])].tobytes())
            label = self._labels[int(shares.argmax())]
            if label is not None:
                words[label].append((name, float(shares.max())))
        return {k: sorted(v, key=lambda pair: -pair[1])[:count] for k, v in words.items()}

    def _shares(self, row: int) -> NDArray[np.float64]:
        head, entry = self._counts.head[0], self._counts.rows[row]
        cells = self._counts.cells[entry["start"] : entry["start"] + entry["size"]]
        alpha = max(self.alpha, 1e-9)
        counts = np.full(len(self._labels), alpha)
        counts[cells["label"]] += cells["count"] * head["scale"]
        totals = self._counts.classes["total"][: len(counts)] * head["scale"]
        return np.asarray(counts / (totals + alpha * self.feature_count))

    @property
    def examples(self) -> dict[str, int]:
        """Each class, and how many messages are now learnt as it."""
        examples = self._counts.classes["examples"].tolist()
        return {label: examples[place] for label, place in sorted(self._places.items())}

    @property
    def priors(self) -> dict[str, float]:
        weights = self._counts.classes["prior"].tolist()
        total = sum(weights) or 1.0
        return {label: weights[place] / total for label, place in sorted(self._places.items())}

    @property
    def feature_count(self) -> int:
        return int(self._counts.head[0]["known"][:ATTRIBUTE].sum())

    def snapshot(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        counts, head = self._counts, self._counts.head[0]
        meta = {
            "labels": list(self._labels),
            "log_fade": self._log_fade,
            "evictions": self.evictions,
        }
        arrays = {
            "head": counts.head,
            "rows": counts.rows[: head["rows"]],
            "notes": counts.notes[: head["rows"]],
            "cells": counts.cells[: head["cells"]],
            "classes": counts.classes,
            "mix": self._scores.mix,
        }
        return meta, {name: array.view(np.uint8).copy() for name, array in arrays.items()}

    @classmethod
    def restore(
        cls, settings: ModelSettings, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> Self:
        model = cls(settings)
        for name, array in arrays.items():
            target = getattr(model._scores if name == "mix" else model._counts, name)
            target.view(np.uint8)[: len(array)] = array
        reindex(model._counts, 0)
        model._labels = list(meta["labels"])
        model._places = {label: i for i, label in enumerate(model._labels) if label is not None}
        model._log_fade, model.evictions = meta["log_fade"], meta["evictions"]
        return model

    def _add_class(self, label: str) -> int:
        if not self.accepts(label):
            raise ValueError(f"no room for class {label!r}: raise max_classes")
        if None not in self._labels:
            self._labels.append(None)
        place = self._labels.index(None)
        self._labels[place], self._places[label] = label, place
        self._counts.head[0]["classes"] = len(self._labels)
        by_name = [self._places[name] for name in sorted(self._places)]
        self._counts.classes["rank"][by_name] = np.arange(len(by_name))
        return place
