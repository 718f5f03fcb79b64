"""Chooses the messages that are most worth a person's time.

Four in five are the closest calls by the model as it is now, the uncertain ones first. The fifth is
drawn at random, from the audited messages if there are any, so that a class which the model is sure
it has never seen still turns up. When a person contradicts a fairly sure prediction, the next few
are drawn at random too, which soon tells bad luck from a change.
"""

import random
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from operator import attrgetter

from streamnb.engine.log.lessons import TIERS, Label, Lesson, Rank
from streamnb.engine.log.seen import Seen
from streamnb.engine.log.spec import id_hash
from streamnb.engine.state.model_state import ModelState
from streamnb.web.review.copies import RecentAnswers
from streamnb.web.review.pool import Candidate, Pool, margin

HOLD_SECONDS = 120.0
RANDOM_EVERY = 5

_UNCERTAIN, _AUDITED, _CERTAIN = 5_000, 1_000, 2_000
_NEWEST = 50
_UNFAMILIAR_MARGIN = 0.25  # the share of an unfamiliar message's margin that is believed
_FAIRLY_SURE, _CHECKS_AN_ERROR, _MOST_CHECKS = 0.6, 2, 10
_REMEMBERED_LABELS, _UNDOABLE_ANSWERS, _HELD = 50_000, 200, 1_000
# Each request works out margins again for about this many characters, the stalest first.
_CHARACTERS_A_REQUEST, _CHARACTERS_A_CALL, _CHARACTERS_A_VECTOR = 600_000, 150, 1_000
_CHANGES_NOTHING = ("stale", "refused", "retracted")


class ReviewQueue:
    """Safe to share between threads."""

    def __init__(self, window_ms: int, clock: Callable[[], float], seed: int | None = None) -> None:
        self._window_ms, self._clock, self._random = window_ms, clock, random.Random(seed)
        self._lock = threading.Lock()
        self._uncertain, self._audited, self._certain = map(Pool, (_UNCERTAIN, _AUDITED, _CERTAIN))
        self._pools = self._uncertain, self._audited, self._certain
        # Under heavy traffic a message leaves its pool while it is being read, so it is here too.
        self._shown, self._answered = Pool(_HELD), Pool(_UNDOABLE_ANSWERS)
        self._recent = RecentAnswers()
        # By id: the rank of its latest label, and whether that is a class rather than an undo.
        self._labels: OrderedDict[str, tuple[Rank, bool]] = OrderedDict()
        self._state: ModelState | None = None
        self._offered = self._checks_due = 0

    def add(self, messages: Iterable[Seen]) -> None:
        with self._lock:
            for message in messages:
                is_labelled = self._labels.get(message.id, (None, False))[1]
                # The first message with an id is the one that a label joins.
                if not is_labelled and not self._find(message.id) and not self._is_erased(message):
                    self._pool_of(message).add(Candidate.of(message))

    def note_answers(self, labels: Iterable[Label]) -> None:
        """Labels that this process has just stored."""
        with self._lock:
            for label in labels:
                candidate = self._shown.candidates.get(label.id) or self._find(label.id)
                if candidate and label.label is not None:
                    served = candidate.message.served
                    if candidate.held_until and served and served.confidence >= _FAIRLY_SURE:
                        more = _CHECKS_AN_ERROR * (served.label != label.label)
                        self._checks_due = min(self._checks_due + more, _MOST_CHECKS)
                    self._answered.add(candidate)
                    self._recent.add(label.id, candidate.message.text, self._clock())
                self._note(label)

    def note_labels(self, labels: Iterable[Label]) -> None:
        """Labels on their way to the learner, from any process."""
        with self._lock:
            for label in labels:
                self._note(label)

    def note_lessons(self, lessons: Iterable[Lesson]) -> None:
        with self._lock:
            for lesson in lessons:
                if lesson.effect and lesson.effect.outcome in _CHANGES_NOTHING:
                    continue
                served = lesson.served
                if lesson.origin == "assumed" and served and (served.uncertain or served.audit):
                    continue
                self._note(lesson)

    def size(self, selective: bool) -> int:
        pools = self._pools[:2] if selective else self._pools
        return sum(len(pool.candidates) for pool in pools)

    def choose(
        self,
        state: ModelState,
        limit: int,
        *,
        selective: bool,
        holder: str | None = None,
        skipped: Collection[str] = (),
        first: str | None = None,
    ) -> list[Seen]:
        """Call with the model's lock held.

        `selective` says that the service decides which predictions need a person. The others are
        then offered only at random, and only if none is audited. `first` is an id to offer first.
        """
        with self._lock:
            self._follow(state)
            now = self._clock()
            self._drop_expired(round(now * 1000))
            skipped_texts = {each.message.text for each in map(self._find, skipped) if each} - {""}
            uncertain, audited, certain = (
                [
                    each
                    for id, each in pool.candidates.items()
                    if id not in skipped and each.message.text not in skipped_texts
                ]
                for pool in self._pools
            )
            self._refresh_margins(uncertain if selective else uncertain + certain, state)
            by_margin = partial(sorted, key=attrgetter("margin"))
            close = by_margin(uncertain) + ([] if selective else by_margin(certain))
            has_audit = any(c.message.served and c.message.served.audit_share for c in certain[-1:])
            anywhere = uncertain if selective and has_audit else uncertain + certain

            chosen: dict[str, Candidate] = {}
            if first is not None and (wanted := self._unlabelled(first)):
                chosen[first] = wanted
            # What another labeller has is offered only when nothing else is left.
            for takes_held in (False, True):

                def is_free(each: Candidate, takes_held: bool = takes_held) -> bool:
                    is_held = each.held_until > now and (holder is None or each.holder != holder)
                    if each.message.id in chosen or (is_held and not takes_held):
                        return False
                    return not self._is_copy(each, now)

                closest = filter(is_free, close)
                audits, others = (filter(is_free, self._shuffled(x)) for x in (audited, anywhere))
                while len(chosen) < limit:
                    if (self._offered + 1) % RANDOM_EVERY and not self._checks_due:
                        found = next(closest, None) or next(audits, None)
                    else:
                        found = next(audits, None) or next(others, None)
                        self._checks_due = max(0, self._checks_due - 1)
                    if found is None:
                        break
                    chosen[found.message.id] = found
                    self._offered += 1
            for candidate in chosen.values():
                candidate.holder, candidate.held_until = holder, now + HOLD_SECONDS
                self._shown.add(candidate)
            return [candidate.message for candidate in chosen.values()]

    def _follow(self, state: ModelState) -> None:
        """A new state has other margins, and may have erased messages."""
        if state is self._state:
            return
        self._state = state
        for pool in (*self._pools, self._shown, self._answered):
            for id, candidate in list(pool.candidates.items()):
                candidate.version = -1
                if self._is_erased(candidate.message):
                    pool.take(id)
                    self._recent.remove(id)

    def _note(self, label: Label | Lesson) -> None:
        id = label.id
        # Trust is left out: only the learner knows of it, and a label that it outranks is stale.
        rank = TIERS[label.origin], label.time, label.partition, label.offset
        if id in self._labels and rank < self._labels[id][0]:
            return
        self._labels[id] = rank, label.label is not None
        self._labels.move_to_end(id)
        if len(self._labels) > _REMEMBERED_LABELS:
            self._labels.popitem(last=False)
        if label.label is not None:
            for pool in self._pools:
                pool.take(id)
        elif not self._find(id):
            self._recent.remove(id)
            answered = self._answered.take(id)
            if (
                answered is None
                and label.served
                and label.text is not None
                and not self._is_erased(label)
            ):
                text = label.text or ""
                seen = Seen(id, label.time, text, label.served, label.attributes, label.vector)
                answered = Candidate.of(seen)
            if answered:
                self._pool_of(answered.message).add(answered)

    def _pool_of(self, message: Seen) -> Pool:
        if message.served is None or message.served.uncertain:
            return self._uncertain
        return self._audited if message.served.audit else self._certain

    def _find(self, id: str) -> Candidate | None:
        for pool in self._pools:
            if id in pool.candidates:
                return pool.candidates[id]
        return None

    def _unlabelled(self, id: str) -> Candidate | None:
        is_labelled = self._labels.get(id, (None, False))[1]
        return None if is_labelled else self._find(id) or self._shown.candidates.get(id)

    def _is_erased(self, message: Seen | Label | Lesson) -> bool:
        return bool(
            self._state and self._state.erased and id_hash(message.id) in self._state.erased
        )

    def _drop_expired(self, now_ms: int) -> None:
        """A label given after the feedback window would be dead-lettered."""
        spare = min(HOLD_SECONDS * 1000, self._window_ms / 10)
        oldest = now_ms - self._window_ms + spare
        for pool in (*self._pools, self._shown):
            for id in [id for id, each in pool.candidates.items() if each.message.time < oldest]:
                pool.take(id)

    def _refresh_margins(self, candidates: list[Candidate], state: ModelState) -> None:
        model, budget = state.model, _CHARACTERS_A_REQUEST
        for candidate in sorted(candidates, key=attrgetter("version", "margin")):
            if candidate.version == state.version or budget <= 0:
                return
            seen = candidate.message
            answer = model.predict(state.features(seen.text, seen.attributes, seen.vector), 2)
            candidate.margin = margin(answer.probabilities) if answer.recognised else 0.0
            candidate.margin *= _UNFAMILIAR_MARGIN if answer.unfamiliar else 1
            candidate.version = state.version
            budget -= candidate.size + (_CHARACTERS_A_VECTOR if seen.vector else _CHARACTERS_A_CALL)

    def _is_copy(self, candidate: Candidate, now: float) -> bool:
        recent = self._recent
        if candidate.original:
            if recent.holds(candidate.original, now):
                return True
            candidate.compared = 0
        candidate.original = recent.original_of(candidate.message.text, candidate.compared, now)
        candidate.compared = recent.count
        return candidate.original is not None

    def _shuffled(self, candidates: list[Candidate]) -> Iterator[Candidate]:
        """Newer ones tend to come first, so that a change shows however long the queue is."""
        left = sorted(candidates, key=attrgetter("arrival"), reverse=True)
        while left:
            # Each doubling of age, beyond the newest few, gets about the same share of the picks.
            age = _NEWEST * ((len(left) / _NEWEST + 1) ** self._random.random() - 1)
            yield left.pop(min(int(age), len(left) - 1))
