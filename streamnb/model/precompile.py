"""The kernels that every worker needs, in two halves that take about as long to compile.

numba compiles one thing at a time, so a first start runs this module as a second process for the
learning half, and finds the result in numba's cache. `warm_up` compiles whatever neither half has.
"""

import numpy as np

from streamnb.model.compiler import bind
from streamnb.model.counts import columns, eviction
from streamnb.model.counts.table import Counts, new_counts
from streamnb.model.fading import ErrorDrift
from streamnb.model.features import extract
from streamnb.model.features.message import Message, new_message
from streamnb.model.scoring import steps
from streamnb.model.scoring.runs import RUN_STATE
from streamnb.model.scoring.scores import Scores, new_scores


def compile_predicting() -> None:
    bind(steps.read, *_state(), b"", False, 0, False)
    extract("é")
    ErrorDrift()


def compile_learning() -> None:
    counts, message, scores = _state()
    bind(steps.learn, counts, message, scores, np.zeros(2, RUN_STATE), b"", 0, False, False)
    bind(steps.unlearn, counts, message, 0, 1.0, 1.0)
    columns.fill_from_columns(counts, columns.to_columns(counts))
    eviction.evict(counts)


def _state() -> tuple[Counts, Message, Scores]:
    return new_counts(2, 2, 1.0, True), new_message(2), new_scores(2)


if __name__ == "__main__":
    import gc

    gc.disable()  # the compiler makes many objects, and this process ends with it
    compile_learning()
