"""Gaussian class models over embeddings: a mean for each class, and one covariance for all.

They are counts too: each class's sum of unit vectors, and the sum of every vector's outer product.
So a label can be taken back, and fading is one multiplication. Each class gets two terms for the
mix: the cosine between the message and the class's mean, and the same after whitening.

Invariants:
- Sums are stored divided by `scale`.
- `sums[c, WHITENED]` is `sums[c, PLAIN]` whitened by the current `factor`, but for rounding.
- The state depends only on the order of `learn`, `unlearn` and `scale` calls.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.model.scoring.meaning import gaussians

# A longer vector is wrapped round and summed, which roughly keeps its angles to others. Time grows
# with the square of this for each label, and with its cube for each factoring.
MAX_WIDTH = 1024
# The covariance is factored again once the labels have changed by this share. The number of
# factorings then grows only with the logarithm of the number of labels.
STALE_SHARE = 1 / 16
# The least share of a sphere in the covariance. With few labels it is nearly all sphere.
LEAST_SHRINKAGE = 0.2
# What rounding may leave of a class's weight, as a share of the weight just taken from it.
RESIDUE = 1e-9
# Below this, the scale is multiplied into the sums before they can overflow.
LEAST_SCALE = 1e-100


class Meaning:
    """It takes its dimensions from the first vector, and until then holds and compiles nothing.

    A `place` is the caller's number for a class. Vectors are as `vectors.quantise` makes them.
    """

    def __init__(self) -> None:
        self.dimensions = 0
        self._scale = 1.0
        self._changes = 0  # labels learnt or taken back since the last factoring
        self._held: bytes | None = None  # the vector that `_point` holds

    def learn(self, vector: bytes, place: int, weight: float = 1.0) -> bool:
        """Count a vector. False means that it was ignored, and must not be taken back."""
        if not self.dimensions and any(vector):
            self._allocate(len(vector), 0)
        if not self._read(vector):
            return False
        if place >= len(self._weights):
            self._add_places(place + 1 - len(self._weights))
        self._examples[place] += 1
        self._add(place, weight / self._scale)
        self._factor_if_stale()
        return True

    def unlearn(self, vector: bytes, place: int, left: float) -> None:
        """Take back a vector, of whose weight fading has `left` this much."""
        if not self._read(vector):
            return
        self._examples[place] -= 1
        self._add(place, -left / self._scale)
        if not self._examples[place] or self._weights[place] <= RESIDUE * left / self._scale:
            self._weights[place] = self._sums[place] = 0.0
        self._factor_if_stale()

    def scale(self, factor: float) -> None:
        """Fade everything that has been learnt."""
        if not self.dimensions:
            return
        self._scale *= factor
        if self._scale < LEAST_SCALE:
            for array in (self._weights, self._sums, self._scatter):
                array *= self._scale
            self._scale = 1.0
            faded_away = self._weights < LEAST_SCALE**2
            self._weights[faded_away] = self._sums[faded_away] = 0.0

    def score(self, vector: bytes, terms: NDArray[np.float64], classes: int) -> bool:
        """Set the two terms of the first `classes` places, which are 0 for one with no vectors.

        Returns False, and sets nothing, if the vector is ignored or under two classes have any.
        """
        if not self._read(vector) or np.count_nonzero(self._weights[:classes]) < 2:
            return False
        terms[:classes] = 0.0
        gaussians.cosines(self._point, self._sums, self._weights[:classes], self._centre, terms)
        return True

    def closeness(self, place: int) -> float | None:
        """How near the vector just scored is to a class's mean, from 0 to 1, if it has one."""
        if place >= len(self._weights) or not self._weights[place]:
            return None
        return gaussians.closeness(self._point, self._sums[place])

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """Copies of the arrays, from which `restore` carries on exactly. A stored format."""
        if not self.dimensions:
            return {}
        upper = np.triu(np.ones(self._scatter.shape, bool))
        return {
            "meaning_dimensions_and_changes": np.array([self.dimensions, self._changes], np.int64),
            "meaning_scale": np.array([self._scale]),
            "meaning_examples": self._examples.copy(),
            "meaning_weights": self._weights.copy(),
            "meaning_sums": self._sums.flatten(),
            "meaning_scatter": self._scatter[upper],
            "meaning_factor": self._factor[upper],
        }

    @classmethod
    def restore(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Other keys are passed over. Arrays that do not fit each other raise ValueError."""
        meaning = cls()
        if "meaning_scale" not in arrays:
            return meaning
        dimensions, meaning._changes = arrays["meaning_dimensions_and_changes"].tolist()
        meaning._allocate(dimensions, len(arrays["meaning_weights"]))
        meaning._scale = float(arrays["meaning_scale"][0])
        meaning._examples[:] = arrays["meaning_examples"]
        meaning._weights[:] = arrays["meaning_weights"]
        meaning._sums[:] = arrays["meaning_sums"].reshape(meaning._sums.shape)
        upper = np.triu(np.ones(meaning._scatter.shape, bool))
        meaning._scatter[upper] = arrays["meaning_scatter"]
        meaning._factor[upper] = arrays["meaning_factor"]
        return meaning

    def _allocate(self, dimensions: int, places: int) -> None:
        self.dimensions, width = dimensions, min(dimensions, MAX_WIDTH)
        self._examples = np.zeros(places, np.int64)
        self._weights = np.zeros(places)
        self._sums = np.zeros((places, 2, width))
        # Only the upper triangles of these two are used.
        self._scatter = np.zeros((width, width))
        self._factor = np.eye(width)
        # Working space.
        self._point = np.zeros((2, width))
        self._centre = np.zeros(width)

    def _add_places(self, count: int) -> None:
        self._examples = np.pad(self._examples, (0, count))
        self._weights = np.pad(self._weights, (0, count))
        self._sums = np.pad(self._sums, ((0, count), (0, 0), (0, 0)))

    def _read(self, vector: bytes) -> bool:
        """Put a vector in `_point`, at unit length and whitened. False if it cannot be used."""
        if not self.dimensions or len(vector) != self.dimensions:
            return False
        if vector != self._held:
            usable = gaussians.read(np.frombuffer(vector, np.int8), self._factor, self._point)
            self._held = vector if usable else None
        return self._held is not None

    def _add(self, place: int, amount: float) -> None:
        self._weights[place] += amount
        gaussians.add(self._point, amount, self._sums[place], self._scatter)
        self._changes += 1

    def _factor_if_stale(self) -> None:
        width = len(self._centre)
        labels, freedom = gaussians.count_labels(self._weights, self._scale)
        if self._changes >= STALE_SHARE * max(width, labels):
            shrinkage = max(LEAST_SHRINKAGE, width / (width + freedom))
            gaussians.factor_covariance(
                self._scatter, self._sums, self._weights, shrinkage, self._factor
            )
            self._changes, self._held = 0, None
