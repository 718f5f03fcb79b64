"""How well tags are predicted, for one user and for many tenants, and how fast.

Run as `python -m benchmarks.tags`. It prints the tables under "Tags" in docs/accuracy.md.
"""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

from benchmarks import datasets
from benchmarks.meaning import ENCODER, encoded
from benchmarks.measures import print_table
from streamnb.model.encoder import Encoder
from streamnb.model.features import Features, extract
from streamnb.model.settings import ModelSettings
from streamnb.model.tags import TagAnswer, TagModel

Tags = tuple[str, ...]
Rows = list[tuple[Features, Tags]]
TENANTS = 20


def load(folder: Path, name: str, encoder: Encoder | None, cache: Path | None) -> tuple[Rows, Rows]:
    """The `train` rows and the `test` rows."""
    with open(folder / f"{name}.jsonl", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    vectors = encoder and encoded(encoder, name, [(row["text"], "") for row in rows], cache)
    splits: dict[str, Rows] = {"train": [], "test": []}
    for i, row in enumerate(rows):
        vector = None if vectors is None else vectors[i].tobytes()
        splits[row["split"]].append((extract(row["text"], None, vector), tuple(row["tags"])))
    return splits["train"], splits["test"]


def f1(answers: list[TagAnswer], rows: Rows) -> tuple[float, float]:
    """Micro and macro, in per cent, over the tags that were chosen or that apply."""
    hits: Counter[str] = Counter()
    cases: Counter[str] = Counter()
    for answer, (_, tags) in zip(answers, rows, strict=True):
        hits.update(set(answer.labels) & set(tags))
        cases.update(answer.labels + tags)
    return 200 * hits.total() / cases.total(), 200 * mean(hits[tag] / cases[tag] for tag in cases)


def trained(rows: Rows) -> TagModel:
    model = TagModel(ModelSettings())
    for features, tags in rows:
        model.learn(features, tags)
    return model


def quality(train: Rows, test: Rows) -> list[float]:
    model = trained(train)
    answers = [model.predict(features, 0) for features, _ in test]
    pairs = [(answer, tags) for answer, (_, tags) in zip(answers, test, strict=True)]
    sure = [tag in tags for a, tags in pairs for tag, p in a.probabilities.items() if p > 0.9]
    exact = [set(answer.labels) == set(tags) for answer, tags in pairs]
    confidences = [answer.confidence for answer in answers]
    return [*f1(answers, test), *(100 * mean(each) for each in (sure, exact, confidences))]


def among_tenants(rows: Rows, swapped: float) -> Rows:
    """Deal the rows out. Each tenant swaps that share of the ten commonest tags."""
    chance = random.Random(0)
    common = [tag for tag, _ in Counter(tag for _, tags in rows for tag in tags).most_common(10)]
    policies = []
    for _ in range(TENANTS):
        moved = chance.sample(common, round(swapped * len(common)))
        policies.append(dict(zip(moved, moved[1:] + moved[:1], strict=True)))
    dealt = []
    for features, tags in rows:
        tenant = chance.randrange(TENANTS)
        own = Features(features.data, features.disguised, features.vector, str(tenant))
        dealt.append((own, tuple(policies[tenant].get(tag, tag) for tag in tags)))
    return dealt


def with_tenants(train: Rows, test: Rows, swapped: float) -> list[float]:
    """Micro-F1 of one model that ignores tenants, of a model each, and of one that knows them."""
    rows, figures = among_tenants(train + test, swapped), []
    for apart, told in (False, False), (True, False), (False, True):
        models: dict[str | None, TagModel] = defaultdict(lambda: TagModel(ModelSettings()))
        answers = []
        for i, (features, tags) in enumerate(rows):
            model = models[features.tenant if apart else None]
            if not told:
                features = Features(features.data, features.disguised, features.vector)
            if i < len(train):
                model.learn(features, tags)
            else:
                answers.append(model.predict(features, 0))
        figures.append(f1(answers, rows[len(train) :])[0])
    return figures


def speed(train: Rows, test: Rows) -> list[float]:
    """Microseconds of CPU for a label and for a prediction."""
    trained(train[:10])  # compiles
    start = time.process_time()
    model = trained(train)
    learnt = time.process_time()
    for features, _ in test:
        model.predict(features, 5)
    return [1e6 * (learnt - start) / len(train), 1e6 * (time.process_time() - learnt) / len(test)]


def rounded(figures: list[float]) -> list[str]:
    return [f"{figure:.1f}" for figure in figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", nargs="?", const=ENCODER, help="also use this encoder")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the vectors")
    arguments = datasets.parse_with_data(parser, ("nlupp_banking", "reuters_tags"))
    encoder = Encoder.open(arguments.encoder) if arguments.encoder else None
    data = {name: load(arguments.data, name, None, None) for name in arguments.sets}
    runs = dict(data)
    for name in arguments.sets if encoder else ():
        runs[f"{name}, with the encoder"] = load(arguments.data, name, encoder, arguments.cache)
    print_table(
        "After the train rows, in per cent",
        ["", "micro-F1", "macro-F1", "right above 0.9", "wholly right", "mean confidence"],
        ([name, *rounded(quality(*splits))] for name, splits in runs.items()),
    )
    print_table(
        f"Micro-F1 with {TENANTS} tenants",
        ["", "common tags swapped", "one model", "a model each", "with tenants"],
        (
            [name, f"{share:.0%}", *rounded(with_tenants(train, test, share))]
            for name, (train, test) in data.items()
            for share in (0, 0.3, 1)
        ),
    )
    print_table(
        "Microseconds of CPU",
        ["", "a label", "a prediction"],
        ([name, *rounded(speed(*splits))] for name, splits in runs.items()),
    )


if __name__ == "__main__":
    main()
