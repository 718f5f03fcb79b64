"""The counts as plain columns: what a checkpoint stores, and what `inspect` reads.

This is a stored format. It holds nothing of how the counts lie in memory but the room they take,
which decides when the next eviction comes. Equal models give equal columns.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import kernel
from streamnb.model.counts.table import (
    CELLS_PER_FEATURE,
    FIRST_CAPACITY,
    NAME_BYTES,
    Counts,
    reindex,
)
from streamnb.model.features.message import KINDS, TEXT_KINDS

Columns = dict[str, NDArray[Any]]

_ROW_FIELDS = ("key", "size", "room", "learnt_at")
_NOTE_FIELDS = ("kind", "length")
_CLASS_FIELDS = ("examples", "rank", "cells", "prior", "total")


@kernel
def _gather(
    counts: Counts, labels: NDArray[np.int32], amounts: NDArray[np.float64], names: NDArray[Any]
) -> None:
    cell_to = name_to = 0
    for row in range(counts.head[0]["rows"]):
        entry, note = counts.rows[row], counts.notes[row]
        for cell in range(entry["start"], entry["start"] + entry["size"]):
            labels[cell_to] = counts.cells[cell]["label"]
            amounts[cell_to] = counts.cells[cell]["count"]
            cell_to += 1
        for at in range(min(note["length"], NAME_BYTES)):
            names[name_to] = note["name"][at]
            name_to += 1


@kernel
def _scatter(
    counts: Counts, labels: NDArray[np.int32], amounts: NDArray[np.float64], names: NDArray[Any]
) -> None:
    cell_from = name_from = start = 0
    for row in range(counts.head[0]["rows"]):
        entry, note = counts.rows[row], counts.notes[row]
        entry["start"] = start
        for cell in range(start, start + entry["size"]):
            counts.cells[cell]["label"] = labels[cell_from]
            counts.cells[cell]["count"] = amounts[cell_from]
            cell_from += 1
        for at in range(min(note["length"], NAME_BYTES)):
            note["name"][at] = names[name_from]
            name_from += 1
        start += entry["room"]
    reindex(counts, 0)


def to_columns(counts: Counts) -> Columns:
    """Copy the counts out. Cells and names follow one another in the order of their rows."""
    head = counts.head[0]
    rows, notes = counts.rows[: head["rows"]], counts.notes[: head["rows"]]
    columns = {f"row_{field}": rows[field].copy() for field in _ROW_FIELDS}
    columns |= {f"row_{field}": notes[field].copy() for field in _NOTE_FIELDS}
    columns["attribute_link"] = notes["link"][columns["row_kind"] >= TEXT_KINDS]
    cells = int(columns["row_size"].sum())
    columns["cell_label"], columns["cell_count"] = np.empty(cells, np.int32), np.empty(cells)
    columns["names"] = np.empty(name_lengths(columns).sum(), np.uint8)
    _gather(counts, columns["cell_label"], columns["cell_count"], columns["names"])
    for field in _CLASS_FIELDS:
        columns[f"class_{field}"] = counts.classes[field][: head["classes"]].copy()
    columns["lessons_and_room"] = np.array([head["lessons"], head["cells"]])
    columns["scale"] = np.array([head["scale"]])
    return columns


def name_lengths(columns: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(np.minimum(columns["row_length"], NAME_BYTES))


def names_of(columns: Mapping[str, NDArray[Any]]) -> list[bytes]:
    joined, ends = columns["names"].tobytes(), np.cumsum(name_lengths(columns)).tolist()
    return [joined[start:end] for start, end in pairwise([0, *ends])]


def capacity_for(columns: Mapping[str, NDArray[Any]]) -> int:
    """Tables for this many features have room for the columns."""
    cells = int(columns["lessons_and_room"][1])
    return max(len(columns["row_key"]), cells // CELLS_PER_FEATURE + 1, FIRST_CAPACITY)


def fill_from_columns(counts: Counts, columns: Mapping[str, NDArray[Any]]) -> None:
    """Fill new counts. Columns that do not fit them or each other raise ValueError."""
    _check(counts, columns)
    head, kinds = counts.head[0], columns["row_kind"]
    head["rows"], head["classes"] = len(kinds), len(columns["class_examples"])
    head["lessons"], head["cells"] = columns["lessons_and_room"]
    head["scale"] = columns["scale"][0]
    head["known"] = np.bincount(kinds[columns["row_size"] > 0], minlength=KINDS)
    rows, notes = counts.rows[: len(kinds)], counts.notes[: len(kinds)]
    for field in _ROW_FIELDS:
        rows[field] = columns[f"row_{field}"]
    for field in _NOTE_FIELDS:
        notes[field] = columns[f"row_{field}"]
    notes["link"][kinds >= TEXT_KINDS] = columns["attribute_link"]
    for field in _CLASS_FIELDS:
        counts.classes[field][: head["classes"]] = columns[f"class_{field}"]
    # Read-only and unaligned arrays would each need a kernel compiled for them.
    packed = (
        np.require(columns[n], requirements=("C", "W", "A"))
        for n in ("cell_label", "cell_count", "names")
    )
    _scatter(counts, *packed)


def _check(counts: Counts, columns: Mapping[str, NDArray[Any]]) -> None:
    """Kernels do not check bounds, so everything that they index by is checked here."""
    sizes, rooms, labels = columns["row_size"], columns["row_room"], columns["cell_label"]
    classes = len(columns["class_examples"])
    if not (
        len(sizes) <= len(counts.rows)
        and classes <= len(counts.classes)
        and np.all((sizes >= 0) & (sizes <= rooms))
        and rooms.sum() <= columns["lessons_and_room"][1] <= len(counts.cells)
        and sizes.sum() == len(labels) == len(columns["cell_count"])
        and np.all((labels >= 0) & (labels < classes))
        and np.all(columns["row_kind"] < KINDS)
        and name_lengths(columns).sum() == len(columns["names"])
    ):
        raise ValueError("the snapshot is damaged, or was taken under other model settings")
