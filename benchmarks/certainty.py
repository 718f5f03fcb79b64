"""Whether a confident answer can be trusted: off topic, for rare classes, and after corrections.

Run as `python -m benchmarks.certainty`. It prints those tables of docs/accuracy.md. The model is
driven directly, except for corrections, which go through the engine and its drift detector.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks import datasets, meaning
from benchmarks.datasets import Rows
from benchmarks.measures import Answer, accuracy, calibration_error, print_table
from streamnb.engine.offline import OfflineService
from streamnb.engine.records.examples import Example
from streamnb.engine.settings import EngineSettings
from streamnb.model import naive_bayes
from streamnb.model.encoder import Encoder
from streamnb.model.features import Features, extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings

CUT = 0.8
FIVE_INTENTS = ("transfer", "balance", "freeze_account", "pay_bill", "report_fraud")
ORDINARY_LABELS = 2_000

Lessons = Sequence[tuple[Features, str]]


def records(folder: Path, name: str) -> list[dict]:
    with open(folder / f"{name}.jsonl", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def lessons_of(rows: Rows) -> Lessons:
    return [(extract(text), label) for text, label in rows]


def taught(lessons: Lessons, kind: str = "adaptive") -> NaiveBayes:
    model = NaiveBayes(ModelSettings(model=kind))
    for lesson in lessons:
        model.learn(*lesson)
    return model


def try_then_learn(model: NaiveBayes, lessons: Lessons) -> Iterator[naive_bayes.Answer]:
    for features, label in lessons:
        yield model.predict(features, 1)
        model.learn(features, label)


def certain(answers: Iterable[naive_bayes.Answer], lessons: Lessons) -> tuple[float, float]:
    """The share of the answers that are certain, and of those that are right, in per cent."""
    hits = [
        answer.label == label
        for answer, (_, label) in zip(answers, lessons, strict=True)
        if answer.confidence >= CUT and not answer.unfamiliar
    ]
    return 100 * len(hits) / len(lessons), 100 * sum(hits) / max(1, len(hits))


class Clinc(NamedTuple):
    train: Lessons
    known: Lessons
    out_of_scope: Lessons


def clinc(
    folder: Path,
    intents: Sequence[str] | None,
    encoder: Encoder | None = None,
    cache: Path | None = None,
) -> Clinc:
    def part(name: str, split: str) -> Lessons:
        rows = [
            (row["text"], row.get("label"))
            for row in records(folder, name)
            if split in row["id"] and (not intents or name != "clinc150" or row["label"] in intents)
        ]
        if encoder is None:
            return lessons_of(rows)
        vectors = meaning.encoded(encoder, f"{name}.{split}.{len(rows)}", rows, cache)
        pairs = zip(rows, vectors, strict=True)
        return [(extract(text, None, vector.tobytes()), label) for (text, label), vector in pairs]

    return Clinc(
        part("clinc150", "train"), part("clinc150", "test"), part("clinc_out_of_scope", "test")
    )


def off_topic(model: NaiveBayes, data: Clinc) -> tuple[float, float, float]:
    """What `certain` gives for the known messages, and the share of the others that is certain."""
    known, others = (
        certain((model.predict(features, 1) for features, _ in part), part)
        for part in (data.known, data.out_of_scope)
    )
    return *known, others[0]


def rare_tags(folder: Path, every: int = 1) -> tuple[int, int]:
    """Each tag with 20 to 200 training rows is a class against the rest.

    Returns how many test rows were given a tag with a confidence above 0.9, and how many rightly.
    """
    rows = [(extract(row["text"]), row) for row in records(folder, "reuters_tags")]
    train, test = ([each for each in rows if each[1]["split"] == s] for s in ("train", "test"))
    counts = Counter(tag for _, row in train for tag in row["tags"])
    hits = []
    for tag in sorted(tag for tag, count in counts.items() if 20 <= count <= 200)[::every]:
        model = taught([(features, str(tag in row["tags"])) for features, row in train])
        for features, row in test:
            answer = model.predict(features, 1)
            if answer.label == "True" and answer.confidence > 0.9:
                hits.append(tag in row["tags"])
    return len(hits), sum(hits)


def new_kind_of_mail(folder: Path, kind: str) -> tuple[float, float]:
    """Accuracy on the last quarter of spamassassin with no labels in it, and test-then-train."""
    lessons, model = lessons_of(datasets.load(folder, "spamassassin")), taught([], kind)
    end = 3 * len(lessons) // 4
    answers = list(try_then_learn(model, lessons[:end]))
    unaided = [model.predict(features, 1) for features, _ in lessons[end:]]
    answers += try_then_learn(model, lessons[end:])
    return accuracy(unaided, lessons[end:]), accuracy(answers, lessons)


def corrections_only(rows: Rows, *, queue: bool = False, stop: bool = False) -> list[Answer]:
    """The answers after the ordinary labels. With `queue`, uncertain ones are labelled too."""
    answers = []
    with closing(OfflineService(EngineSettings(min_confidence=CUT), ModelSettings())) as service:
        for number, (text, label) in enumerate(rows):
            _, served = service.predict(Example(str(number), text))
            is_sent = not stop and (served.label != label or (queue and served.uncertain))
            drift = (number < ORDINARY_LABELS or is_sent) and bool(
                service.label(str(number), label).drift_events.total()
            )
            answers.append(Answer(served.label, served.confidence, drift))
    return answers[ORDINARY_LABELS:]


def _print_certain(arguments: argparse.Namespace) -> None:
    def line(name: str) -> list[str]:
        lessons = lessons_of(datasets.load(arguments.data, name))
        return [name, *_shown(certain(try_then_learn(taught([]), lessons), lessons))]

    print_table("Certain answers, %", ["set", "certain", "right"], map(line, arguments.sets))


def _print_off_topic(arguments: argparse.Namespace) -> None:
    def lines() -> Iterator[list[str]]:
        for encoder in (None, Encoder.open(meaning.ENCODER, print)):
            for intents in (FIVE_INTENTS, None):
                data = clinc(arguments.data, intents, encoder, arguments.cache)
                set_up = "five" if intents else "all 150", "MiniLM" if encoder else "none"
                yield [*set_up, *_shown(off_topic(taught(data.train), data))]

    header = ["intents", "encoder", "known: certain", "of those, right", "out of scope: certain"]
    print_table("Off topic, %", header, lines())


def _print_rare(arguments: argparse.Namespace) -> None:
    print_table("Rare tags given with over 0.9", ["given", "rightly"], [rare_tags(arguments.data)])


def _print_mail(arguments: argparse.Namespace) -> None:
    kinds = "adaptive", "textbook"
    lines = ([kind, *_shown(new_kind_of_mail(arguments.data, kind))] for kind in kinds)
    print_table("spamassassin, %", ["", "last quarter, with no labels", "test-then-train"], lines)


def _print_corrections(arguments: argparse.Namespace) -> None:
    def line(name: str) -> list[object]:
        rows = datasets.load(arguments.data, name)
        rest = rows[ORDINARY_LABELS:]
        figures, events = [accuracy(corrections_only(rows, stop=True), rest)], 0
        for queue in (False, True):
            answers = corrections_only(rows, queue=queue)
            figures += [accuracy(answers, rest), 100 * mean(each.confidence for each in answers)]
            events += sum(each.drift for each in answers)
        return [name, *_shown(figures), events]

    header = ["set", "labels stop", "corrections", "confidence", "with a queue", "confidence"]
    print_table("Corrections only, %", [*header, "drift events"], map(line, arguments.sets))


def early_calibration(folder: Path, encoder: Encoder | None, cache: Path | None = None) -> float:
    """ECE over the first 500 rows of clinc150, in which most of its classes arrive."""
    rows = datasets.load(folder, "clinc150")[:500]
    vectors = meaning.encoded(encoder, "clinc150", rows, cache) if encoder else None
    return calibration_error(meaning.ours(rows, vectors), rows)


def _print_arrivals(arguments: argparse.Namespace) -> None:
    encoders = None, Encoder.open(meaning.ENCODER, print)
    errors = [f"{early_calibration(arguments.data, e, arguments.cache):.3f}" for e in encoders]
    print_table("ECE while classes arrive", ["counts alone", "with MiniLM"], [errors])


def _shown(figures: Iterable[float]) -> list[str]:
    return [f"{figure:.1f}" for figure in figures]


PARTS = {
    "certain": _print_certain,
    "off-topic": _print_off_topic,
    "rare": _print_rare,
    "mail": _print_mail,
    "corrections": _print_corrections,
    "arrivals": _print_arrivals,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the vectors")
    arguments = datasets.parse_with_data(parser)
    for part in arguments.parts:
        PARTS[part](arguments)


if __name__ == "__main__":
    main()
