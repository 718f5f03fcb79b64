"""One output's model, with the scores of its predictions."""

from typing import Any, Self

import msgspec
from msgspec.structs import astuple

from streamnb.engine.log.lessons import LEARNT, Answer
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.state.scoring import LessonStep, SavedScoring, Scoring
from streamnb.model.counting import Arrays
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.tags import TagModel


class SavedOutput(msgspec.Struct):
    model: dict[str, Any]
    scoring: SavedScoring
    examples: int
    is_tags: bool = False


class OutputState:
    def __init__(
        self,
        spec: ModelSpec,
        model: NaiveBayes | TagModel,
        quality_window: int,
        scoring: SavedScoring | None = None,
    ) -> None:
        self.model, self.is_tags = model, isinstance(model, TagModel)
        self.scoring = Scoring(spec, model, quality_window, scoring)
        self.scoreboard = self.scoring.scoreboard
        self.examples, self.is_taught = sum(model.examples.values()), scoring is not None

    def accepts(self, label: Answer, tenant: str | None = None) -> bool:
        """False past a limit on classes or tenants, and for a label of the other kind."""
        model = self.model
        if isinstance(model, TagModel):
            return isinstance(label, tuple) and model.accepts(*label)
        has_room = tenant is None or model.accepts_tenant(tenant)
        return has_room and isinstance(label, str) and model.accepts(label)

    def has(self, label: Answer, tenant: str | None) -> bool:
        """Whether it has examples of all that the label names, and of the tenant."""
        model: Any = self.model
        if self.is_tags:
            return self.examples > 0 and isinstance(label, tuple) and all(map(model.knows, label))
        return bool(model.knows(label) and (tenant is None or model.knows_tenant(tenant)))

    def enact(self, step: LessonStep) -> None:
        model: Any = self.model  # `accepts` has seen to it that its labels are of its own kind
        self.scoring.watch(step, self.examples)
        if undone := step.effect.undone:
            if step.state:
                undone.receipt = step.state.receipt
            old = undone.content
            learnt = extract(*astuple(old)) if old else step.features
            model.unlearn(learnt, undone.label, undone.receipt)
            self.examples -= 1
        if step.effect.outcome in LEARNT:
            self.examples += 1
            self.is_taught = True
            receipt = model.learn(step.features, step.lesson.label)
            if step.state:
                step.state.receipt = receipt

    def snapshot(self) -> tuple[SavedOutput, Arrays]:
        model, arrays = self.model.snapshot()
        return SavedOutput(model, self.scoring.snapshot(), self.examples, self.is_tags), arrays

    @classmethod
    def restore(
        cls, spec: ModelSpec, saved: SavedOutput, arrays: Arrays, quality_window: int
    ) -> Self:
        kind = TagModel if saved.is_tags else NaiveBayes
        model = kind.restore(spec.settings, saved.model, arrays)
        output = cls(spec, model, quality_window, saved.scoring)
        output.examples = saved.examples
        return output
