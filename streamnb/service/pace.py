"""The size of a worker's next batch."""

_FIRST_RECORDS, _MOST_RECORDS = 64, 16_000
_TARGET_SECONDS = 0.5


class Pace:
    """How many records to take at once, so that slow ones are still committed in time.

    A worker that computes for too long is put out of its group and its commit is refused. It would
    then take the same records again, for ever.
    """

    def __init__(self) -> None:
        self.records = _FIRST_RECORDS

    def note(self, records: int, seconds: float) -> None:
        affordable = records * _TARGET_SECONDS / max(seconds, 1e-6)
        self.records = max(1, int(min(affordable, 8 * self.records, _MOST_RECORDS)))
