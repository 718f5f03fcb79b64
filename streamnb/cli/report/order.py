"""Notices a file whose order is unlike a live stream's, which would make its scores mislead."""

from streamnb.cli.files.order import Runs
from streamnb.cli.files.row import Row
from streamnb.engine.quality.scorecard import Scorecard

_STEPS_BACK = 0.25  # the share of rows older than the one before; shuffling gives a half


class RowOrder:
    def __init__(self) -> None:
        self._time: int | None = None
        self._steps_back = 0
        self._runs = Runs()

    def see(self, row: Row) -> None:
        if row.ts is not None:
            self._steps_back += self._time is not None and row.ts < self._time
            self._time = row.ts
        if (label := row.main_label) is not None:
            self._runs.see(label)

    def doubt(self, card: Scorecard) -> str | None:
        if self._runs.are_sorted:
            return "the rows are sorted by label, so these scores mislead; add --shuffle"
        if self._steps_back > _STEPS_BACK * card.rows:
            return (
                "the rows are not in order of ts; sort them oldest first, as a service meets them"
            )
        return None
