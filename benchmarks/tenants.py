"""Accuracy with tenants who agree and who do not, and the cost of 10,000 of them.

Run as `python -m benchmarks.tenants`. Each row goes to a tenant at random.
"""

import argparse
import json
import random
import resource
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets import Rows, classes_of, load, parse_with_data
from benchmarks.measures import Answer, accuracy, calibration_error, print_table
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes, warm_up
from streamnb.model.settings import ModelSettings

Policy = dict[str, str]  # a tenant's label for each subject
Stream = tuple[Rows, list[str]]  # the rows, and the tenant of each


def dealt(rows: Rows, policies: list[Policy]) -> Stream:
    tenants = random.Random(0).choices(range(len(policies)), k=len(rows))
    labelled = [
        (text, policies[tenant].get(subject, subject))
        for (text, subject), tenant in zip(rows, tenants, strict=True)
    ]
    return labelled, [str(tenant) for tenant in tenants]


def agreeing(folder: Path) -> Stream:
    return dealt(load(folder, "airline_tweets"), [{}] * 100)


def inverted(folder: Path) -> Stream:
    return dealt(load(folder, "sms_spam"), [{"ham": "spam", "spam": "ham"}] * 10 + [{}] * 40)


def routing(folder: Path) -> Stream:
    with open(folder / "airline_fields.jsonl", encoding="utf-8") as lines:
        rows = [(row["text"], row["reason"]) for row in map(json.loads, lines) if "reason" in row]
    chance, reasons = random.Random(1), classes_of(rows)
    return dealt(rows, [{reason: chance.choice("abc") for reason in reasons} for _ in range(50)])


def removing(folder: Path) -> Stream:
    rows, chance = load(folder, "reuters"), random.Random(1)
    subjects = [subject for subject, _ in Counter(label for _, label in rows).most_common(4)]
    removed = [chance.sample(subjects, chance.choice((1, 2))) for _ in range(50)]
    policies = [{s: "remove" if s in each else "keep" for s in subjects} for each in removed]
    return dealt([row for row in rows if row[1] in subjects], policies)


STREAMS = {
    "airline_tweets, 100 tenants who agree": agreeing,
    "sms_spam, 50 tenants, 10 of them inverted": inverted,
    "airline_fields, 50 tenants who each send every `reason` to one of three teams": routing,
    "reuters' four main subjects, 50 tenants who each remove one or two": removing,
}


def answers(stream: Stream, *, tenants: bool = False, each: bool = False) -> list[Answer]:
    """Test, then train: one model, with or without `tenants`, or a model for `each`."""
    models: dict[str, NaiveBayes] = defaultdict(lambda: NaiveBayes(ModelSettings()))
    given = []
    for (text, label), tenant in zip(*stream, strict=True):
        model = models[tenant if each else ""]
        features = extract(text, tenant=tenant if tenants else None)
        answer = model.predict(features, 1)
        given.append(Answer(answer.label, answer.confidence))
        model.learn(features, label)
    return given


def accuracies(folder: Path) -> Iterator[list[object]]:
    for name, make in STREAMS.items():
        stream = make(folder)
        runs = answers(stream), answers(stream, each=True), answers(stream, tenants=True)
        scores = [f"{accuracy(run, stream[0]):.1f}" for run in runs]
        yield [name, *scores, f"{calibration_error(runs[-1], stream[0]):.3f}"]


def costs(folder: Path) -> Iterator[list[object]]:
    """Each tenant shifts the classes by its own step, so that all need counts of their own."""
    rows = load(folder, "banking77")
    classes = classes_of(rows)
    shifts = [dict(zip(classes, classes[n:] + classes[:n], strict=True)) for n in range(77)]
    warm_up(tenants=True)
    cases: dict[str, list[Policy]] = {"none": [{}], "agree": [{}] * 10_000, "differ": shifts * 130}
    for name, policies in cases.items():
        model, seconds = NaiveBayes(ModelSettings()), [0.0, 0.0]
        labelled, tenants = dealt(rows * 8, policies[:10_000])
        for (text, label), tenant in zip(labelled, tenants, strict=True):
            start = time.process_time()
            features = extract(text, tenant=None if name == "none" else tenant)
            model.predict(features, 5)
            predicted = time.process_time()
            model.learn(features, label)
            seconds[0] += predicted - start
            seconds[1] += time.process_time() - predicted
        saved = sum(array.nbytes for array in model.snapshot()[1].values()) >> 20
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10  # in KB on Linux
        each = [f"{total / len(labelled) * 1e6:.0f}" for total in seconds]
        yield [name, f"{model.tenant_count:,}", *each, f"{model.feature_count:,}", saved, peak]


def main() -> None:
    folder = parse_with_data(argparse.ArgumentParser(description=__doc__)).data
    header = ["tenants", "count", "predict µs", "learn µs", "features", "snapshot MB", "peak MB"]
    print_table("banking77 eight times over; times are CPU time", header, costs(folder))
    header = ["accuracy, %", "one model", "a model each", "with tenants", "its ECE"]
    print_table("Test, then train", header, accuracies(folder))


if __name__ == "__main__":
    main()
