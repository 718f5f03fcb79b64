"""Where each id ever labelled stands. It is on disk, so memory does not grow with the labels.

Rows are only added, under the sequence number of the lesson that made them. Deleting the rows
after a checkpoint's number therefore brings the ledger back to that checkpoint.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from streamnb.engine.database import Database
from streamnb.engine.lessons import Features, Plan, Rank, Served

_SCHEMA = """
CREATE TABLE standings (sequence INTEGER PRIMARY KEY, id TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX standings_by_id ON standings (id)
"""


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

    @property
    def time(self) -> int:
        return self.rank[1]


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Standing).decode


class Ledger:
    """Used a batch at a time: `load` its ids, work on `standings` and `put`, then `flush`."""

    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _SCHEMA)
        self.standings: dict[str, Standing] = {}
        self._changed: dict[str, int] = {}

    def load(self, ids: Collection[str]) -> None:
        query = "SELECT id, body FROM standings WHERE id IN ({}) ORDER BY id, sequence"
        for id, body in dict(self._database.select_among(query, ids)).items():
            self.standings.setdefault(id, _decode(body))

    def put(self, sequence: int, id: str, standing: Standing) -> None:
        self.standings[id] = standing
        self._changed[id] = sequence

    def flush(self) -> None:
        rows = [(at, id, _encode(self.standings[id])) for id, at in self._changed.items()]
        if rows:
            self._database.executemany("INSERT INTO standings VALUES (?, ?, ?)", rows)
        self.standings.clear()
        self._changed.clear()

    def labelled(self) -> Iterator[tuple[str, Standing]]:
        """Every id that now has a label, in the order in which they got them."""
        for id, body in self._database.execute(
            "SELECT id, body FROM standings AS this WHERE sequence = "
            "(SELECT max(sequence) FROM standings WHERE id = this.id) ORDER BY sequence"
        ):
            if (standing := _decode(body)).label is not None:
                yield id, standing

    def save(self, plan: Plan, sequence: int) -> None:
        self._database.set_note("holds", (plan.log_id, plan.sequence, sequence))
        self._database.commit()

    def rewind(self, plan: Plan, sequence: int) -> bool:
        """Go back to this lesson. False if the ledger is another plan's, or never got that far."""
        log_id, plan_sequence, reached = self._database.note("holds") or (None, None, -1)
        if (log_id, plan_sequence) != (plan.log_id, plan.sequence) or reached < sequence:
            return False
        self._database.execute("DELETE FROM standings WHERE sequence > ?", (sequence,))
        self.save(plan, sequence)
        return True

    def clear(self) -> None:
        self._database.clear()

    def close(self) -> None:
        self._database.close()
