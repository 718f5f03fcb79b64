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
LEARNT: tuple[Outcome, ...] = "learned", "corrected"  # those in which the model learns the label

# An output is one question about a message. It is named by its path, except the first, which has
# this name whatever its path. Its answer is a class, or else tags in sorted order.
FIRST = ""
Tags = tuple[str, ...]
Answer = str | Tags

# Feedback from a source with this prefix is a language model's.
TEACHER_PREFIX = "llm:"

# Of two labels for one id and output, the one with the greater (tier, time, partition, offset)
# stands.
Rank = tuple[int, int, int, int]
TIERS: dict[Origin, int] = {"assumed": 1, "message": 3, "train": 3, "feedback": 4}
TEACHER_TIER, TRUSTED_TIER = 2, 5


def names_in(answer: Answer | None) -> Tags:
    """Its class, or its tags."""
    return (answer,) if isinstance(answer, str) else answer or ()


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
    tags: Tags | None = None  # the answer of an output of tags
    tags_confidence: float = 0.0  # the chance that those are all the tags that apply, and no other

    def top(self) -> tuple[Answer | None, float]:
        """The answer, and the confidence in it."""
        if self.tags is not None:
            return self.tags, self.tags_confidence
        for likeliest in self.probabilities.items():
            return likeliest
        return None, 0.0

    @property
    def answer(self) -> Answer | None:
        return self.top()[0]

    @property
    def confidence(self) -> float:
        return self.top()[1]

    @property
    def label(self) -> str | None:
        return next(iter(self.probabilities), None)

    def probability(self, label: Answer) -> float:
        """Classes that were not listed share what the listed ones left.

        Tags are judged as a whole, which is either the answer or not.
        """
        if isinstance(label, tuple):
            return self.confidence if label == self.tags else 1 - self.confidence
        if label in self.probabilities:
            return self.probabilities[label]
        unlisted = self.classes - len(self.probabilities)
        return max(0.0, 1 - sum(self.probabilities.values())) / unlisted if unlisted else 0.0


class Content(msgspec.Struct, array_like=True, gc=False):
    """All that the model reads of a message."""

    text: str
    attributes: Attributes = None
    vector: bytes | None = None
    tenant: str | None = None


class Envelope(Stored):
    """What goes out with every answer about a message, and which the model does not read."""

    key: bytes | None = None
    fields: str | None = None  # the copied fields, as a JSON object
    decides: bool = False  # the message was served while there was a decisions topic
    key_is_id: bool = False  # and so is not stored a second time

    def key_for(self, id: str) -> bytes | None:
        return id.encode() if self.key_is_id else self.key


class Decided(Stored):
    """What the decisions topic was last told about one output of a message."""

    answer: Answer
    by: Literal["model", "teacher", "feedback"]
    version: int  # the model's, which says what renames the answer has followed
    source: str | None = None
    is_labelled: bool = False  # a label gave or confirmed it, so no prediction may replace it
    told_as: Answer | None = None  # the answer as it was written, if it has been renamed since


class _LabelFields(Stored):
    id: str
    label: Answer | None  # None takes the id's label back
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
    by_teacher: bool = False
    tenant: str | None = None
    envelope: Envelope | None = None

    @property
    def rank(self) -> Rank:
        tier = (
            TEACHER_TIER
            if self.by_teacher
            else TRUSTED_TIER
            if self.trusted
            else TIERS[self.origin]
        )
        return tier, self.time, self.partition, self.offset

    @property
    def given_time(self) -> int:
        return self.time if self.given_at is None else self.given_at


_SHARED_FIELDS = len(_LabelFields.__struct_fields__)


class Label(_LabelFields):
    """The labels of one record, as they came. Its `text` is None if it has no content of its own.

    `label` and `served` are the first output's.
    """

    outputs: dict[str, Answer | None] | None = None  # the labels for the others
    others: dict[str, Served] | None = None  # what was served for the others
    skips_first: bool = False  # it says nothing of the first output
    # The column that `train` took `label` from. If an output has this name, the label is for it.
    column: str | None = None

    @property
    def answers(self) -> dict[str, Answer | None]:
        """By output."""
        first = {} if self.skips_first else {FIRST: self.label}
        return first | self.outputs if self.outputs else first

    def lesson(self, output: str, answer: Answer | None) -> "Lesson":
        """For one output, and not yet joined."""
        lesson = Lesson(*msgspec.structs.astuple(self)[:_SHARED_FIELDS])
        lesson.label = answer
        if output:
            lesson.output, lesson.served = output, (self.others or {}).get(output)
        return lesson


class Undone(msgspec.Struct, array_like=True, gc=False):
    """A label that was learnt, with all that the model needs in order to take it back."""

    label: Answer
    receipt: bytes = b""
    content: Content | None = None  # None if it is the same as the lesson's


class Effect(Stored):
    """What a lesson did, under the spec that was in force when it was written.

    With it, a process can follow the log from a snapshot and needs no ledger. A replay under a
    later spec works the effect out again.
    """

    outcome: Outcome
    truth: Answer | None = None  # what the served prediction was scored against, if it was
    undone: Undone | None = None


class Lesson(_LabelFields):
    """One output's label joined with its message: one entry of the log.

    Those that change nothing are logged too, because a retraction may let them stand.
    """

    # Scored when --assume-right-after ends. Corrections come before silence can be counted, so
    # scoring them at once would make the model look worse than it is.
    deferred: bool = False
    has_own_text: bool = False  # the text is a label's, not the message's, so a retraction drops it
    sequence: int = 0
    # The content is left out, as it is that of the last lesson of this id and output.
    same_content: bool = False
    # If its label came under a class's former name: that name, and the rename that it followed.
    given_as: tuple[Answer, int] | None = None
    output: str = FIRST
    decided: dict[str, Decided] | None = None  # for every output, if this lesson changed that
    as_before: bool = False  # only inside a batch: the content is that of the lesson before it
    effect: Effect | None = None  # None in a generation's copies

    @property
    def content(self) -> Content:
        return Content(self.text or "", self.attributes, self.vector, self.tenant)

    def take_content(self, content: Content) -> None:
        self.text, self.attributes = content.text, content.attributes
        self.vector, self.tenant = content.vector, content.tenant
