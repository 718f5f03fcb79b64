"""Chooses the messages that are most worth a person's time.

Four in five are the closest calls by the model as it is now, the uncertain ones first. The fifth is
drawn at random, from the audited messages if there are any, so that a class which the model is sure
it has never seen still turns up. When a person contradicts a fairly sure prediction, the next few
are drawn at random too, which soon tells bad luck from a change.
"""

import random
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from operator import attrgetter

from streamnb.admin.live.holders import Holders
from streamnb.engine.join.content import differs
from streamnb.engine.log.lessons import Label, Lesson, Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.renames import renamed
from streamnb.web.review.copies import RecentAnswers
from streamnb.web.review.holds import HOLD_SECONDS
from streamnb.web.review.known import Given, KnownLabels, counts, with_output
from streamnb.web.review.pool import Candidate, Pool, refresh_margins

RANDOM_EVERY = 5

_UNCERTAIN, _AUDITED, _CERTAIN = 5_000, 1_000, 2_000
_NEWEST = 50
_FAIRLY_SURE, _CHECKS_AN_ERROR, _MOST_CHECKS = 0.6, 2, 10
_UNDOABLE_ANSWERS, _HELD = 1_000, 1_000


class ReviewQueue:
    """Safe to share between threads."""

    def __init__(
        self, settings: EngineSettings, clock: Callable[[], float], seed: int | None = None
    ) -> None:
        self._window_ms, self._outputs = settings.feedback_window_ms, settings.records.outputs
        self._clock, self._random = clock, random.Random(seed)
        self._lock = threading.Lock()
        self._uncertain, self._audited, self._certain = map(Pool, (_UNCERTAIN, _AUDITED, _CERTAIN))
        self._pools = self._uncertain, self._audited, self._certain
        # Under heavy traffic a message leaves its pool while it is being read, so it is here too.
        self._shown, self._answered = Pool(_HELD), Pool(_UNDOABLE_ANSWERS)
        self._recent, self._holders = RecentAnswers(), Holders()
        self._labels = KnownLabels(self._outputs)
        self._state: ModelState | None = None
        self._spec: ModelSpec | None = None
        self._offered = self._checks_due = 0

    def follow(self, state: ModelState) -> bool:
        """True if other labels stand under its spec. They must then be noted again."""
        with self._lock:
            self._refresh_for(state)
            before, spec = self._spec or state.spec, state.spec
            self._spec = spec
            has_changed = (before.retractions, before.renames) != (spec.retractions, spec.renames)
            if has_changed:
                self._labels, self._recent = KnownLabels(self._outputs), RecentAnswers()
            return has_changed

    def add(self, messages: Iterable[Seen]) -> None:
        with self._lock:
            for message in filter(self._holders.admit, messages):
                self._labels.drop_intruders(message)
                held = self._version(message.id)
                if held and differs(message, held):  # a label joins the latest version
                    is_news = (
                        message.time > held.time if message.is_copy else message.time >= held.time
                    )
                else:
                    is_news = bool(message.revised) or not self._find(message.id)
                if is_news:
                    self._place(candidate := Candidate.of(message))
                    if self._shown.take(message.id):
                        self._shown.add(candidate)

    def time_of(self, id: str) -> int:
        """That of the version which a label would join, or 0 if none is held."""
        with self._lock:
            return held.time if (held := self._version(id)) else 0

    def note_answers(self, labels: Iterable[Label]) -> None:
        """Labels that this process has just stored."""
        with self._lock:
            for label in filter(self._holders.admit, labels):
                candidate = self._shown.candidates.get(label.id) or self._find(label.id)
                self._note_label(label)
                if candidate and any(answer is not None for answer in label.answers.values()):
                    self._learn_from(label, candidate)

    def note_labels(self, labels: Iterable[Label]) -> None:
        """Labels on their way to the learner, from any process."""
        with self._lock:
            for label in filter(self._holders.admit, labels):
                self._note_label(label)

    def note_lessons(self, lessons: Iterable[Lesson]) -> None:
        with self._lock:
            spec = self._spec
            for lesson in lessons:
                self._holders.note(lesson)
                if spec and spec.retractions and spec.retracts(lesson):
                    self._bring_back(lesson)
                elif counts(lesson, spec.sequence if spec else 0):
                    self._note(renamed(lesson, spec.renames) if spec else lesson)

    def labels_of(self, id: str) -> dict[str, Given]:
        with self._lock:
            return self._labels.of(id)

    def open_questions(self, message: Seen) -> dict[str, Served]:
        with self._lock:
            return self._labels.open_questions(message)

    def size(self, selective: bool, tenant: str | None = None) -> int:
        with self._lock:
            return sum(len(pool.of(tenant)) for pool in self._pools[: 2 if selective else 3])

    def choose(
        self,
        state: ModelState,
        limit: int,
        *,
        selective: bool,
        holder: str | None = None,
        skipped: Collection[str] = (),
        first: str | None = None,
        tenant: str | None = None,
        is_taken: Callable[[str], bool] = lambda id: False,
    ) -> list[Seen]:
        """Call with the model's lock held.

        `selective` says that the service decides which predictions need a person. The others are
        then offered only at random, and only if none is audited. `first` is an id to offer first.
        A message that `is_taken` by a page is never offered.
        """
        with self._lock:
            self._refresh_for(state)
            now = self._clock()
            self._drop_expired(round(now * 1000))
            skipped_texts = {each.message.text for each in map(self._find, skipped) if each} - {""}
            uncertain, audited, certain = (
                [
                    each
                    for each in pool.of(tenant)
                    if each.message.id not in skipped and each.message.text not in skipped_texts
                ]
                for pool in self._pools
            )
            refresh_margins(uncertain if selective else uncertain + certain, state)
            by_margin = partial(sorted, key=attrgetter("margin"))
            close = by_margin(uncertain) + ([] if selective else by_margin(certain))
            has_audit = any(s.audit_share for c in certain[-1:] for s in c.message.latest.values())
            anywhere = uncertain if selective and has_audit else uncertain + certain

            chosen: dict[str, Candidate] = {}
            if first is not None and not is_taken(first) and (wanted := self._open(first, tenant)):
                chosen[first] = wanted
            # What another caller was just given is offered only when nothing else is left.
            for takes_held in (False, True):

                def is_free(each: Candidate, takes_held: bool = takes_held) -> bool:
                    is_held = each.held_until > now and (holder is None or each.holder != holder)
                    if each.message.id in chosen or (is_held and not takes_held):
                        return False
                    return not is_taken(each.message.id) and not self._is_copy(each, now)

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

    def _refresh_for(self, state: ModelState) -> None:
        """A new state has other margins, and may have erased messages."""
        if state is self._state:
            return
        self._state = state
        for pool in (*self._pools, self._shown, self._answered):
            for id, candidate in list(pool.candidates.items()):
                candidate.version = -1
                if state.is_erased(id):
                    pool.take(id)
                    self._recent.remove(id)

    def _learn_from(self, label: Label, candidate: Candidate) -> None:
        """An answer's near-copies can wait, and a surprising one calls for more checks."""
        message = candidate.message
        for output, answer in label.answers.items():
            served = message.served_for(output)
            if candidate.held_until and served and served.confidence >= _FAIRLY_SURE:
                more = _CHECKS_AN_ERROR * (served.answer != answer)
                self._checks_due = min(self._checks_due + more, _MOST_CHECKS)
        if not self._labels.open_questions(message):
            self._recent.add(message, self._clock())

    def _note_label(self, label: Label) -> None:
        spec = self._spec
        for output in label.answers:
            lesson = self._labels.foreseen(label, output)
            if not (spec and label.time <= spec.time and spec.retracts(lesson)):
                self._note(lesson)

    def _note(self, lesson: Lesson) -> None:
        if not self._labels.note(lesson):
            return
        if lesson.label is None:
            self._bring_back(lesson)
        elif candidate := self._find(lesson.id):
            self._place(candidate)

    def _bring_back(self, lesson: Lesson) -> None:
        """Its question is open again, unless another label stands."""
        id, output, served = lesson.id, lesson.output, lesson.served
        candidate = self._find(id) or self._answered.candidates.get(id)
        if served and candidate and output not in candidate.message.by_output:
            candidate.message = with_output(candidate.message, output, served)
        elif served and not candidate and lesson.text is not None and not lesson.has_own_text:
            message = Seen(id, lesson.time, lesson.text, None, lesson.attributes, lesson.vector)
            message.tenant = lesson.tenant
            candidate = Candidate.of(with_output(message, output, served))
        if candidate:
            self._recent.remove(id)
            self._place(candidate)

    def _place(self, candidate: Candidate) -> None:
        """Put it into the one pool in which it belongs now."""
        message = candidate.message
        if self._state and self._state.is_erased(message.id):
            return
        asked = self._labels.open_questions(message).values()
        if not asked:
            own = self._answered
        elif any(served.uncertain for served in asked):
            own = self._uncertain
        else:
            own = self._audited if any(served.audit for served in asked) else self._certain
        for pool in (*self._pools, self._answered):
            pool.take(message.id)
        own.add(candidate)

    def _find(self, id: str) -> Candidate | None:
        for pool in self._pools:
            if id in pool.candidates:
                return pool.candidates[id]
        return None

    def _version(self, id: str) -> Seen | None:
        found = (
            self._find(id) or self._answered.candidates.get(id) or self._shown.candidates.get(id)
        )
        return found.message if found else None

    def _open(self, id: str, tenant: str | None) -> Candidate | None:
        found = self._find(id) or self._shown.candidates.get(id)
        if found and tenant in (None, found.message.tenant):
            return found if self._labels.open_questions(found.message) else None
        return None

    def _drop_expired(self, now_ms: int) -> None:
        """A label given after the feedback window would be dead-lettered."""
        spare = min(HOLD_SECONDS * 1000, self._window_ms / 10)
        oldest = now_ms - self._window_ms + spare
        for pool in (*self._pools, self._shown):
            for id in [id for id, each in pool.candidates.items() if each.message.time < oldest]:
                pool.take(id)

    def _is_copy(self, candidate: Candidate, now: float) -> bool:
        recent = self._recent
        if candidate.original:
            if recent.holds(candidate.original, now):
                return True
            candidate.compared = 0
        candidate.original = recent.original_of(candidate.message, candidate.compared, now)
        candidate.compared = recent.count
        return candidate.original is not None

    def _shuffled(self, candidates: list[Candidate]) -> Iterator[Candidate]:
        """Newer ones tend to come first, so that a change shows however long the queue is."""
        left = sorted(candidates, key=attrgetter("arrival"), reverse=True)
        while left:
            # Each doubling of age, beyond the newest few, gets about the same share of the picks.
            age = _NEWEST * ((len(left) / _NEWEST + 1) ** self._random.random() - 1)
            yield left.pop(min(int(age), len(left) - 1))
