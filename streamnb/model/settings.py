"""The settings that decide what a model learns. They are stored in the lessons log."""

from typing import Literal

import msgspec

from streamnb.errors import StreamnbError

DEFAULT_ALPHA = {"textbook": 1.0, "adaptive": 0.5}

_RANGES = (
    ("alpha", 0, 10**9),
    ("max_features", 1, 10**8),
    ("max_classes", 1, 10**6),
    ("half_life", 1, 10**15),
)


class ModelSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Unknown fields are an error: ignoring a newer release's setting would train another model."""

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
