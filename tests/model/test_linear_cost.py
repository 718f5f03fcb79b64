"""No text costs more than linear time. These count the work done, and do not time it."""

import re
import sys
import unicodedata
from itertools import islice, product
from string import ascii_lowercase

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.model import normalising
from streamnb.model.features import extract
from tests.model.strategies import model_of

MARKS = "\u0344\u0316\u0301\u0327\u0f73\uff9e\u05b0\U0001d165"
runs = st.builds(
    str.__mul__, st.text(MARKS + "aéᾂｶ한\u1100\u1161 ⑴", max_size=3), st.integers(1, 70)
)


@given(st.lists(runs, max_size=3).map("".join) | st.text())
def test_normalising_gives_what_unicodedata_gives(text):
    assert normalising.nfkc(text) == unicodedata.normalize("NFKC", text)
    assert normalising.nfkd(text) == unicodedata.normalize("NFKD", text)


def test_every_character_that_can_lengthen_a_run_of_marks_is_looked_for():
    others = re.sub(normalising.MAY_BE_MARK, "", "".join(map(chr, range(sys.maxunicode + 1))))
    assert not any(unicodedata.combining(unicodedata.normalize("NFKD", c)[0]) for c in others)


@pytest.mark.parametrize("late", ["\u0316", "\uff9e", "\u0f73"])
def test_a_long_run_of_marks_never_reaches_pythons_insertion_sort(monkeypatch, late):
    normalize = unicodedata.normalize

    def only_if_cheap(form, text):
        assert len(text) < 100 or unicodedata.is_normalized("NFKD", text)
        return normalize(form, text)

    model = model_of("adaptive")
    monkeypatch.setattr(unicodedata, "normalize", only_if_cheap)
    model.learn(extract("a" + "\u0344" * 37_500 + late * 37_499), "marks")
    assert model.examples == {"marks": 1}


def test_words_that_crowd_one_models_hash_tables_do_not_crowd_anothers():
    words = list(map("".join, islice(product(ascii_lowercase, repeat=4), 50_000)))
    studied, other = (
        model_of("textbook", [(" ".join(words), None, "a")], max_features=100_000) for _ in range(2)
    )
    for table in (lambda model: model._scorer.message.places, lambda model: model._counts.places):
        crowd = table(studied)[:20_000]
        elsewhere = np.flatnonzero(np.isin(table(other), crowd[crowd > 0]))
        assert len(elsewhere) > 1_000 and np.mean(elsewhere < 20_000) < 0.2
