"""Questions that the lessons log answers with no worker running."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from msgspec.structs import replace

from streamnb.engine.log import batches
from streamnb.engine.log.lessons import FIRST, Lesson, names_in
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import ModelSpec, Rename, Retraction
from streamnb.engine.state.renames import renamed
from streamnb.engine.state.specs import new_spec, next_specs
from streamnb.errors import StreamnbError, TransientError
from streamnb.model.settings import ModelSettings
from streamnb.service.io.reading import read_stored
from streamnb.service.settings import Settings
from streamnb.transport.base import OffsetGoneError, Transport
from streamnb.wire import Record

if TYPE_CHECKING:
    from streamnb.engine.state.ledger import LabelState

_FEW_FEATURES = 200_000


class History:
    """The log as it was when this was made, under its latest spec. It may be read many times."""

    def __init__(self, settings: Settings, transport: Transport) -> None:
        self._topic, self._transport = settings.topics.lessons, transport
        if transport.describe(self._topic) is None:
            raise StreamnbError(
                f"there is no topic {self._topic}; check --name and --bootstrap-servers"
            )
        # A log whose start was deleted may have no spec left, and must still be exported.
        self.spec = new_spec("", ModelSettings())
        self.has_spec = False
        self.sequence = 0  # of its last entry
        self.last_offset = -1
        for record in self._read(None):
            key, self.last_offset = batches.log_key(record), record.offset
            if key.generation is None:
                self.sequence = key.last_sequence
            if key.kind == "plan":
                self.spec, self.has_spec = batches.unpack_spec(record), True

    def require_spec(self) -> ModelSpec:
        if not self.has_spec:
            raise StreamnbError(
                f"{self._topic} holds no model yet; start `streamnb run` and wait until it is ready"
            )
        return self.spec

    def records(self) -> Iterator[Record]:
        """Those that a replay applies, in order: see `engine.state.replay.apply_record`."""
        for record in self._read(self.spec.first_offset or None):
            if record.offset > self.last_offset:
                return
            if batches.log_key(record).is_part_of(self.spec):
                yield record

    def lessons(self) -> Iterator[Lesson]:
        """Every lesson as it was logged."""
        for record in self.records():
            yield from batches.unpack_lessons(record)

    def erased(self) -> set[int]:
        """The `id_hash` of every erased id."""
        records = self.records() if self.spec.erasures else ()
        lists = (record for record in records if batches.log_key(record).kind == "erased")
        return {hash for record in lists for hash in batches.unpack_erased(record)}

    def standing_labels(
        self, after: Request | None = None
    ) -> Iterator[tuple[str, dict[str, "LabelState"]]]:
        """Each id that has labels, now or after a request, in the order in which they got them."""
        # It loads numba, which `--help` and the commands that only read the log do without.
        from streamnb.engine.state.replay import replayed

        [spec] = next_specs(self.spec, self.sequence, 0, [after], 0) if after else [self.spec]
        # Features decide no label, and a model too large for this machine must be exported too.
        spec = replace(spec, settings=replace(spec.settings, max_features=_FEW_FEATURES))
        with replayed(spec, self.records(), allow_gaps=True) as state:
            assert state.ledger is not None
            yield from state.ledger.labelled()

    def undoing(self, rename: Rename) -> Request:
        """A merge is taken out of the history, so that each label is again as it was given.

        A plain rename is reversed, so that labels given under the new name come along.
        """
        earlier = [each for each in self.spec.renames if each.sequence < rename.sequence]
        before = takewhile(lambda lesson: lesson.sequence < rename.sequence, self.lessons())
        taught = (
            each for each in before if each.output == rename.output and not self.spec.retracts(each)
        )
        if any(rename.new in names_in(renamed(lesson, earlier).label) for lesson in taught):
            return Request(undoes_merge=rename.sequence)
        return Request(
            rename=Rename(
                rename.new or "", rename.old, reverses=rename.sequence, output=rename.output
            )
        )

    def retractable(self, retraction: Retraction, earlier: Sequence[Retraction]) -> Counter[str]:
        """The labels that this takes back, and that none of the earlier does, by how they read."""
        return Counter(
            _shown(lesson)
            for lesson in self.lessons()
            if retraction.covers(lesson) and not any(each.covers(lesson) for each in earlier)
        )

    def output_named(self, name: str | None) -> str:
        """From the name that `--output` gives to the one that the log does."""
        if name is None:
            return FIRST
        outputs = {lesson.output for lesson in self.lessons()}
        if name in outputs:
            return name
        if name in ("label", self.spec.label_field):
            return FIRST
        known = ", ".join(sorted(each or self.spec.label_field for each in outputs | {FIRST}))
        raise StreamnbError(f"no output named {name} has a label; give one of {known}")

    def _read(self, start: int | None) -> Iterator[Record]:
        try:
            yield from read_stored(self._transport, self._topic, start)
        except OffsetGoneError as error:
            raise TransientError(f"{self._topic} was rewritten meanwhile; try again") from error


def _shown(lesson: Lesson) -> str:
    label = "(taken back)" if lesson.label is None else ", ".join(names_in(lesson.label))
    return f"{lesson.output}: {label or '(no tags)'}" if lesson.output else label
