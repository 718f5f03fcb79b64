"""Drift seen in the labels: river's ADWIN on the errors of served predictions."""

from collections.abc import Mapping
from typing import Any, Self

from river.drift import ADWIN

WINDOW = 4096


class ErrorDrift:
    def __init__(self) -> None:
        self._rebuild(bytearray())
        self._quiet = 0

    def _rebuild(self, outcomes: bytearray) -> None:
        self._outcomes = outcomes
        self._adwin = ADWIN(clock=8)
        for wrong in outcomes:
            self._adwin.update(wrong)

    def observe(self, wrong: bool) -> float | None:
        self._outcomes.append(wrong)
        self._adwin.update(int(wrong))
        self._quiet = max(0, self._quiet - 1)
        if not self._adwin.drift_detected:
            if len(self._outcomes) >= 2 * WINDOW:
                self._rebuild(self._outcomes[-WINDOW:])
            return None
        before = self._outcomes[:-32]
        rise = sum(self._outcomes[-32:]) / 32 - sum(before) / max(1, len(before))
        self._rebuild(bytearray())
        if rise < 0.15 or self._quiet:
            return None
        self._quiet = 1000
        return 0.01 if rise > 0.3 else 1.0

    def snapshot(self) -> dict[str, Any]:
        return {"outcomes": "".join(map(str, self._outcomes)), "quiet": self._quiet}

    @classmethod
    def restore(cls, meta: Mapping[str, Any]) -> Self:
        detector = cls()
        detector._rebuild(bytearray(map(int, meta["outcomes"])))
        detector._quiet = meta["quiet"]
        return detector
