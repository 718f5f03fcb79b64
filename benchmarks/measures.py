"""Accuracy and calibration of a run, and tables to show them in."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import Rows

BINS = 15


class Answer(NamedTuple):
    label: str | None
    confidence: float
    drift: bool = False


def _hits(answers: Sequence[Answer], rows: Rows) -> np.ndarray:
    return np.array([a.label == label for a, (_, label) in zip(answers, rows, strict=True)])


def accuracy(answers: Sequence[Answer], rows: Rows) -> float:
    """In per cent. No answer is a wrong answer."""
    return 100 * float(_hits(answers, rows).mean())


def calibration_error(answers: Sequence[Answer], rows: Rows) -> float:
    """Top-label expected calibration error, over bins of equal width."""
    confidences = np.array([answer.confidence for answer in answers])
    bins = np.minimum((confidences * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - _hits(answers, rows))).sum() / len(rows))


def print_table(title: str, header: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    """Markdown, a line at a time as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for line in lines:
        print(f"| {' | '.join(map(str, line))} |", flush=True)
