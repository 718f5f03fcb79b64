"""Which labels are learnt, and for how long they are kept."""

from dataclasses import dataclass
from datetime import timedelta

from streamnb.durations import milliseconds
from streamnb.engine.log.lessons import FIRST
from streamnb.engine.settings import EngineSettings, Retention
from streamnb.errors import StreamnbError
from streamnb.service.settings.base import setting
from streamnb.service.settings.records import RecordSettings


@dataclass(frozen=True, kw_only=True)
class LabelSettings(RecordSettings):
    feedback_window: timedelta = setting(
        "labels",
        timedelta(milliseconds=EngineSettings.feedback_window_ms),
        "How far apart a message and its label may be.",
    )
    assume_right_after: timedelta | None = setting(
        "labels", None, "Learn a prediction as right if nobody corrects it in this time."
    )
    classes: tuple[str, ...] = setting(
        "labels",
        (),
        "The only classes, as A,B,C, or OUTPUT:A,B,C. Any other label is dead-lettered.",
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
        outputs = self.record_format.outputs
        if any(len(names) < 2 - outputs[x] for x, names in self.classes_by_output.items()):
            raise StreamnbError("--classes names fewer than two; write them as A,B,C")

    @property
    def classes_by_output(self) -> dict[str, tuple[str, ...]]:
        """A list goes on until the next output's name, as a variable is split at every comma."""
        form, found = self.record_format, dict[str, tuple[str, ...]]()
        output = next(iter(form.outputs))
        for item in (item.strip() for given in self.classes for item in given.split(",")):
            named, name = form.split_output(item)
            output = named if name != item else output
            found[output] = (*found.get(output, ()), *filter(None, [name.strip()]))
        return found

    @property
    def class_names(self) -> tuple[str, ...]:
        """The first output's."""
        return self.classes_by_output.get(FIRST, ())

    @property
    def retention(self) -> Retention:
        keep = self.keep_labels_for
        return Retention(milliseconds(keep) if keep else None, self.max_lessons)
