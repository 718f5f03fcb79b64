"""The settings that decide what a model learns. They are stored in the lessons log."""

from typing import Literal

import msgspec

# Raised whenever the same lessons would give other counts or probabilities.
RULE_VERSION = 1


class ModelSettings(msgspec.Struct, frozen=True, kw_only=True):
    model: Literal["adaptive", "textbook"] = "adaptive"
    alpha: float | None = None  # None takes the model's own default
    max_features: int = 1_000_000
    max_classes: int = 1_000
    half_life: int | None = None  # in labels
    fade_on_drift: bool = True
