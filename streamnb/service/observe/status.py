"""A worker as last seen. The loop replaces it whole, so the HTTP thread can read it unlocked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from streamnb.engine.quality.input_drift import Signals
from streamnb.engine.quality.report import Report
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.outputs import OutputState
from streamnb.model.naive_bayes import NaiveBayes


@dataclass(frozen=True)
class OutputStatus:
    examples: Mapping[str, int]
    features: int
    evictions: int
    tenants: int
    is_tags: bool
    last_drift_time: int | None

    @classmethod
    def of(cls, output: OutputState) -> "OutputStatus":
        model, drift_time = output.model, output.scoring.last_drift_time
        tenants = model.tenant_count if isinstance(model, NaiveBayes) else 0
        size = model.feature_count, model.evictions
        return cls(model.examples, *size, tenants, output.is_tags, drift_time)


@dataclass(frozen=True)
class ModelStatus:
    log_id: str
    version: int
    lessons: int
    outputs: Mapping[str, OutputStatus]

    @classmethod
    def of(cls, state: ModelState) -> "ModelStatus":
        outputs = {name: OutputStatus.of(output) for name, output in state.outputs.items()}
        return cls(state.spec.log_id, state.version, state.lessons, outputs)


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
    quality: Mapping[str, Report] = field(default_factory=dict)  # on the learner, by output
    signals: Signals | None = None
    checkpoint_time: float | None = None
    checkpoint_version: int | None = None
    checkpoint_failures: int = 0
