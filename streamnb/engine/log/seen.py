"""The entries of the seen topic: all that must reach the learner, or outlive it."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from streamnb.engine.log.lessons import FIRST, Attributes, Decided, Envelope, Label, Served, Stored
from streamnb.engine.log.spec import EncoderSpec, ModelSpec, Rename, Retraction, Thresholds
from streamnb.engine.records.dead_letters import Original


class Seen(Stored, tag="seen"):
    """A message that was served, and may yet get a label."""

    id: str
    time: int
    text: str
    served: Served | None = None
    attributes: Attributes = msgspec.field(default=None, name="features")
    vector: bytes | None = None
    author: str | None = None
    tenant: str | None = None
    envelope: Envelope | None = None
    others: dict[str, Served] | None = None  # `served` is the first output's, and these the rest
    # What `repredict` has since answered, by output. It is set, if only to nothing, in every copy.
    revised: dict[str, Served] | None = None
    decided: dict[str, Decided] | None = None  # earlier decisions, whose own entries may go first

    @property
    def is_copy(self) -> bool:
        """It adds to an earlier entry, and is no new message."""
        return self.revised is not None

    def copy_with(self, decided: dict[str, Decided]) -> "Seen":
        return msgspec.structs.replace(self, revised=self.revised or {}, decided=decided)

    @property
    def by_output(self) -> dict[str, Served]:
        """What was first served, which is what a label is scored against."""
        return ({FIRST: self.served} if self.served else {}) | (self.others or {})

    @property
    def latest(self) -> dict[str, Served]:
        return self.by_output | (self.revised or {})

    def served_for(self, output: str) -> Served | None:
        return (self.others or {}).get(output) if output else self.served


class ForwardedLabel(Stored, tag="offer"):
    """A label on its way to the learner, from another worker or from a command."""

    label: Label = msgspec.field(name="lesson")
    original: Original | None = None  # kept if the label may end as a dead letter


class PendingLabel(Stored, tag="waiting"):
    """A label that came before its message."""

    label: Label = msgspec.field(name="lesson")
    original: Original


class Settled(Stored, tag="settled"):
    """A pending label was learnt or dead-lettered."""

    id: str
    partition: int
    offset: int


class Erasure(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Messages to erase: those that meet any of these."""

    ids: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    containing: tuple[str, ...] = ()
    attributes: tuple[tuple[str, str], ...] = ()  # names and values
    inside_words: bool = False  # whether `containing` may be a part of a longer word
    tenants: tuple[str, ...] = ()


class Replacement(Stored):
    """A backup that is to take the place of the log. Its lessons wait in the lessons topic."""

    id: str  # the generation id in their keys, which no spec ever names
    first_offset: int
    lessons: int
    spec: ModelSpec
    sequence: int
    version: int
    thresholds: tuple[Thresholds, ...]
    replaces: int  # the sequence number of the spec that was backed up, which must still hold
    keeps_after: int  # later lessons are in no backup, so they stay


class Request(Stored, tag="request"):
    """A command asking the learner for a new spec, or to write a topic again."""

    id: str = ""
    retraction: Retraction | None = None
    model_choices: dict[str, Any] = msgspec.field(default_factory=dict)
    undoes_retraction: bool = False
    rename: Rename | None = None
    undoes_merge: int = 0  # its sequence number, so that a request sent twice undoes no more
    reinstates: Rename | None = None  # one that retired a class
    erasure: Erasure | None = None
    encoder: EncoderSpec | None = None
    replacement: Replacement | None = None
    rewrites_seen: bool = False  # so that the seen topic forgets what was erased

    @property
    def needs_generation(self) -> bool:
        return bool(self.erasure or self.encoder or self.replacement)

    @property
    def needs_rewrite(self) -> bool:
        return self.needs_generation or self.rewrites_seen


class Repredict(Stored, tag="repredict"):
    """A command asking the learner to predict some waiting messages again."""

    request_id: str
    ids: list[str]
    is_dry_run: bool = False


class Repredicted(Stored, tag="repredicted"):
    """The learner's answer to one `Repredict`, in numbers of messages."""

    request_id: str
    asked: int
    unlabelled: int = 0
    revised: int = 0
    now_certain: int = 0

    def add(self, other: "Repredicted") -> None:
        self.asked, self.unlabelled = self.asked + other.asked, self.unlabelled + other.unlabelled
        self.revised += other.revised
        self.now_certain += other.now_certain


Entry = Seen | ForwardedLabel | PendingLabel | Settled | Request | Repredict | Repredicted


def with_ids(entries: Iterable[Entry]) -> Iterator[Seen | Label | Settled]:
    """The messages and labels among some entries."""
    for entry in entries:
        if isinstance(entry, ForwardedLabel | PendingLabel):
            yield entry.label
        elif isinstance(entry, Seen | Settled):
            yield entry
