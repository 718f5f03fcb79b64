"""Accuracy, calibration and recovery of the default model, beside river and Vowpal Wabbit.

Run as `python -m benchmarks.quality`. It prints the tables of docs/accuracy.md.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean

from benchmarks import datasets, peers
from benchmarks.datasets import Rows
from benchmarks.engine_runs import ORDINARY_LABELS, with_every_label, with_mistakes_only
from benchmarks.measures import Answer, accuracy, calibration_error, print_table

Data = dict[str, Rows]
Run = Callable[[str, Rows, int], list[Answer]]

DELAY = 500
NOISE = 0.1
SILENCE = 200
# The labels after a change over which recovery is judged.
RECOVERY = slice(200, 2_200)


def _ours(model: str, name: str, rows: Rows, delay: int) -> list[Answer]:
    return with_every_label(rows, delay, model)


def _peer(make: Callable, name: str, rows: Rows, delay: int) -> list[Answer]:
    return peers.try_then_learn(make(name, rows), rows, delay)


RUNS: dict[str, Run] = {
    "streamnb `adaptive`": partial(_ours, "adaptive"),
    "streamnb `textbook`": partial(_ours, "textbook"),
    "river naive Bayes": partial(_peer, peers.river_bayes),
    "river TF-IDF linear": partial(_peer, peers.river_linear),
    "Vowpal Wabbit": partial(_peer, peers.vowpal_wabbit_words),
    "Vowpal Wabbit, bigrams": partial(_peer, peers.VowpalWabbit),
}


def _with_mean(name: str, values: list[float], digits: int) -> list[str]:
    return [name, *(f"{value:.{digits}f}" for value in [*values, mean(values)])]


def _events(answers: list[Answer]) -> list[int]:
    return [row for row, answer in enumerate(answers) if answer.drift]


def plain(data: Data, delay: int = 0) -> None:
    runs = {who: {name: run(name, data[name], delay) for name in data} for who, run in RUNS.items()}
    header = ["", *data, "mean"]
    for title, measure, digits in (("Accuracy, %", accuracy, 1), ("ECE", calibration_error, 3)):
        lines = (
            _with_mean(who, [measure(answers[name], data[name]) for name in data], digits)
            for who, answers in runs.items()
        )
        print_table(f"{title}, labels delayed by {delay}", header, lines)
    events = [len(_events(answers)) for answers in runs["streamnb `adaptive`"].values()]
    print_table("Drift events", list(data), [events])


def noise(data: Data) -> None:
    def lines() -> Iterator[list[str]]:
        for who in ("streamnb `adaptive`", "river naive Bayes", "Vowpal Wabbit, bigrams"):
            scores = [
                accuracy(RUNS[who](name, datasets.with_noise(rows, NOISE), 0), rows)
                for name, rows in data.items()
            ]
            yield _with_mean(who, scores, 1)

    title = f"Accuracy against the true labels, %, with {NOISE:.0%} of those given wrong"
    print_table(title, ["", *data, "mean"], lines())


def drift(data: Data) -> None:
    def line(name: str) -> list[object]:
        rows, change = datasets.shifted_halfway(data[name])
        after = rows[change:]
        ours = with_every_label(rows)[change:]
        rivals = (peers.river_bayes, peers.VowpalWabbit)
        runs = [ours, with_every_label(after), *(_peer(m, name, rows, 0)[change:] for m in rivals)]
        reported = ", ".join(str(row + 1) for row in _events(ours[: RECOVERY.stop])) or "never"
        return [name, reported, *(f"{accuracy(a[RECOVERY], after[RECOVERY]):.1f}" for a in runs)]

    print_table(
        "Every label moved to the next class: accuracy, %, over labels 200 to 2,200 after",
        ["set", "reported at label", "streamnb", "a fresh model", "river", "Vowpal Wabbit"],
        map(line, (name for name in data if name in datasets.SCENARIO_SETS)),
    )


def mistakes(data: Data) -> None:
    def line(name: str) -> list[str]:
        rows, judged = data[name], slice(ORDINARY_LABELS, None)
        cells = [name, f"{accuracy(with_every_label(rows)[judged], rows[judged]):.1f}"]
        for silence in (0, SILENCE):
            answers = with_mistakes_only(rows, silence)[judged]
            cells.append(f"{accuracy(answers, rows[judged]):.1f}")
            cells.append(f"{calibration_error(answers, rows[judged]):.3f}")
        return cells

    print_table(
        "Only mistakes labelled, and silence assumed right: accuracy, %",
        ["set", "every label", "assumed at once", "ECE", f"assumed after {SILENCE} rows", "ECE"],
        map(line, (name for name in data if name in datasets.SCENARIO_SETS)),
    )


PARTS = {
    "plain": plain,
    "delayed": partial(plain, delay=DELAY),
    "drift": drift,
    "mistakes": mistakes,
    "noise": noise,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = datasets.parse_with_data(parser)
    data = {name: datasets.load(arguments.data, name) for name in arguments.sets}
    for part in arguments.parts:
        PARTS[part](data)


if __name__ == "__main__":
    main()
