"""All that follows from the lessons log: each output's model, and each id's labels.

It is a pure function of the spec and the lessons, which is why workers agree. `replay` hands it
entries that are in the log, and the learner's `Appender` hands it entries that are about to be.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import msgspec
import numpy as np

from streamnb.engine.log.lessons import FIRST, LEARNT, Attributes, Content, Effect, Lesson
from streamnb.engine.log.spec import ModelSpec, Thresholds, id_hash
from streamnb.engine.state.ledger import LabelState, Ledger, LedgerBatch, MessageState
from streamnb.engine.state.outputs import OutputState, SavedOutput
from streamnb.engine.state.renames import renamed, renamed_thresholds
from streamnb.engine.state.scoring import LessonStep
from streamnb.engine.state.standing import decide, has_content_of, state_for
from streamnb.engine.state.steps import Steps
from streamnb.model.counting import Arrays as Arrays
from streamnb.model.features import Features, extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.tags import TagModel

# Called with each lesson just before it is applied.
Preview = Callable[["ModelState", Lesson], None]


class SavedState(msgspec.Struct, kw_only=True):
    """The state as a checkpoint holds it. An array's name starts with its output's place."""

    spec: ModelSpec
    sequence: int
    version: int
    outputs: dict[str, SavedOutput]
    thresholds: dict[str, Thresholds]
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
        first: OutputState | None = None,
    ) -> None:
        self.spec, self.ledger, self._quality_window = spec, ledger, quality_window
        self.first = first or OutputState(spec, NaiveBayes(spec.settings), quality_window)
        self.model = cast(NaiveBayes, self.first.model)
        self.outputs = {FIRST: self.first}
        self.thresholds: dict[str, Thresholds] = {}  # by output
        self.sequence = 0  # of the last entry
        self.version = 0
        self.erased: set[int] = set()  # by `id_hash`
        self.lessons = 0
        self.oldest_time: int | None = None
        # The latest time of feedback that was learnt with its own text, before any message.
        self.unjoined_time: int | None = None
        self.feedback_time = 0  # of the latest feedback
        self._last_features: tuple[tuple[object, ...], Features] = (), extract("")  # by content

    @property
    def is_complete(self) -> bool:
        """False in the middle of a replay."""
        return self.sequence >= self.spec.sequence

    def output(self, name: str, is_tags: bool) -> OutputState:
        """An output starts when it is first named, and keeps its kind while it has examples."""
        found = self.outputs.get(name)
        if found is None or (found.is_tags != is_tags and not found.examples and name):
            model = (TagModel if is_tags else NaiveBayes)(self.spec.settings)
            found = self.outputs[name] = OutputState(self.spec, model, self._quality_window)
        return found

    def is_erased(self, id: str) -> bool:
        return bool(self.erased) and id_hash(id) in self.erased

    def features(
        self, text: str, attributes: Attributes, vector: bytes | None, tenant: str | None = None
    ) -> Features:
        """The last are kept, as a message may be predicted and then learnt by each output."""
        if (content := (text, attributes, vector, tenant)) != self._last_features[0]:
            self._last_features = content, extract(*content)
        return self._last_features[1]

    def keep_features(self, text: str, attributes: Attributes, features: Features) -> None:
        """Spare `features` the work, for a message that is learnt next."""
        self._last_features = (text, attributes, features.vector, features.tenant), features

    def follow(self, lessons: Sequence[Lesson], preview: Preview | None = None) -> None:
        """Apply lessons read from the log, skipping those already applied."""
        new, steps = [lesson for lesson in lessons if lesson.sequence > self.sequence], Steps()
        if self.ledger is None:
            for lesson in new:
                lesson = renamed(lesson, self.spec.renames)
                assert lesson.effect, "a generation's copies are read only with a ledger"
                output = self._output_of(lesson)
                is_new = _is_new(lesson, output)
                self._list(lesson, lesson.effect, output, None, is_new, steps)
            steps.run()
            return
        with self.ledger.batch({lesson.id for lesson in new}) as batch:
            for lesson in new:
                if preview:
                    steps.run()
                    preview(self, lesson)
                self.apply(lesson, batch, steps)
            steps.run()

    def follow_spec(self, sequence: int) -> None:
        """Step over a spec's entry in the log: ours, or one that ours replaced."""
        self.sequence = sequence
        if sequence == self.spec.sequence:
            self.version = self.spec.version

    def follow_thresholds(self, thresholds: Thresholds) -> None:
        self.sequence = thresholds.sequence
        self.thresholds[thresholds.output] = renamed_thresholds(thresholds, self.spec.renames)

    def apply(self, lesson: Lesson, batch: LedgerBatch, steps: Steps) -> Effect:
        """Work out what the lesson does from its id's state in the ledger, and list that."""
        spec, message = self.spec, batch.states[lesson.id]
        if message is None:
            message, held = MessageState({}), None
        else:
            held = message.outputs.get(lesson.output)
        if lesson.same_content:
            lesson = msgspec.structs.replace(lesson)
            lesson.take_content(held.last_content if held else Content(""))
        is_retracted = spec.retracts(lesson) if spec.retractions else False
        # The ledger keeps the prediction as it was served, since later lessons are logged with it.
        state = message.outputs[lesson.output] = state_for(lesson, held, is_retracted)
        if spec.renames or lesson.given_as:
            lesson = renamed(lesson, spec.renames)
        output = self._output_of(lesson) if lesson.output else self.first
        is_new = _is_new(lesson, output)
        if is_retracted:
            effect = Effect("retracted")
        elif is_new and output and not output.accepts(lesson.label or (), lesson.tenant):
            effect = Effect("refused")
        else:
            effect = decide(lesson, state, state is held)
        self._list(lesson, effect, output, state, is_new, steps)
        is_held = effect.outcome in LEARNT or has_content_of(lesson, state)
        state.other_content = None if is_held else lesson.content
        if lesson.from_row or (lesson.origin == "message" and effect.outcome != "stale"):
            state.row_label = lesson.label
        if lesson.envelope or lesson.decided:
            message.envelope = lesson.envelope or message.envelope
            message.decided = lesson.decided or message.decided
        batch.put(lesson.sequence, lesson.id, message)
        return effect

    def _output_of(self, lesson: Lesson) -> OutputState | None:
        if not lesson.output:
            return self.first
        if lesson.label is None:
            return self.outputs.get(lesson.output)
        return self.output(lesson.output, not isinstance(lesson.label, str))

    def _list(
        self,
        lesson: Lesson,
        effect: Effect,
        output: OutputState | None,
        state: LabelState | None,
        is_new: bool,
        steps: Steps,
    ) -> None:
        self.sequence, given_time = lesson.sequence, lesson.given_time
        self.lessons += 1
        if self.oldest_time is None or given_time < self.oldest_time:
            self.oldest_time = given_time
        if lesson.origin == "feedback":
            self.feedback_time = max(self.feedback_time, lesson.time)
            if lesson.has_own_text and not lesson.served:
                self.unjoined_time = max(self.unjoined_time or 0, lesson.time)
        if output is None:
            return
        features = self.features(lesson.text or "", lesson.attributes, lesson.vector, lesson.tenant)
        is_learnt = effect.outcome in LEARNT
        step = LessonStep(lesson, effect, features, self.version, state, is_new and is_learnt)
        steps.of_models.append((output.enact, step))
        steps.afterwards.append((output.scoring.score, step))
        if is_learnt or effect.undone:
            self.version += 1
        # The join asks the models for their classes and tenants, so a change to those cannot wait.
        if is_new or effect.undone:
            steps.run()

    def snapshot(self) -> tuple[SavedState, Arrays]:
        """Copies, which another thread may write out. Saves the ledger to match."""
        if self.ledger:
            self.ledger.save(self.spec, self.sequence)
        # One that only the settings have named would make workers' checkpoints differ.
        taught = {name: each for name, each in self.outputs.items() if each.is_taught or not name}
        outputs, arrays = {}, dict[str, Any]()
        for place, (name, output) in enumerate(sorted(taught.items())):
            outputs[name], own = output.snapshot()
            arrays |= {f"{place}/{key}": array for key, array in own.items()}
        if self.erased:
            arrays["erased"] = np.sort(np.fromiter(self.erased, np.uint64))
        saved = SavedState(
            spec=self.spec,
            sequence=self.sequence,
            version=self.version,
            outputs=outputs,
            thresholds=dict(self.thresholds),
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
        outputs = {}
        for place, (name, output) in enumerate(saved.outputs.items()):
            prefix = f"{place}/"
            own = {k.removeprefix(prefix): arrays[k] for k in arrays if k.startswith(prefix)}
            outputs[name] = OutputState.restore(saved.spec, output, own, quality_window)
        state = cls(saved.spec, ledger, quality_window, outputs[FIRST])
        state.outputs, state.thresholds = outputs, dict(saved.thresholds)
        state.sequence, state.version, state.lessons = saved.sequence, saved.version, saved.lessons
        state.oldest_time, state.unjoined_time = saved.oldest_time, saved.unjoined_time
        state.feedback_time = saved.feedback_time
        state.erased.update(arrays["erased"].tolist() if "erased" in arrays else ())
        return state


def _is_new(lesson: Lesson, output: OutputState | None) -> bool:
    return not (lesson.label is None or output is None or output.has(lesson.label, lesson.tenant))
