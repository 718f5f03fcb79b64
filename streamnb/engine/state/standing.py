"""Which of an id's labels stands, and so what a lesson does to the model.

Stored logs are replayed through this, so a change here must leave the same labels standing.
"""

from streamnb.engine.log.lessons import Effect, Lesson, Outcome, Undone
from streamnb.engine.state.ledger import LabelState


def state_for(lesson: Lesson, held: LabelState | None, is_retracted: bool) -> LabelState:
    """The id's state, with what the lesson tells of its message."""
    if is_retracted and lesson.has_own_text:
        return held or LabelState("", None, is_void=True)
    if held and not held.is_void:
        state = held
    else:
        state = LabelState("", None)
        _take_content(state, lesson)
        state.row_label = held.row_label if held else None
    state.served, state.author = state.served or lesson.served, state.author or lesson.author
    if is_retracted and lesson.origin == "assumed":
        state.scored = True  # or the learner would assume it again
    return state


def decide(lesson: Lesson, state: LabelState, was_held: bool) -> Effect:
    """Bring the id's state up to date, except for receipts, which only the model can give.

    One that was not held before has the lesson's content already.
    """
    label, rank = lesson.label, lesson.rank
    is_stale = rank < state.rank
    truth = None
    if lesson.by_teacher:
        if lesson.served and not (is_stale or state.teacher_scored):
            truth, state.teacher_scored = label, label is not None
    elif lesson.served and not state.scored and not lesson.deferred:
        truth = label if not is_stale else None if state.by_teacher else state.label
        state.scored = truth is not None or lesson.origin == "assumed"
    if is_stale:
        return Effect("stale", truth)
    state.rank, state.source, state.given_at = rank, lesson.source, lesson.given_at
    state.given_as = lesson.given_as
    if label == state.label:
        return Effect("repeated", truth)
    outcome: Outcome = "learned"
    undone = None
    if state.label is not None:
        outcome = "taken_back" if label is None else "corrected"
        undone = Undone(state.label)
        if not has_content_of(lesson, state):
            undone.content = state.content
    state.label = label
    if label is not None and was_held:
        _take_content(state, lesson)
    if label is not None and lesson.served:
        state.served = lesson.served
    return Effect(outcome, truth, undone)


def has_content_of(lesson: Lesson, state: LabelState) -> bool:
    return (
        (lesson.text or "") == state.text
        and lesson.attributes == state.attributes
        and lesson.vector == state.vector
        and lesson.tenant == state.tenant
    )


def _take_content(state: LabelState, lesson: Lesson) -> None:
    state.text, state.attributes, state.vector = lesson.text or "", lesson.attributes, lesson.vector
    state.has_own_text, state.taught_at = lesson.has_own_text, lesson.time
    state.by_feedback, state.by_row = lesson.origin == "feedback", lesson.from_row
    state.tenant = lesson.tenant
