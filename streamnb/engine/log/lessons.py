"""Labels, and the lessons that they become. Users keep these for good.

A field is stored only where it differs from its default, and a reader refuses a field that it does
not know. So a feature adds its own fields, costs nothing to a name that does not use it, and stops
an older release that would otherwise learn the log wrongly.
"""

from typing import Literal

import msgspec

Attributes = dict[str, str | list[str]] | None
Origin = Literal["assumed", "message", "train", "feedback"]
Outcome = Literal["learned", "corrected", "taken_back", "repeated", "stale", "refused", "retracted"]

# Of two labels for one id, the one with the greater (tier, time, partition, offset) stands.
Rank = tuple[int, int, int, int]
TIERS: dict[Origin, int] = {"assumed": 1, "message": 2, "train": 2, "feedback": 3}
TRUSTED_TIER = 4


class Stored(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The base of the entries that there are many of."""


class Served(Stored):
    """The prediction that went out, which is the one that a label is scored against."""

    probabilities: dict[str, float]  # likeliest first; empty for a null prediction
    classes: int
    version: int
    uncertain: bool = False
    audit: bool = False
    audit_share: float = 0.0
    guess: bool = False  # uncertain whatever its confidence: in warm-up, or with nothing known
    unfamiliar: bool = False

    @property
    def label(self) -> str | None:
        return next(iter(self.probabilities), None)

    @property
    def confidence(self) -> float:
        return next(iter(self.probabilities.values()), 0.0)

    def probability(self, label: str) -> float:
        """Classes that were not listed share what the listed ones left."""
        if label in self.probabilities:
            return self.probabilities[label]
        unlisted = self.classes - len(self.probabilities)
        return max(0.0, 1 - sum(self.probabilities.values())) / unlisted if unlisted else 0.0


class Content(msgspec.Struct, array_like=True, gc=False):
    """All that the model reads of a message."""

    text: str
    attributes: Attributes = None
    vector: bytes | None = None


class _LabelFields(Stored):
    id: str
    label: str | None  # None takes the id's label back
    origin: Origin
    time: int
    partition: int
    offset: int
    text: str | None = None
    attributes: Attributes = msgspec.field(default=None, name="features")
    source: str | None = None
    served: Served | None = None
    vector: bytes | None = None
    author: str | None = None
    # Read from an update of a database row, which may have changed some other column.
    from_row: bool = False
    given_at: int | None = None  # when an imported label was first given
    trusted: bool = False

    @property
    def rank(self) -> Rank:
        tier = TRUSTED_TIER if self.trusted else TIERS[self.origin]
        return tier, self.time, self.partition, self.offset

    @property
    def given_time(self) -> int:
        return self.time if self.given_at is None else self.given_at


class Label(_LabelFields):
    """A label as it came. Its `text` is None if it has no content of its own."""


class Undone(msgspec.Struct, array_like=True, gc=False):
    """A label that was learnt, with all that the model needs in order to take it back."""

    label: str
    receipt: bytes
    content: Content | None = None  # None if it is the same as the lesson's


class Effect(Stored):
    """What a lesson did, under the spec that was in force when it was written.

    With it, a process can follow the log from a snapshot and needs no ledger. A replay under a
    later spec works the effect out again.
    """

    outcome: Outcome
    truth: str | None = None  # what the served prediction was scored against, if it was
    undone: Undone | None = None


class Lesson(_LabelFields):
    """A label joined with its message: one entry of the log.

    Those that change nothing are logged too, because a retraction may let them stand.
    """

    # Scored when --assume-right-after ends. Corrections come before silence can be counted, so
    # scoring them at once would make the model look worse than it is.
    deferred: bool = False
    has_own_text: bool = False  # the text is a label's, not the message's, so a retraction drops it
    sequence: int = 0
    # The content is left out, as it is that of the id's last lesson.
    same_content: bool = False
    # If its label came under a class's former name: that name, and the rename that it followed.
    given_as: tuple[str, int] | None = None
    effect: Effect | None = None  # None in a generation's copies

    @property
    def content(self) -> Content:
        return Content(self.text or "", self.attributes, self.vector)

    @classmethod
    def of(cls, label: Label) -> "Lesson":
        return cls(*msgspec.structs.astuple(label))
