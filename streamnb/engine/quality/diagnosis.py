"""What changed between one period and the one before it, in bounded memory."""

import math
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable

import msgspec

from streamnb.engine.log.lessons import FIRST, Lesson, Served, names_in
from streamnb.engine.quality.changes import BEYOND_CHANCE
from streamnb.engine.quality.reservoir import Reservoir
from streamnb.engine.quality.scorecard import spelt
from streamnb.engine.quality.scores import source_digest

LISTED = 20
# Words are counted in a random sample of each period's messages, and only in their beginnings.
_SAMPLED_TEXTS, _TEXT_CHARACTERS = 10_000, 1_000
_FEWEST_TEXTS = 20
# A word is new if at least this many sampled messages have it, and it is this many times commoner.
_FEWEST_MENTIONS, _LEAST_GROWTH = 3, 5
# A correction replaces its id's confusion if it comes within this many labels.
_REVISABLE_LABELS = 100_000
_MOST_NAMES, _OTHERS = 100_000, "(others)"


class NewWord(msgspec.Struct):
    word: str
    share: float  # of messages that have it
    share_before: float


class ClassShare(msgspec.Struct):
    label: str
    share: float  # of predictions
    share_before: float | None


class Confusion(msgspec.Struct):
    label: str
    predicted: str
    times: int
    times_before: int


class Source(msgspec.Struct):
    source: str | None
    digest: str  # its name in the metrics
    labels: int
    disagreement: float | None  # None if none of its labels had a prediction to disagree with
    labels_before: int
    disagreement_before: float | None


class Tenant(msgspec.Struct):
    tenant: str
    labels: int  # that had a prediction to disagree with
    disagreement: float
    labels_before: int
    disagreement_before: float | None


class Diagnosis(msgspec.Struct, kw_only=True):
    """Each list starts with what most deserves a look. Times are milliseconds since the epoch."""

    since: int
    until: int
    messages: int
    messages_before: int
    labels: int
    labels_before: int
    unfamiliar: int  # messages
    unfamiliar_before: int
    new_words: list[NewWord]
    unfamiliar_words: list[NewWord]  # in those messages, beside all that came before
    class_shares: list[ClassShare]
    confusions: list[Confusion]
    sources: list[Source]
    tenants: list[Tenant]


class _Tally:
    """For each source or tenant: its labels, those that had a prediction, and those against it."""

    def __init__(self) -> None:
        self.labels: Counter[str | None] = Counter()
        self.compared: Counter[str | None] = Counter()
        self._disagreed: Counter[str | None] = Counter()

    def add(self, name: str | None, disagrees: bool | None) -> None:
        if name not in self.labels and len(self.labels) >= _MOST_NAMES:
            name = _OTHERS
        self.labels[name] += 1
        if disagrees is not None:
            self.compared[name] += 1
            self._disagreed[name] += disagrees

    def disagreement(self, name: str | None) -> float | None:
        return self._disagreed[name] / self.compared[name] if self.compared[name] else None

    def least_disagreement(self, name: str | None) -> float:
        """The lower end of Wilson's interval, so that two odd labels do not top a list."""
        size, wrong, z = self.compared[name], self._disagreed[name], BEYOND_CHANCE
        if not size:
            return -1
        spread = z * math.sqrt(wrong * (size - wrong) / size + z * z / 4)
        return (wrong + z * z / 2 - spread) / (size + z * z)


class _Period:
    def __init__(self) -> None:
        self.sample = Reservoir[str](_SAMPLED_TEXTS)
        self.unfamiliar = Reservoir[str](_SAMPLED_TEXTS)
        self.predicted: Counter[str] = Counter()
        self.pairs: Counter[tuple[str, str]] = Counter()
        self.messages = 0
        self.sources, self.tenants = _Tally(), _Tally()


class Diagnoser:
    """Takes messages and lessons in any order, and ignores those outside its two periods."""

    def __init__(
        self, since: int, until: int, output: str = FIRST, tenant: str | None = None
    ) -> None:
        self.start, self.output = since - (until - since), output
        self._tenant = tenant
        self._since, self._until = since, until
        self._recent, self._before = _Period(), _Period()
        self._labelled = Reservoir[str](_SAMPLED_TEXTS)
        self._pairs: OrderedDict[str, tuple[_Period, tuple[str, str]]] = OrderedDict()

    def covers(self, tenant: str | None) -> bool:
        return self._tenant is None or tenant == self._tenant

    def add_message(self, time: int, text: str, served: Served | None) -> None:
        if period := self._period(time):
            period.sample.offer(text[:_TEXT_CHARACTERS])
            if served and served.unfamiliar:
                period.unfamiliar.offer(text[:_TEXT_CHARACTERS])
            period.messages += 1
            period.predicted.update(names_in(served.answer) if served else ())

    def add_label(self, lesson: Lesson) -> None:
        """Give these in the log's order, and leave out those that were retracted."""
        if lesson.text and lesson.origin != "assumed":
            self._labelled.offer(lesson.text[:_TEXT_CHARACTERS])
        if not (period := self._period(lesson.time)) or lesson.origin == "assumed":
            return
        label, predicted = lesson.label, lesson.served.answer if lesson.served else None
        disagrees = None if label is None or predicted is None else label != predicted
        period.sources.add(lesson.source, disagrees)
        if lesson.tenant and disagrees is not None and not lesson.by_teacher:
            period.tenants.add(lesson.tenant, disagrees)
        if lesson.effect and lesson.effect.outcome == "stale":
            return
        if replaced := self._pairs.pop(lesson.id, None):
            replaced[0].pairs[replaced[1]] -= 1
        if disagrees:
            pair = spelt(label or ()), spelt(predicted or ())
            period.pairs[pair] += 1
            self._pairs[lesson.id] = period, pair
            if len(self._pairs) > _REVISABLE_LABELS:
                self._pairs.popitem(last=False)

    def diagnosis(self, words_of: Callable[[str], Iterable[str]], log_id: str) -> Diagnosis:
        """`words_of` gives the distinct words of a text."""
        recent, before = self._recent, self._before
        # After a quiet period, or on a name's first day, what was labelled shows what is usual.
        usual = before.sample if len(before.sample.items) >= _FEWEST_TEXTS else self._labelled
        return Diagnosis(
            since=self._since,
            until=self._until,
            messages=recent.messages,
            messages_before=before.messages,
            labels=recent.sources.labels.total(),
            labels_before=before.sources.labels.total(),
            unfamiliar=recent.unfamiliar.offered,
            unfamiliar_before=before.unfamiliar.offered,
            new_words=_new_words(recent.sample.items, usual.items, words_of),
            unfamiliar_words=_new_words(recent.unfamiliar.items, usual.items, words_of),
            class_shares=_class_shares(recent, before),
            confusions=[
                Confusion(*pair, times, before.pairs[pair])
                for pair, times in (+recent.pairs).most_common(LISTED)
            ],
            sources=_sources(recent.sources, before.sources, log_id),
            tenants=_tenants(recent.tenants, before.tenants),
        )

    def _period(self, time: int) -> _Period | None:
        if time < self.start:
            return None
        return self._before if time < self._since else self._recent


def _new_words(
    texts: list[str], usual: list[str], words_of: Callable[[str], Iterable[str]]
) -> list[NewWord]:
    if not texts or not usual:
        return []
    now = Counter(word for text in texts for word in words_of(text))
    then = Counter(word for text in usual for word in words_of(text) if word in now)
    found = []
    for word, mentions in now.most_common():
        share, share_before = mentions / len(texts), then[word] / len(usual)
        # Without this, a short earlier period would make every rare word look new.
        would_have_shown = share * len(usual) - then[word] >= _FEWEST_MENTIONS
        has_grown = share >= _LEAST_GROWTH * share_before
        if mentions >= _FEWEST_MENTIONS and would_have_shown and has_grown:
            found.append(NewWord(word, share, share_before))
    return found[:LISTED]


def _class_shares(recent: _Period, before: _Period) -> list[ClassShare]:
    now, size, then, size_before = (
        recent.predicted,
        recent.messages,
        before.predicted,
        before.messages,
    )
    shares = [
        ClassShare(label, now[label] / size, then[label] / size_before if size_before else None)
        for label in sorted({*now, *then} if size else ())
    ]
    return sorted(shares, key=lambda each: -abs(each.share - (each.share_before or 0)))


def _tenants(recent: _Tally, before: _Tally) -> list[Tenant]:
    worst = sorted(recent.labels, key=recent.least_disagreement, reverse=True)[:LISTED]
    return [
        Tenant(
            name or "",
            recent.labels[name],
            recent.disagreement(name) or 0.0,
            before.labels[name],
            before.disagreement(name),
        )
        for name in worst
    ]


def _sources(recent: _Tally, before: _Tally, log_id: str) -> list[Source]:
    busiest_first = [source for source, _ in recent.labels.most_common()]
    stopped = [source for source, _ in before.labels.most_common() if source not in recent.labels]
    return [
        Source(
            source,
            source_digest(source, log_id),
            recent.labels[source],
            recent.disagreement(source),
            before.labels[source],
            before.disagreement(source),
        )
        for source in sorted(busiest_first + stopped, key=recent.least_disagreement, reverse=True)
    ]
