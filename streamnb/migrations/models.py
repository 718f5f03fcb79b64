"""Carrying the counts of an earlier learning rule into today's.

This is for pickles and lone checkpoints, which hold no texts to learn again. Whatever today's rule
keeps beside the counts, and theirs did not, starts as in a new model.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import StreamnbError
from streamnb.model.counts.columns import Columns, names_of
from streamnb.model.counts.table import NAME_BYTES
from streamnb.model.features import extract
from streamnb.model.features.message import ATTRIBUTE, RUN, TEXT_KINDS, VALUE, WORD
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.scoring import scores, terms
from streamnb.model.scoring.runs import RUN_STATE
from streamnb.model.settings import ModelSettings

_TEXT_TERMS = [*range(scores.LIKELIHOOD, scores.COVERAGE)]
# For each rule, today's term for each of its own, in its order.
_TERMS = {
    1: [scores.TEXT_PRIOR, scores.VALUES, *_TEXT_TERMS],
    2: [scores.TEXT_PRIOR, *_TEXT_TERMS, scores.COVERAGE, *range(scores.TEXT_TERMS, scores.TERMS)],
}
# How many times larger a term is today.
_GROWTH = {scores.SUPPORT: terms.SUPPORT_UNIT, scores.COVERAGE: terms.COVERAGE_UNIT / 0.3}


def carry_over(
    rule: int, settings: ModelSettings, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> NaiveBayes:
    """A model with every class and count of a snapshot that was taken under rule 1 or 2."""
    if rule not in _TERMS:
        raise StreamnbError(f"the model follows learning rule {rule}: upgrade streamnb to read it")
    new_meta, new = NaiveBayes(settings).snapshot()
    old = dict(arrays)
    weights, curvature = old.pop("mix_weights"), old.pop("mix_curvature")
    new |= {f"run_{name}": np.zeros(len(meta["labels"])) for name in RUN_STATE.names or ()}
    # The weights were fitted to plainer terms than today's, so the terms stay as they were.
    new["weighted"][:], new["centred"][:] = rule > 1, False
    places = _TERMS[rule]
    growth = np.array([_GROWTH.get(term, 1.0) for term in places])
    new["mix_weights"][:, : scores.TEXT_TERMS] = 0.0
    new["mix_weights"][:, places] = weights / growth
    # The curvature stays no less than a new model's, which bounds the size of a step.
    rows, columns = np.ix_(places, places)
    new["mix_curvature"][:, rows, columns] += curvature * np.outer(growth, growth)
    if rule == 1:
        new["mix_weights"][:, scores.ATTRIBUTE_PRIOR] = weights[0]
        old |= _respelt(old)
    return NaiveBayes.restore(settings, {**meta, "format": new_meta["format"]}, new | old)


def _respelt(old: Columns) -> Columns:
    """Rule 1 folded less, so give each word and value the key of today's spelling.

    Rows that then share a key are merged. One whose name was cut short has to keep its key.
    """
    names, kinds, keys = names_of(old), old["row_kind"], old["row_key"].copy()
    is_whole = (old["row_length"] <= NAME_BYTES) & (old["row_size"] > 0)
    # The keys are found by having a model learn the new spellings.
    speller, changed = NaiveBayes(ModelSettings(max_features=10**8)), {}
    for row in np.flatnonzero(is_whole & np.isin(kinds, (WORD, RUN, VALUE))).tolist():
        name, text = (
            part.decode("utf-8", "surrogatepass") for part in names[row].rpartition(b"\xfe")[::2]
        )
        features = extract("", {name: text}) if kinds[row] == VALUE else extract(text)
        if (spelling := features.data.partition(b"\xff")[0]) != names[row]:
            changed[row] = spelling
            speller.learn(features, "")
    if not changed:
        return {}
    learnt = speller.snapshot()[1]
    key_of = dict(zip(names_of(learnt), learnt["row_key"], strict=True))
    for row, spelling in changed.items():
        if spelling and spelling in key_of:
            keys[row], names[row] = key_of[spelling], spelling
    return _merged(old, keys, names)


def _merged(old: Columns, unmerged: NDArray[np.uint64], names: list[bytes]) -> Columns:
    # Rows with counts come first, so that a merged row never takes an empty one's name.
    order = np.argsort(old["row_size"] == 0, kind="stable")
    keys, first = np.unique(unmerged[order], return_index=True)
    first = order[first]
    classes = len(old["class_examples"])
    rows = np.repeat(np.searchsorted(keys, unmerged), old["row_size"])
    cells, cell_of = np.unique(rows * classes + old["cell_label"], return_inverse=True)
    sizes = np.bincount(cells // classes, minlength=len(keys))
    kinds, labels = old["row_kind"][first], (cells % classes).astype(np.int32)
    # A value's link is its attribute's key, and an attribute's is its number of values.
    links = np.zeros(len(unmerged), np.uint64)
    links[old["row_kind"] >= TEXT_KINDS] = old["attribute_link"]
    links = links[first]
    of_values = np.sort(links[(kinds == VALUE) & (sizes > 0)])
    attributes = keys[kinds == ATTRIBUTE]
    ends = (np.searchsorted(of_values, attributes, side) for side in ("right", "left"))
    links[kinds == ATTRIBUTE] = np.subtract(*ends)
    was_cut = old["row_length"][first] > NAME_BYTES
    return {
        "row_key": keys,
        "row_kind": kinds,
        "row_size": sizes,
        "row_room": sizes,
        "row_learnt_at": old["row_learnt_at"][first],
        "row_length": np.array([len(names[row]) for row in first]) + was_cut,
        "names": np.frombuffer(b"".join(names[row] for row in first), np.uint8),
        "attribute_link": links[kinds >= TEXT_KINDS],
        "cell_label": labels,
        "cell_count": np.bincount(cell_of, old["cell_count"]),
        "class_cells": np.bincount(labels, minlength=classes),
    }
