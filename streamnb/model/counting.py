"""What the models of classes and of tags share: named places in a table of counts that grows."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from numpy.typing import NDArray

from streamnb.errors import StreamnbError
from streamnb.model.counts import columns, eviction
from streamnb.model.counts.table import FIRST_CAPACITY, feature_count, grown, new_counts
from streamnb.model.settings import ModelSettings

SNAPSHOT_FORMAT = 3

Arrays = Mapping[str, NDArray[Any]]


class CountingModel:
    """Its state depends only on the order of `learn`, `unlearn` and `fade` calls.

    It is not thread-safe.
    """

    _scorer: Any

    def __init__(self, settings: ModelSettings, places: int, alpha: float, adaptive: bool) -> None:
        self.settings = settings
        self.evictions = 0
        capacity = min(FIRST_CAPACITY, settings.max_features)
        self._counts = new_counts(capacity, places, alpha, adaptive)
        self._labels: list[Any] = []  # by place; None where a class or a tag has gone
        self._places: dict[str, int] = {}
        self._log_fade = 0.0
        self._decay = 0.5 ** (1 / settings.half_life) if settings.half_life else None

    @property
    def dimensions(self) -> int:
        """The length of the vectors that it uses, or 0 if it has learnt none."""
        return int(self._scorer.meaning.dimensions)

    @property
    def class_names(self) -> Collection[str]:
        return self._places.keys()

    @property
    def feature_count(self) -> int:
        return feature_count(self._counts)

    def knows(self, label: str) -> bool:
        return label in self._places

    def snapshot(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """JSON-able facts and copies of the arrays, from which `restore` carries on exactly."""
        meta = {
            "format": SNAPSHOT_FORMAT,
            "labels": list(self._labels),
            "log_fade": self._log_fade,
            "evictions": self.evictions,
        }
        return meta, columns.to_columns(self._counts) | self._scorer.snapshot(len(self._labels))

    def _restore(self, meta: Mapping[str, Any], arrays: Arrays) -> None:
        """All but the scorer."""
        if meta["format"] > SNAPSHOT_FORMAT:
            raise StreamnbError("this model was saved by a newer streamnb: upgrade to read it")
        self._grow(columns.capacity_for(arrays))
        columns.fill_from_columns(self._counts, arrays)
        self._labels = list(meta["labels"])
        self._places = {label: i for i, label in enumerate(self._labels) if label is not None}
        self._log_fade, self.evictions = meta["log_fade"], meta["evictions"]

    def _make_room(self) -> bool:
        """Grow the tables, or evict if they are at their limit. Returns whether it evicted."""
        if (capacity := len(self._counts.rows)) < self.settings.max_features:
            self._grow(2 * capacity)
            return False
        self.evictions += eviction.evict(self._counts)
        return True

    def _grow(self, capacity: int) -> None:
        self._counts = grown(self._counts, min(capacity, self.settings.max_features))

    def _fade(self, factor: float, prior: float) -> None:
        """`prior` is the stored weight of all the messages.

        A model of over 10,000 messages fades further, or its past would still outweigh the new
        labels: at a factor of 0.01 what remains is worth 100 messages, whatever there was.
        """
        if not 0 < factor <= 1:
            raise StreamnbError(f"cannot fade by {factor}: give a factor above 0 and at most 1")
        messages = prior * self._counts.head[0]["scale"]
        self._scale(float(factor ** (math.log10(max(messages, 10_000)) / 2 - 1)))

    def _scale(self, factor: float) -> None:
        self._log_fade += math.log(factor)
        eviction.scale_down(self._counts, factor)
        self._scorer.meaning.scale(factor)
