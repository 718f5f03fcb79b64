"""A worker as last seen. The loop replaces it whole, so the HTTP thread can read it unlocked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from streamnb.engine.quality.input_drift import Signals
from streamnb.engine.quality.report import Report
from streamnb.engine.state.model_state import ModelState


@dataclass(frozen=True)
class ModelStatus:
    log_id: str
    version: int
    examples: Mapping[str, int]
    features: int
    evictions: int
    lessons: int
    last_drift_time: int | None

    @classmethod
    def of(cls, model_state: ModelState) -> "ModelStatus":
        model = model_state.model
        return cls(
            model_state.spec.log_id,
            model_state.version,
            model.examples,
            model.feature_count,
            model.evictions,
            model_state.lessons,
            model_state.first.scoring.last_drift_time,
        )


@dataclass(frozen=True, kw_only=True)
class Status:
    time: float | None = None  # of the loop's last turn; None while starting
    is_ready: bool = False
    is_learner: bool = False
    is_replaying: bool = False
    is_rewriting: bool = False
    model: ModelStatus | None = None
    lag: Mapping[str, int] = field(default_factory=dict)
    labels_waiting: int | None = None
    refused_trims: int | None = None
    quality: Report | None = None  # on the learner
    signals: Signals | None = None
    checkpoint_time: float | None = None
    checkpoint_version: int | None = None
    checkpoint_failures: int = 0
