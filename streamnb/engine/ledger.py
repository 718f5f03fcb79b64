"""Where each id ever labelled stands. It is on disk, so memory does not grow with the labels.

Standings are only added, under the sequence number of their batch's last lesson. No batch spans a
checkpoint, so dropping those after its number brings the ledger back to that checkpoint.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from streamnb.engine.archive import SCHEMA, Archive
from streamnb.engine.database import Database
from streamnb.engine.lessons import Features, Plan, Rank, Served


class Standing(msgspec.Struct, array_like=True, gc=False):
    text: str
    features: Features
    served: Served | None = None
    scored: bool = False
    label: str | None = None
    receipt: bytes = b""  # what the model needs in order to take the label back
    rank: Rank = (0, 0, 0, 0)
    source: str | None = None
    lesson: int | None = None  # the sequence number of the lesson that stands
    has_own_text: bool = False  # as in the lesson that gave it its text

    @property
    def time(self) -> int:
        return self.rank[1]


class Ledger:
    """Used a batch at a time: `load` its ids, work on `standings` and `put`, then `flush`."""

    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, SCHEMA)
        self._archive = Archive(self._database, Standing, last_wins=True)
        self.standings: dict[str, Standing] = {}
        self._changed: dict[str, Standing] = {}
        self._sequence = 0

    def load(self, ids: Collection[str]) -> None:
        for id, standing in self._archive.find(ids).items():
            self.standings.setdefault(id, standing)

    def put(self, sequence: int, id: str, standing: Standing) -> None:
        if id in self._changed:
            del self._changed[id]  # so that the order does not depend on where batches end
        self.standings[id] = self._changed[id] = standing
        self._sequence = sequence

    def flush(self) -> None:
        self._archive.append(self._changed, self._sequence)
        self.standings.clear()
        self._changed.clear()

    def labelled(self) -> Iterator[tuple[str, Standing]]:
        """Every id that now has a label, in the order in which they got them."""
        for block in self._archive.blocks():
            yield from (pair for pair in block.entries.items() if pair[1].label is not None)

    def save(self, plan: Plan, sequence: int) -> None:
        self._database.set_note("holds", (plan.log_id, plan.sequence, sequence))
        self._database.commit()

    def rewind(self, plan: Plan, sequence: int) -> bool:
        """Go back to this lesson. False if the ledger is another plan's, or never got that far."""
        log_id, plan_sequence, reached = self._database.note("holds") or (None, None, -1)
        if (log_id, plan_sequence) != (plan.log_id, plan.sequence) or reached < sequence:
            return False
        self._archive.drop_after(sequence)
        self.save(plan, sequence)
        return True

    def clear(self) -> None:
        self._database.clear()

    def close(self) -> None:
        self._database.close()
