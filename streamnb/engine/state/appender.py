"""The learner's way into the model's state. It must commit what it appends, or drop the state."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import msgspec

from streamnb.engine.log.lessons import Decided, Effect, Lesson
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.state.ledger import LabelState, LedgerBatch, MessageState
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.steps import Steps


class Appender:
    """Numbers new entries, and applies them."""

    def __init__(self, state: ModelState, batch: LedgerBatch) -> None:
        self._state, self._batch, self.steps = state, batch, Steps()

    def message_state(self, id: str) -> MessageState | None:
        """For reading only."""
        return self._batch.states[id]

    def label_states(self, id: str) -> dict[str, LabelState]:
        """By output, and for reading only. Empty if the log knows nothing of the id."""
        message = self._batch.states[id]
        return {name: x for name, x in message.outputs.items() if not x.is_void} if message else {}

    def append(self, lesson: Lesson) -> Effect:
        """Apply the lesson, and leave it as it is to be logged."""
        message = self._batch.states[lesson.id]
        held = message.outputs.get(lesson.output) if message else None
        is_repeat = held is not None and held.last_content == lesson.content
        if message and message.envelope == lesson.envelope:
            lesson.envelope = None
        lesson.sequence = self._state.sequence + 1
        effect = lesson.effect = self._state.apply(lesson, self._batch, self.steps)
        if is_repeat and effect.truth is None and effect.outcome in ("repeated", "stale"):
            lesson.text = lesson.attributes = lesson.vector = None
            lesson.same_content = True
        return effect

    def note_decided(self, lesson: Lesson, decided: dict[str, Decided]) -> None:
        """For the lesson just appended. Whether it decides anything shows only once it is."""
        message = self._batch.states[lesson.id]
        assert message is not None
        lesson.decided = message.decided = decided

    def append_thresholds(self, thresholds: Thresholds) -> Thresholds:
        """Returns the entry to log. No step may be waiting."""
        thresholds = msgspec.structs.replace(thresholds, sequence=self._state.sequence + 1)
        self._state.follow_thresholds(thresholds)
        return thresholds


@contextmanager
def appending(state: ModelState, likely_ids: Collection[str]) -> Iterator[Appender]:
    assert state.ledger is not None
    with state.ledger.batch(likely_ids) as batch:
        log = Appender(state, batch)
        yield log
        log.steps.run()
