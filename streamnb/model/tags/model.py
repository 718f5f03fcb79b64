"""The model of a tags output, as the engine uses it: a message's features in, tags out."""

import math
import struct
from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import StreamnbError
from streamnb.model.compiler import bind
from streamnb.model.counting import Arrays, CountingModel
from streamnb.model.counts import eviction
from streamnb.model.features import Features, extract
from streamnb.model.naive_bayes import Receipt
from streamnb.model.scoring.steps import unlearn
from streamnb.model.settings import ModelSettings
from streamnb.model.tags import steps
from streamnb.model.tags.scorer import TagScorer
from streamnb.model.tags.scores import (
    FALSE_ALARM,
    MISSED,
    OWN,
    SHARED,
    TAGGED,
    class_of,
    classes_for,
)

# A receipt is a stored format: the log of all the fading before the message, and whether its vector
# was counted. Then, for each tag that the model got wrong, its serial number and the error.
_RECEIPT, _MISTAKE = struct.Struct("<d?"), struct.Struct("<If")
# A probability that was nearer than this to the truth leaves no count of a mistake.
LEAST_ERROR = 0.07
# A mistake counts for its error to this power, so that a near miss teaches something too.
ERROR_POWER = 0.7


class TagAnswer(msgspec.Struct, gc=False):
    labels: tuple[str, ...]  # the chosen tags, likeliest first
    probabilities: dict[str, float]  # of the chosen tags, and then of the likeliest others
    confidence: float  # the chance that `labels` has every tag that applies, and no other
    classes: int  # how many tags the model has
    recognised: bool  # whether it knows any of the message's words or values, or used its vector
    unfamiliar: bool  # whether the message is unlike what its likeliest tag has learnt


class TagModel(CountingModel):
    """Counts for any number of tags, learnt and taken back one message at a time.

    Tags have no textbook form, so the settings `model` and `alpha` play no part.
    """

    _scorer: TagScorer

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, classes_for(settings.max_classes), 1.0, True)
        self._counts.head[0]["classes"] = classes_for(0)
        # A receipt can outlive a tag that it names as a false alarm. Places are used again, so it
        # names the tag by a serial number, which is not.
        self._serials: list[int] = []  # by place
        self._scorer = TagScorer(self._counts, settings.max_classes)
        message = self._scorer.messages[SHARED]
        self._count = bind(steps.count, self._counts, message, b"", 0, 0.0, False)

    def predict(self, features: Features, top: int) -> TagAnswer:
        """The answer, with the probabilities of all the chosen tags and of `top` tags at least."""
        scorer, tags, classes = self._scorer, self._labels, len(self._places)
        chosen, listed = scorer.score(self._counts, features, min(top, classes))
        names = [tags[place] for place in scorer.best[:listed]]
        return TagAnswer(
            tuple(names[:chosen]),
            dict(zip(names, scorer.probabilities)),  # noqa: B905
            scorer.confidence if classes else 0.0,
            classes,
            scorer.recognised,
            scorer.unfamiliar,
        )

    def answer(self, features: Features) -> tuple[str, ...]:
        """The chosen tags, in sorted order."""
        return tuple(sorted(self.predict(features, 1).labels))

    def learn(self, features: Features, tags: tuple[str, ...]) -> Receipt:
        """Learn that these tags apply, and that no other does."""
        if not self.accepts(*tags):
            limit, new = self.settings.max_classes, sorted(set(tags) - self._places.keys())
            raise StreamnbError(f"{new[-1]!r} would be past {limit:,} tags: raise max_classes")
        scorer, vector = self._scorer, features.vector
        places = [self._place_for(tag) for tag in sorted(set(tags))]
        scorer.score(self._counts, features, 0)
        errors = scorer.fit(self._counts, places)
        wrong = np.flatnonzero(np.abs(errors) > LEAST_ERROR).tolist()
        mistakes = b"".join(_MISTAKE.pack(self._serials[place], errors[place]) for place in wrong)
        for side, of_class, weight in self._entries(features, places, mistakes):
            message, evicted = scorer.messages[side], False
            while not self._count(self._counts, message, features.data, of_class, weight, evicted):
                evicted = self._make_room()
        counted = vector is not None and scorer.meaning.learn(vector, 0)
        if vector and counted:
            for place in places:
                scorer.meaning.learn(vector, 1 + place)
        receipt = _RECEIPT.pack(self._log_fade, counted) + mistakes
        if self._decay:
            self._scale(self._decay)
        return receipt

    def unlearn(self, features: Features, tags: tuple[str, ...], receipt: Receipt) -> None:
        """Subtract what fading has left of a message. A tag goes with its last example."""
        if not self.messages or not self._places.keys() >= set(tags):
            raise StreamnbError(f"nothing is learnt as {tags!r}: take back only what was learnt")
        scorer, places = self._scorer, [self._places[tag] for tag in sorted(set(tags))]
        log_fade, counted_vector = _RECEIPT.unpack_from(receipt)
        left = math.exp(self._log_fade - log_fade)
        if counted_vector:
            if features.vector is None:
                raise StreamnbError("the message was learnt with a vector: pass the same one")
            for place in (-1, *places):
                scorer.meaning.unlearn(features.vector, 1 + place, left)
        scorer.score(self._counts, features, 0)
        for side, of_class, weight in self._entries(features, places, receipt[_RECEIPT.size :]):
            unlearn(self._counts, scorer.messages[side], of_class, weight, left)
        for place in places:
            if not self._examples_at(place):
                self._drop_tag(place)

    def fade(self, factor: float) -> None:
        """After a change of concept: scale the counts as `NaiveBayes.fade` does, and fit afresh."""
        if factor != 1:
            self._fade(factor, self._counts.classes[SHARED]["prior"])
            self._scorer.start_afresh(len(self._labels))

    def accepts(self, *tags: str) -> bool:
        """False if the new ones among these tags would together pass `max_classes`."""
        new = {tag for tag in tags if tag not in self._places}
        return len(self._places) + len(new) <= self.settings.max_classes

    @property
    def examples(self) -> dict[str, int]:
        """Each tag, and how many messages are now learnt with it."""
        return {tag: self._examples_at(place) for tag, place in sorted(self._places.items())}

    @property
    def messages(self) -> int:
        """How many messages are now learnt, with tags or with none."""
        return int(self._counts.classes[SHARED]["examples"])

    def snapshot(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        meta, arrays = super().snapshot()
        return meta | {"serials": list(self._serials)}, arrays

    @classmethod
    def restore(cls, settings: ModelSettings, meta: Mapping[str, Any], arrays: Arrays) -> Self:
        model = cls(settings)
        model._restore(meta, arrays)
        model._serials = list(meta["serials"])
        model._scorer.restore(len(model._labels), arrays)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (self.settings, *self.snapshot())

    def _entries(
        self, features: Features, places: list[int], mistakes: bytes
    ) -> Iterator[tuple[int, int, float]]:
        """The side, class and weight of each count that the message just scored is part of."""
        for side in (SHARED,) if features.tenant is None else (SHARED, OWN):
            yield side, side, 1.0
            for place in places:
                yield side, class_of(side, place, TAGGED), 1.0
            for serial, error in _MISTAKE.iter_unpack(mistakes):
                if serial in self._serials:
                    place, weight = self._serials.index(serial), abs(error)
                    if side == SHARED:
                        weight = weight**ERROR_POWER / math.sqrt(self._scorer.size)
                    yield side, class_of(side, place, MISSED if error > 0 else FALSE_ALARM), weight

    def _examples_at(self, place: int) -> int:
        return int(self._counts.classes[class_of(SHARED, place, TAGGED)]["examples"])

    def _place_for(self, tag: str) -> int:
        if tag not in self._places:
            if len(self._places) == len(self._labels):
                self._labels.append(None)
                self._serials.append(max(self._serials, default=0) + 1)
                self._counts.head[0]["classes"] = classes_for(len(self._labels))
            place = self._places[tag] = self._labels.index(None)
            self._labels[place] = tag
        return self._places[tag]

    def _drop_tag(self, place: int) -> None:
        del self._places[self._labels[place]]
        self._labels[place], self._serials[place] = None, max(self._serials) + 1
        of_tag = self._counts.classes[classes_for(place) : classes_for(place + 1)]
        has_cells = of_tag["cells"].any()
        of_tag[:] = 0
        if has_cells:
            eviction.compact(self._counts)
        self._scorer.forget_tag(place)


def unpickle(settings: ModelSettings, meta: Mapping[str, Any], arrays: Arrays) -> TagModel:
    """Pickles name this function, so it must keep its name, its module and its arguments."""
    return TagModel.restore(settings, meta, arrays)


def warm_up(*, vectors: bool = False) -> None:
    """Compile now what is otherwise compiled on first use, which would stall a service."""
    model = TagModel(ModelSettings(max_features=2, max_classes=2))
    features = extract("é b", None, b"\x01\x02" if vectors else None)
    model.learn(features, ("a",))
    model.unlearn(features, ("b",), model.learn(features, ("b",)))
    TagModel.restore(model.settings, *model.snapshot())
