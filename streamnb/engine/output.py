"""What the engine gives back: the records of one transaction, and what to count once it commits."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from streamnb.engine.log.lessons import Lesson
from streamnb.engine.log.seen import Entry, Request
from streamnb.engine.log.spec import ModelSpec, Rename, Thresholds
from streamnb.engine.records.dead_letters import Original, Reason
from streamnb.wire import Outgoing

# A transaction takes no more records once it holds about this many bytes of text.
FULL_LOAD = 16 * 1024 * 1024
# Encoding a text takes milliseconds, so it counts as this many bytes.
ENCODING_LOAD = FULL_LOAD // 128


class SizeLimits(NamedTuple):
    """The largest record, in bytes, that each output takes."""

    prediction: int = 1_048_576
    dead_letter: int = 1_048_576
    internal: int = 4_194_304

    @property
    def stored_original(self) -> int:
        """A record kept inside an internal one must leave room for the rest."""
        return min(self.dead_letter, self.internal // 2)


# A served message's time, predicted label, confidence, and share of never-seen words.
Observation = tuple[int, str | None, float, float]


@dataclass
class Output:
    predictions: list[Outgoing] = field(default_factory=list)
    decisions: dict[str, list[Outgoing]] = field(default_factory=dict)  # by topic
    dead_letters: list[Outgoing] = field(default_factory=list)
    lessons: list[Lesson] = field(default_factory=list)
    thresholds: list[Thresholds] = field(default_factory=list)
    specs: list[ModelSpec] = field(default_factory=list)
    seen: list[Entry] = field(default_factory=list)
    # Each with its offset in the seen topic. They are acted on at the end of the transaction.
    requests: list[tuple[int, Request]] = field(default_factory=list)
    load: int = 0  # see FULL_LOAD

    observations: list[Observation] = field(default_factory=list)
    renames: tuple[Rename, ...] = ()  # those that the observed labels follow
    uncertain: int = 0
    tombstones: int = 0
    skipped: int = 0
    feedback: Counter[str] = field(default_factory=Counter)  # by outcome
    reasons: Counter[Reason] = field(default_factory=Counter)
    label_delays: list[int] = field(default_factory=list)
    drift_events: Counter[str] = field(default_factory=Counter)  # by output
    warnings: list[str] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return self.load >= FULL_LOAD

    def hand_over(self) -> "Output":
        """All that it holds, as another object. This one is left empty."""
        full = replace(self)
        vars(self).update(vars(Output()))
        return full

    def reject(self, original: Original, reason: Reason, detail: str) -> None:
        self.dead_letters.append(original.dead_letter(reason, detail))
        self.reasons[reason] += 1
        self.load += len(original.value)
