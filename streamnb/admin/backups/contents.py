"""What a backup holds, found by reading all of it. This also proves that it can be replayed."""

from dataclasses import dataclass, field

from streamnb.admin.backups.file import Backup
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Lesson
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.state.renames import renamed_thresholds
from streamnb.errors import StreamnbError

_CHANGE_THE_MODEL = ("learned", "corrected", "taken_back")


@dataclass
class Contents:
    version: int  # the model's, or more than that if some lessons have no logged effect
    sequence: int = 0  # of the last entry
    lessons: int = 0
    longest_text: int = 0  # in bytes
    # Each output's latest, in today's class names.
    thresholds: dict[str, Thresholds] = field(default_factory=dict)


def read_contents(backup: Backup) -> Contents:
    spec = backup.header.spec
    contents, copies = Contents(spec.version), 0

    def step_to(sequence: int, may_skip: bool) -> None:
        if sequence > contents.sequence + 1 and not may_skip:
            raise _incomplete(backup, f"entries {contents.sequence + 1} to {sequence - 1}")
        contents.sequence = sequence

    for record in backup.records():
        key = batches.log_key(record)
        if lessons := batches.unpack_lessons(record):
            # A generation's copies have gaps where lessons were erased or trimmed.
            step_to(lessons[0].sequence, may_skip=key.generation is not None)
            copies += len(lessons) if key.generation else 0
            _add(contents, lessons, spec.sequence)
        elif key.kind == "thresholds":
            step_to(key.last_sequence, may_skip=False)
            logged = batches.unpack_thresholds(record)
            contents.thresholds[logged.output] = renamed_thresholds(logged, spec.renames)
        elif key.kind == "plan":
            ends_generation = spec.generation and spec.generation.sequence == key.last_sequence
            step_to(key.last_sequence, may_skip=bool(ends_generation))
    if spec.generation and copies != spec.generation.lessons:
        raise _incomplete(backup, f"{spec.generation.lessons - copies} lessons")
    return contents


def _add(contents: Contents, lessons: list[Lesson], spec_sequence: int) -> None:
    contents.sequence = lessons[-1].sequence
    contents.lessons += len(lessons)
    for lesson in lessons:
        contents.longest_text = max(contents.longest_text, len((lesson.text or "").encode()))
        if lesson.sequence > spec_sequence:
            contents.version += not lesson.effect or lesson.effect.outcome in _CHANGE_THE_MODEL


def _incomplete(backup: Backup, missing: str) -> StreamnbError:
    return StreamnbError(
        f"{missing} are missing from the log of {backup.header.name}, so it was compacted or cut"
        " and cannot be replayed; `export` what is left and train a new --name"
    )
