"""Keeping the counts within their room: dropping the least useful features and closing the gaps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.model.compiler import kernel
from streamnb.model.counts.table import CELL, Counts, feature_count, find, reindex
from streamnb.model.features.message import ATTRIBUTE, KINDS, TEXT_KINDS, VALUE

# Eviction frees a quarter of the room at once, so its cost for each new feature is constant.
KEPT_SHARE = 0.75
# A count that has faded below this no longer changes any probability.
NEGLIGIBLE = 1e-30
# Stored counts are divided by the scale, and their squares must not overflow.
SMALLEST_SCALE = 1e-100


@kernel
def _sum_rows(counts: Counts, sums: NDArray[np.float64]) -> None:
    for row in range(len(sums)):
        entry = counts.rows[row]
        for cell in range(entry["start"], entry["start"] + entry["size"]):
            sums[row] += counts.cells[cell]["count"]
        # An attribute's count is the denominator of its values, so it must be evicted after them.
        if counts.notes[row]["kind"] == ATTRIBUTE:
            sums[row] *= 2


@kernel
def _pack(counts: Counts, keep: NDArray[np.bool_], packed: NDArray[Any]) -> None:
    head = counts.head[0]
    head["rows"] = head["cells"] = 0
    for kind in range(KINDS):
        head["known"][kind] = 0
    for label in range(head["classes"]):
        counts.classes[label]["total"] = counts.classes[label]["cells"] = 0
    for row in range(len(keep)):
        if not keep[row]:
            continue
        entry, kind, start = counts.rows[row], counts.notes[row]["kind"], head["cells"]
        for cell in range(entry["start"], entry["start"] + entry["size"]):
            count = counts.cells[cell]["count"]
            of_class = counts.classes[counts.cells[cell]["label"]]
            if of_class["examples"] and count * head["scale"] > NEGLIGIBLE:
                packed[head["cells"]] = counts.cells[cell]
                head["cells"] += 1
                of_class["cells"] += 1
                of_class["total"] += count if kind < TEXT_KINDS else 0.0
        if head["cells"] > start:
            entry["start"] = start
            entry["size"] = entry["room"] = head["cells"] - start
            if kind == ATTRIBUTE:
                counts.notes[row]["link"] = 0
            counts.rows[head["rows"]] = entry
            counts.notes[head["rows"]] = counts.notes[row]
            head["rows"] += 1
            head["known"][kind] += 1
    for cell in range(head["cells"]):
        counts.cells[cell] = packed[cell]
    reindex(counts, 0)
    for row in range(head["rows"]):
        if counts.notes[row]["kind"] == VALUE:
            attribute = find(counts, counts.notes[row]["link"])
            if attribute >= 0:
                counts.notes[attribute]["link"] += np.uint64(1)


def compact(counts: Counts, keep: NDArray[np.bool_] | None = None) -> None:
    """Drop the rows not in `keep`, the cells of classes that are gone, and all unused room."""
    head = counts.head[0]
    if keep is None:
        keep = np.ones(head["rows"], np.bool_)
    _pack(counts, keep, np.empty(counts.rows["size"][: len(keep)].sum(where=keep), CELL))


def scale_down(counts: Counts, factor: float) -> None:
    """Fade every count, in constant time but for a rare pass that drops the negligible ones."""
    head = counts.head[0]
    head["scale"] *= factor
    if head["scale"] < SMALLEST_SCALE:
        counts.cells["count"][: head["cells"]] *= head["scale"]
        counts.classes["prior"] *= head["scale"]
        head["scale"] = 1.0
        compact(counts)


def evict(counts: Counts) -> int:
    """Make room, and return how many features that cost."""
    before = feature_count(counts)
    compact(counts, _worth_keeping(counts))
    return before - feature_count(counts)


def _worth_keeping(counts: Counts) -> NDArray[np.bool_]:
    """Rank features by their count, divided by the number of labels since they were last learnt.

    The mean of that number is added to it, so that one recent sighting does not outrank many.
    """
    head = counts.head[0]
    rows = counts.rows[: head["rows"]]
    use = np.zeros(len(rows))
    _sum_rows(counts, use)
    idle = np.uint32(head["lessons"] & 0xFFFFFFFF) - rows["learnt_at"]
    use /= idle + (1.0 + int(idle.sum(dtype=np.uint64)) // max(1, len(rows)))
    kept = min(len(rows), int(KEPT_SHARE * len(counts.rows)))
    keep = _most_useful(use, kept)
    # A packed row doubles when it next grows, so cells need more slack than rows.
    while rows["size"].sum(where=keep) > len(counts.cells) // 2:
        kept = int(KEPT_SHARE * kept)
        keep = _most_useful(use, kept)
    return keep


def _most_useful(use: NDArray[np.float64], count: int) -> NDArray[np.bool_]:
    """Mark the `count` most useful rows. Among equals, the newer rows are kept."""
    if not count:
        return np.zeros(len(use), np.bool_)
    bar = np.partition(use, -count)[-count]
    keep: NDArray[np.bool_] = use >= bar
    keep[np.flatnonzero(use == bar)[: np.count_nonzero(keep) - count]] = False
    return keep
