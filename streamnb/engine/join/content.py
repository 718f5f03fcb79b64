"""What a lesson is learnt with: its message's content, or its label's own if it has no message."""

from collections.abc import Sequence

from streamnb.engine.log.lessons import TRUSTED_TIER, Label, Lesson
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


def join_content(lesson: Lesson, held: LabelState | None, message: Seen | None) -> None:
    """Fill the lesson in from what is known of its id."""
    lesson.has_own_text = lesson.origin != "message"
    if (known := _latest_known(held, message)) is None:
        return
    lesson.author = lesson.author or known.author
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
        lesson.served = known.served or (message and message.served) or lesson.served


def differs(one: _HasContent, other: _HasContent) -> bool:
    return one.text != other.text or one.attributes != other.attributes


def as_message(label: Label | Lesson) -> Seen:
    text = label.text or ""
    return Seen(
        label.id, label.time, text, label.served, label.attributes, label.vector, label.author
    )


def standing_label(id: str, held: LabelState) -> Label:
    """The feedback that stands for an id, as if it had come again with no content."""
    tier, time, partition, offset = held.rank
    label = Label(id, held.label, "feedback", time, partition, offset, source=held.source)
    label.trusted = tier == TRUSTED_TIER
    return label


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
