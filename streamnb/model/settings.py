"""The settings that decide what a model learns. They are stored in the lessons log."""

from typing import Literal

import msgspec

from streamnb.errors import StreamnbError

# Raised whenever the same lessons would give other counts or probabilities.
RULE_VERSION = 1

_RANGES = (
    ("alpha", 0, 10**9),
    ("max_features", 1, 10**8),
    ("max_classes", 1, 10**6),
    ("half_life", 1, 10**15),
)


class ModelSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """To pass over a later release's setting would give another model than its workers have."""

    model: Literal["adaptive", "textbook"] = "adaptive"
    alpha: float | None = None  # None takes the model's own default
    max_features: int = 1_000_000
    max_classes: int = 1_000
    half_life: int | None = None  # in labels
    fade_on_drift: bool = True

    def __post_init__(self) -> None:
        for name, least, most in _RANGES:
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise StreamnbError(f"{name} is {value}: set it between {least} and {most:,}")
