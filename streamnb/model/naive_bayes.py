"""The model as the engine uses it: a message's features in, probabilities out."""

import math
import struct
from collections.abc import Mapping
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import StreamnbError
from streamnb.model.counting import Arrays, CountingModel
from streamnb.model.counts import eviction, explanation
from streamnb.model.counts.explanation import Weighted as Weighted
from streamnb.model.counts.updating import NO_ROOM
from streamnb.model.fading import ErrorDrift
from streamnb.model.features import Features, extract
from streamnb.model.scoring import steps
from streamnb.model.scoring.scorer import Scorer
from streamnb.model.settings import DEFAULT_ALPHA, ModelSettings
from streamnb.model.tenants import MAX_TENANTS, TenantScorer, split_receipt

# All that `unlearn` needs besides the message. This is a stored format: the message's weight, the
# log of all the fading before it, and then the weight of its vector if that was counted.
# For a tenant's message, TenantScorer adds a part of its own.
Receipt = bytes
_RECEIPT, _VECTOR_RECEIPT = struct.Struct("<dd"), struct.Struct("<d")
UNIT_RECEIPT = _RECEIPT.pack(1.0, 0.0)


class Answer(msgspec.Struct, gc=False):
    probabilities: dict[str, float]  # likeliest first
    label: str | None
    confidence: float
    classes: int  # how many the model has
    unseen: float  # the share of the words that the model has no count for
    recognised: bool  # whether it knows any of the message's words or values, or used its vector
    familiarity: float  # how like the message is to what the predicted class has learnt
    unfamiliar: bool  # whether that is under the cut


class NaiveBayes(CountingModel):
    """Smoothed counts for each class, learnt and taken back one message at a time.

    With the textbook settings it ignores vectors and the sizes of numbers.
    """

    _scorer: Scorer

    def __init__(self, settings: ModelSettings) -> None:
        self.alpha = DEFAULT_ALPHA[settings.model] if settings.alpha is None else settings.alpha
        self._adaptive = settings.model == "adaptive"
        super().__init__(settings, settings.max_classes, self.alpha, self._adaptive)
        self._scorer = Scorer(self._counts)

    def predict(self, features: Features, top: int) -> Answer:
        """The answer, with the probabilities of the `top` likeliest classes."""
        classes, scorer = len(self._places), self._scorer
        if top > classes:
            top = classes
        unseen, recognised = scorer.score(self._counts, features, top or 1)
        if not classes:
            return Answer({}, None, 0.0, 0, unseen, recognised, scorer.familiarity, False)
        labels, best, probabilities = self._labels, scorer.best, scorer.probabilities
        likeliest = {}
        for i in range(top):
            likeliest[labels[best[i]]] = probabilities[i]
        familiarity = scorer.familiarity
        return Answer(
            likeliest,
            labels[best[0]],
            probabilities[0],
            classes,
            unseen,
            recognised,
            familiarity,
            familiarity < scorer.cut.value,
        )

    def answer(self, features: Features) -> str | None:
        """The likeliest class. It costs little if the message is learnt next."""
        if features != self._scorer.scored:
            self._scorer.score(self._counts, features, 1)
        return self._labels[self._scorer.best[0]] if self._places else None

    def learn(self, features: Features, label: str) -> Receipt:
        tenants = None if features.tenant is None else self._admit(features.tenant)
        scorer = self._scorer
        if features != scorer.scored:
            scorer.score(self._counts, features, 1)
        place = self._places.get(label)
        if place is None:
            place = self._add_class(label)
        elif place == scorer.best[0]:
            scorer.cut.add(scorer.familiarity, scorer.probabilities[0])
        weight, vector_weight, share = scorer.learn(self._counts, features.data, place, False)
        while weight == NO_ROOM:
            if evicted := self._make_room():
                scorer.scored = None
                scorer.score(self._counts, features, 1)
            weight, vector_weight, share = scorer.learn(self._counts, features.data, place, evicted)
        scorer.scored, vector = None, features.vector
        # A label of which only a share counts is taken back like one that has faded to that share.
        receipt = _RECEIPT.pack(weight, self._log_fade - math.log(share))
        if vector and self._adaptive and scorer.meaning.learn(vector, place, vector_weight * share):
            receipt += _VECTOR_RECEIPT.pack(vector_weight)
        if tenants:
            receipt += tenants.receipt
        if self._decay:
            self._scale(self._decay)
        return receipt

    def unlearn(self, features: Features, label: str, receipt: Receipt) -> None:
        """Subtract what fading has left of a message. A class goes with its last example."""
        place = self._places.get(label)
        if place is None:
            raise StreamnbError(f"nothing is learnt as {label!r}: take back only what was learnt")
        receipt, of_tenant = split_receipt(receipt)
        if of_tenant and features.tenant not in self._scorer.tenants:
            raise StreamnbError("the message was learnt with a tenant: pass the same one")
        weight, log_fade = _RECEIPT.unpack_from(receipt)
        left = math.exp(self._log_fade - log_fade)
        if len(receipt) > _RECEIPT.size:
            if features.vector is None:
                raise StreamnbError("the message was learnt with a vector: pass the same one")
            (vector_weight,) = _VECTOR_RECEIPT.unpack_from(receipt, _RECEIPT.size)
            self._scorer.meaning.unlearn(features.vector, place, vector_weight * left)
        self._scorer.score(self._counts, features, 1)
        if of_tenant:
            self._tenant_scorer().unlearn_own(self._counts, place, of_tenant, left)
        self._scorer.scored = None
        steps.unlearn(self._counts, self._scorer.message, place, weight, left)
        if not self._counts.classes[place]["examples"]:
            self._drop_class(label)

    def fade(self, factor: float) -> None:
        """After a change of concept: scale all counts by `factor`, and fit the weights afresh."""
        if factor != 1:
            self._scorer.scored = None
            self._fade(factor, self._counts.classes["prior"].sum())
            self._scorer.start_afresh()

    def explain(self, features: Features, count: int) -> Weighted:
        """The words and attributes that add most to the answer's log-odds over the runner-up."""
        if len(self._places) < 2:
            return []
        return explanation.strongest(self._scorer.margins(self._counts, features), count)

    def unknown_words(self, text: str) -> list[str]:
        """The distinct words of a text that the model has no count for, folded and in order."""
        features = extract(text)
        self._scorer.score(self._counts, features, 1)
        return explanation.unknown_words(self._counts, self._scorer.message, features.data)

    def telling_words(self, count: int) -> dict[str, Weighted]:
        """For each class, the words that most set it apart, with their smoothed probabilities."""
        words = explanation.telling_words(self._counts, self.alpha, count)
        return {label: words[place] for label, place in sorted(self._places.items())}

    def accepts(self, label: str) -> bool:
        """False for a new class past `max_classes`."""
        return label in self._places or len(self._places) < self.settings.max_classes

    def knows_tenant(self, tenant: str) -> bool:
        return tenant in self._scorer.tenants

    def accepts_tenant(self, tenant: str) -> bool:
        """False for a new tenant past MAX_TENANTS. A tenant goes with its last example."""
        return self.knows_tenant(tenant) or self.tenant_count < MAX_TENANTS

    def is_dissent(self, features: Features, label: str) -> bool:
        """Whether the label follows a policy of its tenant's own, and so is no sign of drift."""
        if not isinstance(self._scorer, TenantScorer) or label not in self._places:
            return False
        return self._scorer.is_dissent(self._counts, features, self._places[label])

    @property
    def tenant_count(self) -> int:
        return len(self._scorer.tenants)

    @property
    def examples(self) -> dict[str, int]:
        """Each class, and how many messages are now learnt as it."""
        examples = self._counts.classes["examples"][: len(self._labels)].tolist()
        return {label: examples[place] for label, place in sorted(self._places.items())}

    @property
    def priors(self) -> dict[str, float]:
        """Each class's share of the examples, after fading."""
        weights = self._counts.classes["prior"][: len(self._labels)]
        if not weights.any():
            weights = np.sign(self._counts.classes["examples"])
        total = float(weights.sum())
        return {name: float(weights[place]) / total for name, place in sorted(self._places.items())}

    def snapshot(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        meta, arrays = super().snapshot()
        if isinstance(self._scorer, TenantScorer):
            meta["tenants"] = list(self._scorer.tenants)
        return meta, arrays

    @classmethod
    def restore(cls, settings: ModelSettings, meta: Mapping[str, Any], arrays: Arrays) -> Self:
        model = cls(settings)
        model._restore(meta, arrays)
        if "tenants" in meta:
            model._scorer = TenantScorer(model._counts, meta["tenants"])
        model._scorer.restore(len(model._labels), arrays)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (self.settings, *self.snapshot())

    def _admit(self, tenant: str) -> TenantScorer:
        if not self.accepts_tenant(tenant):
            raise StreamnbError(f"{tenant!r} is past {MAX_TENANTS:,} tenants: use a second model")
        return self._tenant_scorer()

    def _tenant_scorer(self) -> TenantScorer:
        """It takes over at the first tenant's label, so a model with none pays nothing for it."""
        if not isinstance(self._scorer, TenantScorer):
            self._scorer = TenantScorer.following(self._scorer, self._counts)
        return self._scorer

    def _add_class(self, label: str) -> int:
        if not self.accepts(label):
            limit = self.settings.max_classes
            raise StreamnbError(f"{label!r} would be class {limit + 1}: raise max_classes")
        if None not in self._labels:
            self._labels.append(None)
        place = self._labels.index(None)
        self._labels[place], self._places[label] = label, place
        self._counts.head[0]["classes"] = len(self._labels)
        by_name = [self._places[name] for name in sorted(self._places)]
        self._counts.classes["rank"][by_name] = np.arange(len(by_name))
        return place

    def _drop_class(self, label: str) -> None:
        place = self._places.pop(label)
        of_class = self._counts.classes[place]
        if of_class["cells"]:
            eviction.compact(self._counts)
        of_class["prior"] = of_class["total"] = 0.0
        self._labels[place] = None
        self._scorer.forget_class(place)


def unpickle(settings: ModelSettings, meta: Mapping[str, Any], arrays: Arrays) -> NaiveBayes:
    """Pickles name this function, so it must keep its name, its module and its arguments."""
    return NaiveBayes.restore(settings, meta, arrays)


def warm_up(*, vectors: bool = False, tenants: bool = False, explains: bool = False) -> None:
    """Compile now what is otherwise compiled on first use, which would stall a service."""
    model = NaiveBayes(ModelSettings(max_features=2, max_classes=2))
    model.learn(extract("é", {"é": "1"}), "a")
    receipt = model.learn(extract("b"), "b")
    if explains:
        model.explain(extract("b"), 1)
    if vectors:
        model.learn(extract("a", None, b"\x01\x02"), "a")
        model.learn(extract("b", None, b"\x02\x01"), "b")
        model.predict(extract("b", None, b"\x02\x02"), 1)
    if tenants:
        theirs = extract("b", tenant="t")
        own_receipt = model.learn(theirs, "a")
        if explains:
            model.explain(theirs, 1)
        model.is_dissent(theirs, "a")
        model.unlearn(theirs, "a", own_receipt)
    model.unlearn(extract("b"), "b", receipt)
    NaiveBayes.restore(model.settings, *model.snapshot())
    ErrorDrift()
