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
    RUN,
    TEXT_KINDS,
    VALUE,
    WORD,
    Message,
    place_of,
    random_scatter,
)

FIRST_CAPACITY = 1024
CELLS_PER_FEATURE = 4
NAME_BYTES = 30
# When a label is taken back, a remainder under this share of its weight is rounding, and goes too.
RESIDUE = 1e-6
# What learning returns, in place of a weight, when the tables must first grow or evict.
NO_ROOM = -1.0

HEAD = np.dtype(
    [
        ("rows", "i8"),
        ("cells", "i8"),
        ("classes", "i8"),  # places in use, including those of classes that have gone
        ("lessons", "i8"),
        ("mask", "i8"),
        ("scatter", "u8"),
        ("known", "i8", ATTRIBUTE + 1),  # features with a count, by kind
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
    return int(counts.head[0]["known"][:ATTRIBUTE].sum())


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
def _enter(counts: Counts, row: int) -> None:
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
        _enter(counts, row)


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


@helper
def has_room(counts: Counts, message: Message) -> bool:
    """Whether the message's features fit, whatever its class."""
    head = counts.head[0]
    rows, cells = head["rows"], head["cells"]
    for i in range(message.tally[0]["size"]):
        row = message.found[i]["row"]
        if row < 0:
            rows += 1
            cells += 1
        elif counts.rows[row]["size"] == counts.rows[row]["room"]:
            cells += 2 * counts.rows[row]["room"]
    return bool(rows <= len(counts.rows) and cells <= len(counts.cells))


@inlined
def _new_row(counts: Counts, key: Any) -> int:
    head = counts.head[0]
    if head["rows"] == len(counts.rows):
        return -1
    row: int = head["rows"]
    head["rows"] += 1
    entry = counts.rows[row]
    entry["key"], entry["start"], entry["size"], entry["room"] = key, 0, 0, 0
    note = counts.notes[row]
    note["link"] = note["kind"] = note["length"] = entry["learnt_at"] = 0
    _enter(counts, row)
    return row


@inlined
def _new_cell(counts: Counts, row: int, label: int) -> int:
    head, entry = counts.head[0], counts.rows[row]
    if entry["size"] == entry["room"]:
        room = max(1, 2 * entry["room"])
        if head["cells"] + room > len(counts.cells):
            return -1
        for i in range(entry["size"]):
            counts.cells[head["cells"] + i] = counts.cells[entry["start"] + i]
        entry["start"], entry["room"] = head["cells"], room
        head["cells"] += room
    cell: int = entry["start"] + entry["size"]
    entry["size"] += 1
    counts.cells[cell]["label"], counts.cells[cell]["count"] = label, 0.0
    counts.classes[label]["cells"] += 1
    return cell


@inlined
def _count_known(counts: Counts, row: int, change: int) -> None:
    note = counts.notes[row]
    counts.head[0]["known"][note["kind"]] += change
    if note["kind"] == VALUE:
        attribute = find(counts, note["link"])
        if attribute >= 0:
            values = np.int64(counts.notes[attribute]["link"])
            counts.notes[attribute]["link"] = max(0, values + change)


@inlined
def _introduce(counts: Counts, message: Message, i: int, attribute: int, data: bytes) -> None:
    feature = message.found[i]
    note = counts.notes[feature["row"]]
    note["kind"] = feature["kind"]
    note["link"] = message.found[attribute]["key"] if feature["kind"] == VALUE else np.uint64(0)
    length = 0 if feature["kind"] == CUE else feature["end"] - feature["start"]
    note["length"] = min(length, NAME_BYTES + 1)
    for at in range(min(length, NAME_BYTES)):
        note["name"][at] = data[feature["start"] + at]
    _count_known(counts, feature["row"], 1)


@inlined
def _repeats(counts: Counts, feature: Any) -> int:
    """How often a feature counts. An attribute counts once for each value in its list."""
    if counts.head[0]["adaptive"] and feature["kind"] != ATTRIBUTE:
        return 1
    return int(feature["times"])


@helper
def add(
    counts: Counts, message: Message, data: bytes, label: int, weight: float, share: float
) -> None:
    """Count `share` of a message that was looked up. Features with no room are left out."""
    head, of_class = counts.head[0], counts.classes[label]
    size = message.tally[0]["size"]
    if 2 * (head["rows"] + size) > head["mask"] and head["mask"] + 1 < len(counts.places):
        reindex(counts, size)
    head["lessons"] += 1
    of_class["examples"] += 1
    of_class["prior"] += share / head["scale"]
    weight *= share / head["scale"]
    attribute = 0
    for i in range(size):
        feature = message.found[i]
        if feature["kind"] == ATTRIBUTE:
            attribute = i
        if feature["row"] < 0:
            feature["row"] = _new_row(counts, feature["key"])
        row = feature["row"]
        if row < 0:
            continue
        cell = cell_of(counts, row, label)
        if cell < 0:
            cell = _new_cell(counts, row, label)
            if cell < 0:
                continue
            if counts.rows[row]["size"] == 1:
                _introduce(counts, message, i, attribute, data)
        amount = weight * _repeats(counts, feature)
        counts.cells[cell]["count"] += amount
        counts.rows[row]["learnt_at"] = head["lessons"] & 0xFFFFFFFF
        if feature["kind"] < TEXT_KINDS:
            of_class["total"] += amount


@helper
def subtract(counts: Counts, message: Message, label: int, weight: float, left: float) -> None:
    """Take back a message that was added with `weight`. Fading has left the share `left` of it."""
    head, of_class = counts.head[0], counts.classes[label]
    left /= head["scale"]
    of_class["examples"] -= 1
    of_class["prior"] = max(0.0, of_class["prior"] - left)
    for i in range(message.tally[0]["size"]):
        feature = message.found[i]
        cell = cell_of(counts, feature["row"], label) if feature["row"] >= 0 else -1
        if cell < 0:
            continue
        amount = weight * left * _repeats(counts, feature)
        if counts.cells[cell]["count"] > amount * (1 + RESIDUE):
            counts.cells[cell]["count"] -= amount
        else:
            amount = counts.cells[cell]["count"]
            entry = counts.rows[feature["row"]]
            entry["size"] -= 1
            counts.cells[cell] = counts.cells[entry["start"] + entry["size"]]
            of_class["cells"] -= 1
            if entry["size"] == 0:
                _count_known(counts, feature["row"], -1)
                counts.notes[feature["row"]]["length"] = 0
        if feature["kind"] < TEXT_KINDS:
            of_class["total"] = max(0.0, of_class["total"] - amount)
