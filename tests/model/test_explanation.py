import math
import random

import pytest

from streamnb.model.features import extract
from tests.model.strategies import KINDS, model_of, probabilities

LEARNT = [
    ("Win a prize", {"plan": "free"}, "spam"),
    ("win a 奖品 now", {"plan": "free"}, "spam"),
    ("see a friend soon", {"plan": "paid"}, "ham"),
    ("a friend called", {"plan": "free"}, "ham"),
]


@pytest.mark.parametrize("kind", KINDS)
def test_an_explanation_names_what_favours_the_answer(kind):
    model = model_of(kind, LEARNT)
    evidence = dict(model.explain(extract("WIN 奖品, my friend", {"plan": "free"}), 20))
    assert {"win", "奖品", "plan=free"} <= evidence.keys()
    assert not {"friend", "my"} & evidence.keys()
    assert list(evidence.values()) == sorted(evidence.values(), reverse=True)
    assert len(model.explain(extract("WIN 奖品, my friend"), 2)) == 2


@pytest.mark.parametrize(
    ("kind", "text"), [("textbook", "win win prize"), ("adaptive", "? prize ?")]
)
def test_the_weights_add_up_to_the_log_odds_when_priors_are_equal(kind, text):
    model = model_of(kind, [(t + " " + "x" * 40, f, label) for t, f, label in LEARNT[1:3]])
    model.learn(extract("prize " + "x" * 40), "spam")
    model.learn(extract("called " + "x" * 40), "ham")
    answer = probabilities(model, text, {"plan": "free"})
    weights = [weight for _, weight in model.explain(extract(text, {"plan": "free"}), 20)]
    assert sum(weights) == pytest.approx(math.log(answer["spam"] / answer["ham"]))


def test_telling_words_come_with_their_smoothed_probabilities():
    words = model_of("textbook", LEARNT).telling_words(20)
    # Spam has 9 tokens, of a vocabulary of 11; and 2 messages with one of 2 plans.
    assert dict(words["spam"])["win"] == pytest.approx((2 + 1) / (9 + 11))
    assert dict(words["spam"])["plan=free"] == pytest.approx((2 + 1) / (2 + 2))
    assert next(word for word, _ in words["ham"] if "=" not in word) == "friend"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("alpha", [0, 1])
def test_telling_words_are_words_and_a_long_one_is_cut(kind, alpha):
    model = model_of(kind, [("hello world!", None, "a"), ("я" * 40, None, "b")], alpha=alpha)
    words = {label: {word for word, _ in pairs} for label, pairs in model.telling_words(9).items()}
    assert words == {"a": {"hello", "world"}, "b": {"я" * 15 + "…"}}


@pytest.mark.parametrize("kind", KINDS)
def test_a_word_taken_back_is_in_no_snapshot(kind):
    model = model_of(kind, LEARNT)
    receipt = model.learn(extract("secret"), "ham")
    assert b"secret" in model.snapshot()[1]["names"].tobytes()
    model.unlearn(extract("secret"), "ham", receipt)
    assert b"secret" not in model.snapshot()[1]["names"].tobytes()


@pytest.mark.parametrize("kind", KINDS)
def test_an_attribute_is_telling_only_if_it_depends_on_the_class(kind):
    chance, model = random.Random(0), model_of(kind, max_features=100_000)
    for _ in range(2_000):
        label = chance.randrange(20)
        words = [f"common{chance.randrange(300)}" for _ in range(12)]
        text = " ".join([*words, f"topic{label}x{chance.randrange(8)}"])
        attributes = {"channel": chance.choice(["web", "app"]), "vip": str(label == 0)}
        model.learn(extract(text, attributes), str(label))
    telling = {label: [word for word, _ in top] for label, top in model.telling_words(3).items()}
    assert telling.pop("0")[0].lower() == "vip=true"
    assert all(word.startswith(f"topic{label}x") for label in telling for word in telling[label])


@pytest.mark.parametrize("kind", KINDS)
def test_a_message_is_recognised_by_a_word_or_a_value_and_not_by_a_cue(kind):
    model = model_of(kind, [("winner 123!", {"plan": "free"}, "spam"), ("soon", None, "ham")])
    for text, attributes, expected in [
        ("so soon", None, True),
        ("winning 456!", {"plan": "paid"}, False),
        ("", {"plan": "free"}, True),
        ("", None, False),
    ]:
        assert model.predict(extract(text, attributes), 1).recognised is expected


@pytest.mark.parametrize("kind", KINDS)
def test_unknown_words_are_listed_once_each(kind):
    model = model_of(kind, LEARNT)
    model.unlearn(extract("secret"), "ham", model.learn(extract("secret"), "ham"))
    assert model.unknown_words("Win a SECRET yacht, a yacht! 奖金") == ["secret", "yacht", "金"]
