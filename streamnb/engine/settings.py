"""The settings that the engine follows. Unlike the model's, each worker has its own."""

from dataclasses import dataclass
from typing import Literal

# Given as the id field, this takes the id from the Kafka key.
KAFKA_KEY = "@key"


@dataclass(frozen=True)
class RecordFormat:
    id_field: str = "id"
    text_fields: tuple[str, ...] = ("text",)
    label_field: str = "label"
    feature_fields: tuple[str, ...] = ()  # none: the attributes are the object in "features"
    message_format: Literal["json", "text"] = "json"
    max_text_bytes: int = 262_144


@dataclass(frozen=True)
class EngineSettings:
    records: RecordFormat = RecordFormat()
    top_classes: int = 5
    min_confidence: float = 0.0
    warm_up: int = 100
    explain: int = 0
    feedback_window_ms: int = 7 * 86_400_000
    assume_right_after_ms: int | None = None
    quality_window: int = 1_000
