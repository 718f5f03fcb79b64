"""The scorecards of `evaluate`, one for each output."""

from typing import TYPE_CHECKING

from streamnb.cli.files.layout import excerpt
from streamnb.cli.files.row import Row
from streamnb.cli.report.new_texts import NewTexts
from streamnb.cli.terminal import warn
from streamnb.engine.quality.scorecard import Scorecard
from streamnb.engine.records.format import RecordFormat
from streamnb.errors import StreamnbError

if TYPE_CHECKING:
    from streamnb.engine.offline import Trial


class Scorecards:
    def __init__(self, form: RecordFormat, new_texts: NewTexts) -> None:
        self.by_output = {output: Scorecard() for output in form.outputs}
        self.leading = self.by_output[next(iter(form.outputs))]
        self._form, self._new_texts = form, new_texts  # those are the leading output's
        self._unasked: set[str] = set()

    def see(self, number: int, row: Row, trial: "Trial") -> None:
        labels = row.answers
        for output, outcome in trial.outcomes.items():
            card, label = self.by_output[output], labels.pop(output, None)
            card.rows = number
            if label is not None and not row.repeats_id:
                answer = outcome.predicted, outcome.confidence, outcome.probability
                card.score(number, label, *answer, certain=not outcome.uncertain)
                if card is self.leading:
                    self._new_texts.score(row.text, outcome.predicted == label)
            if output in trial.drifted:
                card.drift_events.append(number)
        self._unasked.update(labels)

    def check(self) -> None:
        """Say what would make the scores mislead, and raise if the leading output has none."""
        for output in sorted(self._unasked):
            name = excerpt(output or "label")
            warn(f"the labels for {name} are not scored; give it --label-field or --tags-field")
        if not self.leading.scored:
            raise StreamnbError(
                f"no row has a {excerpt(self._form.label_paths[0])}, or only rows that repeat an id"
                " have labels; check --label-field, and label each id's first row"
            )
        for output, card in self.by_output.items():
            name = excerpt(self._form.path_of(output))
            if not card.scored:
                warn(f"no row is scored for {name}, as none has a label there")
            elif not self._form.outputs[output] and len(classes := card.classes()) == 1:
                warn(
                    f"every label is {excerpt(classes[0].label)}. With one class no answer can be"
                    " wrong, so these scores say nothing; check --label-field"
                )

    @property
    def named(self) -> dict[str, Scorecard]:
        """Those that have scores, by the names that the user gave. None for one plain output."""
        cards = self.by_output.items() if self._form.others else ()
        return {self._form.path_of(output): card for output, card in cards if card.scored}
