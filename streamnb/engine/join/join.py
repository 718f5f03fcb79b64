"""Joins labels with their messages, and turns them into lessons: one for each output.

A label is pending only while nothing is known of its id. So whenever an id becomes known, by a
message or by a label with its own text, the labels pending for it are taught.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from streamnb.engine.join.content import (
    as_message,
    differs,
    join_content,
    merge,
    standing_label,
    unanswered_part,
    version_at,
)
from streamnb.engine.join.refusals import ERASED, OTHER_TENANT, Carrier, original_of, refuse
from streamnb.engine.join.seen_index import SeenBatch
from streamnb.engine.log.lessons import FIRST, TEACHER_PREFIX, TIERS, Label, Lesson, Served
from streamnb.engine.log.seen import PendingLabel, Seen, Settled
from streamnb.engine.output import ENCODING_LOAD, Output
from streamnb.engine.predicting.descriptions import Encode
from streamnb.engine.records.dead_letters import Original, Reason, UnusableError
from streamnb.engine.state.appender import Appender
from streamnb.engine.state.ledger import LabelState

if TYPE_CHECKING:
    from streamnb.engine.join.learner import Learner

_EXPIRED = "no message with this id within the feedback window; see --id-field, --feedback-window"
_NO_ROOM_FOR_TENANT = "the model has no room for another tenant; give some tenants another --name"

States = Mapping[str, LabelState]  # of one id, by output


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
        encode: Encode | None,
    ) -> None:
        self.learner, self.log, self.messages = learner, log, messages
        self.awaited, self.output, self._now = awaited, output, now
        self._encode, self._targeted = encode, learner.targeted
        self._settings, self._index = learner.settings, learner.index
        self._answers, self._finders = learner.answers, learner.finders
        self._late_until = learner.late_until()
        self._window = learner.settings.feedback_window_ms
        self._state, self._erased = learner.state, learner.state.erased
        self._has_tenants = bool(learner.settings.records.tenant_field)

    def note(self, seen: Seen, carrier: Carrier, *, in_topic: bool = False) -> None:
        """A message was served, with no label."""
        if self._erased and self._state.is_erased(seen.id):
            return
        if self._has_tenants and self._is_intruder(seen):
            label = Label(seen.id, None, "message", seen.time, 0, 0, seen.text, tenant=seen.tenant)
            self._reject(label, carrier, "other_tenant", OTHER_TENANT)
            return
        self._add_message(seen, in_topic)
        if seen.id in self.awaited:
            self._teach_with_pending(seen, None)
        elif seen.time <= self._late_until:
            self._relearn_with(seen)

    def offer(self, label: Label, carrier: Carrier) -> None:
        if self._erased and self._state.is_erased(label.id):
            self._reject(label, carrier, "erased", ERASED)
            return
        if label.source:
            label.by_teacher = label.source.startswith(TEACHER_PREFIX)
        message, states = self.messages.find(label.id, label.time), self.log.label_states(label.id)
        if self._has_tenants and self._is_intruder(label):
            self._reject(label, carrier, "other_tenant", OTHER_TENANT)
        elif label.from_row and not self._answers.news_in(label, states):
            self.output.skipped += 1
        elif label.text is None and message is None and not states:
            pending = PendingLabel(label, original_of(label, carrier, self.learner.limits))
            self._index.add_pending(pending, self._now)
            self.awaited.add(label.id)
            self.output.seen.append(pending)
        else:
            if label.origin == "message" and (states or label.others):
                self._note_labelled(label, states)
            if label.id in self.awaited and self._brings_content(label):
                self._teach_with_pending(as_message(label), (label, carrier))
            else:
                self._teach(label, carrier, message)

    def assume_right(self, message: Seen) -> None:
        states = self.log.label_states(message.id)
        # A new learner goes through the whole window, and the ledger has forgotten trimmed ids.
        if not states and message.time <= self._state.spec.trimmed_until:
            return
        # Silence may be about either answer where one was revised, so it says nothing.
        revised = {name for x in self.messages.versions(message.id) for name in x.revised or ()}
        for output, served in message.by_output.items():
            held = states.get(output)
            is_settled = held and (held.scored or held.by_teacher or held.rank[0] == TIERS["train"])
            if _may_assume(served) and not is_settled and output not in revised:
                label = Label(message.id, None, "assumed", message.time, 0, 0, source="assumed")
                label.skips_first, label.outputs = True, {output: served.answer}
                if self._answers.are_usable(label):
                    self._teach(label, None, message)

    def text_to_encode(self, label: Label) -> str | None:
        """The text that feedback is likely to be learnt with, if that has no vector yet."""
        known = self.messages.find(label.id, label.time) or label
        return None if known.vector else known.text

    def revise(self, seen: Seen) -> None:
        """A waiting message was predicted again."""
        self.messages.add(seen)
        self.output.seen.append(seen)

    def expire(self, label: Label) -> None:
        self._reject(label, self._settle(label), "feedback_expired", _EXPIRED)

    def _add_message(self, seen: Seen, in_topic: bool) -> None:
        if seen.served and (finder := self._finders.get(FIRST)) and finder.see(seen.served):
            self.learner.update_thresholds(FIRST, self.log, self.output)
        if seen.others:
            for output, served in seen.others.items():
                if (finder := self._finders.get(output)) and finder.see(served):
                    self.learner.update_thresholds(output, self.log, self.output)
        self.messages.add(seen)
        if not in_topic:
            self.output.seen.append(seen)

    def _is_intruder(self, entry: Seen | Label) -> bool:
        return self.messages.is_intruder(entry, self.log.message_state(entry.id))

    def _brings_content(self, label: Label) -> bool:
        """Whether the labels that wait for its id may be taught with its content."""
        is_blocked = label.origin != "message" and label.source in self._state.spec.blocked_sources
        return self._answers.are_usable(label) and not is_blocked

    def _note_labelled(self, label: Label, states: States) -> None:
        """A message that carries labels needs no place in the index, except in two cases."""
        message = as_message(label)
        if label.others and not self._answers.are_usable(label):
            return  # it is noted whole once its labels are refused
        if rest := unanswered_part(label):
            self._add_message(rest, in_topic=False)
        elif any(differs(message, held) for held in states.values()):
            # An edit's label may change nothing, and later labels must find the edit all the same.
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
            if label.tenant and message.tenant and label.tenant != message.tenant:
                self._reject(label, carrier, "other_tenant", OTHER_TENANT)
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
        for output, held in self.log.label_states(message.id).items():
            if held.label is None or not held.by_feedback or not self._was_due(held, message):
                continue
            lesson = standing_label(message.id, output, held)
            join_content(lesson, {}, message)
            if held.by_row:
                lesson.take_content(held.content)
                if self._encode:  # the text may change, and the message may have no vector yet
                    lesson.vector = None
                merge(lesson, message)
                lesson.has_own_text = differs(lesson, message)
            if differs(lesson, held) or lesson.tenant != held.tenant:
                if held.lacks_message:  # the model knew the label when it made that prediction
                    lesson.served = None
                self._take_back_before(lesson)
                self._append(lesson)

    def _was_due(self, held: LabelState, message: Seen) -> bool:
        """Whether the label would have joined this message, had that come in time."""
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
        """A record's labels are taught together or refused together.

        `has_own_text` says that `message` only stands for another label's content.
        """
        states, is_feedback = self.log.label_states(label.id), label.origin == "feedback"
        try:
            lessons = self._answers.lessons(label, states)
            for lesson in lessons:
                join_content(lesson, states, message)
                if self._has_tenants and not lesson.tenant:  # a repeat of its message may name one
                    lesson.tenant = self.messages.holder(label.id, self.log.message_state(label.id))
                tenant, output = lesson.tenant, self._state.outputs[lesson.output]
                if tenant and lesson.label and not output.accepts(lesson.label, tenant):
                    raise UnusableError("too_many_tenants", _NO_ROOM_FOR_TENANT)
        except UnusableError as error:
            self._reject(label, carrier, error.reason, error.detail)
            if label.origin == "message":
                self.note(as_message(label), carrier)  # a label that fits may yet come
            return
        self.output.skipped += not lessons
        if is_feedback and message and not states:
            if self._side_of_window(label, message):
                self._reject(label, carrier, "feedback_expired", _EXPIRED)
                return
            self.output.label_delays.append(max(0, label.time - message.time))
        for lesson in lessons:
            lesson.has_own_text |= has_own_text
            if is_feedback:
                self._append_feedback(lesson, states.get(lesson.output))
            else:
                self._append(lesson)

    def _append_feedback(self, lesson: Lesson, held: LabelState | None) -> None:
        settings = self._settings
        lesson.trusted = lesson.source in settings.trusted_sources and not lesson.by_teacher
        if settings.assume_right_after_ms and not lesson.by_teacher:
            self.log.steps.run()
            is_due = bool(lesson.served and _may_assume(lesson.served))
            lesson.deferred = is_due and bool(self.messages.versions(lesson.id))
        if held and _confirms_an_edit(lesson, held):
            lesson.deferred &= not held.scored
            self._take_back_before(lesson)
        self.output.feedback[self._append(lesson)] += 1

    def _take_back_before(self, lesson: Lesson) -> None:
        """For the same label with other content. To a replay, a repeated label changes nothing."""
        self._append(msgspec.structs.replace(lesson, label=None, given_as=None))

    def _append(self, lesson: Lesson) -> str:
        output, encode = self.output, self._encode
        if not self._settings.decisions_topic:
            lesson.envelope = None  # only a decision would need it again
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
        if lesson.output in self._targeted:
            self._search_if_due(lesson.output)
        return effect.outcome

    def _search_if_due(self, output: str) -> None:
        finder, steps = self._finders[output], self.log.steps
        if finder.may_be_due(len(steps.afterwards)):
            steps.run()
            if finder.is_due:
                self.learner.update_thresholds(output, self.log, self.output)

    def _reject(self, label: Label, carrier: Carrier, reason: Reason, detail: str) -> None:
        refuse(label, original_of(label, carrier, self.learner.limits), reason, detail, self.output)


def _confirms_an_edit(lesson: Lesson, held: LabelState) -> bool:
    is_repeat = lesson.label is not None and lesson.label == held.label and lesson.rank >= held.rank
    return is_repeat and not lesson.has_own_text and differs(lesson, held)


def _may_assume(served: Served) -> bool:
    """Silence says nothing of a prediction that a person was asked to label."""
    return served.answer is not None and not served.uncertain and not served.audit


def _size(lesson: Lesson) -> int:
    return len(msgspec.json.encode(lesson.attributes))
