"""The entries of the lessons log that are not lessons: specs, and thresholds.

Unknown fields are an error here: ignoring a newer release's field would train a different model.
"""

import hashlib

import msgspec

from streamnb.engine.log.lessons import FIRST, Lesson
from streamnb.model.settings import ModelSettings

# The one stored format that is written. `streamnb.migrations` reads the older ones.
FORMAT = 3


class _Strict(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Retraction(_Strict, frozen=True):
    """Lessons to leave out: those that meet every condition given."""

    source: str | None = None
    since: int | None = None  # inclusive, in milliseconds since the epoch
    until: int | None = None  # exclusive
    before_sequence: int | None = None
    blocks: bool = False  # also leave out all that the source gives later
    tenant: str | None = None

    def covers(self, lesson: Lesson) -> bool:
        if self.source is not None and lesson.source != self.source:
            return False
        if self.tenant is not None and lesson.tenant != self.tenant:
            return False
        if self.before_sequence is not None and lesson.sequence >= self.before_sequence:
            return self.blocks
        return (self.since is None or lesson.given_time >= self.since) and (
            self.until is None or lesson.given_time < self.until
        )


class Rename(_Strict, frozen=True):
    """Applies to the lessons before `sequence`, and to predictions of versions before `version`."""

    old: str
    new: str | None  # None retires the class
    sequence: int = 0
    version: int = 0
    reverses: int = 0  # the sequence number of a rename that this one undoes
    output: str = FIRST


class EncoderSpec(_Strict, frozen=True):
    name: str  # as it was given: a model's name, or a folder
    identity: str  # a digest of the files that decide its vectors


class Generation(_Strict, frozen=True, kw_only=True):
    """The kept history, written again. The first spec that names it is its end marker.

    Its records carry its id in their keys, so those of an attempt that never ended are ignored.
    """

    id: str
    first_offset: int  # the log before this is no longer needed
    sequence: int  # of the end marker
    lessons: int
    time: int
    erasures: int = 0  # how many generations so far have dropped text, which disks must forget
    # Labels up to this time may have been dropped, so silence about those messages says nothing.
    trimmed_until: int = 0
    # It carried out the requests before this offset of the seen topic, of which these were new.
    requests_before: int = 0
    request_ids: tuple[str, ...] = ()
    replacement: str | None = None  # the `Replacement.id` that it was made from


class ModelSpec(_Strict, frozen=True, kw_only=True):
    """How to learn the log. The first entry is one, and the latest governs the whole log."""

    format: int  # of the release that wrote it
    log_id: str
    settings: ModelSettings
    time: int = 0
    sequence: int = 0
    version: int = 0  # the model's version at this entry, so that relearning never lowers it
    retractions: tuple[Retraction, ...] = ()
    start_offsets: dict[str, dict[int, int]] = {}  # by topic, under --start-from latest
    request_id: str | None = None
    renames: tuple[Rename, ...] = ()
    encoder: EncoderSpec | None = None
    generation: Generation | None = None
    # Rows that `train` sent before the first worker ran end at this offset of the seen topic. No
    # worker predicts until they are learnt, which the next spec says by leaving this out.
    first_rows_end: int = 0
    label_field: str = "label"  # the first output's path, when the name was started

    @property
    def first_offset(self) -> int:
        """Where a replay starts."""
        return self.generation.first_offset if self.generation else 0

    @property
    def erasures(self) -> int:
        return self.generation.erasures if self.generation else 0

    @property
    def trimmed_until(self) -> int:
        return self.generation.trimmed_until if self.generation else 0

    @property
    def is_of_older_release(self) -> bool:
        """Then older workers may be running, and the effects in the log are another rule's."""
        return self.format < FORMAT

    @property
    def blocked_sources(self) -> set[str | None]:
        """Those that are blocked for every tenant."""
        return {each.source for each in self.retractions if each.blocks and each.tenant is None}

    def renames_of(self, output: str) -> tuple[Rename, ...]:
        return tuple(rename for rename in self.renames if rename.output == output)

    def retracts(self, lesson: Lesson) -> bool:
        return any(retraction.covers(lesson) for retraction in self.retractions)


class Thresholds(_Strict, frozen=True, kw_only=True):
    """The least confidence at which a prediction is certain, as the learner found it."""

    sequence: int = 0
    overall: float | None = None
    by_class: dict[str, float] = {}
    # The learner's settings, which every worker follows.
    target: float | None = None
    class_targets: dict[str, float] = {}
    audit_share: float = 0.0
    assumes_right: bool = False
    output: str = FIRST


def id_hash(id: str) -> int:
    """All that is stored of an erased id."""
    return int.from_bytes(hashlib.blake2b(id.encode(), digest_size=8).digest())
