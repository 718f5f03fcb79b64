"""The learner's way into the model's state. It must commit what it appends, or drop the state."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import msgspec

from streamnb.engine.log.lessons import Effect, Lesson
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.state.ledger import LabelState, LedgerBatch
from streamnb.engine.state.model_state import ModelState


class Appender:
    """Numbers new entries, and applies them."""

    def __init__(self, state: ModelState, batch: LedgerBatch) -> None:
        self._state, self._batch = state, batch

    def label_state(self, id: str) -> LabelState | None:
        """For reading only."""
        held = self._batch.states[id]
        return None if held is None or held.is_void else held

    def append(self, lesson: Lesson) -> Effect:
        """Apply the lesson, and leave it as it is to be logged."""
        held = self._batch.states[lesson.id]
        is_repeat = held is not None and held.last_content == lesson.content
        lesson.sequence = self._state.sequence + 1
        effect = lesson.effect = self._state.apply(lesson, self._batch)
        if is_repeat and effect.truth is None and effect.outcome in ("repeated", "stale"):
            lesson.text = lesson.attributes = lesson.vector = None
            lesson.same_content = True
        return effect

    def append_thresholds(self, thresholds: Thresholds) -> Thresholds:
        """Returns the entry to log."""
        thresholds = msgspec.structs.replace(thresholds, sequence=self._state.sequence + 1)
        self._state.follow_thresholds(thresholds)
        return thresholds


@contextmanager
def appending(state: ModelState, likely_ids: Collection[str]) -> Iterator[Appender]:
    assert state.ledger is not None
    with state.ledger.batch(likely_ids) as batch:
        yield Appender(state, batch)
