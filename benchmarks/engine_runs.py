"""streamnb's side of the quality benchmark: rows played through the service's own engine."""

import random
from contextlib import closing

import msgspec

from benchmarks.datasets import Rows
from benchmarks.measures import Answer
from streamnb.engine.offline import OfflineService, trials
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.pipeline import Pipeline
from streamnb.engine.records.examples import Example
from streamnb.engine.settings import EngineSettings
from streamnb.model.settings import ModelSettings
from streamnb.wire import Record

ORDINARY_LABELS = 1_000
REPORTED_SHARE = 0.8


def with_every_label(rows: Rows, delay: int = 0, model: str = "adaptive") -> list[Answer]:
    examples = (Example(str(i), text, label=label) for i, (text, label) in enumerate(rows))
    with closing(OfflineService(EngineSettings(), ModelSettings(model=model))) as service:
        played = trials(service, examples, delay)
        return [Answer(*trial.leading[:2], bool(trial.drifted)) for trial in played]


def labels_then_none(labelled: Rows, rest: Rows) -> list[Answer]:
    """The answers for `rest`, which has no labels and follows rows that each had one at once."""
    rows = [*labelled, *((text, None) for text, _ in rest)]
    return with_every_label(rows)[len(labelled) :]


def with_mistakes_only(rows: Rows, silence: int) -> list[Answer]:
    """After some ordinary labels, most mistakes are corrected at once and nothing else is.

    A row takes a millisecond, and a prediction is assumed right after `silence` rows.
    """
    settings, chance = EngineSettings(assume_right_after_ms=silence), random.Random(0)
    pipeline, answers = Pipeline(settings, SizeLimits()), []
    with closing(OfflineService(settings, ModelSettings())) as service:
        for now, (text, label) in enumerate(rows, 1):
            output = Output()

            def hand_over(example, now=now, output=output):
                record = Record("", 0, now, now, None, msgspec.json.encode(example))
                record.is_feedback = example.label is not None
                pipeline.serve_and_learn([record], service.learner, output, now)

            hand_over(Example(str(now), text))
            served = msgspec.json.decode(output.predictions[0][1])
            reported = served["label"] != label and chance.random() < REPORTED_SHARE
            if now <= ORDINARY_LABELS or reported:
                hand_over(Example(str(now), label=label))
            service.learner.assume_right(now - silence, output, now)
            answers.append(
                Answer(served["label"], served["confidence"], output.drift_events.total() > 0)
            )
    return answers
