"""What a lesson is learnt with: its message's content, or its label's own if it has no message."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from streamnb.engine.log.lessons import FIRST, TRUSTED_TIER, Label, Lesson
from streamnb.engine.log.seen import Seen
from streamnb.engine.state.ledger import LabelState

_HasContent = Lesson | LabelState | Seen


def version_at(versions: Sequence[Seen], time: int) -> Seen:
    """Of the messages with one id, the latest before a label's time, or else the first.

    One that only repeats the content before it is no edit, and the earlier one stands for it.
    """
    chosen, *later = sorted(versions, key=lambda version: version.time)
    for version in later:
        if version.time <= time and differs(version, chosen):
            chosen = version
    return chosen


def join_content(lesson: Lesson, states: Mapping[str, LabelState], message: Seen | None) -> None:
    """Fill the lesson in from what is known of its id: its message, and each output's state."""
    lesson.has_own_text = lesson.origin != "message"
    if not (states or message):
        return
    held = states.get(lesson.output)
    if held is None and states:  # another output has its content, though not its prediction
        held = replace(max(states.values(), key=lambda state: state.taught_at), served=None)
    if message and not lesson.envelope:
        lesson.envelope = message.envelope
    if (known := _latest_known(held, message)) is None:
        return
    lesson.author, lesson.tenant = lesson.author or known.author, known.tenant or lesson.tenant
    if lesson.origin == "message" and differs(lesson, known):  # an edit that carries its label
        return
    is_of_message = isinstance(known, Seen) or not known.lacks_message
    # Beside a message, the text in feedback is more likely a remark than a copy.
    is_remark = lesson.origin == "feedback" and is_of_message and not lesson.from_row
    if lesson.text is None or lesson.origin == "message" or is_remark:
        lesson.text, lesson.attributes, lesson.vector = known.text, known.attributes, known.vector
    elif lesson.origin == "feedback":
        merge(lesson, known)
    if lesson.origin != "message":
        is_inherited = isinstance(known, LabelState) and known.has_own_text
        lesson.has_own_text = is_inherited or differs(lesson, known)
    if lesson.origin != "train":
        served = known.served if isinstance(known, LabelState) else None
        lesson.served = served or (message and message.served_for(lesson.output)) or lesson.served


def differs(one: _HasContent, other: _HasContent) -> bool:
    return one.text != other.text or one.attributes != other.attributes


def as_message(label: Label | Lesson) -> Seen:
    seen = Seen(label.id, label.time, label.text or "", label.served, label.attributes)
    seen.vector, seen.author = label.vector, label.author
    seen.tenant, seen.envelope = label.tenant, label.envelope
    if isinstance(label, Label):
        seen.others = label.others
    elif label.output and label.served:
        seen.served, seen.others = None, {label.output: label.served}
    return seen


def unanswered_part(label: Label) -> Seen | None:
    """A message that carries labels for only some outputs must wait for the others."""
    answers, seen = label.answers, as_message(label)
    seen.served = None if FIRST in answers else seen.served
    seen.others = {k: v for k, v in (seen.others or {}).items() if k not in answers} or None
    return seen if seen.served or seen.others else None


def standing_label(id: str, output: str, held: LabelState) -> Lesson:
    """The feedback that stands for an id, as if it had come again with no content."""
    tier, time, partition, offset = held.rank
    lesson = Lesson(id, held.label, "feedback", time, partition, offset, source=held.source)
    lesson.trusted, lesson.by_teacher = tier == TRUSTED_TIER, held.by_teacher
    lesson.output, lesson.given_as = output, held.given_as
    return lesson


def merge(lesson: Lesson, known: LabelState | Seen) -> None:
    """Feedback may repeat some of its message's fields and not others."""
    if (lesson.text or "") in known.text:
        lesson.text, lesson.vector = known.text, known.vector or lesson.vector
    lesson.attributes = lesson.attributes or known.attributes


def _latest_known(held: LabelState | None, message: Seen | None) -> LabelState | Seen | None:
    if held is None or message is None:
        return held or message
    is_edit = message.time > held.taught_at and differs(message, held)
    return message if is_edit or (held.lacks_message and not held.by_row) else held
