"""Accuracy and coverage through a period and the one before it, beside the diagnosis of the two.

Each point of a line stands for as many labels or messages as the next, and not for as much time.
So a fall shows however short it was, if many messages came during it.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from operator import itemgetter
from statistics import fmean
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from streamnb.engine.log.lessons import Lesson, Served
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.quality.diagnosis import Diagnoser
from streamnb.engine.quality.report import Report
from streamnb.engine.quality.reservoir import Reservoir
from streamnb.engine.quality.sampling import are_a_fair_sample
from streamnb.engine.quality.scores import TRAFFIC_WINDOW, Labelled, Score, recent_traffic

T = TypeVar("T")

_SAMPLED = 20_000
_POINTS, _FEWEST_A_POINT = 60, 50
_time = itemgetter(0)


class _Sample(Reservoir[tuple[int, T]]):
    """A random sample of things, each with its time."""

    @property
    def weight(self) -> float:
        """How many things each one in the sample stands for."""
        return self.offered / max(1, len(self.items))

    def between(self, since: float, until: float) -> list[tuple[int, T]]:
        """Once it is sorted."""
        items = self.items
        return items[bisect_left(items, since, key=_time) : bisect_left(items, until, key=_time)]

    def spans(self, since: float, until: float) -> Iterator[tuple[int, int, list[T]]]:
        """Those of a period in equal parts, each with its first and last time."""
        items, wanted = self.between(since, until), max(_FEWEST_A_POINT, len(self.items) / _POINTS)
        parts = max(1, int(len(items) / wanted)) if items else 0
        for at in range(parts):
            some = items[at * len(items) // parts : (at + 1) * len(items) // parts]
            yield some[0][0], some[-1][0], _untimed(some)


class _Point(msgspec.Struct):
    since: int
    until: int
    share: float
    size: int  # how many of the sampled labels or messages it rests on


class Timeline(Diagnoser):
    def __init__(self, since: int, until: int, output: str, tenant: str | None = None) -> None:
        super().__init__(since, until, output, tenant)
        self._served, self._scores = _Sample[Served](_SAMPLED), _Sample[Score](_SAMPLED)

    def add_message(self, time: int, text: str, served: Served | None) -> None:
        super().add_message(time, text, served)
        if served and time >= self.start:
            self._served.offer((time, served))

    def add_label(self, lesson: Lesson) -> None:
        super().add_label(lesson)
        truth = lesson.effect.truth if lesson.effect else lesson.label
        is_scored = lesson.time >= self.start and not lesson.by_teacher
        if is_scored and lesson.served and truth is not None:
            score = Score.of(lesson, lesson.served, truth)
            # Here the messages that carried their labels are among the served ones already.
            self._scores.offer((lesson.time, replace(score, in_message=False)))

    def lines(self) -> dict[str, Any]:
        """The points of both lines, and their means in each period."""
        for sample in (self._served, self._scores):
            sample.items.sort(key=_time)
        found: dict[str, Any] = {"accuracy": [], "coverage": [], "before": {}, "now": {}}
        for period, *span in ("before", self.start, self._since), ("now", self._since, math.inf):
            for name, line in ("accuracy", self._accuracy), ("coverage", self._coverage):
                points = list(line(*span))
                found[name] += points
                shares, weights = [p.share for p in points], [p.size for p in points]
                found[period][name] = fmean(shares, weights) if points else None
        return found

    def _accuracy(self, since: float, until: float) -> Iterator[_Point]:
        for first, last, scores in self._scores.spans(since, until):
            served = self._served.between(first, last + 1)
            if self._stand_for_all(self._scores.between(first, last + 1), served):
                # A report would leave out the labels before a change, and hide a short fall.
                yield _Point(first, last, float(Labelled.of(scores).right.mean()), len(scores))
                continue
            if len(served) < len(scores):  # the labels came long after their messages
                served = self._served.between(0, last + 1)[-TRAFFIC_WINDOW:]
            if accuracy := Report(scores, _untimed(served), Thresholds(), len(scores)).accuracy:
                yield _Point(first, last, accuracy.right, len(scores))

    def _stand_for_all(
        self, scores: list[tuple[int, Score]], served: list[tuple[int, Served]]
    ) -> bool:
        """Whether most messages have a label, and those are as sure as the rest."""
        if not 0 < len(served) * self._served.weight < 2 * len(scores) * self._scores.weight:
            return False
        return are_a_fair_sample(
            Labelled.of(_untimed(scores)), recent_traffic(_untimed(served), ())
        )

    def _coverage(self, since: float, until: float) -> Iterator[_Point]:
        for first, last, served in self._served.spans(since, until):
            yield _Point(first, last, fmean(not each.uncertain for each in served), len(served))


def _untimed(items: list[tuple[int, T]]) -> list[T]:
    return [item for _, item in items]
