"""What a prediction holds, and when it is uncertain."""

from dataclasses import dataclass

from streamnb.engine.log.spec import Thresholds
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.labels import trimmed
from streamnb.engine.records.values import MAX_LABEL_CHARACTERS
from streamnb.engine.settings import EngineSettings
from streamnb.errors import StreamnbError
from streamnb.service.settings.base import setting
from streamnb.service.settings.records import RecordSettings

_ENGINE = EngineSettings()
_AUDIT_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class PredictionSettings(RecordSettings):
    top_classes: int = setting(
        "predictions", _ENGINE.top_classes, "Classes listed in probabilities.", min=1, max=1_000
    )
    min_confidence: float | None = setting(
        "predictions",
        None,
        "A prediction with less confidence is marked uncertain.",
        min=0.0,
        max=1.0,
        shown="0.8; 0.5 with a target; otherwise 0 with --assume-right-after",
    )
    target_precision: tuple[str, ...] = setting(
        "predictions",
        (),
        "Mark just enough predictions uncertain that the rest are right this often, as 0.95, or"
        " CLASS=0.995 for one class. Put OUTPUT: first for one output. Repeatable.",
    )
    audit_share: float | None = setting(
        "predictions",
        None,
        "This share of the certain predictions is marked to be labelled too.",
        min=0.0,
        max=1.0,
        shown=f"{_AUDIT_SHARE} with a target, otherwise 0",
    )
    warm_up: int = setting(
        "predictions",
        _ENGINE.warm_up,
        "Predictions are marked uncertain until this many messages are learnt.",
        min=0,
    )
    explain: int = setting(
        "predictions",
        _ENGINE.explain,
        "Add this many words or attributes that favour the answer to each prediction.",
        min=0,
        max=50,
    )
    describe: tuple[str, ...] = setting(
        "predictions",
        (),
        "What a class means, as CLASS=TEXT or OUTPUT:CLASS=TEXT. Repeatable.",
        separator="\n",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _parse_targets(self.target_precision, self.record_format)
        _parse_descriptions(self.describe)

    def targets_of(self, output: str) -> Thresholds:
        by_class = _parse_targets(self.target_precision, self.record_format).get(output, {})
        usual_share = _AUDIT_SHARE if by_class else 0.0
        return Thresholds(
            target=by_class.pop("", None),
            class_targets=by_class,
            audit_share=usual_share if self.audit_share is None else self.audit_share,
        )

    @property
    def descriptions(self) -> dict[str, str]:
        return _parse_descriptions(self.describe)


def _parse_targets(texts: tuple[str, ...], form: RecordFormat) -> dict[str, dict[str, float]]:
    """By output and then by class, with an output's overall target under the empty name."""
    for_all: dict[str, float] = {}
    by_output: dict[str, dict[str, float]] = {output: {} for output in form.outputs}
    for text in texts:
        output, rest = form.split_output(text)
        name, equals, number = rest.rpartition("=")
        if rest == text and name and name in form.outputs:  # as in priority=0.9
            output, name, equals = name, "", ""
        label, targets = trimmed(name), for_all if text == number else by_output[output]
        try:
            target = float(number)
        except ValueError:
            target = 0
        if not 0 < target < 1 or (equals and not label):
            raise StreamnbError(
                f"--target-precision is {text!r}; give a share above 0 and below 1, like 0.95, or"
                " a class and a share, like spam=0.995"
            )
        if targets.setdefault(label, target) != target:
            whose = f"{label} two targets" if label else "two overall targets"
            raise StreamnbError(f"--target-precision gives {whose}; keep one")
    return {output: for_all | own for output, own in by_output.items()}


def _parse_descriptions(texts: tuple[str, ...]) -> dict[str, str]:
    descriptions: dict[str, str] = {}
    for text in texts:
        name, _, meaning = map(trimmed, text.partition("="))
        if not (name and meaning) or len(name) > MAX_LABEL_CHARACTERS:
            raise StreamnbError(
                f"--describe is {text[:80]!r}; give a class and what it means, like"
                " 'billing=Invoices, charges and refunds'"
            )
        if descriptions.setdefault(name, meaning) != meaning:
            raise StreamnbError(f"--describe gives {name} two descriptions; keep one")
    return descriptions
