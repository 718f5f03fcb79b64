import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model import reference
from tests.model.strategies import KINDS, attributes, lessons, model_of, probabilities, texts

REFERENCES = {"textbook": (reference.Textbook, 1e-9), "adaptive": (reference.Adaptive, 1e-6)}


@pytest.mark.parametrize("kind", KINDS)
@given(
    steps=st.lists(lessons | st.sampled_from([0.5, 0.01]), max_size=12),
    question=st.tuples(texts, attributes),
    alpha=st.sampled_from([0.1, 0.5, 1.0]),
    half_life=st.sampled_from([None, 5]),
)
def test_the_compiled_model_gives_the_reference_probabilities(
    kind, steps, question, alpha, half_life
):
    make, tolerance = REFERENCES[kind]
    model, plain = model_of(kind, alpha=alpha, half_life=half_life), make(alpha)

    def compare(text, features):
        expected = pytest.approx(plain.predict(text, features), abs=tolerance)
        assert probabilities(model, text, features) == expected

    for step in steps:
        if isinstance(step, float):
            model.fade(step)
            plain.fade(step)
            if kind == "adaptive":
                plain.reset_mix()
            continue
        compare(*step[:2])
        model.learn(*step)
        plain.learn(*step)
        if half_life:
            plain.fade(0.5 ** (1 / half_life))
    compare(*question)


@pytest.mark.parametrize("kind", KINDS)
@given(text=st.text(st.characters(), max_size=40) | texts)
def test_any_text_has_as_many_features_as_in_the_reference(kind, text):
    model = model_of(kind, [(text, None, "a")])
    assert model.feature_count == len(reference.text_features(text, rich=kind == "adaptive"))
