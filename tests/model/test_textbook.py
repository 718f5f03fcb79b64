from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import naive_bayes

from streamnb.model.features import extract
from tests.model.strategies import (
    attributes,
    labels,
    learn,
    lessons,
    model_of,
    probabilities,
    texts,
    unlearn,
)

words = st.lists(st.sampled_from(["win", "prize", "see", "you", "soon", "退"]), max_size=8)
alphas = st.sampled_from([0.01, 0.5, 1.0, 3.0])


@pytest.mark.parametrize(
    ("ill", "well", "false_positives", "expected"),
    [(100, 9_900, 495, 0.1667), (100, 249_900, 250, 0.284)],
)
def test_the_chance_of_being_ill_after_a_positive_test(ill, well, false_positives, expected):
    model = model_of("textbook", alpha=0)
    for result, label, times in [
        ("positive", "ill", 99),
        ("negative", "ill", ill - 99),
        ("positive", "well", false_positives),
        ("negative", "well", well - false_positives),
    ]:
        for _ in range(times):
            model.learn(extract("", {"test": result}), label)
    answer = probabilities(model, "", {"test": "positive"})["ill"]
    assert answer == pytest.approx(expected, abs=5e-4)
    assert answer == pytest.approx(99 / (99 + false_positives), abs=1e-12)


def test_a_word_never_seen_in_a_class_has_the_laplace_probability():
    vocabulary = [f"w{i}" for i in range(5_000)]
    small, large = " ".join(vocabulary[:1_000]), " ".join(vocabulary[1_000:])
    model = model_of("textbook", [(small, None, "small"), (large, None, "large")])
    answer = probabilities(model, "w4999")
    in_large = (1 + 1) / (4_000 + 5_000)
    assert answer["small"] / answer["large"] * in_large == pytest.approx(1 / 6_000, rel=1e-12)


@given(st.lists(st.tuples(words, labels), min_size=1, max_size=20), words, alphas)
def test_words_agree_with_rivers_multinomial(examples, question, alpha):
    ours, theirs = model_of("textbook", alpha=alpha), naive_bayes.MultinomialNB(alpha)
    for example, label in examples:
        ours.learn(extract(" ".join(example)), label)
        theirs.learn_one(Counter(example), label)
    known = Counter(word for word in question if word in theirs.feature_counts)
    expected = pytest.approx(theirs.predict_proba_one(known), abs=1e-9)
    assert probabilities(ours, " ".join(question)) == expected


@given(st.lists(st.tuples(attributes, labels), min_size=1, max_size=20), attributes, alphas)
def test_attributes_agree_with_rivers_categorical(examples, question, alpha):
    ours, theirs = model_of("textbook", alpha=alpha), naive_bayes.CategoricalNB(alpha)
    for example, label in examples:
        ours.learn(extract("", example), label)
        theirs.learn_one(example, label)
    known = {n: v for n, v in question.items() if v in theirs.feature_counts.get(n, ())}
    expected = pytest.approx(theirs.predict_proba_one(known), abs=1e-9)
    assert probabilities(ours, "", question) == expected


@given(st.lists(st.tuples(lessons, st.booleans()), max_size=12), texts, attributes)
def test_a_label_taken_back_leaves_no_trace(history, text, features):
    model = model_of("textbook")
    receipts = [learn(model, *lesson) for lesson, _ in history]
    for (lesson, stays), receipt in zip(history, receipts, strict=True):
        if not stays:
            unlearn(model, *lesson, receipt)
    never = model_of("textbook", [lesson for lesson, stays in history if stays])
    assert (model.examples, model.priors) == (never.examples, never.priors)
    assert model.feature_count == never.feature_count
    for question in [(text, features), *(lesson[:2] for lesson, _ in history)]:
        expected = pytest.approx(probabilities(never, *question), abs=1e-12)
        assert probabilities(model, *question) == expected
        ours, theirs = (each.predict(extract(*question), 1) for each in (model, never))
        assert (ours.classes, ours.unseen) == (theirs.classes, theirs.unseen)


def test_without_smoothing_a_message_that_rules_out_every_class_has_an_answer():
    model = model_of("textbook", [("win", None, "spam"), ("soon", None, "ham")], alpha=0)
    assert probabilities(model, "win") == pytest.approx({"spam": 1, "ham": 0}, abs=1e-200)
    assert probabilities(model, "win soon") == pytest.approx({"spam": 0.5, "ham": 0.5})
