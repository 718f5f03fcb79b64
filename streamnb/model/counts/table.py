"""The counts: for each feature a row of cells, one for each class that it was seen with.

Invariants:
- Every cell's count is positive, and a class's `total` is the sum of its text cells.
- Counts are stored divided by `scale`, so that fading them all is one multiplication.
- A row with no cells is a feature that is no longer known; compaction drops it.
- `places` is only an index of the rows. No result depends on it, and it is not saved.
- The tables grow as they fill. Eviction starts only at their full size, so no result depends on
  the size that they have reached.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import StreamnbError
from streamnb.model.compiler import helper, inlined, prefetch
from streamnb.model.features.message import (
    ATTRIBUTE,
    CUE,
    KINDS,
    RUN,
    WORD,
    Message,
    place_of,
    random_scatter,
)

FIRST_CAPACITY = 1024
CELLS_PER_FEATURE = 4
NAME_BYTES = 30
# A name that starts with this byte, which is not UTF-8, is not to be shown.
PRIVATE = 0xFF

HEAD = np.dtype(
    [
        ("rows", "i8"),
        ("cells", "i8"),
        ("classes", "i8"),  # places in use, including those of classes that have gone
        ("lessons", "i8"),
        ("mask", "i8"),
        ("scatter", "u8"),
        ("known", "i8", KINDS),  # features with a count, by kind
        ("scale", "f8"),
        ("alpha", "f8"),
        ("adaptive", "i8"),
    ]
)
ROW = np.dtype(
    [("key", "u8"), ("start", "i4"), ("size", "i4"), ("room", "i4"), ("learnt_at", "u4")]
)
# The part of a row that scoring text never reads. `link` is, for a value, its attribute's key,
# and for an attribute, how many of its values are known. A `length` past NAME_BYTES marks a name
# that was cut.
NOTE = np.dtype([("link", "u8"), ("kind", "u1"), ("length", "u1"), ("name", "u1", NAME_BYTES)])
CELL = np.dtype([("count", "f8"), ("label", "i4")])
CLASS = np.dtype(
    [("examples", "i8"), ("rank", "i8"), ("cells", "i8"), ("prior", "f8"), ("total", "f8")]
)


class Counts(NamedTuple):
    head: NDArray[Any]
    places: NDArray[np.int32]
    rows: NDArray[Any]
    notes: NDArray[Any]
    cells: NDArray[Any]
    classes: NDArray[Any]


def new_counts(capacity: int, max_classes: int, alpha: float, adaptive: bool) -> Counts:
    counts = _allocate(capacity, np.zeros(1, HEAD), np.zeros(max_classes, CLASS))
    head = counts.head[0]
    head["scale"], head["adaptive"] = 1.0, adaptive
    head["scatter"] = random_scatter()
    # Never quite zero, so that a message that rules out every class still has an answer.
    head["alpha"] = max(alpha, 1e-6 if adaptive else 1e-300)
    return counts


def _allocate(capacity: int, head: NDArray[Any], classes: NDArray[Any]) -> Counts:
    try:
        return Counts(
            head=head,
            places=np.zeros(1 << (2 * capacity).bit_length(), np.int32),
            rows=np.zeros(capacity, ROW),
            notes=np.zeros(capacity, NOTE),
            cells=np.zeros(CELLS_PER_FEATURE * (capacity + len(classes)), CELL),
            classes=classes,
        )
    except MemoryError:
        raise StreamnbError(
            f"there is no memory for a model of {capacity:,} features; give it more, "
            "which a `streamnb rebuild` with a lower --max-features needs too"
        ) from None


def grown(counts: Counts, capacity: int) -> Counts:
    """The same counts, with room for `capacity` features."""
    larger = _allocate(capacity, counts.head, counts.classes)
    for name in ("places", "rows", "notes", "cells"):
        old = getattr(counts, name).view(np.uint8)  # bytes are copied far faster than records
        getattr(larger, name).view(np.uint8)[: len(old)] = old
    return larger


def feature_count(counts: Counts) -> int:
    known = counts.head[0]["known"]
    return int(known.sum() - known[ATTRIBUTE])


@inlined
def vocabulary(counts: Counts) -> int:
    known = counts.head[0]["known"]
    return int(known[WORD] + known[RUN] + known[CUE])


@inlined
def _home(counts: Counts, key: Any) -> int:
    return place_of(key, counts.head[0]["scatter"], counts.head[0]["mask"])


@inlined
def find(counts: Counts, key: Any) -> int:
    """The row of a key, or -1."""
    mask = counts.head[0]["mask"]
    place = _home(counts, key)
    row: int = counts.places[np.uint64(place)] - 1
    while row >= 0 and counts.rows[np.uint64(row)]["key"] != key:
        place = (place + 1) & mask
        row = counts.places[np.uint64(place)] - 1
    return row


@inlined
def index_row(counts: Counts, row: int) -> None:
    mask = counts.head[0]["mask"]
    place = _home(counts, counts.rows[row]["key"])
    while counts.places[place]:
        place = (place + 1) & mask
    counts.places[place] = row + 1


@helper
def reindex(counts: Counts, rows_to_come: int) -> None:
    """Rebuild the index, no larger than it needs to be, so that it stays in the CPU's cache."""
    head = counts.head[0]
    places = 2
    while places < 4 * (head["rows"] + rows_to_come) and places < len(counts.places):
        places *= 2
    head["mask"] = places - 1
    for place in range(places):
        counts.places[place] = 0
    for row in range(head["rows"]):
        index_row(counts, row)


@helper
def look_up(counts: Counts, message: Message) -> None:
    """Find each feature's row.

    A large model is mostly out of the CPU's cache, so each pass prefetches for the next.
    """
    size = message.tally[0]["size"]
    for i in range(size):
        prefetch(counts.places, _home(counts, message.found[i]["key"]))
    for i in range(size):
        prefetch(counts.rows, max(0, counts.places[_home(counts, message.found[i]["key"])] - 1))
    for i in range(size):
        row = message.found[i]["row"] = find(counts, message.found[i]["key"])
        prefetch(counts.cells, counts.rows[max(0, row)]["start"])


@inlined
def is_known(counts: Counts, row: int) -> bool:
    return bool((row >= 0) & (counts.rows[np.uint64(max(row, 0))]["size"] > 0))


@inlined
def cells_of(counts: Counts, row: int) -> range:
    """Where a row keeps its counts. An unsigned index spares numba's test for a negative one."""
    entry = counts.rows[np.uint64(row)]
    return range(np.uint64(entry["start"]), np.uint64(entry["start"] + entry["size"]))


@inlined
def cell_of(counts: Counts, row: int, label: int) -> int:
    """Where a row keeps a class's count, or -1."""
    for cell in cells_of(counts, row):
        if counts.cells[cell]["label"] == label:
            return int(np.int64(cell))
    return -1
