"""The decisions topic: one record when a message is settled, and one for each change after that.

Only the learner writes them, in the transaction that takes the message or label. What was decided
needs no store of its own. The model's decisions follow from the predictions in the index, and a
label's decision is logged with its lesson, where no retraction or replay changes it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from streamnb.engine.join.content import as_message, standing_label
from streamnb.engine.join.join import Join
from streamnb.engine.join.refusals import Carrier
from streamnb.engine.log.lessons import FIRST, Answer, Decided, Envelope, Label, Lesson
from streamnb.engine.log.seen import Seen
from streamnb.engine.log.spec import Rename
from streamnb.engine.records.dead_letters import Original
from streamnb.engine.settings import CLASS_IN_TOPIC
from streamnb.engine.state.renames import after, former_names

_NO_TOPIC = "this decision's class has no topic; add it to --classes, or rename the class"

Decisions = dict[str, Decided]  # of one id, by output


class Decision(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    label: Answer | None
    by: str
    fields: dict[str, Any]
    outputs: dict[str, Answer] | None = None
    tenant: str | None = None
    source: str | None = None
    replaces: Answer | None = None


class DecidingJoin(Join):
    """Around each record, it compares what is decided for the id with what was last written."""

    _written: Decisions | None = None  # None between records
    _arrived: Seen | None = None  # the message being taken, which the index may never hold

    def note(self, seen: Seen, carrier: Carrier, *, in_topic: bool = False) -> None:
        if self._is_first_of_its_id(seen):  # its decision can wait until it is predicted
            super().note(seen, carrier, in_topic=in_topic)
            self.log.steps.afterwards.append((self._write_first, seen.id))
            return
        with self._deciding(seen.id):
            super().note(seen, carrier, in_topic=in_topic)
            self._decide_by_earlier_labels(seen.id)

    def offer(self, label: Label, carrier: Carrier) -> None:
        with self._deciding(label.id):
            super().offer(label, carrier)
            if self._arrived:
                self._decide_by_earlier_labels(label.id)

    def revise(self, seen: Seen) -> None:
        with self._deciding(seen.id):
            seen.decided = self._written or None
            super().revise(seen)

    def _add_message(self, seen: Seen, in_topic: bool) -> None:
        """An edit that is uncertain decides nothing, and may outlast the version that did."""
        if self._written and any(served.uncertain for served in seen.by_output.values()):
            seen.decided = self._written
            if in_topic:
                self.output.seen.append(seen.copy_with(self._written))
        super()._add_message(seen, in_topic)

    def _is_first_of_its_id(self, seen: Seen) -> bool:
        is_known = self.log.message_state(seen.id) or self.messages.versions(seen.id)
        return self._written is None and not (is_known or seen.id in self.awaited)

    def _write_first(self, id: str) -> None:
        self._write(id, {})

    @contextmanager
    def _deciding(self, id: str) -> Iterator[None]:
        if self._written is not None:  # a message whose label is refused is then noted
            yield
            return
        self.log.steps.run()
        self._written = self._decided(id)
        yield
        self._write(id, self._written)
        self._written = self._arrived = None

    def _teach(
        self, label: Label, carrier: Carrier, message: Seen | None, *, has_own_text: bool = False
    ) -> None:
        if label.origin == "message":
            self._arrived = as_message(label)
        elif self._written is not None and message and label.time > message.time:
            # The label came after the prediction, even if the learner has read it first.
            self._written = self._write(label.id, self._written)
        super()._teach(label, carrier, message, has_own_text=has_own_text)

    def _append(self, lesson: Lesson) -> str:
        held = self.log.message_state(lesson.id)
        if lesson.served and not (lesson.envelope or (held and held.envelope)):
            lesson.envelope = Envelope()  # it was served before there was a decisions topic
        outcome, held = super()._append(lesson), self.log.message_state(lesson.id)
        if held is None or held.envelope is None:  # it is about no message that was served
            return outcome
        decided = self._decided(lesson.id)
        stands = outcome in ("learned", "corrected", "repeated")
        if stands and lesson.label is not None and lesson.origin in ("feedback", "message"):
            before = decided.get(lesson.output)
            if before is None or before.answer != lesson.label:
                by: Any = "teacher" if lesson.by_teacher else "feedback"
                before = Decided(lesson.label, by, self._state.version, lesson.source)
            decided[lesson.output] = replace(before, is_labelled=True)
        if decided != (held.decided or {}):
            self.log.note_decided(lesson, decided)
        return outcome

    def _decide_by_earlier_labels(self, id: str) -> None:
        """Feedback with its own text may be learnt before its message comes."""
        for output, held in self.log.label_states(id).items():
            if held.label is None or not held.lacks_message:
                continue
            decided, versions = self._decided(id).get(output), self._versions(id)
            if versions and not (decided and decided.is_labelled):
                lesson = standing_label(id, output, held)
                lesson.take_content(held.content)
                lesson.has_own_text, lesson.envelope = True, versions[-1].envelope or Envelope()
                self._append(lesson)

    def _versions(self, id: str) -> list[Seen]:
        return self.messages.versions(id) + ([self._arrived] if self._arrived else [])

    def _decided(self, id: str) -> Decisions:
        held = self.log.message_state(id)
        decided = dict(held.decided or {}) if held else {}
        for version in self._versions(id):
            for output, carried in (version.decided or {}).items():
                decided[output] = max(decided.get(output, carried), carried, key=_precedence)
            if not (version.envelope and version.envelope.decides):
                continue
            for output, served in (version.revised or version.by_output).items():
                before, answer = decided.get(output), served.answer
                is_open = not before or not (before.is_labelled or served.version < before.version)
                if is_open and answer is not None and not served.uncertain:
                    decided[output] = Decided(answer, "model", served.version)
        for rename in self._state.spec.renames:
            if (before := decided.get(rename.output)) and before.version < rename.version:
                decided[rename.output] = _renamed(before, rename)
        return decided

    def _write(self, id: str, before: Decisions) -> Decisions:
        """Write a decision if what is decided has changed. Returns what is decided."""
        decided, leading = self._decided(id), next(iter(self._settings.records.outputs))
        changed = [x for k, x in decided.items() if k not in before or before[k].answer != x.answer]
        if not changed or leading not in decided:
            return decided
        cause = max(changed, key=lambda each: (each.by != "model", each is decided[leading]))
        held, versions = self.log.message_state(id), self._versions(id)
        envelope = (versions and versions[-1].envelope) or (held and held.envelope) or Envelope()
        label = decided[FIRST].answer if leading == FIRST else None
        replaced = before.get(FIRST) if leading == FIRST else None
        decision = Decision(
            id,
            label,
            cause.by,
            msgspec.json.decode(envelope.fields or "{}"),
            {output: each.answer for output, each in decided.items() if output} or None,
            self.messages.holder(id, held),
            cause.source,
            (replaced.told_as or replaced.answer) if replaced else None,
        )
        value, topic = msgspec.json.encode(decision), self._settings.decisions_topic or ""
        key = envelope.key_for(id)
        self.output.load += len(value)
        if CLASS_IN_TOPIC not in topic or (topic := self._topics_by_class.get(label, "")):
            self.output.decisions.setdefault(topic, []).append((key, value, None))
        else:
            original = Original("decisions", 0, 0, key, value)
            self.output.reject(original, "unknown_class", _NO_TOPIC)
        return decided

    @cached_property
    def _topics_by_class(self) -> dict[Answer | None, str]:
        """A class that was renamed keeps its topic, until --classes has the new name."""
        settings, former = self._settings, former_names(self._state.spec.renames)
        topics: dict[Answer | None, str] = {}
        for name in sorted(settings.classes, key=lambda name: name not in former):
            if today := self._answers.class_names[FIRST].class_of(name):
                topics[today] = (settings.decisions_topic or "").replace(CLASS_IN_TOPIC, name)
        return topics


def _renamed(decided: Decided, rename: Rename) -> Decided:
    if (answer := after(rename, decided.answer)) in (None, decided.answer):
        return decided
    told = decided.told_as or decided.answer
    return replace(decided, answer=answer, version=rename.version, told_as=told)


def _precedence(decided: Decided) -> tuple[bool, int]:
    return decided.is_labelled, decided.version
