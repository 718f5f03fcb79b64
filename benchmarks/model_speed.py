"""The model alone beside river and Vowpal Wabbit: predict, then learn, one message at a time.

Run as `python -m benchmarks.model_speed`. Times are CPU time from raw text, and medians of runs
in which the three take turns.
"""

import argparse
import statistics
import time

from benchmarks import datasets, peers
from benchmarks.measures import print_table
from streamnb import AdaptiveNB
from streamnb.engine.settings import EngineSettings
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings


class AsInTheService:
    def __init__(self, name: str, rows: datasets.Rows):
        self._model = NaiveBayes(ModelSettings())
        self._top = EngineSettings().top_classes

    def predict(self, text: str) -> dict[str, float]:
        return self._model.predict(extract(text), self._top).probabilities

    def learn(self, text: str, label: str) -> None:
        self._model.learn(extract(text), label)


def as_a_river_classifier(name: str, rows: datasets.Rows) -> peers.River:
    return peers.River(AdaptiveNB())


def microseconds_each(classifier, rows: datasets.Rows) -> float:
    predict, learn = classifier.predict, classifier.learn
    start = time.process_time()
    for text, label in rows:
        predict(text)
        learn(text, label)
    return (time.process_time() - start) / len(rows) * 1e6


def compare(name: str, rows: datasets.Rows, runs: int) -> list[str]:
    makers = AsInTheService, as_a_river_classifier, peers.river_bayes, peers.VowpalWabbit
    times = [[microseconds_each(make(name, rows), rows) for make in makers] for _ in range(runs)]
    ours, _, river, vowpal = medians = list(map(statistics.median, zip(*times, strict=True)))
    return [name, *(f"{t:.1f}" for t in medians), f"{river / ours:.1f}", f"{vowpal / ours:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    arguments = datasets.parse_with_data(parser)
    print_table(
        "Microseconds to predict and learn one message",
        [
            "set",
            "streamnb",
            "as AdaptiveNB",
            "river",
            "Vowpal Wabbit",
            "× river",
            "× Vowpal Wabbit",
        ],
        (compare(n, datasets.load(arguments.data, n), arguments.runs) for n in arguments.sets),
    )


if __name__ == "__main__":
    main()
