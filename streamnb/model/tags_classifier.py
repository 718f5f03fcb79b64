"""The model of tags as a river classifier, for use without the service."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from river import base

from streamnb.errors import StreamnbError
from streamnb.model.classifiers import Adapter
from streamnb.model.encoder import Encoder
from streamnb.model.examples import Example
from streamnb.model.naive_bayes import Receipt
from streamnb.model.settings import ModelSettings
from streamnb.model.tags import TagModel

Tags = Mapping[Any, bool] | Iterable[Hashable]

_DEFAULTS = ModelSettings()


class _Chosen(dict[Any, bool]):
    def __missing__(self, tag: Hashable) -> bool:
        """river's metrics look up every tag of a label, also one that is new."""
        return False


class TagsNB(Adapter, base.MultiLabelClassifier):
    """Any number of tags for an example, with calibrated probabilities and cuts that it finds.

    `x` and `encoder` are as for `AdaptiveNB`. `y` is a dict of tag to True or False, or a list of
    the tags that apply. A tag that it leaves out does not apply.

    >>> model = TagsNB()
    >>> for _ in range(5):
    ...     _ = model.learn_one("refund my order", ["refund"])
    ...     _ = model.learn_one("why this fee", {"fee": True, "refund": False})
    ...     _ = model.learn_one("thank you", [])
    >>> model.predict_one("refund this fee")
    {'refund': True, 'fee': True}
    >>> model.predict_proba_one("thank you")["fee"][True] < 0.1
    True
    """

    def __init__(
        self,
        *,
        max_features: int = _DEFAULTS.max_features,
        max_classes: int = _DEFAULTS.max_classes,
        half_life: int | None = None,
        encoder: str | os.PathLike[str] | Encoder | None = None,
    ) -> None:
        self.max_features, self.max_classes, self.half_life = max_features, max_classes, half_life
        self._model = TagModel(
            ModelSettings(max_features=max_features, max_classes=max_classes, half_life=half_life)
        )
        self._origin, self._names, self._classes = "python", {}, {}
        self._use_encoder(encoder)

    def learn_one(self, x: Example, y: Tags) -> Receipt:  # type: ignore[override]
        """Learn which tags `x` has. Keep the receipt to be able to take that back."""
        features, given = self._features(x), _as_dict(y)
        # A tag given only as False is named too, as river's ExactMatch compares whole dicts.
        new = [tag for tag in given if tag not in self._names]
        if len(self._names) + len(new) > self.max_classes:
            raise StreamnbError(
                f"{new[-1]!r} would be past {self.max_classes:,} tags: raise max_classes"
            )
        for tag in new:
            name = self._new_name(tag)
            self._names[tag], self._classes[name] = name, tag
        return self._model.learn(features, tuple(self._names[tag] for tag in given if given[tag]))

    def unlearn_one(self, x: Example, y: Tags, receipt: Receipt) -> None:
        """Take back a `learn_one(x, y)`."""
        tags = [tag for tag, applies in _as_dict(y).items() if applies]
        if not self._names.keys() >= set(tags):
            raise StreamnbError(f"nothing is learnt as {tags!r}: take back only what was learnt")
        self._model.unlearn(self._features(x), tuple(self._names[tag] for tag in tags), receipt)
        for tag in tags:
            if not self._model.knows(self._names[tag]):
                del self._classes[self._names.pop(tag)]

    def predict_one(self, x: Example, **kwargs: Any) -> dict[Any, bool]:
        """Whether each tag is chosen. A tag's cut is at most 0.5, and lower for a harder tag."""
        chosen = self._model.predict(self._features(x), 0).labels
        return _Chosen({tag: name in chosen for tag, name in self._names.items()})

    def predict_proba_one(self, x: Example, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        """For each tag, the probabilities that it applies and that it does not."""
        known = self._model.predict(self._features(x), self.max_classes).probabilities
        chances = {tag: known.get(name, 0.0) for tag, name in self._names.items()}
        return {tag: {False: 1 - chance, True: chance} for tag, chance in chances.items()}


def wrap_tags(model: TagModel, encoder: Encoder | None = None) -> TagsNB:
    """A service's model as a classifier that answers as the service does."""
    settings = model.settings
    classifier = TagsNB(
        max_features=settings.max_features,
        max_classes=settings.max_classes,
        half_life=settings.half_life,
        encoder=encoder,
    )
    classifier._model, classifier._origin = model, "service"
    classifier._names = {name: name for name in model.examples}
    classifier._classes = {name: name for name in model.examples}
    return classifier


def _as_dict(y: Tags) -> Mapping[Any, bool]:
    if isinstance(y, str | bytes) or not isinstance(y, Iterable):
        raise TypeError(f"y is of type {type(y).__name__}: give a list of tags, or a dict of them")
    if hasattr(y, "items"):  # a row of a data frame too
        return dict(y.items())
    # A set has no order that lasts from one run to the next. An empty cell splits into [""].
    return {tag: True for tag in sorted(y, key=repr) if tag is not None and tag != ""}
