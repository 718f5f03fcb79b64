"""How true the reported accuracy is, when only some messages get a label.

python -m benchmarks.estimates --data FOLDER [--sets NAME ...] [--runs N]
"""

import argparse
from collections.abc import Iterator
from statistics import fmean

from benchmarks.datasets import Rows, load, parse_with_data, shifted_halfway
from benchmarks.loop import Loop, accuracy
from benchmarks.measures import print_table
from streamnb.engine.quality.report import Accuracy

LEARNT, SERVED = 2_000, 2_000
QUEUE_LABELS = (60, 300)
# The figure that was reported, and the truth.
Reading = tuple[Accuracy | None, float]


def part(rows: Rows, run: int) -> Rows:
    """Each run starts further into the stream."""
    return rows[run * 997 % (len(rows) - LEARNT - SERVED - 1_000) :]


def from_the_queue(rows: Rows, run: int = 0) -> list[Reading]:
    """After `train` and some traffic, at each number of labels from the queue."""
    with Loop(run) as loop:
        loop.train(rows[:LEARNT])
        truth, readings = accuracy(loop.serve(rows[LEARNT : LEARNT + SERVED])), []
        for before, total in zip((0, *QUEUE_LABELS), QUEUE_LABELS, strict=False):
            loop.review(total - before)
            readings.append((loop.report.accuracy, truth))
    return readings


def with_corrections_only(rows: Rows) -> list[Reading]:
    """After ordinary labels, every mistake is corrected and nothing else is. Read each 100 rows."""
    outcomes, readings = [], []
    with Loop() as loop:
        for number, row in enumerate(rows[: LEARNT + 2 * SERVED], 1):
            outcomes += loop.serve([row], queued=False)
            if number <= LEARNT or not outcomes[-1].right:
                loop.label(outcomes[-1])
            if number > LEARNT and number % 100 == 0:
                readings.append((loop.report.accuracy, accuracy(outcomes[-1_000:])))
    return readings


def around_a_change(rows: Rows, run: int = 0) -> tuple[float, float]:
    """The figure just before a change of concept, and its lowest in the next 100 labels.

    The queue gives one label to ten messages.
    """
    rows, change = shifted_halfway(rows[: 2 * (LEARNT + SERVED)])
    figures = []
    with Loop(run) as loop:
        loop.train(rows[:LEARNT])
        for start, end in ((LEARNT, change), (change, change + 1_000)):
            for at in range(start, end, 100):
                loop.serve(rows[at : min(at + 100, end)])
                loop.review(10)
                if at + 100 >= change and (found := loop.report.accuracy):
                    figures.append(found.right)
    return figures[0], min(figures)


def gaps(readings: list[Reading]) -> list[float]:
    return [100 * abs(found.right - truth) for found, truth in readings if found]


def covered(readings: list[Reading]) -> int:
    return sum(abs(found.right - truth) <= found.margin for found, truth in readings if found)


def _queue_lines(sets: dict[str, Rows], runs: int) -> Iterator[list[str]]:
    def cells(played: list[list[Reading]]) -> Iterator[str]:
        for readings in map(list, zip(*played, strict=True)):
            yield f"{fmean(gaps(readings)):.1f} ({max(gaps(readings)):.1f})"
            yield f"{100 * fmean(found.margin for found, _ in readings if found):.1f}"
            yield f"{covered(readings)} of {len(readings)}"

    everything = []
    for name, rows in sets.items():
        everything += [from_the_queue(part(rows, run), run) for run in range(runs)]
        yield [name, *cells(everything[-runs:])]
    yield ["all", *cells(everything)]


def _other_lines(sets: dict[str, Rows], runs: int) -> Iterator[list[str]]:
    for name, rows in sets.items():
        off = gaps(readings := with_corrections_only(rows))
        yield [
            name,
            f"{len(readings) - len(off)} of {len(readings)}",
            f"{max(off):.1f}" if off else "-",
            ", ".join(
                "{:.0%} to {:.0%}".format(*around_a_change(rows, run)) for run in range(runs)
            ),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="places in each stream to start from")
    arguments = parse_with_data(parser)
    sets = {name: load(arguments.data, name) for name in arguments.sets}
    columns = "labels: mean error (largest)", "margin", "truth within it"
    print_table(
        f"Points of accuracy, after {LEARNT:,} rows of `train` and {SERVED:,} messages",
        ["set", *(x for n in QUEUE_LABELS for x in (f"{n} {columns[0]}", *columns[1:]))],
        _queue_lines(sets, arguments.runs),
    )
    print_table(
        "With corrections only; and the figure in the 100 labels after a change of concept",
        ["set", "readings absent", "largest error of the rest", "the fall at a change"],
        _other_lines(sets, arguments.runs),
    )


if __name__ == "__main__":
    main()
