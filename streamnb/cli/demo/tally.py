"""What the demo has seen so far: each prediction, set against its row's true label."""

from collections import Counter, deque
from typing import NamedTuple

import msgspec

from streamnb.cli.files.row import Row

WINDOW = 200  # predictions behind each accuracy figure
_CURVE_STEP = 10


class Prediction(msgspec.Struct):
    id: str
    label: str | None
    confidence: float | None = None


class Shown(NamedTuple):
    row: Row
    prediction: Prediction


class Tally:
    def __init__(self) -> None:
        self.sent = 0
        self.labels_sent = 0
        self.predicted = 0
        self.changed_at: int | None = None  # like the others below, a count of predictions
        self.drifts: list[int] = []
        self.curve: list[tuple[int, float]] = []
        self.latest: deque[Shown] = deque(maxlen=10)
        self.outcomes: Counter[bool] = Counter()
        self._recent: deque[bool] = deque(maxlen=WINDOW)
        self._awaited: dict[str, deque[Row]] = {}

    def expect(self, row: Row) -> None:
        self.sent += 1
        self._awaited.setdefault(row.id, deque()).append(row)

    def receive(self, prediction: Prediction) -> None:
        rows = self._awaited.get(prediction.id)
        if not rows:  # the user is free to send messages of their own
            return
        row = rows.popleft()
        if not rows:
            del self._awaited[prediction.id]
        self.predicted += 1
        self.latest.append(Shown(row, prediction))
        if row.label is not None:
            right = prediction.label == row.label
            self._recent.append(right)
            self.outcomes[right] += 1
        if self.predicted % _CURVE_STEP == 0 and self.accuracy is not None:
            self.curve.append((self.predicted, self.accuracy))

    @property
    def accuracy(self) -> float | None:
        return sum(self._recent) / len(self._recent) if self._recent else None

    def around_change(self) -> tuple[float, float] | None:
        """Accuracy just before the change of concept, and at its lowest since."""
        if self.changed_at is None:
            return None
        before = [accuracy for at, accuracy in self.curve if at <= self.changed_at]
        after = [accuracy for at, accuracy in self.curve if at > self.changed_at]
        return (before[-1], min(after)) if before and after else None
