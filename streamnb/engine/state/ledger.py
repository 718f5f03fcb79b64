"""The state of each id that was ever labelled. It is on disk, so memory does not grow with labels.

States are only appended, stamped with the sequence number of their batch's last lesson. No batch
spans a checkpoint, so dropping those after its number brings the ledger back to that checkpoint.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from streamnb.engine.log.lessons import (
    TEACHER_TIER,
    Answer,
    Attributes,
    Content,
    Decided,
    Envelope,
    Rank,
    Served,
)
from streamnb.engine.log.spec import ModelSpec
from streamnb.storage.block_store import SCHEMA, BlockStore, Lookup
from streamnb.storage.database import Database


class LabelState(msgspec.Struct, array_like=True, gc=False):
    """One output of one id."""

    text: str
    attributes: Attributes
    served: Served | None = None
    scored: bool = False
    label: Answer | None = None
    receipt: bytes = b""  # what the model needs in order to take the label back
    rank: Rank = (0, 0, 0, 0)
    source: str | None = None
    has_own_text: bool = False  # as in the lesson that gave it its text
    vector: bytes | None = None
    # Of that same lesson: its time, whether it was feedback, and whether a row's update.
    taught_at: int = 0
    by_feedback: bool = False
    by_row: bool = False
    author: str | None = None
    given_at: int | None = None
    given_as: tuple[Answer, int] | None = None
    row_label: Answer | None = None  # the last label that the message itself, or its row, had
    # The content of the id's last lesson, if it is not the content above. A repeat refers to it.
    other_content: Content | None = None
    # Every lesson of this id was retracted with its text. It is here only for `other_content`.
    is_void: bool = False
    tenant: str | None = None
    teacher_scored: bool = False  # as `scored`, which only people's labels set

    @property
    def by_teacher(self) -> bool:
        return self.rank[0] == TEACHER_TIER

    @property
    def time(self) -> int:
        """When its label was given."""
        return self.rank[1] if self.given_at is None else self.given_at

    @property
    def content(self) -> Content:
        return Content(self.text, self.attributes, self.vector, self.tenant)

    @property
    def lacks_message(self) -> bool:
        """Its content is only what feedback brought."""
        return self.has_own_text and self.by_feedback

    @property
    def last_content(self) -> Content:
        return self.other_content or self.content


class MessageState(msgspec.Struct, array_like=True, gc=False):
    """These are stored as arrays, so a change to a field needs a new `database.SCHEMA_VERSION`."""

    outputs: dict[str, LabelState]
    envelope: Envelope | None = None
    decided: dict[str, Decided] | None = None


class LedgerBatch:
    def __init__(self, states: Lookup[MessageState]) -> None:
        self.states = states
        self.changed: dict[str, MessageState] = {}
        self.sequence = 0

    def put(self, sequence: int, id: str, state: MessageState) -> None:
        # Move it to the end, so that the stored order does not depend on where batches end.
        self.changed.pop(id, None)
        self.states[id] = self.changed[id] = state
        self.sequence = sequence


class Ledger:
    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, SCHEMA)
        self._store = BlockStore(self._database, MessageState, last_wins=True)

    @contextmanager
    def batch(self, likely_ids: Collection[str]) -> Iterator[LedgerBatch]:
        """Any id may be read, and those named here are read faster. Changes are kept at the end."""
        batch = LedgerBatch(self.look_up(likely_ids))
        yield batch
        self._store.append(batch.changed, batch.sequence)

    def look_up(self, likely_ids: Collection[str]) -> Lookup[MessageState]:
        return self._store.look_up(likely_ids)

    def labelled(self) -> Iterator[tuple[str, dict[str, LabelState]]]:
        """Every id that now has labels, with them by output, in the order of their last change."""
        for block in self._store.blocks():
            for id, message in block.entries.items():
                if some := {name: x for name, x in message.outputs.items() if x.label is not None}:
                    yield id, some

    def save(self, spec: ModelSpec, sequence: int) -> None:
        self._database.set_note("holds", (spec.log_id, spec.sequence, sequence))
        self._database.commit()

    def rewind(self, spec: ModelSpec, sequence: int) -> bool:
        """Go back to this lesson. False if the ledger is another spec's, or never got that far."""
        log_id, spec_sequence, reached = self._database.note("holds") or (None, None, -1)
        if (log_id, spec_sequence) != (spec.log_id, spec.sequence) or reached < sequence:
            return False
        self._store.drop_after(sequence)
        self.save(spec, sequence)
        return True

    def clear(self) -> None:
        self._database.clear()

    def close(self) -> None:
        self._database.close()
