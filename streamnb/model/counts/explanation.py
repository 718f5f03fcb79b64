"""The model in words: why one message got its answer, and what marks out each class."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.counts.columns import name_lengths, to_columns
from streamnb.model.counts.table import NAME_BYTES, PRIVATE, Counts, vocabulary
from streamnb.model.features.message import (
    ATTRIBUTE,
    BAND_MARK,
    CUE,
    TEXT_KINDS,
    VALUE,
    WORD,
    Message,
    readable,
)

Weighted = list[tuple[str, float]]


def margins_by_span(
    message: Message, data: bytes, margins: NDArray[np.float64]
) -> dict[bytes, float]:
    """Sum the features' margins by their bytes, so that a word is credited with its cues.

    A number is credited with its bands.
    """
    values: dict[bytes, list[bytes]] = {}
    for pair in data.split(b"\xff")[:-1]:
        name, _, value = pair.partition(b"\xfe")
        values.setdefault(name, []).append(value)
    numbers = {name: name + b"\xfe" + b",".join(listed) for name, listed in values.items()}
    found = message.found[: len(margins)]
    by_span: dict[bytes, float] = {}
    for start, end, margin in zip(
        found["start"].tolist(), found["end"].tolist(), margins.tolist(), strict=True
    ):
        if margin and end > start:
            span = data[start:end]
            if BAND_MARK in span:
                span = numbers[span[: span.index(BAND_MARK)]]
            by_span[span] = by_span.get(span, 0.0) + margin
    return by_span


def strongest(by_span: dict[bytes, float], count: int) -> Weighted:
    """The spans that most favour the answer."""
    ranked = sorted(by_span.items(), key=lambda pair: -pair[1])[:count]
    return [(readable(span), margin) for span, margin in ranked if margin > 0]


def unknown_words(counts: Counts, message: Message, data: bytes) -> list[str]:
    found = message.found[: message.tally[0]["size"]]
    words = found[found["kind"] == WORD]
    unknown = words[(words["row"] < 0) | (counts.rows["size"][words["row"]] == 0)]
    return [readable(data[start:end]) for start, end in unknown[["start", "end"]].tolist()]


def telling_words(counts: Counts, alpha: float, count: int) -> list[Weighted]:
    """For each class's place, the words and values that most set it apart, with P(word | class).

    They are ranked by how unlikely their count would be if the class made no difference (Poisson
    deviance). That puts words and attribute values on one scale, on which a value that is common
    in every class scores next to nothing.
    """
    columns = to_columns(counts)
    head, kinds = counts.head[0], columns["row_kind"]
    labels, amounts = columns["cell_label"], columns["cell_count"] * head["scale"]
    rows = np.repeat(np.arange(len(kinds)), columns["row_size"])
    row_totals = np.bincount(rows, amounts, len(kinds))
    class_totals = columns["class_total"] * head["scale"]

    # Each cell's count is a share of `within` in its class, and its row's is a share of `overall`.
    # `choices` is the number of words, or of the attribute's values, that smoothing spreads over.
    within, overall = class_totals[labels], np.full(len(rows), class_totals.sum())
    choices = np.full(len(rows), max(1, vocabulary(counts)))
    shown = (kinds[rows] < TEXT_KINDS) & (kinds[rows] != CUE)
    values, attributes = _attribute_cells(counts, kinds, rows, labels)
    within[values], overall[values] = amounts[attributes], row_totals[rows[attributes]]
    choices[values] = np.maximum(1, counts.notes["link"][rows[attributes]])
    shown[values] = True
    shown &= counts.notes["name"][rows, 0] != PRIVATE

    # Rounding can leave a total under its part, once far heavier counts are taken back.
    within = np.maximum(within, amounts)
    probability = (amounts + alpha) / (within + alpha * choices)
    # How many times more often the class has the feature than all classes together do.
    lift = (amounts / within) / (row_totals[rows] / np.maximum(overall, row_totals[rows]))
    deviance = amounts * (np.log(lift) - 1 + 1 / lift)
    order = np.flatnonzero(shown & (lift > 1 - 1e-9))
    order = order[np.lexsort((-amounts[order], -deviance[order].round(9), labels[order]))]
    starts = np.searchsorted(labels[order], np.arange(head["classes"] + 1))
    lengths = name_lengths(columns)

    def name(row: int) -> str:
        note = counts.notes[row]
        cut = "…" if note["length"] > NAME_BYTES else ""
        return readable(note["name"][: lengths[row]].tobytes()) + cut

    return [
        [(name(rows[cell]), float(probability[cell])) for cell in order[start:end][:count]]
        for start, end in pairwise(starts)
    ]


def _attribute_cells(
    counts: Counts, kinds: NDArray[Any], rows: NDArray[Any], labels: NDArray[Any]
) -> tuple[list[int], list[int]]:
    """The cells of values, and beside each the cell of its attribute in the same class."""
    keys, links = counts.rows["key"], counts.notes["link"]
    attribute_cell = {
        (keys[rows[cell]], labels[cell]): cell for cell in np.flatnonzero(kinds[rows] == ATTRIBUTE)
    }
    values, attributes = [], []
    for cell in np.flatnonzero(kinds[rows] == VALUE):
        attribute = attribute_cell.get((links[rows[cell]], labels[cell]))
        if attribute is not None:
            values.append(int(cell))
            attributes.append(int(attribute))
    return values, attributes
