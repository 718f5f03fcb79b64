"""The models as river classifiers, for use without the service."""

import os
from collections.abc import Hashable, Mapping
from typing import Any, Literal

from river import base

from streamnb.errors import StreamnbError
from streamnb.model import frames
from streamnb.model.encoder import Encoder
from streamnb.model.examples import Example, Parts, split
from streamnb.model.features import Features, extract
from streamnb.model.naive_bayes import UNIT_RECEIPT, NaiveBayes, Receipt
from streamnb.model.settings import DEFAULT_ALPHA, ModelSettings

_DEFAULTS = ModelSettings()


class Adapter:
    """Between a caller's examples and labels, and a model's features and names."""

    # The service reads no dict as a bag of words, so nor does a model that comes from it. A pickle
    # that lacks one of the attributes below gets the value here.
    _origin: Literal["python", "service"] = "service"
    encoder: str | os.PathLike[str] | Encoder | None = None
    tenant: str | None = None  # whose examples it is given; `load` sets this
    _encoder: Encoder | None = None
    # The text that was encoded last, and its vector: learning usually follows predicting.
    _encoded: tuple[str | None, bytes | None] = None, None
    # A model's classes are strings; a user's may be anything hashable.
    _names: dict[Hashable, str]
    _classes: dict[str, Any]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds counts, and not the text that happened to be encoded last."""
        return {name: value for name, value in vars(self).items() if name != "_encoded"}

    def _use_encoder(self, encoder: str | os.PathLike[str] | Encoder | None) -> None:
        self.encoder = encoder
        if encoder is not None:
            self._encoder = encoder if isinstance(encoder, Encoder) else Encoder.open(encoder)

    def _new_name(self, y: Hashable) -> str:
        name = str(y)
        while name in self._classes:  # such as 7 and "7"
            name += "'"
        return name

    def _features(self, x: Example) -> Features:
        if isinstance(x, str):
            if self._encoder is None:
                return extract(x, None, None, self.tenant)
            parts = Parts(x)
        elif not isinstance(x, Mapping):
            raise TypeError(
                f"x is of type {type(x).__name__}: give a text, or a dict of attributes"
            )
        else:
            parts = split(x, bags=self._origin == "python")
        if self._encoder is None or parts.vector is not None:
            return extract(*parts, self.tenant)
        if parts.text != self._encoded[0]:
            self._encoded = parts.text, self._encoder.encode_one(parts.text)
        return extract(parts.text, parts.attributes, self._encoded[1], self.tenant)


class _Classifier(Adapter, base.MiniBatchClassifier):
    _kind: Literal["adaptive", "textbook"]

    def __init__(
        self, alpha: float, max_features: int, max_classes: int, half_life: int | None
    ) -> None:
        settings = ModelSettings(
            model=self._kind,
            alpha=alpha,
            max_features=max_features,
            max_classes=max_classes,
            half_life=half_life,
        )
        self._origin = "python"
        self._adopt(NaiveBayes(settings))

    def _adopt(self, model: NaiveBayes) -> None:
        self.alpha = model.alpha
        self.max_features = model.settings.max_features
        self.max_classes = model.settings.max_classes
        self.half_life = model.settings.half_life
        self._model = model
        self._names = {name: name for name in model.examples}
        self._classes = {name: name for name in model.examples}

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Example, y: Hashable) -> Receipt:  # type: ignore[override]
        """Learn that `x` is a `y`. Keep the receipt to be able to take that back."""
        features = self._features(x)
        name = self._names.get(y)
        if name is not None:
            return self._model.learn(features, name)
        name = self._new_name(y)
        receipt = self._model.learn(features, name)
        self._names[y], self._classes[name] = name, y
        return receipt

    def unlearn_one(self, x: Example, y: Hashable, receipt: Receipt | None = None) -> None:
        """Take back a `learn_one(x, y)`. Only TextbookNB with no half-life needs no receipt."""
        name = self._names.get(y)
        if name is None:
            raise StreamnbError(f"nothing is learnt as {y!r}: take back only what was learnt")
        if receipt is None:
            if self._kind == "adaptive" or self.half_life:
                raise StreamnbError("messages differ in weight: pass what learn_one returned")
            receipt = UNIT_RECEIPT
        self._model.unlearn(self._features(x), name, receipt)
        if not self._model.knows(name):
            del self._names[y], self._classes[name]

    def predict_proba_one(self, x: Example, **kwargs: Any) -> dict[Any, float]:
        """Every class's probability, likeliest first. Empty until something is learnt."""
        probabilities = self._model.predict(self._features(x), self.max_classes).probabilities
        return {self._classes[name]: value for name, value in probabilities.items()}

    def predict_one(self, x: Example, **kwargs: Any) -> Any:
        """The likeliest class, or None until something is learnt."""
        name = self._model.predict(self._features(x), 1).label
        return None if name is None else self._classes[name]

    def learn_many(self, X: Any, y: Any) -> list[Receipt]:  # type: ignore[override]
        """`learn_one` for each row in turn. `X` is a data frame, a series of texts or a list."""
        examples, labels = frames.rows_of(X), frames.rows_of(y)
        if len(examples) != len(labels):
            raise StreamnbError(
                f"X has {len(examples):,} rows and y has {len(labels):,}: give one label for each"
            )
        return [self.learn_one(x, label) for x, label in zip(examples, labels, strict=True)]

    def predict_proba_many(self, X: Any) -> Any:
        """A frame with a column for each class, or for a list what `predict_proba_one` gives."""
        rows = [self.predict_proba_one(x) for x in frames.rows_of(X)]
        return frames.frame_like(X, rows, list(self._names))

    def predict_many(self, X: Any) -> Any:
        """A series of the likeliest classes, or for a list a list of them."""
        return frames.series_like(X, [self.predict_one(x) for x in frames.rows_of(X)])


class TextbookNB(_Classifier):
    """Naive Bayes to the letter: multinomial for words, categorical for attributes.

    `x` is a text, or a dict of categorical attributes in which "text" may hold a text.

    >>> model = TextbookNB(alpha=1)
    >>> _ = model.learn_one("win a prize", "spam")
    >>> _ = model.learn_one("see you soon", "ham")
    >>> round(model.predict_proba_one("a prize for you")["spam"], 3)
    0.667
    >>> model.unlearn_one("win a prize", "spam")
    >>> model.predict_proba_one("a prize for you")
    {'ham': 1.0}
    """

    _kind = "textbook"

    def __init__(
        self,
        alpha: float = DEFAULT_ALPHA["textbook"],
        *,
        max_features: int = _DEFAULTS.max_features,
        max_classes: int = _DEFAULTS.max_classes,
        half_life: int | None = None,
    ) -> None:
        super().__init__(alpha, max_features, max_classes, half_life)


class AdaptiveNB(_Classifier):
    """Naive Bayes with richer features, counts weighted by surprise, and calibrated scores.

    `x` is a text, or a dict of attributes (strings, numbers or lists of those) in which "text" may
    hold a text and "vector" an embedding. With `encoder`, the name or folder of a sentence encoder,
    each text is embedded.

    >>> model = AdaptiveNB()
    >>> _ = model.learn_one({"text": "我想申请退款", "plan": "paid"}, "refund")
    >>> receipt = model.learn_one("今天天气很好", "chat")
    >>> model.predict_one("请帮我退款")
    'refund'
    >>> model.unlearn_one("今天天气很好", "chat", receipt)
    >>> list(model.predict_proba_one("今天天气很好"))
    ['refund']
    """

    _kind = "adaptive"

    def __init__(
        self,
        alpha: float = DEFAULT_ALPHA["adaptive"],
        *,
        max_features: int = _DEFAULTS.max_features,
        max_classes: int = _DEFAULTS.max_classes,
        half_life: int | None = None,
        encoder: str | os.PathLike[str] | Encoder | None = None,
    ) -> None:
        super().__init__(alpha, max_features, max_classes, half_life)
        self._use_encoder(encoder)


def wrap(model: NaiveBayes, encoder: Encoder | None = None) -> AdaptiveNB | TextbookNB:
    """A service's model as a classifier that answers as the service does."""
    classifier: AdaptiveNB | TextbookNB
    if model.settings.model == "adaptive":
        classifier = AdaptiveNB.__new__(AdaptiveNB)
    else:
        classifier = TextbookNB.__new__(TextbookNB)
    classifier._adopt(model)
    classifier.encoder = classifier._encoder = encoder
    return classifier
