"""How the model does on numbers, and on spam whose words are disguised.

Run as `python -m benchmarks.features`.
"""

import argparse
import random
import re
from collections.abc import Callable, Iterable

from river import datasets as river_datasets

from benchmarks import datasets
from benchmarks.datasets import Rows
from benchmarks.measures import print_table
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings

Table = Iterable[tuple[dict, object]]

LEARNT_MESSAGES = 4_500
_CYRILLIC = str.maketrans("aceopxyACEOPXBHKMT", "асеорхуАСЕОРХВНКМТ")


def _in_words(change: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: re.sub("[A-Za-z]{3,}", lambda word: change(word[0]), text)


DISGUISES: dict[str, Callable[[str], str]] = {
    "none": str,
    "U+200B in words": _in_words(lambda word: word[:2] + "\u200b" + word[2:]),
    "U+2062 everywhere": "\u2062".join,
    "f.r.e.e": _in_words(".".join),
    "struck through": lambda text: "".join(character + "\u0336" for character in text),
    "stacked marks": _in_words(lambda word: "".join(c + "\u0301\u0316\u0352" for c in word)),
    "Cyrillic look-alikes": lambda text: text.translate(_CYRILLIC),
}


def amounts() -> Table:
    chance = random.Random(0)
    for _ in range(1_000):
        amount = round(chance.uniform(0, 300), 2)
        yield {"amount": amount}, amount > 150


TABLES: dict[str, Callable[[], Table]] = {
    "ImageSegments": river_datasets.ImageSegments,
    "Bananas": river_datasets.Bananas,
    "Phishing": river_datasets.Phishing,
    "amount > 150": amounts,
}


def accuracy_on(table: Table) -> float:
    """Test-then-train, in per cent, with each number spelled as a file would spell it."""
    model, hits = NaiveBayes(ModelSettings()), []
    for numbers, label in table:
        attributes = {name: str(number) for name, number in numbers.items()}
        hits.append(str(label) in model.predict(extract("", attributes), 1).probabilities)
        model.learn(extract("", attributes), str(label))
    return 100 * sum(hits) / len(hits)


def spam_caught(rows: Rows) -> dict[str, int]:
    """Learn plain messages, then disguise the spam among the rest."""
    model = NaiveBayes(ModelSettings())
    for text, label in rows[:LEARNT_MESSAGES]:
        model.learn(extract(text), label)
    spam = [text for text, label in rows[LEARNT_MESSAGES:] if label == "spam"]

    def caught(disguise: Callable[[str], str]) -> int:
        return sum(
            "spam" in model.predict(extract(disguise(text)), 1).probabilities for text in spam
        )

    return {"of": len(spam)} | {name: caught(disguise) for name, disguise in DISGUISES.items()}


def main() -> None:
    arguments = datasets.parse_with_data(argparse.ArgumentParser(description=__doc__))
    scores = [f"{accuracy_on(table()):.1f}" for table in TABLES.values()]
    print_table("Accuracy on numbers, %", list(TABLES), [scores])
    caught = spam_caught(datasets.load(arguments.data, "sms_spam"))
    print_table("Spam caught, by its disguise", list(caught), [list(caught.values())])


if __name__ == "__main__":
    main()
