"""What `classes rename` and `classes retire` do to labels and to served predictions.

Each function takes the renames of all outputs, and uses those of one.
"""

from collections.abc import Sequence

import msgspec

from streamnb.engine.log.lessons import FIRST, Answer, Lesson, Served
from streamnb.engine.log.spec import Rename, Thresholds


def renamed(lesson: Lesson, renames: Sequence[Rename]) -> Lesson:
    """The lesson in today's class names. A label of a retired class takes the id's label back."""
    if not renames and not lesson.given_as:
        return lesson
    label, since = lesson.given_as or (lesson.label, lesson.sequence)
    for rename in renames:
        if since <= rename.sequence and rename.output == lesson.output:
            label = after(rename, label)
    served = lesson.served and renamed_served(lesson.served, renames, lesson.output)
    return msgspec.structs.replace(lesson, label=label, served=served)


def after(rename: Rename, answer: Answer | None) -> Answer | None:
    """A retired tag goes, and the message keeps its others."""
    if not isinstance(answer, tuple):
        return rename.new if answer == rename.old else answer
    tags = {rename.new if tag == rename.old else tag for tag in answer}
    return tuple(sorted(filter(None, tags)))


def renamed_served(served: Served, renames: Sequence[Rename], output: str = FIRST) -> Served:
    """The prediction in today's class names. Classes that were merged add their probabilities."""
    for rename in renames:
        if rename.output != output or served.version >= rename.version:
            continue
        if served.tags:
            served = msgspec.structs.replace(served, tags=after(rename, served.tags))
        if rename.new and rename.old in served.probabilities:
            merged: dict[str, float] = {}
            for label, probability in served.probabilities.items():
                name = rename.new if label == rename.old else label
                merged[name] = min(1.0, merged.get(name, 0.0) + probability)
            served = msgspec.structs.replace(served, probabilities=merged)
    return served


def renamed_thresholds(thresholds: Thresholds, renames: Sequence[Rename]) -> Thresholds:
    """A class keeps its target under its new name, unless that name has one of its own."""
    for rename in renames:
        targets, found = dict(thresholds.class_targets), dict(thresholds.by_class)
        applies = thresholds.sequence < rename.sequence and thresholds.output == rename.output
        if applies and rename.new and rename.old in targets:
            if rename.new not in targets and rename.old in found:
                found[rename.new] = found[rename.old]
            targets.setdefault(rename.new, targets[rename.old])
            thresholds = msgspec.structs.replace(thresholds, class_targets=targets, by_class=found)
    return thresholds


def former_names(renames: Sequence[Rename], output: str = FIRST) -> dict[str, str | None]:
    """Each name that is no longer a class, and what it has become; None if it was retired."""
    names: dict[str, str | None] = {}
    for rename in (each for each in renames if each.output == output):
        names = {old: rename.new if new == rename.old else new for old, new in names.items()}
        names[rename.old] = rename.new
        if rename.new is not None:
            names.pop(rename.new, None)
    return names


def last_rename(renames: Sequence[Rename]) -> Rename | None:
    """The one that `classes rename --undo` takes. `classes retire --undo` names its own."""
    undone = {rename.reverses for rename in renames}
    standing = (
        r for r in reversed(renames) if r.new and not r.reverses and r.sequence not in undone
    )
    return next(standing, None)
