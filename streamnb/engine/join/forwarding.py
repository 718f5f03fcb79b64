"""In place of the join, on a worker that is not the learner: it fills the seen topic."""

from streamnb.engine.join.refusals import ERASED, refuse
from streamnb.engine.log.lessons import Label
from streamnb.engine.log.seen import ForwardedLabel, Seen
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.records.dead_letters import Original
from streamnb.engine.state.model_state import ModelState
from streamnb.wire import Record


class Forwarder:
    def __init__(self, state: ModelState, limits: SizeLimits, output: Output) -> None:
        self._state, self._limits, self.output = state, limits, output

    def note(self, seen: Seen, carrier: Record) -> None:
        if not self._state.is_erased(seen.id):
            self.output.seen.append(seen)

    def offer(self, label: Label, carrier: Record) -> None:
        is_erased, original = self._state.is_erased(label.id), None
        is_known = isinstance(label.label, str) and self._state.model.knows(label.label)
        if is_erased or label.outputs or not is_known:
            original = Original.of(carrier, self._limits.stored_original)
        if is_erased and original:
            refuse(label, original, "erased", ERASED, self.output)
        else:
            self.output.seen.append(ForwardedLabel(label, original))
