"""What the one worker that learns keeps between batches, and the work that falls due with time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from streamnb.engine.join.answers import Answers
from streamnb.engine.join.deciding import DecidingJoin
from streamnb.engine.join.join import Join
from streamnb.engine.join.repredicting import repredict
from streamnb.engine.join.seen_index import SeenIndex
from streamnb.engine.log.lessons import FIRST
from streamnb.engine.log.seen import Entry, ForwardedLabel, Repredict, Request, Seen
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.output import ENCODING_LOAD, FULL_LOAD, Output, SizeLimits
from streamnb.engine.predicting.descriptions import Encode as Encode
from streamnb.engine.predicting.predictor import EncodePrediction, Predictor
from streamnb.engine.quality.certainty import targets
from streamnb.engine.quality.report import Report
from streamnb.engine.quality.scores import TRAFFIC_WINDOW
from streamnb.engine.quality.thresholds import ThresholdFinder
from streamnb.engine.records.decoding import Message
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.appender import Appender, appending
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.renames import renamed_served

_EXPIRIES_A_BATCH, _ASSUMED_A_BATCH = 2_000, 4_000

Unlabelled = Message | Seen
# A record of the seen topic: its offset, and its entries.
HandedOver = tuple[int, list[Entry]]


class Learner:
    def __init__(
        self,
        state: ModelState,
        index: SeenIndex,
        settings: EngineSettings,
        limits: SizeLimits,
        encode: Encode | None = None,
        encode_prediction: EncodePrediction = msgspec.json.encode,
    ) -> None:
        self.state, self.index = state, index
        self.settings, self.limits, self.encode = settings, limits, encode
        self.answers = Answers(state, settings)
        self.finders = {output: self._finder(output) for output in settings.records.outputs}
        self.targeted = {output for output in self.finders if targets(settings.of(output).wanted)}
        self._predictor = Predictor(settings, limits.prediction, encode_prediction)
        # These make it ask of every message whether its id is known.
        self._looks_up_all = bool(settings.decisions_topic or settings.records.tenant_field)

    @contextmanager
    def joining(
        self,
        labelled: Collection[str],
        unlabelled: Collection[Unlabelled],
        output: Output,
        now: int,
        ahead: Encode | None = None,
    ) -> Iterator[Join]:
        """Name all that the batch has: what they need is read from disk in a few queries."""
        state, index, late_until = self.state, self.index, self.late_until()
        awaited = set[str]()
        if index.pending_count:
            awaited = index.awaited({*labelled, *(message.id for message in unlabelled)})
        joined = awaited.union(labelled)
        if self._looks_up_all:
            joined.update(message.id for message in unlabelled)
        checked = joined.union([message.id for message in unlabelled if message.time <= late_until])
        drifts = {name: state.outputs[name].scoring.drift_events for name in self.finders}
        kind = DecidingJoin if self.settings.decisions_topic else Join
        # In this order, the listed predictions are filled in before the index stores them.
        with index.batch(joined, now) as messages, appending(state, checked) as log:
            for name, finder in self.finders.items():
                if finder.is_due:
                    self.update_thresholds(name, log, output)
            yield kind(self, log, messages, awaited, output, now, ahead or self.encode)
        for name, before in drifts.items():
            if events := state.outputs[name].scoring.drift_events - before:
                output.drift_events[name] += events

    def take_handed_over(self, batches: Sequence[HandedOver], output: Output, now: int) -> int:
        """Take what other workers and commands sent. Returns how many batches had room."""
        entries = [entry for _, batch in batches for entry in batch]
        labelled = [entry.label.id for entry in entries if type(entry) is ForwardedLabel]
        labelled += [id for entry in entries if type(entry) is Repredict for id in entry.ids]
        unlabelled = [entry for entry in entries if type(entry) is Seen]
        with self.joining(labelled, unlabelled, output, now) as join:
            for taken, (offset, batch) in enumerate(batches):
                if output.is_full:
                    return taken
                for entry in batch:
                    if type(entry) is Seen and entry.is_copy:  # from a rewrite of the log
                        join.log.steps.run()  # the original's decision must not see it
                        if not self.state.is_erased(entry.id):
                            join.messages.add(entry)
                    elif type(entry) is Seen:
                        join.note(entry, None, in_topic=True)
                    elif type(entry) is ForwardedLabel:
                        join.offer(entry.label, entry.original)
                    elif type(entry) is Repredict:
                        repredict(entry, join, self._predictor)
                    elif type(entry) is Request:
                        output.requests.append((offset, entry))
        return len(batches)

    def assume_right(self, served_by: int, output: Output, now: int) -> bool:
        """Learn some uncorrected predictions that went out by then. True if there were any."""
        # Those that were served before the setting was on may each need a vector.
        most = FULL_LOAD // ENCODING_LOAD if self.encode else _ASSUMED_A_BATCH
        messages = self.index.take_unassumed(served_by, most)
        if messages:
            with self.joining([message.id for message in messages], (), output, now) as join:
                for message in messages:
                    join.assume_right(message)
        return bool(messages)

    def expire(self, watermark: int, output: Output, now: int) -> bool:
        """Dead-letter some labels whose window ended by `watermark`. True if there were any.

        Every message that was in Kafka at that time must have been noted.
        """
        ended = watermark - self.settings.feedback_window_ms
        overdue = self.index.overdue(ended, watermark, _EXPIRIES_A_BATCH)
        with self.joining((), (), output, now) as join:
            for label in overdue:
                if not output.is_full:
                    join.expire(label)
        return bool(overdue)

    def update_thresholds(self, name: str, log: Appender, output: Output) -> None:
        log.steps.run()
        wanted = self.settings.of(name).wanted
        by_class = self.answers.class_names[name].of_targets(wanted.class_targets)
        wanted = msgspec.structs.replace(wanted, class_targets=by_class)
        logged = self.state.thresholds.get(name, Thresholds(output=name))
        if found := self.finders[name].search(wanted, logged):
            output.thresholds.append(log.append_thresholds(found))

    def report(self, name: str = FIRST) -> Report:
        traffic = self.finders[name].traffic if name in self.finders else ()
        return self.state.outputs[name].scoreboard.report(traffic, self.state.thresholds.get(name))

    def late_until(self) -> int:
        """A message up to this time may be one that a label should have joined, but came first.

        That is an edit from before the latest feedback, or the message of feedback that was learnt
        with its own text.
        """
        state, window = self.state, self.settings.feedback_window_ms
        unjoined = -1 if state.unjoined_time is None else state.unjoined_time + window
        return max(unjoined, state.feedback_time - 1)

    def _finder(self, name: str) -> ThresholdFinder:
        renames, earlier = self.state.spec.renames, self.index.latest_served(TRAFFIC_WINDOW, name)
        scoreboard = self.state.outputs[name].scoreboard
        return ThresholdFinder(scoreboard, (renamed_served(x, renames, name) for x in earlier))
