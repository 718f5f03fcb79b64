"""How the order of the labels, and an end to them, change the default model's accuracy.

Run as `python -m benchmarks.order`.
"""

import argparse
from collections import Counter
from operator import itemgetter

from benchmarks import datasets, peers
from benchmarks.datasets import Rows
from benchmarks.engine_runs import labels_then_none
from benchmarks.measures import Answer, accuracy, print_table
from streamnb import TextbookNB

MOVED = 500
# Labels stop after each of these shares of a set.
STOPS = (0.1, 0.25, 0.5)


def split(rows: Rows, share: float = 0.75) -> tuple[Rows, Rows]:
    end = int(share * len(rows))
    return rows[:end], rows[end:]


def by_class(rows: Rows) -> Rows:
    return sorted(rows, key=itemgetter(1))


def moved_to_the_end(rows: Rows, rank: int) -> Rows:
    """Move the last labels of the commonest class (rank 0), or of a later one."""
    label = Counter(label for _, label in rows).most_common()[rank][0]
    moved = set([i for i, row in enumerate(rows) if row[1] == label][-MOVED:])
    return [rows[i] for i in sorted(range(len(rows)), key=moved.__contains__)]


def ours(labelled: Rows, rest: Rows) -> float:
    return accuracy(labels_then_none(labelled, rest), rest)


def theirs(peer, labelled: Rows, rest: Rows) -> float:
    for text, label in labelled:
        peer.learn(text, label)
    answers = [peer.predict(text) for text, _ in rest]
    return accuracy([Answer(max(each, key=each.get), 0.0) for each in answers], rest)


def textbook(labelled: Rows, rest: Rows) -> float:
    return theirs(peers.River(TextbookNB()), labelled, rest)


def orders(data: dict[str, Rows]) -> None:
    def line(name: str) -> list[str]:
        first, rest = split(data[name])
        given = first, moved_to_the_end(first, 0), moved_to_the_end(first, 1), by_class(first)
        scores = [*(ours(rows, rest) for rows in given), textbook(first, rest)]
        return [name, *(f"{score:.1f}" for score in scores)]

    moves = [f"{MOVED} of the commonest class last", f"{MOVED} of the second last"]
    print_table(
        "Accuracy on the last quarter, %, by the order of the labels before it",
        ["set", "as in the file", *moves, "sorted by class", "`textbook`"],
        map(line, data),
    )


def stops(data: dict[str, Rows]) -> None:
    def line(name: str, share: float) -> list[str]:
        first, rest = split(data[name], share)
        rivals = (make(name, data[name]) for make in (peers.river_bayes, peers.VowpalWabbit))
        scores = [ours(first, rest), textbook(first, rest)]
        scores += [theirs(rival, first, rest) for rival in rivals]
        return [name, f"{len(first):,}", *(f"{score:.1f}" for score in scores)]

    print_table(
        "Accuracy on the rest of a stream in time order, %, once labels stop",
        ["set", "labels", "streamnb", "`textbook`", "river", "Vowpal Wabbit"],
        (line(name, share) for name in data if name in datasets.IN_TIME_ORDER for share in STOPS),
    )


PARTS = {"orders": orders, "stops": stops}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = datasets.parse_with_data(parser)
    data = {name: datasets.load(arguments.data, name) for name in arguments.sets}
    for part in arguments.parts:
        PARTS[part](data)


if __name__ == "__main__":
    main()
