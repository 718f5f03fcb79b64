"""What a person sees on giving the first labels, and on adding a class later."""

import pytest

from tests.model.strategies import learn, model_of, probabilities

TEXTS = {"billing": "please refund my invoice 退款", "shipping": "where is my parcel 包裹"}


def tickets(count, attributes=None):
    teams = ["billing" if number % 3 else "shipping" for number in range(count)]
    return [(TEXTS[team], attributes, team) for team in teams]


def answer(model, text, attributes=None, vector=None):
    return next(iter(probabilities(model, text, attributes, vector)))


@pytest.mark.parametrize("count", [15, 200, 1_000])
@pytest.mark.parametrize("attributes", [None, {"plan": "pro", "tags": ["eu", "vip"]}])
@pytest.mark.parametrize("text", [*TEXTS.values(), " ".join(TEXTS.values()), "my lawyer", ""])
def test_one_label_of_a_new_class_takes_nothing_from_the_others(count, attributes, text):
    model = model_of("adaptive", [*tickets(count, attributes), (text, attributes, "legal")])
    assert [answer(model, each, attributes) for each in TEXTS.values()] == list(TEXTS)


@pytest.mark.parametrize("count", [0, 2, 15, 1_000])
def test_one_label_of_a_new_class_takes_the_messages_that_are_like_it(count):
    model = model_of("adaptive", [*tickets(count), ("please ask my lawyer to call", None, "legal")])
    assert answer(model, "can my lawyer call") == "legal"


def test_a_class_that_is_insisted_on_takes_over_a_text():
    model = model_of("adaptive", [*tickets(30), *[(TEXTS["billing"], None, "refunds")] * 5])
    assert answer(model, TEXTS["billing"]) == "refunds"


def test_each_of_the_first_labels_is_followed():
    model, texts = model_of("adaptive"), {**TEXTS, "legal": "please call my lawyer"}
    for label in ["billing", "billing", "billing", "shipping", "billing", "billing", "legal"]:
        learn(model, texts[label], None, label)
        assert all(answer(model, texts[each]) == each for each in model.examples)
