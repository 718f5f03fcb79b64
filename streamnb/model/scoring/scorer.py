"""Scoring one message at a time against a table of counts, and all that is fitted to do so."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import bind
from streamnb.model.counts.explanation import margins_by_span
from streamnb.model.counts.table import Counts
from streamnb.model.features import Features
from streamnb.model.features.message import new_message
from streamnb.model.scoring import steps
from streamnb.model.scoring.corrections import forget_corrections
from streamnb.model.scoring.familiarity import HIGHEST_CUT, HIGHEST_CUT_WITH_VECTOR, FamiliarityCut
from streamnb.model.scoring.meaning import Meaning
from streamnb.model.scoring.mixing import reset_weights
from streamnb.model.scoring.runs import RUN_STATE
from streamnb.model.scoring.scores import (
    COUNTS_ALONE,
    MEANING,
    TERMS,
    WITH_VECTOR,
    Scores,
    new_scores,
)

_STORED_MIX = ("weights", "curvature")
_STORED_SUMMARY = ("weighted", "centred", "corrections", "mistaken", "scaled", "excess")
# How an explanation names the part that the vector played.
_MEANING_SHOWN = b"(meaning)"


def fitted(scores: Scores) -> dict[str, NDArray[Any]]:
    """The parts of the scores that are state, by the names that they are stored under."""
    mix = {f"mix_{name}": scores.mix[name] for name in _STORED_MIX}
    return mix | {name: scores.summary[name] for name in _STORED_SUMMARY}


class Scorer:
    """It knows a class by its place in the counts."""

    def __init__(self, counts: Counts) -> None:
        self.meaning = Meaning()
        self.tenants: dict[str, NDArray[Any]] = {}  # only a TenantScorer has any
        self._meaning_terms = np.zeros((len(counts.classes), TERMS - MEANING))
        self._scores = new_scores(len(counts.classes))
        self._runs = np.zeros(len(counts.classes), RUN_STATE)
        self.start_afresh()
        self._make_room(255)
        # The message that was scored last. Whoever changes the counts must set this to None.
        self.scored: Features | None = None
        # The rest are of that message.
        self.best = self._scores.best.data
        self.probabilities: Any = self._scores.best_probabilities.data
        self.familiarity = 1.0
        self.cut = self._cuts[COUNTS_ALONE]
        self._has_meaning = False  # whether its vector had a part in the scores
        state = counts, self.message, self._scores
        self._read = bind(steps.read, *state, b"", False, 0, False)
        self._learn = bind(steps.learn, *state, self._runs, b"", 0, False, False)

    def score(self, counts: Counts, features: Features, top: int) -> tuple[float, bool]:
        """Rank the `top` likeliest classes. Returns an answer's `unseen` and `recognised`."""
        scores, data, vector = self._scores, features.data, features.vector
        if len(data) > self._longest:
            self._make_room(len(data))
        unseen, recognised, self.familiarity = self._read(
            counts, self.message, scores, data, features.disguised, top, self.scored is None
        )
        self.scored, self.cut = features, self._cuts[COUNTS_ALONE]
        self._has_meaning = vector is not None and self.meaning.score(
            vector, self._meaning_terms, counts.head[0]["classes"]
        )
        if not self._has_meaning:
            return unseen, recognised
        self.familiarity = steps.add_meaning(counts, scores, self._meaning_terms, top)
        if (closeness := self.meaning.closeness(self.best[0])) is not None:
            self.familiarity *= closeness
            self.cut = self._cuts[WITH_VECTOR]
        return unseen, True

    def learn(
        self, counts: Counts, data: bytes, place: int, force: bool
    ) -> tuple[float, float, float]:
        """Fit and count the message just scored, as `steps.learn` does."""
        return self._learn(
            counts, self.message, self._scores, self._runs, data, place, self._has_meaning, force
        )

    def margins(self, counts: Counts, features: Features) -> dict[bytes, float]:
        """What each part of a message adds to its answer's log-odds over the runner-up."""
        self.score(counts, features, 2)
        self.scored = None  # weighing the features overwrites the terms
        which = WITH_VECTOR if self._has_meaning else COUNTS_ALONE
        margins = np.zeros(self.message.tally[0]["size"])
        steps.weigh_features(counts, self.message, self._scores, which, margins)
        by_span = margins_by_span(self.message, features.data, margins)
        if self._has_meaning:
            answer, runner_up = self._meaning_terms[self._scores.best[:2]]
            weights = self._scores.mix[WITH_VECTOR]["weights"][MEANING:]
            by_span[_MEANING_SHOWN] = float((weights * (answer - runner_up)).sum())
        return by_span

    def start_afresh(self) -> None:
        """Forget all that was fitted. The sums of vectors are counts, and stay."""
        reset_weights(self._scores)
        forget_corrections(self._scores.summary[0])
        self._runs = np.zeros(len(self._runs), RUN_STATE)
        self._cuts = FamiliarityCut(HIGHEST_CUT), FamiliarityCut(HIGHEST_CUT_WITH_VECTOR)

    def forget_class(self, place: int) -> None:
        self._runs[place] = 0

    def snapshot(self, classes: int) -> dict[str, NDArray[Any]]:
        arrays = {name: array.copy() for name, array in self._stored(classes).items()}
        arrays |= {f"cut_{which}": cut.snapshot() for which, cut in enumerate(self._cuts)}
        return arrays | self.meaning.snapshot()

    def restore(self, classes: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self._stored(classes).items():
            array[:] = arrays[name]
        for which, cut in enumerate(self._cuts):
            cut.restore(arrays[f"cut_{which}"])
        self.meaning = Meaning.restore(arrays)

    def _stored(self, classes: int) -> dict[str, NDArray[Any]]:
        runs = {f"run_{name}": self._runs[name][:classes] for name in RUN_STATE.names or ()}
        return fitted(self._scores) | runs

    def _make_room(self, size: int) -> None:
        self._longest = 1 << size.bit_length()
        self.message = new_message(self._longest)
