"""streamnb with a sentence encoder, beside its counts alone and the encoder alone.

Run as `python -m benchmarks.meaning`. It prints that table of docs/accuracy.md.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Rows
from benchmarks.encoder_peers import PEERS
from benchmarks.measures import Answer, accuracy, calibration_error, print_table
from streamnb.model.encoder import Encoder
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings

ENCODER = "Xenova/all-MiniLM-L6-v2"
ENGLISH = tuple(name for name in datasets.SETS if name not in datasets.WITHOUT_SPACES)
WITH_ENCODER, COUNTS_ALONE = "streamnb with the encoder", "streamnb without"


def encoded(encoder: Encoder, name: str, rows: Rows, cache: Path | None) -> np.ndarray:
    """One int8 row for each text, all zeros for a blank one."""
    path = cache and cache / f"{name}.{encoder.identity}.npy"
    if path and path.exists() and len(saved := np.load(path)) >= len(rows):
        return saved[: len(rows)]
    start = time.process_time()
    vectors = [encoder.encode_one(text) for text, _ in rows]
    each = (time.process_time() - start) / len(rows)
    print(f"{name}: {1000 * each:.1f} ms of CPU to encode a text", flush=True)
    blank = bytes(encoder.dimensions)
    array = np.array([np.frombuffer(vector or blank, np.int8) for vector in vectors])
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, array)
    return array


def ours(rows: Rows, vectors: np.ndarray | None) -> list[Answer]:
    model, answers = NaiveBayes(ModelSettings()), []
    for row, (text, label) in enumerate(rows):
        vector = vectors[row].tobytes() if vectors is not None and vectors[row].any() else None
        features = extract(text, None, vector)
        answer = model.predict(features, 1)
        answers.append(Answer(answer.label, answer.confidence))
        model.learn(features, label)
    return answers


def alone(peer: Callable, rows: Rows, vectors: np.ndarray) -> list[Answer]:
    names = list(dict.fromkeys(label for _, label in rows))
    classes = np.array([names.index(label) for _, label in rows])
    units = vectors / np.maximum(1, np.linalg.norm(vectors.astype(float), axis=1, keepdims=True))
    return [Answer(names[s.argmax()] if len(s) else None, 0.0) for s in peer(units, classes)]


def runs(rows: Rows, vectors: np.ndarray) -> dict[str, list[Answer]]:
    peers = {f"encoder alone: {who}": alone(peer, rows, vectors) for who, peer in PEERS.items()}
    return {WITH_ENCODER: ours(rows, vectors), COUNTS_ALONE: ours(rows, None), **peers}


def report(data: dict[str, Rows], answers: dict[str, dict[str, list[Answer]]], first: int) -> None:
    """Each row is predicted before it is learnt, so a run's start is the run on fewer rows."""

    def lines() -> Iterator[list[str]]:
        everyone = [(who, who, accuracy, 1) for who in next(iter(answers.values()))]
        calibration = (f"ECE of {WITH_ENCODER}", WITH_ENCODER, calibration_error, 3)
        for title, who, measure, digits in [*everyone, calibration]:
            values = [measure(answers[name][who][:first], data[name][:first]) for name in data]
            yield [title, *(f"{value:.{digits}f}" for value in [*values, mean(values)])]

    whole = first >= max(map(len, data.values()))
    extent = f"each whole run of up to {first:,} rows" if whole else f"the first {first:,} rows"
    print_table(f"Accuracy over {extent}, %", ["", *data, "mean"], lines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=ENCODER, metavar="NAME_OR_FOLDER")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the vectors")
    parser.add_argument("--rows", type=int, help="use only this many rows of each set")
    arguments = datasets.parse_with_data(parser)
    # The default encoder reads only English.
    names = ENGLISH if arguments.sets is datasets.SETS else arguments.sets
    data = {name: datasets.load(arguments.data, name)[: arguments.rows] for name in names}
    encoder = Encoder.open(arguments.encoder, print)
    answers = {
        name: runs(rows, encoded(encoder, name, rows, arguments.cache))
        for name, rows in data.items()
    }
    longest = max(map(len, data.values()))
    for first in sorted({min(500, longest), min(2_000, longest), longest}):
        report(data, answers, first)


if __name__ == "__main__":
    main()
