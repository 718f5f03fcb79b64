"""Which labels are learnt, and for how long they are kept."""

from dataclasses import dataclass
from datetime import timedelta

from streamnb.durations import milliseconds
from streamnb.engine.settings import EngineSettings, Retention
from streamnb.errors import StreamnbError
from streamnb.service.settings.base import SettingsGroup, setting


@dataclass(frozen=True, kw_only=True)
class LabelSettings(SettingsGroup):
    feedback_window: timedelta = setting(
        "labels",
        timedelta(milliseconds=EngineSettings.feedback_window_ms),
        "How far apart a message and its label may be.",
    )
    assume_right_after: timedelta | None = setting(
        "labels", None, "Learn a prediction as right if nobody corrects it in this time."
    )
    classes: tuple[str, ...] = setting(
        "labels", (), "The only classes, separated by commas. Any other label is dead-lettered."
    )
    trusted_source: tuple[str, ...] = setting(
        "labels", (), "A source whose feedback outranks all other. Repeatable."
    )
    keep_labels_for: timedelta | None = setting(
        "labels", None, "Forget a message this long after its last label.", shown="ever"
    )
    max_lessons: int | None = setting(
        "labels",
        None,
        "Past this many lessons the oldest go, assumed ones first.",
        min=100,
        shown="no limit",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.assume_right_after and self.assume_right_after >= self.feedback_window:
            raise StreamnbError(
                "--assume-right-after must be shorter than --feedback-window; change one of them"
            )
        if self.classes and len(self.class_names) < 2:
            raise StreamnbError("--classes names fewer than two; write them as A,B,C")

    @property
    def class_names(self) -> tuple[str, ...]:
        names = (name.strip() for given in self.classes for name in given.split(","))
        return tuple(filter(None, names))

    @property
    def retention(self) -> Retention:
        keep = self.keep_labels_for
        return Retention(milliseconds(keep) if keep else None, self.max_lessons)
