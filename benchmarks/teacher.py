"""Starting with no labels: from an LLM's recorded answers, and from descriptions.

python -m benchmarks.teacher --data FOLDER [--cache FOLDER]
"""

import argparse
import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks import datasets
from benchmarks.meaning import ENCODER, encoded
from benchmarks.measures import print_table
from streamnb.engine.offline import OfflineService, trials
from streamnb.engine.records.examples import Example
from streamnb.engine.settings import EngineSettings
from streamnb.model.encoder import Encoder
from streamnb.model.settings import ModelSettings

STRETCHES = ((0, 100), (100, 300), (300, 2_000))


class Runs:
    def __init__(self, data: Path, cache: Path | None) -> None:
        self._data, self._cache, self._encoder = data, cache, Encoder.open(ENCODER, print)
        self._vectors: dict[str, bytes | None] = {}

    def rows(self, name: str) -> datasets.Rows:
        rows = datasets.load(self._data, name)
        vectors = encoded(self._encoder, name, rows, self._cache)
        self._vectors |= {text: x.tobytes() for (text, _), x in zip(rows, vectors, strict=True)}
        return rows

    def encode(self, text: str) -> bytes | None:
        return self._vectors.get(text) or self._encoder.encode_one(text)

    def play(self, rows, settings: EngineSettings, with_encoder: bool = True, **options) -> list:
        examples = (Example(str(at), text, label=label) for at, (text, label) in enumerate(rows))
        encode = self.encode if with_encoder else None
        with closing(OfflineService(settings, ModelSettings(), encode)) as service:
            return list(trials(service, examples, **options))

    def teacher(self) -> Iterator[list[str]]:
        rows = self.rows("banking77_llm")
        with open(self._data / "banking77_llm.jsonl", encoding="utf-8") as lines:
            answers = [json.loads(line).get("llm") for line in lines]
        alone = [x == label for x, (_, label) in zip(answers, rows, strict=True) if x]
        yield ["the teacher alone", _per_cent(alone), f"{len(alone):,}"]
        for with_encoder, least in ((False, None), (False, 0.5), (True, None), (True, 0.5)):
            played = self.play(
                rows, EngineSettings(min_confidence=least), with_encoder, teacher=answers
            )
            right = [
                (answer if each.is_asked else each.leading.predicted) == each.example.label
                for each, answer in zip(played, answers, strict=True)
                if answer
            ]
            title = ("MiniLM" if with_encoder else "no encoder") + f", confidence {least or 0.8}"
            yield [title, _per_cent(right), f"{sum(each.is_asked for each in played):,}"]

    def descriptions(self, name: str) -> Iterator[list[str]]:
        rows = self.rows(name)
        classes = {label: label.replace("_", " ") for label in datasets.classes_of(rows)}
        names = np.array([np.frombuffer(self.encode(x), np.int8) for x in classes.values()], float)
        names /= np.linalg.norm(names, axis=1, keepdims=True)
        closest = [np.argmax(names @ np.frombuffer(self.encode(x), np.int8)) for x, _ in rows]
        by_cosine = [list(classes)[at] == row[1] for at, row in zip(closest, rows, strict=True)]
        yield [name, "the plain cosine", _per_cent(by_cosine), *[""] * len(STRETCHES)]
        for title, given in (("with descriptions", classes), ("without", {})):
            settings = EngineSettings(descriptions=given)
            unlabelled = self.play(rows, settings, delay=len(rows)) if given else []
            labelled = self.play(rows[: STRETCHES[-1][1]], settings)
            parts = unlabelled, *(labelled[start:end] for start, end in STRETCHES)
            right = (
                [each.leading.predicted == each.example.label for each in part] for part in parts
            )
            yield [name, title, *map(_per_cent, right)]


def _per_cent(right: list[bool]) -> str:
    return f"{100 * fmean(right):.1f}" if right else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the vectors")
    arguments = datasets.parse_with_data(parser)
    runs = Runs(arguments.data, arguments.cache)
    print_table("A teacher", ["", "decided right, %", "calls"], runs.teacher())
    sets = ("banking77", "clinc150") if arguments.sets is datasets.SETS else arguments.sets
    print_table(
        "Accuracy %, with MiniLM and class names as descriptions",
        ["set", "", "no labels", *(f"rows {start + 1:,} to {end:,}" for start, end in STRETCHES)],
        (line for name in sets for line in runs.descriptions(name)),
    )


if __name__ == "__main__":
    main()
