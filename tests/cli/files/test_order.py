"""The order in which `train` takes a file's rows."""

import tracemalloc

from streamnb.cli.files.order import Runs, in_training_order
from streamnb.cli.files.row import Row

HOUR = 3_600_000


def row(number, label, ts=None, text=""):
    return Row(number, f"id{number}", text, {}, label, ts)


def ordered(rows, always_mix=False):
    return [row for _, row in in_training_order(enumerate(rows, 1), always_mix=always_mix)]


def is_sorted(rows):
    runs = Runs()
    for each in rows:
        runs.see(each.label)
    return runs.are_sorted


def by_label(rows):
    return sorted(rows, key=lambda row: row.label)


def test_the_same_rows_come_in_one_mixed_order_however_they_were_sorted():
    rows = [row(n, "ab"[n % 2]) for n in range(400)]
    mixed = ordered(by_label(rows))
    assert mixed == ordered(rows) == ordered(rows[::-1]) and sorted(mixed) == rows
    assert is_sorted(by_label(rows)) and not is_sorted(mixed)


def test_rows_with_a_history_come_oldest_first():
    rows = [row(n, "ab"[n % 2], n * HOUR) for n in range(400)]
    assert ordered(by_label(rows)) == ordered(rows[::-1]) == rows
    assert ordered(rows, always_mix=True) != rows


def test_times_that_are_no_history_do_not_keep_a_file_sorted():
    def sorted_with(time):
        return [row(n, "ab"[n // 200], time(n)) for n in range(400)]

    mixed = [each.id for each in ordered(sorted_with(lambda n: None))]
    for time in (lambda n: n, lambda n: n * HOUR if n % 2 else None, lambda n: -n * HOUR):
        assert [each.id for each in ordered(sorted_with(time))] == mixed
    *imported, latest = ordered(sorted_with(lambda n: HOUR if n == 0 else 0))
    assert latest.id == "id0" and not is_sorted(imported)


def test_memory_does_not_grow_with_the_file():
    rows = ((n, row(n, "a", text=f"{n:>100000}")) for n in range(300))
    tracemalloc.start()
    size = sum(len(row.text) for _, row in in_training_order(rows, always_mix=False))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == 30_000_000 and peak < 2_000_000
