"""Joins labels with their messages, and turns them into lessons.

A label is pending only while nothing is known of its id. So whenever an id becomes known, by a
message or by a label with its own text, the labels pending for it are taught.
"""

from typing import TYPE_CHECKING

import msgspec

from streamnb.engine.join.content import (
    as_message,
    differs,
    join_content,
    merge,
    standing_label,
    version_at,
)
from streamnb.engine.join.refusals import ERASED, Carrier, original_of, refuse
from streamnb.engine.join.seen_index import SeenBatch
from streamnb.engine.log.lessons import TIERS, Label, Lesson, Served
from streamnb.engine.log.seen import PendingLabel, Seen, Settled
from streamnb.engine.output import ENCODING_LOAD, Output
from streamnb.engine.records.dead_letters import Original, Reason, UnusableError
from streamnb.engine.state.appender import Appender
from streamnb.engine.state.ledger import LabelState

if TYPE_CHECKING:
    from streamnb.engine.join.learner import Learner

_EXPIRED = "no message with this id within the feedback window; see --id-field, --feedback-window"


class Join:
    """One batch of the learner's work."""

    def __init__(
        self,
        learner: "Learner",
        log: Appender,
        messages: SeenBatch,
        awaited: set[str],
        output: Output,
        now: int,
    ) -> None:
        self.learner, self.log, self.messages = learner, log, messages
        self.awaited, self.output, self._now = awaited, output, now
        self._settings, self._index = learner.settings, learner.index
        self._class_names, self._finder = learner.class_names, learner.finder
        self._late_until = learner.late_until()
        self._window = learner.settings.feedback_window_ms
        self._state, self._erased = learner.state, learner.state.erased

    def note(self, seen: Seen, *, in_topic: bool) -> None:
        """A message was served, with no label."""
        if self._erased and self._state.is_erased(seen.id):
            return
        if seen.served and self._finder.see(seen.served):
            self.learner.update_thresholds(self.log, self.output)
        self.messages.add(seen)
        if not in_topic:
            self.output.seen.append(seen)
        if seen.id in self.awaited:
            self._teach_with_pending(seen, None)
        elif seen.time <= self._late_until:
            self._relearn_with(seen)

    def offer(self, label: Label, carrier: Carrier) -> None:
        if self._erased and self._state.is_erased(label.id):
            self._reject(label, carrier, "erased", ERASED)
            return
        message, held = self.messages.find(label.id, label.time), self.log.label_state(label.id)
        if label.from_row and self._repeats_row(label, held):
            self.output.skipped += 1
        elif label.text is None and message is None and held is None:
            pending = PendingLabel(label, original_of(label, carrier, self.learner.limits))
            self._index.add_pending(pending, self._now)
            self.awaited.add(label.id)
            self.output.seen.append(pending)
        elif label.id in self.awaited and self._brings_content(label):
            self._teach_with_pending(as_message(label), (label, carrier))
        else:
            if held and label.origin == "message":
                self._note_labelled_repeat(as_message(label), held)
            self._teach(label, carrier, message)

    def assume_right(self, message: Seen) -> None:
        label = message.served.label if message.served and _may_assume(message.served) else None
        held = self.log.label_state(message.id)
        if not label or (held and (held.scored or held.rank[0] == TIERS["train"])):
            return
        # A new learner goes through the whole window, and the ledger has forgotten trimmed ids.
        if not held and message.time <= self._state.spec.trimmed_until:
            return
        assumed = Label(message.id, label, "assumed", message.time, 0, 0, source="assumed")
        if self._has_class(assumed):
            self._teach(assumed, None, message)

    def expire(self, label: Label) -> None:
        self._reject(label, self._settle(label), "feedback_expired", _EXPIRED)

    def _brings_content(self, label: Label) -> bool:
        """Whether the labels that wait for its id may be taught with its content."""
        is_blocked = label.origin != "message" and label.source in self._state.spec.blocked_sources
        return self._has_class(label) and not is_blocked

    def _note_labelled_repeat(self, message: Seen, held: LabelState) -> None:
        """An edit's label may change nothing, and later labels must find the edit all the same."""
        if differs(message, held):
            self.messages.add(message)
            self.output.seen.append(message)
        self._relearn_with(message)

    def _teach_with_pending(self, message: Seen, arrived: tuple[Label, Carrier] | None) -> None:
        self.awaited.remove(message.id)
        labels = self._index.pending_for(message.id) + ([arrived[0]] if arrived else [])
        # The label that will stand goes first, so that it is the one scored. But a row's labels
        # go in order, because each is compared with the one before.
        labels.sort(key=lambda label: label.rank, reverse=not any(x.from_row for x in labels))
        # As with no backlog, a label from before the window expires, and one from after it
        # corrects those within.
        labels.sort(key=lambda label: self._side_of_window(label, message))
        is_message = arrived is None or arrived[0].origin == "message"
        for label in labels:
            carrier = arrived[1] if arrived and label is arrived[0] else self._settle(label)
            if label.from_row and self._repeats_row(label, self.log.label_state(label.id)):
                self.output.skipped += 1
            else:
                self._teach(label, carrier, message, has_own_text=not is_message)

    def _side_of_window(self, label: Label, message: Seen) -> int:
        """-1 for a label that came too early to join its message, 1 for too late, or else 0."""
        delay = label.time - message.time if label.text is None else 0
        return (delay > self._window) - (delay < -self._window)

    def _settle(self, label: Label) -> Original:
        original, settled = self._index.original(label), Settled(label.id, *label.rank[2:])
        self._index.settle(settled)
        self.output.seen.append(settled)
        return original

    def _relearn_with(self, message: Seen) -> None:
        """Learn an id's feedback again if it should have joined this message, which was late."""
        held = self.log.label_state(message.id)
        if not (
            held and held.label and held.by_feedback and self._should_have_joined(held, message)
        ):
            return
        lesson = Lesson.of(standing_label(message.id, held))
        lesson.given_as = held.given_as
        join_content(lesson, None, message)
        if held.by_row:
            lesson.text, lesson.attributes, lesson.vector = held.text, held.attributes, held.vector
            merge(lesson, message)
            lesson.has_own_text = differs(lesson, message)
        if differs(lesson, held):
            if held.lacks_message:  # the model already knew the label when it made that prediction
                lesson.served = None
            self._take_back_before(lesson)
            self._append(lesson)

    def _should_have_joined(self, held: LabelState, message: Seen) -> bool:
        if abs(held.taught_at - message.time) > self._window:
            return False
        versions = self.messages.versions(message.id)
        if version_at([*versions, message], held.taught_at) is not message:
            return False
        if held.lacks_message:
            return held.served is None
        return any(not differs(each, held) for each in versions)

    def _teach(
        self, label: Label, carrier: Carrier, message: Seen | None, *, has_own_text: bool = False
    ) -> None:
        """`has_own_text` says that `message` only stands for another label's content."""
        lesson, held = Lesson.of(label), self.log.label_state(label.id)
        try:
            lesson.label = label.label and self._class_names.resolve(label.label)
        except UnusableError as error:
            self._reject(label, carrier, error.reason, error.detail)
            if label.origin == "message":
                self.note(as_message(label), in_topic=False)  # a label that fits may yet come
            return
        if label.label and lesson.label and lesson.label != label.label:
            lesson.given_as = self._class_names.given_as(label.label, lesson.label)
        is_feedback = label.origin == "feedback"
        if is_feedback and message and not held:
            if self._side_of_window(label, message):
                self._reject(label, carrier, "feedback_expired", _EXPIRED)
                return
            self.output.label_delays.append(max(0, label.time - message.time))
        join_content(lesson, held, message)
        lesson.has_own_text |= has_own_text
        if is_feedback:
            lesson.trusted = label.source in self._settings.trusted_sources
            if self._settings.assume_right_after_ms and self.messages.versions(label.id):
                lesson.deferred = bool(lesson.served and _may_assume(lesson.served))
            if held and _confirms_an_edit(lesson, held):
                lesson.deferred &= not held.scored
                self._take_back_before(lesson)
        outcome = self._append(lesson)
        if is_feedback:
            self.output.feedback[outcome] += 1

    def _take_back_before(self, lesson: Lesson) -> None:
        """For the same label with other content. To a replay, a repeated label changes nothing."""
        self._append(msgspec.structs.replace(lesson, label=None, given_as=None))

    def _append(self, lesson: Lesson) -> str:
        output, encode = self.output, self.learner.encode
        # A row that waited for the first worker may bring a vector that is not the encoder's.
        if encode and lesson.text and (lesson.vector is None or lesson.origin == "train"):
            lesson.vector = encode(lesson.text)
            output.load += ENCODING_LOAD
        output.load += len(lesson.text or "") + (_size(lesson) if lesson.attributes else 0)
        effect = self.log.append(lesson)
        if effect.undone and effect.undone.content:
            output.load += len(effect.undone.content.text)
        output.lessons.append(lesson)
        if lesson.origin == "feedback":
            self._late_until = self.learner.late_until()
        if self._finder.is_due:
            self.learner.update_thresholds(self.log, output)
        return effect.outcome

    def _repeats_row(self, label: Label, held: LabelState | None) -> bool:
        """Whether an update left its row's label as it was, and so changed something else."""
        last = held and held.row_label
        return label.label == last or (
            self._has_class(label) and self._class_or_none(label) == last
        )

    def _class_or_none(self, label: Label) -> str | None:
        try:
            return label.label and self._class_names.resolve(label.label)
        except UnusableError:
            return None

    def _has_class(self, label: Label) -> bool:
        return label.label is None or self._class_or_none(label) is not None

    def _reject(self, label: Label, carrier: Carrier, reason: Reason, detail: str) -> None:
        refuse(label, original_of(label, carrier, self.learner.limits), reason, detail, self.output)


def _confirms_an_edit(lesson: Lesson, held: LabelState) -> bool:
    is_repeat = lesson.label is not None and lesson.label == held.label and lesson.rank >= held.rank
    return is_repeat and not lesson.has_own_text and differs(lesson, held)


def _may_assume(served: Served) -> bool:
    """Silence says nothing of a prediction that a person was asked to label."""
    return bool(served.probabilities) and not served.uncertain and not served.audit


def _size(lesson: Lesson) -> int:
    return len(msgspec.json.encode(lesson.attributes))
