"""All that follows from the lessons log: the model, each id's label, the scores and drift.

It is a pure function of the spec and the lessons, which is why workers agree. `replay` hands it
entries that are in the log, and the learner's `Appender` hands it entries that are about to be.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.engine.log.lessons import Attributes, Content, Effect, Lesson
from streamnb.engine.log.spec import ModelSpec, Thresholds, id_hash
from streamnb.engine.quality.scoreboard import Scoreboard
from streamnb.engine.state.ledger import Ledger, LedgerBatch
from streamnb.engine.state.renames import renamed, renamed_thresholds
from streamnb.engine.state.scoring import SavedScoring, Scoring
from streamnb.engine.state.standing import decide, has_content_of, state_for
from streamnb.model.features import Features, extract
from streamnb.model.naive_bayes import NaiveBayes, Receipt

Arrays = Mapping[str, NDArray[Any]]
# Called with each lesson just before it is applied.
Preview = Callable[["ModelState", Lesson], None]


class SavedState(msgspec.Struct, kw_only=True):
    """The state as a checkpoint holds it, beside the model's arrays."""

    spec: ModelSpec
    sequence: int
    version: int
    model: dict[str, Any]
    scoring: SavedScoring
    thresholds: Thresholds | None
    lessons: int
    oldest_time: int | None
    unjoined_time: int | None
    feedback_time: int


class ModelState:
    """With no ledger it trusts each lesson's logged effect, and so cannot replay or learn."""

    def __init__(
        self,
        spec: ModelSpec,
        ledger: Ledger | None,
        quality_window: int,
        model: NaiveBayes | None = None,
        scoring: SavedScoring | None = None,
    ) -> None:
        self.spec, self.ledger = spec, ledger
        self.model = model or NaiveBayes(spec.settings)
        self.scoring = Scoring(spec, self.model, quality_window, scoring)
        self.examples = sum(self.model.examples.values())
        self.sequence = 0  # of the last entry
        self.version = 0
        self.thresholds: Thresholds | None = None
        self.erased: set[int] = set()  # by `id_hash`
        self.lessons = 0
        self.oldest_time: int | None = None
        # The latest time of feedback that was learnt with its own text, before any message.
        self.unjoined_time: int | None = None
        self.feedback_time = 0  # of the latest feedback
        self._last_content: tuple[str, Attributes, bytes | None] = "", None, None
        self._last_features = extract("")

    @property
    def is_complete(self) -> bool:
        """False in the middle of a replay."""
        return self.sequence >= self.spec.sequence

    @property
    def scoreboard(self) -> Scoreboard:
        return self.scoring.scoreboard

    @property
    def drift_events(self) -> int:
        return self.scoring.drift_events

    @property
    def last_drift_time(self) -> int | None:
        return self.scoring.last_drift_time

    def is_erased(self, id: str) -> bool:
        return bool(self.erased) and id_hash(id) in self.erased

    def features(self, text: str, attributes: Attributes, vector: bytes | None) -> Features:
        """The last are kept, as a message that carries its label is predicted and then learnt."""
        if (content := (text, attributes, vector)) != self._last_content:
            self._last_content, self._last_features = content, extract(text, attributes, vector)
        return self._last_features

    def follow(self, lessons: Sequence[Lesson], preview: Preview | None = None) -> None:
        """Apply lessons read from the log, skipping those already applied."""
        new = [lesson for lesson in lessons if lesson.sequence > self.sequence]
        if self.ledger is None:
            for lesson in new:
                assert lesson.effect, "a generation's copies are read only with a ledger"
                self._enact(renamed(lesson, self.spec.renames), lesson.effect)
            return
        with self.ledger.batch({lesson.id for lesson in new}) as batch:
            for lesson in new:
                if preview:
                    preview(self, lesson)
                self.apply(lesson, batch)

    def follow_spec(self, sequence: int) -> None:
        """Step over a spec's entry in the log: ours, or one that ours replaced."""
        self.sequence = sequence
        if sequence == self.spec.sequence:
            self.version = self.spec.version

    def follow_thresholds(self, thresholds: Thresholds) -> None:
        self.sequence = thresholds.sequence
        self.thresholds = renamed_thresholds(thresholds, self.spec.renames)

    def apply(self, lesson: Lesson, batch: LedgerBatch) -> Effect:
        """Work out what the lesson does from its id's state in the ledger, and do it."""
        spec, held = self.spec, batch.states[lesson.id]
        if lesson.same_content:
            lesson = _with_content(lesson, held.last_content if held else Content(""))
        is_retracted = bool(spec.retractions) and spec.retracts(lesson)
        # The ledger keeps the prediction as it was served, since later lessons are logged with it.
        state = state_for(lesson, held, is_retracted)
        if spec.renames or lesson.given_as:
            lesson = renamed(lesson, spec.renames)
        if is_retracted:
            effect = Effect("retracted")
        elif lesson.label is not None and not self.model.accepts(lesson.label):
            effect = Effect("refused")
        else:
            effect = decide(lesson, state)
        if receipt := self._enact(lesson, effect):
            state.receipt, state.other_content = receipt, None
        else:
            state.other_content = None if has_content_of(lesson, state) else lesson.content
        if lesson.from_row or (lesson.origin == "message" and effect.outcome != "stale"):
            state.row_label = lesson.label
        batch.put(lesson.sequence, lesson.id, state)
        return effect

    def _enact(self, lesson: Lesson, effect: Effect) -> Receipt | None:
        """Returns the model's receipt if it learnt the lesson."""
        self.sequence, given_time = lesson.sequence, lesson.given_time
        self.lessons += 1
        if self.oldest_time is None or given_time < self.oldest_time:
            self.oldest_time = given_time
        if lesson.origin == "feedback":
            self.feedback_time = max(self.feedback_time, lesson.time)
            if lesson.has_own_text and not lesson.served:
                self.unjoined_time = max(self.unjoined_time or 0, lesson.time)
        features = self.features(lesson.text or "", lesson.attributes, lesson.vector)
        self.scoring.note(lesson, effect, features, self.version)
        if undone := effect.undone:
            old = undone.content
            learnt = extract(old.text, old.attributes, old.vector) if old else features
            self.model.unlearn(learnt, undone.label, undone.receipt)
            self.examples -= 1
            self.version += lesson.label is None
        if lesson.label is None or effect.outcome not in ("learned", "corrected"):
            return None
        self.examples += 1
        self.version += 1
        return self.model.learn(features, lesson.label)

    def snapshot(self) -> tuple[SavedState, Arrays]:
        """Copies, which another thread may write out. Saves the ledger to match."""
        if self.ledger:
            self.ledger.save(self.spec, self.sequence)
        model, arrays = self.model.snapshot()
        if self.erased:
            arrays["erased"] = np.sort(np.fromiter(self.erased, np.uint64))
        saved = SavedState(
            spec=self.spec,
            sequence=self.sequence,
            version=self.version,
            model=model,
            scoring=self.scoring.snapshot(),
            thresholds=self.thresholds,
            lessons=self.lessons,
            oldest_time=self.oldest_time,
            unjoined_time=self.unjoined_time,
            feedback_time=self.feedback_time,
        )
        return saved, arrays

    @classmethod
    def restore(
        cls, saved: SavedState, arrays: Arrays, ledger: Ledger | None, quality_window: int
    ) -> Self:
        model = NaiveBayes.restore(saved.spec.settings, saved.model, arrays)
        state = cls(saved.spec, ledger, quality_window, model, saved.scoring)
        state.sequence, state.version = saved.sequence, saved.version
        state.thresholds, state.lessons = saved.thresholds, saved.lessons
        state.oldest_time, state.unjoined_time = saved.oldest_time, saved.unjoined_time
        state.feedback_time = saved.feedback_time
        state.erased.update(arrays["erased"].tolist() if "erased" in arrays else ())
        return state


def _with_content(lesson: Lesson, content: Content) -> Lesson:
    return msgspec.structs.replace(
        lesson, text=content.text, attributes=content.attributes, vector=content.vector
    )
