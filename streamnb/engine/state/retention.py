"""What a new generation of the log leaves out under --keep-labels-for and --max-lessons.

Labels that stand get the room first, a null that took one back included. What is left holds,
newest first, the lessons that teach nothing today: the repeated, stale, corrected, retracted and
blocked ones. An id keeps all of those or none, since a part of them could bring back a label that
had been corrected.
"""

from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamnb.engine.log.lessons import Lesson
from streamnb.engine.log.spec import ModelSpec, id_hash
from streamnb.engine.settings import Retention
from streamnb.engine.state.ledger import LabelState
from streamnb.engine.state.renames import renamed

# What a lesson is needed for. Without the label that a database row last had, the row's next update
# would be taken for a new label.
_NOTHING, _ROW_LABEL, _STANDS_ASSUMED, _STANDS = range(4)

States = Mapping[str, LabelState | None]


class Trim(NamedTuple):
    """Ids are given by `id_hash`."""

    dropped: set[int]
    shortened: dict[int, tuple[int, int]]  # each keeps only the lessons with these numbers
    until: int  # the time of the newest label that is dropped with its id

    def apply(self, lessons: Sequence[Lesson], states: States) -> list[Lesson]:
        kept = []
        for lesson in lessons:
            needed = self.shortened.get(hash := id_hash(lesson.id))
            if hash in self.dropped or (needed and lesson.sequence not in needed):
                continue
            if needed and (state := states[lesson.id]):
                # The text that is learnt may have come with one of the lessons that go.
                lesson.text, lesson.attributes = state.text, state.attributes
                lesson.vector, lesson.has_own_text = state.vector, state.has_own_text
                lesson.same_content = lesson.deferred = False
            kept.append(lesson)
        return kept


class Trimmer:
    """Show it every lesson, and then ask what goes."""

    def __init__(self, retention: Retention, spec: ModelSpec) -> None:
        self._retention, self._spec = retention, spec
        # One element for each lesson. Arrays, because there may be millions.
        self._hashes, self._sequences, self._times = array("Q"), array("q"), array("q")
        self._uses, self._has_counted = array("b"), array("b")

    def note(self, lessons: Sequence[Lesson], states: States) -> None:
        for lesson in lessons:
            is_retracted = self._spec.retracts(lesson)
            self._hashes.append(id_hash(lesson.id))
            self._sequences.append(lesson.sequence)
            self._times.append(lesson.given_time)
            self._uses.append(self._use(lesson, states[lesson.id], is_retracted))
            self._has_counted.append(not is_retracted or lesson.origin == "assumed")

    def choose(self, now: int, erased: set[int]) -> Trim:
        keep_ms, max_lessons = self._retention
        ids, of_lesson, sizes = np.unique(self._hashes, return_inverse=True, return_counts=True)

        def greatest(values: ArrayLike, where: ArrayLike = True) -> NDArray[np.int64]:
            by_id = np.zeros(len(ids), np.int64)
            np.maximum.at(by_id, of_lesson, np.where(where, values, 0))
            return by_id

        sequences, times, uses = map(np.asarray, (self._sequences, self._times, self._uses))
        stands, latest = uses >= _STANDS_ASSUMED, greatest(times)
        standing, row = greatest(sequences, stands), greatest(sequences, uses == _ROW_LABEL)
        is_erased = np.isin(ids, np.fromiter(erased, np.uint64))
        kept = ~is_erased & (latest >= now - keep_ms) if keep_ms else ~is_erased
        is_whole = kept.copy()
        if max_lessons:
            needed = np.sign(standing) + np.sign(row)
            best_first = np.lexsort((standing, greatest(times, stands), greatest(uses)))[::-1]
            kept &= _fit(needed * kept, best_first, max_lessons)
            room = max_lessons - int((needed * kept).sum())
            newest_first = np.lexsort((greatest(sequences), latest))[::-1]
            is_whole = _fit((sizes - needed) * kept, newest_first, room)
            kept &= is_whole | (needed > 0)
        dropped, short = ~(kept | is_erased), kept & ~is_whole
        needs = zip(standing[short].tolist(), row[short].tolist(), strict=True)
        until = int(greatest(times, self._has_counted)[dropped].max(initial=0))
        shortened = dict(zip(ids[short].tolist(), needs, strict=True))
        return Trim(set(ids[dropped].tolist()), shortened, until)

    def _use(self, lesson: Lesson, state: LabelState | None, is_retracted: bool) -> int:
        if state is None or state.is_void:
            return _NOTHING
        label = renamed(lesson, self._spec.renames).label
        if not is_retracted and (lesson.rank, label) == (state.rank, state.label):
            return _STANDS_ASSUMED if lesson.origin == "assumed" else _STANDS
        is_of_row = lesson.from_row or lesson.origin == "message"
        return _ROW_LABEL if is_of_row and state.label != label == state.row_label else _NOTHING


def _fit(costs: NDArray[np.int64], order: NDArray[np.intp], room: int) -> NDArray[np.bool_]:
    """Which ids get room, if they take it in this order. One too large holds up no other."""
    fits = costs <= room
    fits[order] &= np.cumsum((costs * fits)[order]) <= room
    fits |= costs == 0
    return fits
