"""What the model learns. These are written to the lessons log."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from streamnb.model.settings import ModelSettings
from streamnb.service.settings.base import SettingsGroup, setting

_MODEL = ModelSettings()


@dataclass(frozen=True, kw_only=True)
class ModelChoices(SettingsGroup):
    model: Literal["adaptive", "textbook"] | None = setting(
        "model", None, "The learning rule.", shown=_MODEL.model
    )
    alpha: float | None = setting(
        "model", None, "Smoothing added to every count.", min=0.0, max=1e6, shown="the model's own"
    )
    max_features: int | None = setting(
        "model",
        None,
        "Past this many features the least useful are evicted.",
        min=100,
        max=50_000_000,
        shown=_MODEL.max_features,
    )
    max_classes: int | None = setting(
        "model",
        None,
        "Past this many classes a new label is dead-lettered.",
        min=2,
        max=10_000,
        shown=_MODEL.max_classes,
    )
    half_life: int | None = setting(
        "model",
        None,
        "Labels after which a count is worth half; 0 is off.",
        min=0,
        max=1_000_000_000,
        shown=0,
    )
    fade_on_drift: bool | None = setting(
        "model", None, "Fade the adaptive model's old counts when errors jump.", shown="on"
    )

    encoder: str | None = setting(
        "meaning",
        None,
        "A sentence encoder in ONNX form, by its name on Hugging Face or as a folder.",
    )

    @property
    def model_choices(self) -> dict[str, Any]:
        """The model settings that were given. The rest are the lessons log's, or the defaults."""
        given = {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if each.metadata["group"] == "model" and getattr(self, each.name) is not None
        }
        return given | {"half_life": None} if self.half_life == 0 else given
