"""Gaussian class models over embeddings, and the vectors that they read."""

import hashlib
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.model.scoring.meaning import MAX_WIDTH, Meaning, gaussians
from streamnb.model.vectors import MAX_DIMENSIONS, quantise
from tests.model.reference_meaning import ReferenceMeaning

PLACES = 4


def vector_from(chance, dimensions):
    return quantise([chance.random() - 0.4 for _ in range(dimensions)])


def terms_of(meaning, vector, places=PLACES):
    terms = np.full((places, 2), np.nan)
    return terms if meaning.score(vector, terms, places) else None


def state_of(meaning):
    return {name: array.tobytes() for name, array in meaning.snapshot().items()}


def play(chance, dimensions, steps, *models):
    """Learn, take back and fade at random, yielding after each step."""
    standing = []
    for _ in range(steps):
        action = chance.random()
        if action < 0.25 and standing:
            call, arguments = "unlearn", standing.pop(int(chance.random() * len(standing)))
        elif action < 0.35:
            call, arguments = "scale", [0.7]
            standing = [[vector, place, weight * 0.7] for vector, place, weight in standing]
        else:
            place, weight = int(chance.random() * PLACES), 0.3 + chance.random()
            call, arguments = "learn", [vector_from(chance, dimensions), place, weight]
            standing.append(arguments)
        for model in models:
            getattr(model, call)(*arguments)
        yield


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([2, 3, 7, 18]))
def test_it_agrees_with_the_reference_through_any_history(seed, dimensions):
    chance, meaning, reference = random.Random(seed), Meaning(), ReferenceMeaning()
    for step, _ in enumerate(play(chance, dimensions, 40, meaning, reference)):
        if step % 4 == 1:
            vector = vector_from(chance, dimensions)
            terms, expected = terms_of(meaning, vector), reference.terms(vector)
            assert (terms is None) == (not expected)
            if expected:
                rows = [expected.get(place, [0, 0]) for place in range(PLACES)]
                np.testing.assert_allclose(terms, rows, atol=1e-6)


def test_every_machine_gets_these_very_bits():
    chance, meaning, digest = random.Random(0), Meaning(), hashlib.sha256()
    list(play(chance, 67, 300, meaning))
    digest.update(terms_of(meaning, vector_from(chance, 67)).tobytes())
    digest.update(b"".join(state_of(meaning).values()))
    assert digest.hexdigest()[:16] == "614b1f16a9f8253a"


@pytest.mark.parametrize("steps", [0, 1, 33, 70])
def test_a_restored_model_carries_on_exactly_and_scoring_changes_nothing(steps):
    meaning, chance = Meaning(), random.Random(1)
    list(play(chance, 80, steps, meaning))
    restored = Meaning.restore(meaning.snapshot() | {"other": np.zeros(1)})
    for _ in play(chance, 80, 30, meaning, restored):
        terms_of(restored, vector_from(chance, 80))
        assert state_of(restored) == state_of(meaning)


def test_a_damaged_snapshot_is_refused():
    meaning = Meaning()
    list(play(random.Random(0), 8, 9, meaning))
    for name in ("meaning_sums", "meaning_factor", "meaning_weights"):
        with pytest.raises(ValueError):
            Meaning.restore(meaning.snapshot() | {name: meaning.snapshot()[name][1:]})


def test_whitening_finds_a_small_difference_beside_a_large_spread():
    chance, meaning, right = random.Random(0), Meaning(), np.zeros(2)
    for row in range(600):
        place, spread = row % 2, chance.gauss(0, 1)
        vector = quantise([5, spread + 0.6 * place, spread, *(chance.gauss(0, 0.05) for _ in "ab")])
        if row >= 400:
            right += terms_of(meaning, vector, 2).argmax(axis=0) == place
        meaning.learn(vector, place)
    assert right[gaussians.PLAIN] < 150 < 180 < right[gaussians.WHITENED]


def test_one_label_for_each_of_a_thousand_classes_is_enough():
    chance, meaning = random.Random(0), Meaning()
    vectors = [vector_from(chance, 32) for _ in range(1000)]
    for place, vector in enumerate(vectors):
        assert meaning.learn(vector, place)
    for place in (0, 500, 999):
        assert terms_of(meaning, vectors[place], 1000).argmax(axis=0).tolist() == [place, place]


def test_it_says_nothing_until_two_classes_have_vectors_and_nothing_of_equal_ones():
    meaning, vector = Meaning(), quantise([1, 2, 3])
    meaning.scale(0.5)
    assert terms_of(meaning, vector) is None and meaning.snapshot() == {}
    meaning.learn(vector, 0)
    assert terms_of(meaning, vector) is None
    meaning.learn(vector, 2)
    assert not terms_of(meaning, vector).any()


@pytest.mark.parametrize("unusable", [b"", b"\x01\x02", b"\0\0\0"])
def test_a_vector_of_another_length_or_no_direction_is_ignored(unusable):
    meaning = Meaning()
    list(play(random.Random(0), 3, 20, meaning))
    before = state_of(meaning)
    assert not meaning.learn(unusable, 1) and terms_of(meaning, unusable) is None
    assert state_of(meaning) == before and meaning.dimensions == 3


def test_a_long_vector_is_wrapped_so_that_its_last_dimensions_count_too():
    meaning, vectors = Meaning(), np.eye(2, MAX_DIMENSIONS, MAX_DIMENSIONS - 2)
    for place, vector in enumerate(vectors):
        meaning.learn(quantise(vector), place)
    assert terms_of(meaning, quantise(vectors[1]), 2).argmax(axis=0).tolist() == [1, 1]
    assert meaning.snapshot()["meaning_sums"].size == 2 * 2 * MAX_WIDTH


def test_endless_fading_and_taking_back_all_but_a_trace_leave_it_sound():
    chance, meaning = random.Random(0), Meaning()
    for row in range(120):
        meaning.learn(vector_from(chance, 6), 2 if row == 0 else row % 2)
        meaning.scale(1e-7)
        passing = vector_from(chance, 6), row % 2
        meaning.learn(*passing, 1e9 if row % 5 == 0 else 1.0)
        meaning.unlearn(*passing, 1e9 if row % 5 == 0 else 1.0)
        assert all(np.isfinite(array).all() for array in meaning.snapshot().values())
    meaning.learn(quantise([1, 0, 0, 0, 0, 0]), 0)
    meaning.learn(quantise([0, 1, 0, 0, 0, 0]), 1)
    assert terms_of(meaning, quantise([0, 1, 0, 0, 0, 0])).argmax(axis=0).tolist() == [1, 1]


def test_factorings_grow_with_the_logarithm_of_the_labels(monkeypatch):
    factorings, meaning, vector = [], Meaning(), quantise(range(64))
    monkeypatch.setattr(gaussians, "factor_covariance", lambda *_: factorings.append(None))
    for row in range(20_000):
        meaning.learn(vector, row % 2)
    assert 50 < len(factorings) <= 16 * (1 + math.log(20_000 / 64))


def test_a_quantised_vector_keeps_its_direction_whatever_its_length():
    numbers = np.random.default_rng(0).normal(size=1536)
    stored = np.frombuffer(quantise(numbers), np.int8).astype(float)
    assert stored @ numbers / np.linalg.norm(stored) / np.linalg.norm(numbers) > 0.9999
    assert quantise(list(numbers * 2.0**1000)) == quantise(numbers) == quantise(numbers / 2.0**1000)


@pytest.mark.parametrize(
    ("floats", "cause"),
    [
        ([], "empty"),
        ([0, 0.0], "all zeros"),
        ([1, math.nan], "not finite"),
        ([1, -math.inf], "not finite"),
        ([10**400], "too large"),
        ([1] * (MAX_DIMENSIONS + 1), "4,097 dimensions, and the most is 4,096"),
        *[(bad, "flat list of numbers") for bad in (["1"], [True], [None], [[1]], np.ones((2, 2)))],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_vector_is_refused_with_the_cause(floats, cause):
    with pytest.raises(ValueError, match=cause):
        quantise(floats)
