"""Any order of learning, fading, evicting and taking back."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.model.features import extract
from streamnb.model.features.message import ATTRIBUTE, TEXT_KINDS
from streamnb.model.naive_bayes import NaiveBayes
from tests.model.strategies import (
    KINDS,
    learn,
    model_of,
    probabilities,
    rich_lessons,
    state_of,
    unlearn,
)

# A lesson is learnt, a float fades, and an integer picks a lesson to take back.
others = st.sampled_from([0.5, 0.01, 1e-60, 1e-320]), st.integers(0, 50)
choices = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(KINDS),
        "alpha": st.sampled_from([None, 0]),
        "max_features": st.sampled_from([1, 7, 40, 1_000]),
        "max_classes": st.just(4),
        "half_life": st.sampled_from([None, 1]),
    }
)


def take(model, step, standing):
    if isinstance(step, float):
        model.fade(step)
    elif isinstance(step, tuple):
        standing.append((*step[:3], learn(model, *step), *step[3:]))
    elif standing:
        unlearn(model, *standing.pop(step % len(standing)))


@st.composite
def cases(draw):
    choice, lesson = draw(choices), rich_lessons
    return choice, draw(st.lists(st.one_of(lesson, lesson, *others), min_size=5, max_size=30))


@settings(max_examples=200)
@given(cases())
def test_counts_stay_positive_bounded_and_consistent(case):
    choice, history = case
    model, standing = model_of(**choice), []
    for step in history:
        take(model, step, standing)
        arrays = model.snapshot()[1]
        assert all(np.isfinite(array).all() for array in arrays.values())
        assert (arrays["cell_count"] > 0).all() and (arrays["class_prior"] >= 0).all()
        kinds, sizes = arrays["row_kind"], arrays["row_size"]
        assert model.feature_count == np.count_nonzero(sizes[kinds != ATTRIBUTE])
        assert model.feature_count <= choice["max_features"]
        text = np.repeat(kinds, sizes) < TEXT_KINDS
        totals = arrays["class_total"]
        sums = np.bincount(arrays["cell_label"], arrays["cell_count"] * text, len(totals))
        assert (totals >= 0).all()
        assert np.allclose(totals * arrays["scale"], sums * arrays["scale"], atol=1e-9)
        assert sum(model.examples.values()) == len(standing)
        for question in standing[-2:]:
            assert sum(
                probabilities(model, *question[:2], *question[4:]).values()
            ) == pytest.approx(1)
            evidence = model.explain(extract(*question[:2], *question[4:]), 3)
            assert all(math.isfinite(weight) for _, weight in evidence)
    assert sum(model.priors.values()) == pytest.approx(1 if standing else 0)
    assert all(0 <= p < math.inf for words in model.telling_words(3).values() for _, p in words)
    while standing:
        unlearn(model, *standing.pop())
    assert (model.examples, model.feature_count) == ({}, 0)


@given(cases())
def test_a_replica_that_predicts_and_restarts_ends_the_same_to_the_bit(case):
    choice, history = case
    quiet, busy, standing = model_of(**choice), model_of(**choice), ([], [])
    for i, step in enumerate(history):
        if i % 3 == 0:
            meta, arrays = busy.snapshot()
            busy = NaiveBayes.restore(busy.settings, json.loads(json.dumps(meta)), arrays)
        if isinstance(step, tuple):
            (busy.predict if i % 2 else busy.explain)(extract(*step[:2], *step[3:]), 3)
        take(quiet, step, standing[0])
        take(busy, step, standing[1])
    assert standing[0] == standing[1]
    assert state_of(quiet) == state_of(busy)


def test_tables_grow_as_they_fill_and_no_result_depends_on_their_size():
    growing, full = (model_of("adaptive", max_features=5_000) for _ in range(2))
    full._grow(5_000)
    for i in range(1_500):
        if i % 100 == 99:
            growing = NaiveBayes.restore(growing.settings, *growing.snapshot())
        features = extract(f"x{i} y{i % 70} " + "z " * (i // 5), {"user": str(i % 9)})
        assert growing.learn(features, str(i % 7)) == full.learn(features, str(i % 7))
    assert full.evictions and state_of(growing) == state_of(full)
    new = model_of("adaptive", max_features=1_000_000)
    arrays = *new._counts, *new._scorer.message, *new._scorer._scores
    assert sum(array.nbytes for array in arrays) < 1e6


@pytest.mark.parametrize("kind", KINDS)
def test_eviction_keeps_the_words_that_recur(kind):
    model = model_of(kind, max_features=500)
    for i in range(2_000):
        word, label = ("prize", "spam") if i % 2 else ("soon", "ham")
        model.learn(extract(f"x{i} {word} y{i}", {"user": str(i), "side": label}), label)
    assert model.evictions > 5_000 and 350 < model.feature_count <= 500
    assert model.predict(extract("x500 x1999"), 1).unseen == 0.5
    assert probabilities(model, "prize")["spam"] > 0.9
    assert probabilities(model, "", {"side": "ham"})["ham"] > 0.9


def test_a_once_common_word_gives_way_to_words_in_use():
    model = model_of("textbook", [("old old old", None, "a")], max_features=100)
    for i in range(2_000):
        model.learn(extract(f"w{i} w{i}"), "a")
    assert model.predict(extract("old"), 1).unseen == 1.0


def test_words_shared_by_many_classes_are_bounded_too():
    model = model_of("textbook", max_features=100, max_classes=50)
    for label in range(50):
        model.learn(extract(" ".join(f"w{i}" for i in range(50))), str(label))
    assert model.evictions and len(model.snapshot()[1]["cell_count"]) <= 4 * 100 + 4 * 50
