"""Scoring one message's tags against a table of counts, and all that is fitted to do so."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import bind
from streamnb.model.counts.table import Counts
from streamnb.model.features import Features
from streamnb.model.features.message import new_message
from streamnb.model.scoring.corrections import forget_corrections
from streamnb.model.scoring.familiarity import HIGHEST_CUT, FamiliarityCut
from streamnb.model.scoring.meaning import Meaning
from streamnb.model.tags import steps
from streamnb.model.tags.mixing import reset_weights
from streamnb.model.tags.scores import FITTED, OWN, SHARED, new_scores, tag_places

_STORED_SUMMARY = ("recent", "mistaken", "scaled", "excess", "corrections")


class TagScorer:
    """It knows a tag by its place. In `meaning`, place 0 holds every vector, and tags follow."""

    def __init__(self, counts: Counts, max_tags: int) -> None:
        self.meaning = Meaning()
        self._cosines = np.zeros((1 + max_tags, 2))
        self._scores = scores = new_scores(max_tags)
        self.start_afresh(0)
        self._make_room(255)
        # These are of the message that was scored last.
        self.best = scores.best.data
        self.probabilities: Any = scores.best_probabilities.data
        self.confidence = self._familiarity = 0.0
        self.recognised = self.unfamiliar = False
        message = self.messages[SHARED]
        self._read = bind(steps.read, counts, message, scores, b"", False)
        self._add_tenant = bind(steps.add_tenant, counts, message, message, scores, 0)
        self._answer = bind(steps.answer, counts, message, scores, 0)
        self._fit = bind(steps.fit, counts, scores, np.zeros(1))

    def score(self, counts: Counts, features: Features, top: int) -> tuple[int, int]:
        """Rank the tags. Returns how many were chosen, and how many are listed in `best`."""
        scores, data, vector = self._scores, features.data, features.vector
        if len(data) > self._longest:
            self._make_room(len(data))
        message = self.messages[SHARED]
        self.recognised = self._read(counts, message, scores, data, features.disguised)
        if vector and self.meaning.score(vector, self._cosines, 1 + tag_places(counts)):
            steps.add_meaning(counts, scores, self._cosines[1:])
            self.recognised = True
        if features.tenant is not None:
            self._add_tenant(counts, message, self.messages[OWN], scores, _salt(features.tenant))
        chosen, listed, self.confidence, self._familiarity = self._answer(
            counts, message, scores, top
        )
        self.unfamiliar = self._familiarity < self._cut.value
        return chosen, listed

    def fit(self, counts: Counts, places: list[int]) -> NDArray[np.float64]:
        """Fit to the tags of the message just scored. Returns the error of each probability."""
        errors = np.zeros(tag_places(counts))
        applies = self._scores.tags["applies"][: len(errors)]
        applies[:] = False
        applies[places] = True
        if self._fit(counts, self._scores, errors):
            self._cut.add(self._familiarity, self.confidence)
        return errors

    @property
    def size(self) -> float:
        """The weight of the features of the message just scored, plus 1."""
        return float(self._scores.summary[0]["size"])

    def start_afresh(self, tags: int) -> None:
        """Forget all that was fitted. The sums of vectors are counts, and stay."""
        reset_weights(self._scores)
        self._scores.summary[0] = self._scores.fitted[:tags] = 0
        forget_corrections(self._scores.summary[0])
        self._cut = FamiliarityCut(HIGHEST_CUT)

    def forget_tag(self, place: int) -> None:
        self._scores.fitted[place] = 0

    def snapshot(self, tags: int) -> dict[str, NDArray[Any]]:
        arrays = {name: array.flatten() for name, array in self._stored(tags).items()}
        return arrays | {"cut": self._cut.snapshot()} | self.meaning.snapshot()

    def restore(self, tags: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self._stored(tags).items():
            array[:] = arrays[name].reshape(array.shape)
        self._cut.restore(arrays["cut"])
        self.meaning = Meaning.restore(arrays)

    def _stored(self, tags: int) -> dict[str, NDArray[Any]]:
        return {
            **{f"mix_{name}": self._scores.mix[name] for name in ("weights", "curvature")},
            **{name: self._scores.summary[name] for name in _STORED_SUMMARY},
            **{f"tag_{name}": self._scores.fitted[name][:tags] for name in FITTED.names or ()},
        }

    def _make_room(self, size: int) -> None:
        self._longest = 1 << size.bit_length()
        self.messages = new_message(self._longest), new_message(self._longest)  # by side


def _salt(tenant: str) -> int:
    """Keys are stored in checkpoints, so the way that this is made can never change."""
    digest = hashlib.blake2b(tenant.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
