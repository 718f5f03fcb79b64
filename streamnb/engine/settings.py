"""The settings that the engine follows. Unlike the model's, each worker has its own."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.engine.log.spec import Thresholds
from streamnb.engine.records.format import RecordFormat

CLASS_IN_TOPIC = "{label}"


@dataclass(frozen=True)
class EngineSettings:
    name: str | None = None
    records: RecordFormat = field(default_factory=RecordFormat)
    top_classes: int = 5
    min_confidence: float | None = None  # see `certainty.min_confidence`
    targets: Thresholds = field(default_factory=Thresholds)  # and the audit share
    warm_up: int = 100
    explain: int = 0
    feedback_window_ms: int = 7 * 86_400_000
    assume_right_after_ms: int | None = None
    quality_window: int = 1_000
    trusted_sources: frozenset[str] = frozenset()
    classes: tuple[str, ...] = ()  # none: any label may start a class
    descriptions: Mapping[str, str] = field(default_factory=dict)  # by class
    # `targets` and `classes` are the first output's. These are the others', by name.
    other_targets: Mapping[str, Thresholds] = field(default_factory=dict)
    other_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    decisions_topic: str | None = None  # it may hold CLASS_IN_TOPIC

    def of(self, output: str) -> "EngineSettings":
        """The settings with this output's targets and classes."""
        if not output:
            return self
        targets = replace(self.other_targets.get(output, Thresholds()), output=output)
        classes = self.other_classes.get(output, ())
        return dataclasses.replace(self, targets=targets, classes=classes)

    @cached_property
    def wanted(self) -> Thresholds:
        """What this worker logs if it is the learner, and follows until a learner has."""
        return replace(self.targets, assumes_right=self.assume_right_after_ms is not None)


class Retention(NamedTuple):
    """Bounds on the lessons log."""

    keep_ms: int | None = None
    max_lessons: int | None = None
