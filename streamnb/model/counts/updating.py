"""Adding a message to the counts, and taking it back. Both keep the invariants in table.py."""

from typing import Any

import numpy as np

from streamnb.model.compiler import helper, inlined
from streamnb.model.counts.table import NAME_BYTES, Counts, cell_of, find, index_row, reindex
from streamnb.model.features.message import ATTRIBUTE, CUE, TEXT_KINDS, VALUE, Message

# When a label is taken back, a remainder under this share of its weight is rounding, and goes too.
RESIDUE = 1e-6
# What learning returns, in place of a weight, when the tables must first grow or evict.
NO_ROOM = -1.0


@inlined
def room_needed(counts: Counts, message: Message) -> tuple[int, int]:
    """The rows and cells that the message's features may take, whatever its class."""
    rows = cells = 0
    for i in range(message.tally[0]["size"]):
        row = message.found[i]["row"]
        if row < 0:
            rows += 1
            cells += 1
        elif counts.rows[row]["size"] == counts.rows[row]["room"]:
            cells += 2 * counts.rows[row]["room"]
    return rows, cells


@helper
def has_room(counts: Counts, message: Message, more_rows: int = 0, more_cells: int = 0) -> bool:
    rows, cells = room_needed(counts, message)
    return bool(
        counts.head[0]["rows"] + rows + more_rows <= len(counts.rows)
        and counts.head[0]["cells"] + cells + more_cells <= len(counts.cells)
    )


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
    index_row(counts, row)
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
def write_name(note: Any, feature: Any, data: bytes) -> None:
    length = 0 if feature["kind"] == CUE else feature["end"] - feature["start"]
    note["length"] = min(length, NAME_BYTES + 1)
    for at in range(min(length, NAME_BYTES)):
        note["name"][at] = data[feature["start"] + at]


@inlined
def _introduce(counts: Counts, message: Message, i: int, attribute: int, data: bytes) -> None:
    feature = message.found[i]
    note = counts.notes[feature["row"]]
    note["kind"] = feature["kind"]
    note["link"] = message.found[attribute]["key"] if feature["kind"] == VALUE else np.uint64(0)
    write_name(note, feature, data)
    _count_known(counts, feature["row"], 1)


@inlined
def _repeats(counts: Counts, feature: Any) -> int:
    """How often a feature counts. An attribute counts once for each value in its list."""
    if counts.head[0]["adaptive"] and feature["kind"] < ATTRIBUTE:
        return 1
    return int(feature["times"])


@helper
def add(
    counts: Counts, message: Message, data: bytes, label: int, weight: float, share: float
) -> None:
    """Count `share` of a message that was looked up. Features with no room are left out."""
    head, of_class = counts.head[0], counts.classes[label]
    head["lessons"] += 1
    of_class["examples"] += 1
    of_class["prior"] += share / head["scale"]
    weight *= share / head["scale"]
    add_features(counts, message, data, label, weight, range(message.tally[0]["size"]))


@helper
def add_features(
    counts: Counts, message: Message, data: bytes, label: int, weight: float, which: range
) -> None:
    """Count some of a message's features. `weight` is as stored: divided by the scale."""
    head, of_class, size = counts.head[0], counts.classes[label], len(which)
    if 2 * (head["rows"] + size) > head["mask"] and head["mask"] + 1 < len(counts.places):
        reindex(counts, size)
    attribute = 0
    for i in which:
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
    subtract_features(counts, message, label, weight * left, range(message.tally[0]["size"]))


@helper
def subtract_features(
    counts: Counts, message: Message, label: int, weight: float, which: range
) -> None:
    """Undo `add_features`. No count goes below zero."""
    of_class = counts.classes[label]
    for i in which:
        feature = message.found[i]
        cell = cell_of(counts, feature["row"], label) if feature["row"] >= 0 else -1
        if cell < 0:
            continue
        amount = weight * _repeats(counts, feature)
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
