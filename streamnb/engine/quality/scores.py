"""What every quality figure is made from: predictions beside their labels, and the traffic."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.engine.log.lessons import Answer, Lesson, Served

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# How many of the latest predictions stand for all messages.
TRAFFIC_WINDOW = 2_000

# How a prediction came to have a label. The last two were certain and not audited.
HISTORY, UNCERTAIN, AUDITED, VOLUNTEERED, ASSUMED = range(5)


class Score(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A prediction beside its label. Tags are right if they are the label's, and no others."""

    predicted: Answer | None
    label: Answer
    confidence: float
    probability: float  # that the prediction gave the label
    kind: int = VOLUNTEERED
    audit_share: float = 0.0
    guess: bool = False
    source: str | None = None
    number: int = 0  # its place among all scores
    unfamiliar: bool = False
    version: int = 0  # of the model that made the prediction
    labelled_at: int = 0  # the model's version when the label came
    in_message: bool = False  # the label came with its message
    tenant: str | None = None

    @classmethod
    def of(
        cls, lesson: Lesson, served: Served, label: Answer, number: int = 0, version: int = 0
    ) -> Self:
        predicted, confidence = served.top()
        if served.uncertain or served.audit:
            kind = UNCERTAIN if served.uncertain else AUDITED
        else:
            kind = ASSUMED if lesson.origin == "assumed" else VOLUNTEERED
        return cls(
            predicted,
            label,
            confidence,
            confidence if predicted == label else served.probability(label),
            kind,
            served.audit_share,
            served.guess,
            lesson.source,
            number,
            served.unfamiliar,
            served.version,
            version,
            lesson.origin == "message",
            lesson.tenant,
        )


@dataclass
class Predictions:
    """Predictions as columns, oldest first."""

    predicted: NDArray[np.object_]
    confidence: Floats
    uncertain: Mask
    unfamiliar: Mask
    guess: Mask
    version: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, which: Mask | NDArray[np.intp] | slice) -> Self:
        return type(self)(*(column[which] for column in vars(self).values()))


@dataclass
class Labelled(Predictions):
    right: Mask
    kind: NDArray[np.int64]
    audit_share: Floats

    @classmethod
    def of(cls, scores: Sequence[Score]) -> Self:
        predicted, kind = _column(scores, "predicted", object), _column(scores, "kind", int)
        return cls(
            predicted,
            _column(scores, "confidence", float),
            kind == UNCERTAIN,
            _column(scores, "unfamiliar", bool),
            _column(scores, "guess", bool),
            _column(scores, "version", int),
            predicted == _column(scores, "label", object),
            kind,
            _column(scores, "audit_share", float),
        )

    @property
    def surprise(self) -> Floats:
        """Outcome less confidence.

        For a calibrated model its mean is zero, even if labels are chosen by confidence.
        """
        return self.right - self.confidence


def source_digest(source: str | None, log_id: str) -> str:
    """What the metrics show in place of a labeller's name.

    The log's id is known only to those who may read Kafka, so others cannot try names against it.
    """
    return hmac.digest(log_id.encode(), source.encode(), "sha256")[:4].hex() if source else ""


def recent_traffic(served: Sequence[Served], scores: Sequence[Score]) -> Predictions:
    """`served` has the messages that came with no label. The others are among the scores."""
    unlabelled = Predictions(
        _column(served, "answer", object),
        _column(served, "confidence", float),
        _column(served, "uncertain", bool),
        _column(served, "unfamiliar", bool),
        _column(served, "guess", bool),
        _column(served, "version", int),
    )
    labelled = Labelled.of([each for each in scores[-TRAFFIC_WINDOW:] if each.in_message])
    both = Predictions(
        *(np.append(getattr(labelled, name), rest) for name, rest in vars(unlabelled).items())
    )
    return both[np.argsort(both.version, kind="stable")[-TRAFFIC_WINDOW:]]


def _column(rows: Sequence[Score | Served], name: str, kind: type) -> NDArray[Any]:
    return np.fromiter(map(attrgetter(name), rows), kind, len(rows))
