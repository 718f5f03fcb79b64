"""The settings that the engine follows. Unlike the model's, each worker has its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.engine.log.spec import Thresholds
from streamnb.engine.records.format import RecordFormat


@dataclass(frozen=True)
class EngineSettings:
    name: str | None = None
    records: RecordFormat = field(default_factory=RecordFormat)
    top_classes: int = 5
    min_confidence: float | None = None  # see `decisions.min_confidence`
    targets: Thresholds = field(default_factory=Thresholds)  # and the audit share
    warm_up: int = 100
    explain: int = 0
    feedback_window_ms: int = 7 * 86_400_000
    assume_right_after_ms: int | None = None
    quality_window: int = 1_000
    trusted_sources: frozenset[str] = frozenset()
    classes: tuple[str, ...] = ()  # none: any label may start a class
    descriptions: Mapping[str, str] = field(default_factory=dict)  # by class

    @cached_property
    def wanted(self) -> Thresholds:
        """What this worker logs if it is the learner, and follows until a learner has."""
        return replace(self.targets, assumes_right=self.assume_right_after_ms is not None)


class Retention(NamedTuple):
    """Bounds on the lessons log."""

    keep_ms: int | None = None
    max_lessons: int | None = None
