"""How each learning rule does on numbers, and on spam whose words are disguised.

Run as `python -m benchmarks.features`.
"""

import argparse
import random
import re
from collections.abc import Callable, Iterable

from river import datasets as river_datasets
from streamnb.model.rules import new_model

from benchmarks import datasets
from benchmarks.datasets import Rows
from benchmarks.measures import print_table
from streamnb.model.settings import NEWEST_RULE, ModelSettings

Table = Iterable[tuple[dict, object]]

RULES = range(1, NEWEST_RULE + 1)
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


def accuracy_on(table: Table, rule: int) -> float:
    """Test-then-train, in per cent, with each number spelled as a file would spell it."""
    model, hits = new_model(rule, ModelSettings()), []
    for numbers, label in table:
        attributes = {name: str(number) for name, number in numbers.items()}
        hits.append(str(label) in model.predict("", attributes, 1)[0])
        model.learn("", attributes, str(label))
    return 100 * sum(hits) / len(hits)


def spam_caught(rows: Rows, rule: int) -> dict[str, int]:
    """Learn plain messages, then disguise the spam among the rest."""
    model = new_model(rule, ModelSettings())
    for text, label in rows[:LEARNT_MESSAGES]:
        model.learn(text, None, label)
    spam = [text for text, label in rows[LEARNT_MESSAGES:] if label == "spam"]

    def caught(disguise: Callable[[str], str]) -> int:
        return sum("spam" in model.predict(disguise(text), None, 1)[0] for text in spam)

    return {"of": len(spam)} | {name: caught(disguise) for name, disguise in DISGUISES.items()}


def main() -> None:
    arguments = datasets.parse_with_data(argparse.ArgumentParser(description=__doc__))
    print_table(
        "Accuracy on numbers, %",
        ["rule", *TABLES],
        ([rule, *(f"{accuracy_on(t(), rule):.1f}" for t in TABLES.values())] for rule in RULES),
    )
    rows = datasets.load(arguments.data, "sms_spam")
    print_table(
        "Spam caught, by its disguise",
        ["rule", "of", *DISGUISES],
        ([rule, *spam_caught(rows, rule).values()] for rule in RULES),
    )


if __name__ == "__main__":
    main()
