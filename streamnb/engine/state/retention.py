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
from streamnb.engine.state.ledger import LabelState, MessageState
from streamnb.engine.state.renames import renamed

# What a lesson is needed for. Without the label that a database row last had, the row's next update
# would be taken for a new label.
_NOTHING, _ROW_LABEL, _STANDS_ASSUMED, _STANDS = range(4)

States = Mapping[str, MessageState | None]


class Trim(NamedTuple):
    """Ids are given by `id_hash`."""

    dropped: set[int]
    shortened: set[int]
    needed: set[int]  # the sequence numbers of the lessons that the shortened ids keep
    until: int  # the time of the newest label that is dropped with its id

    def apply(self, lessons: Sequence[Lesson], states: States) -> list[Lesson]:
        kept = []
        for lesson in lessons:
            is_short = (hash := id_hash(lesson.id)) in self.shortened
            if hash in self.dropped or (is_short and lesson.sequence not in self.needed):
                continue
            if is_short and (message := states[lesson.id]):
                # The text that is learnt may have come with one of the lessons that go.
                state = message.outputs[lesson.output]
                lesson.take_content(state.content)
                lesson.has_own_text = state.has_own_text
                lesson.envelope, lesson.decided = message.envelope, message.decided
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
        self._roles = array("q")  # equal for lessons of which only the last is needed

    def note(self, lessons: Sequence[Lesson], states: States) -> None:
        for lesson in lessons:
            is_retracted = self._spec.retracts(lesson)
            self._hashes.append(id_hash(lesson.id))
            self._sequences.append(lesson.sequence)
            self._times.append(lesson.given_time)
            message = states[lesson.id]
            state = message.outputs.get(lesson.output) if message else None
            self._uses.append(use := self._use(lesson, state, is_retracted))
            self._roles.append(hash((lesson.id, lesson.output, min(use, _STANDS_ASSUMED))))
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
        is_needed = np.zeros(len(uses), bool)
        is_needed[len(uses) - 1 - np.unique(self._roles[::-1], return_index=True)[1]] = True
        is_needed &= uses != _NOTHING
        is_erased = np.isin(ids, np.fromiter(erased, np.uint64))
        kept = ~is_erased & (latest >= now - keep_ms) if keep_ms else ~is_erased
        is_whole = kept.copy()
        if max_lessons:
            needed = np.bincount(of_lesson[is_needed], minlength=len(ids))
            standing = greatest(sequences, stands)
            best_first = np.lexsort((standing, greatest(times, stands), greatest(uses)))[::-1]
            kept &= _fit(needed * kept, best_first, max_lessons)
            room = max_lessons - int((needed * kept).sum())
            newest_first = np.lexsort((greatest(sequences), latest))[::-1]
            is_whole = _fit((sizes - needed) * kept, newest_first, room)
            kept &= is_whole | (needed > 0)
        dropped, short = ~(kept | is_erased), kept & ~is_whole
        until = int(greatest(times, self._has_counted)[dropped].max(initial=0))
        needs = set(sequences[is_needed & short[of_lesson]].tolist())
        return Trim(set(ids[dropped].tolist()), set(ids[short].tolist()), needs, until)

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
