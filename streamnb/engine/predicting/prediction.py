"""The records of the predictions topic."""

from typing import Any

import msgspec
from msgspec import UNSET, UnsetType


class Evidence(msgspec.Struct, gc=False):
    feature: str
    weight: float


class OutputPrediction(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    """For an output but the first. One of tags has `labels`, in place of the next two fields."""

    labels: list[str] | UnsetType = UNSET
    label: str | UnsetType | None = UNSET
    confidence: float | UnsetType = UNSET
    probabilities: dict[str, float]
    uncertain: bool
    explanation: list[Evidence] | None = None
    audit: bool = False
    unfamiliar: bool = False


class Prediction(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    label: str | None
    confidence: float
    probabilities: dict[str, float]
    model_version: int
    uncertain: bool
    model: str | None = None  # the name
    explanation: list[Evidence] | None = None
    audit: bool = False
    unfamiliar: bool = False
    tenant: str | None = None
    outputs: dict[str, OutputPrediction] | None = None
    fields: dict[str, Any] | None = None
    revised: bool = False
