import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model import reference
from tests.model.strategies import (
    learn,
    model_of,
    probabilities,
    rich_attributes,
    rich_lessons,
    rich_texts,
    texts,
    unlearn,
    vectors,
)

MODELS = [("textbook", reference.Textbook, 1e-9), ("adaptive", reference.Adaptive, 1e-4)]


@pytest.mark.parametrize(("kind", "make"), [model[:2] for model in MODELS])
@given(text=st.text(st.characters(max_codepoint=0x7FF), max_size=40) | texts)
def test_any_text_has_as_many_features_as_in_the_reference(kind, make, text):
    model = model_of(kind, [(text, None, "a")])
    assert model.feature_count == len(make(1).read(text, {})[0])


# A lesson may come many times over, which makes a run of its class.
repeated = st.tuples(rich_lessons, st.sampled_from([1, 1, 1, 9]))


@pytest.mark.parametrize(("kind", "make", "tolerance"), MODELS)
@given(
    steps=st.lists(
        repeated | repeated | st.sampled_from([0.5, 0.01]) | st.integers(0, 20), max_size=10
    ),
    question=st.tuples(rich_texts, rich_attributes, vectors),
    alpha=st.sampled_from([0.1, 0.5, 1.0]),
    half_life=st.sampled_from([None, 5]),
)
def test_it_gives_the_reference_probabilities(
    kind, make, tolerance, steps, question, alpha, half_life
):
    model, plain, receipts = model_of(kind, alpha=alpha, half_life=half_life), make(alpha), []

    def compare(*message):
        expected = pytest.approx(plain.predict(*message), abs=tolerance)
        assert probabilities(model, *message) == expected

    for step in steps:
        if isinstance(step, float):
            model.fade(step)
            plain.fade(step)
            plain.start_afresh()
        elif isinstance(step, tuple):
            lesson, times = step
            compare(*lesson[:2], lesson[3])
            for _ in range(times):
                receipts.append((*lesson[:3], learn(model, *lesson), lesson[3]))
                plain.learn(*lesson)
                if half_life:
                    plain.fade(0.5 ** (1 / half_life))
        elif receipts:
            plain.unlearn(step % len(receipts))
            unlearn(model, *receipts.pop(step % len(receipts)))
    compare(*question)
