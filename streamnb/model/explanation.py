"""The model in words: why one message got its answer, and what marks out each class."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.columns import name_lengths, to_columns
from streamnb.model.compiler import kernel
from streamnb.model.counts import NAME_BYTES, Counts, is_known, vocabulary
from streamnb.model.features import ATTRIBUTE, CUE, TEXT_KINDS, VALUE, Message, readable
from streamnb.model.scoring import TERMS, Scores, add_attribute, add_text, weigh_evidence

Weighted = list[tuple[str, float]]


@kernel
def weigh_features(
    counts: Counts, message: Message, scores: Scores, margins: NDArray[np.float64]
) -> None:
    """Score each feature alone, for the two best classes of the message just read."""
    for i in range(len(margins)):
        feature = message.found[i]
        if not is_known(counts, feature["row"]) or feature["kind"] == ATTRIBUTE:
            continue
        for term in range(TERMS):
            scores.classes[scores.best[0]]["terms"][term] = 0.0
            scores.classes[scores.best[1]]["terms"][term] = 0.0
        say = 0.0
        if feature["kind"] < TEXT_KINDS:
            say = add_text(counts, scores, feature["row"], feature["times"])
        elif is_known(counts, message.found[i - 1]["row"]):
            add_attribute(counts, scores, message.found[i - 1]["row"], feature["row"])
        for place in range(2):
            margins[i] += (1 - 2 * place) * weigh_evidence(counts, scores, scores.best[place], say)


def strongest(message: Message, data: bytes, margins: NDArray[np.float64], count: int) -> Weighted:
    """The spans that most favour the answer. A word is credited with its prefix and shape."""
    found = message.found[: len(margins)]
    by_span: dict[bytes, float] = {}
    for start, end, margin in zip(
        found["start"].tolist(), found["end"].tolist(), margins.tolist(), strict=True
    ):
        if margin and end > start:
            span = data[start:end]
            by_span[span] = by_span.get(span, 0.0) + margin
    ranked = sorted(by_span.items(), key=lambda pair: -pair[1])[:count]
    return [(readable(span), margin) for span, margin in ranked if margin > 0]


def telling_words(counts: Counts, alpha: float, count: int) -> list[Weighted]:
    """For each class's place, the words and values that most set it apart, with P(word | class).

    They are ranked by their share of the divergence between the class and all the others.
    """
    columns = to_columns(counts)
    head, kinds = counts.head[0], columns["row_kind"]
    labels, amounts = columns["cell_label"], columns["cell_count"] * head["scale"]
    rows = np.repeat(np.arange(len(kinds)), columns["row_size"])
    row_totals = np.bincount(rows, amounts, len(kinds))
    class_totals = columns["class_total"] * head["scale"]

    # For each cell: what its count is a share of, in its class and in all, and among how many.
    within, overall = class_totals[labels], np.full(len(rows), class_totals.sum())
    choices = np.full(len(rows), max(1, vocabulary(counts)))
    shown = (kinds[rows] < TEXT_KINDS) & (kinds[rows] != CUE)
    values, attributes = _attribute_cells(counts, kinds, rows, labels)
    within[values], overall[values] = amounts[attributes], row_totals[rows[attributes]]
    choices[values] = np.maximum(1, counts.notes["link"][rows[attributes]])
    shown[values] = True

    # Rounding can leave a total under its part, once far heavier counts are taken back.
    rest = row_totals[rows] - amounts
    within, without = np.maximum(within, amounts), np.maximum(overall - within, rest)
    probability = (amounts + alpha) / (within + alpha * choices)
    some = alpha or 1e-9  # with no smoothing, a word of one class alone would diverge infinitely
    elsewhere = (rest + some) / (without + some * choices)
    merit = amounts / within * np.log(probability / elsewhere)
    order = np.flatnonzero(shown)
    order = order[np.lexsort((-merit[order], labels[order]))]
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
