"""A backup's history as another name's: the spec that governs it there, and its lessons."""

from msgspec.structs import replace

from streamnb.engine.log.lessons import Lesson, names_in
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.state.renames import former_names, renamed


def with_history_of(saved: ModelSpec, spec: ModelSpec) -> ModelSpec:
    """A name's next spec, with a backup's settings, renames and retractions.

    The backup's lessons keep their numbers, so those still hold. The name's blocks hold too, for
    what comes from now on.
    """
    blocked = {(each.source, each.tenant) for each in saved.retractions if each.blocks}
    blocks = tuple(
        replace(each, since=spec.time, until=None, before_sequence=spec.sequence)
        for each in spec.retractions
        if each.blocks and (each.source, each.tenant) not in blocked
    )
    retractions = saved.retractions + blocks
    return replace(spec, settings=saved.settings, renames=saved.renames, retractions=retractions)


def prepare_copy(lesson: Lesson, saved: ModelSpec, version: int) -> None:
    """Fit a backup's lesson to the spec of this version."""
    lesson.effect = None  # it held for another spec
    # After a retraction, the model fades differently on predictions served before the latest spec.
    # Those served after the saved spec must not count as before this one.
    if saved.retractions and lesson.served and lesson.served.version >= saved.version:
        lesson.served.version = version


def renumbered(lesson: Lesson, saved: ModelSpec, sequence: int) -> Lesson:
    """A lesson of the name, as if its label had been given after the backup's lessons."""
    label = lesson.given_as[0] if lesson.given_as else lesson.label
    lesson = replace(lesson, label=label, given_as=None, sequence=sequence)
    former = former_names(saved.renames, lesson.output).keys() & names_in(label)
    if label and former:
        last = {each.old: each.sequence for each in saved.renames_of(lesson.output)}
        lesson.given_as = label, min(last[name] for name in former)
    return renamed(lesson, saved.renames)
