"""The labels that are likeliest to be wrong: those that a model of the others finds unlikely."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import msgspec

from streamnb.engine.log.lessons import Served
from streamnb.engine.records.examples import Example
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings

# Each label is judged by a model of the other four fifths. What a model makes of a label depends on
# the order in which it learnt, so this is done for several shuffles.
_FOLDS, _SHUFFLES = 5, 3
_TOP_CLASSES, _LEAST_PROBABILITY = 20, 1e-15


class Suspect(msgspec.Struct):
    id: str
    text: str
    label: str
    suggested: str
    source: str | None


def find_suspects(
    examples: Sequence[Example],
    settings: ModelSettings,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Suspect]:
    """The likeliest first. A label that most of its judges agree with is no suspect."""
    log_probabilities = [0.0] * len(examples)
    objections: defaultdict[int, list[tuple[float, str]]] = defaultdict(list)
    for done, (at, answer) in enumerate(_held_out_answers(examples, settings), 1):
        label = examples[at].label or ""
        log_probabilities[at] += math.log(max(answer.probability(label), _LEAST_PROBABILITY))
        if answer.label not in (label, None):
            objections[at].append((answer.confidence, answer.label or ""))
        on_progress(done, _SHUFFLES * len(examples))
    doubted = [at for at, against in objections.items() if 2 * len(against) > _SHUFFLES]
    suspects = []
    for at in sorted(doubted, key=log_probabilities.__getitem__):
        each, (_, suggested) = examples[at], max(objections[at])
        suspects.append(Suspect(each.id, each.text or "", each.label or "", suggested, each.source))
    return suspects


def _held_out_answers(
    examples: Sequence[Example], settings: ModelSettings
) -> Iterator[tuple[int, Served]]:
    """Each example's place, with an answer from a model that has not learnt it."""
    # The order is random here, so no label is older than another.
    settings = msgspec.structs.replace(settings, half_life=None)
    features = [
        extract(each.text or "", each.attributes, each.vector, each.tenant) for each in examples
    ]
    order, chance = list(range(len(examples))), random.Random(0)
    for _ in range(_SHUFFLES):
        chance.shuffle(order)
        for fold in range(_FOLDS):
            model = NaiveBayes(settings)
            for place, at in enumerate(order):
                label = examples[at].label
                if place % _FOLDS != fold and label and model.accepts(label):
                    model.learn(features[at], label)
            for at in order[fold::_FOLDS]:
                answer = model.predict(features[at], _TOP_CLASSES)
                yield at, Served(answer.probabilities, answer.classes, 0)
