import math
import random

import pytest

from streamnb.errors import StreamnbError
from streamnb.model.features import extract
from streamnb.model.features.message import MAX_PER_MESSAGE
from streamnb.model.naive_bayes import Answer
from streamnb.model.scoring.scorer import Scorer
from streamnb.model.settings import ModelSettings
from tests.model.strategies import KINDS, learn, model_of, probabilities, state_of, unlearn

SPAM_AND_HAM = [("win a prize", None, "spam"), ("see you soon", None, "ham")]
both = pytest.mark.parametrize("kind", KINDS)


@both
def test_nothing_learnt_gives_no_answer(kind):
    model = model_of(kind)
    assert model.predict(extract("hello"), 5) == Answer({}, None, 0.0, 0, 1.0, False, 0.0, False)
    assert (model.examples, model.priors, model.telling_words(3)) == ({}, {}, {})
    assert model.explain(extract("hello"), 3) == []


@both
@pytest.mark.parametrize(
    ("refund", "chat", "question"),
    [
        ("我想申请退款", "今天天气很好", "请帮我退款"),
        ("返金してください", "いい天気ですね", "返金を希望"),
        ("환불해 주세요", "날씨가 좋네요", "환불을 원합니다"),
        ("ขอคืนเงินหน่อย", "วันนี้อากาศดี", "อยากได้คืนเงิน"),
        ("मुझे रिफ़ंड चाहिए", "आज मौसम अच्छा है", "रिफ़ंड दो"),
        ("ВЕРНИТЕ деньги", "хорошая погода", "верните"),
        ("ＲＥＦＵＮＤ please", "lovely weather", "Refund"),
        ("where is it 😡", "here it is 😊", "😡"),
    ],
)
def test_any_script(kind, refund, chat, question):
    answer = probabilities(model_of(kind, [(refund, None, "r"), (chat, None, "c")]), question)
    assert answer["r"] > 0.55


@both
@pytest.mark.parametrize("text", ["", " ", "🦄", "\0", "\ud800", "\u0301", "x" * 300_000])
def test_odd_text_gets_an_answer_and_can_be_learnt_and_taken_back(kind, text):
    model = model_of(kind, SPAM_AND_HAM)
    assert sum(probabilities(model, text).values()) == pytest.approx(1)
    features = model.feature_count
    model.unlearn(
        extract(text, {text: text}), "new", model.learn(extract(text, {text: text}), "new")
    )
    assert (model.examples, model.feature_count) == ({"ham": 1, "spam": 1}, features)


def test_a_huge_message_adds_a_bounded_number_of_features():
    model = model_of("adaptive", max_features=1_000_000)
    model.learn(extract(" ".join(map(str, range(200_000)))), "a")
    assert model.feature_count == MAX_PER_MESSAGE


@both
def test_the_likeliest_come_first_and_equals_by_name(kind):
    model = model_of(kind, [(f"word{name}", None, name) for name in "dbca"])
    assert list(model.predict(extract(""), 3).probabilities) == ["a", "b", "c"]
    answer = model.predict(extract("wordc"), 2)
    assert (list(answer.probabilities), answer.classes) == (["c", "a"], 4)
    assert (answer.label, answer.confidence) == ("c", answer.probabilities["c"])


@both
def test_the_share_of_unseen_words(kind):
    model = model_of(kind, SPAM_AND_HAM)
    assert model.predict(extract("win, you lucky devil!", {"new": "value"}), 1).unseen == 0.5
    assert model.predict(extract(""), 1).unseen == 0.0


@both
def test_a_class_that_goes_frees_its_place(kind):
    model = model_of(kind, SPAM_AND_HAM[:1], max_classes=2)
    receipt = learn(model, *SPAM_AND_HAM[1])
    assert model.accepts("ham") and not model.accepts("bill")
    with pytest.raises(StreamnbError, match="max_classes"):
        model.learn(extract("invoice"), "bill")
    unlearn(model, *SPAM_AND_HAM[1], receipt)
    assert not model.knows("ham")
    model.learn(extract("invoice"), "bill")
    assert model.examples == {"bill": 1, "spam": 1}
    assert model.predict(extract("see you soon"), 1).unseen == 1.0


@both
def test_learning_does_not_reuse_another_messages_features(kind):
    model, features = model_of(kind, SPAM_AND_HAM), {"plan": "free"}
    model.predict(extract("hello", features), 1)
    features["plan"] = "paid"
    model.learn(extract("hello", features), "ham")
    expected = model_of(kind, [*SPAM_AND_HAM, ("hello", {"plan": "paid"}, "ham")])
    assert state_of(model) == state_of(expected)


def test_a_message_just_predicted_is_not_scored_again_to_learn_it(monkeypatch):
    model, scored, score = model_of("adaptive", SPAM_AND_HAM), [], Scorer.score
    monkeypatch.setattr(Scorer, "score", lambda *given: scored.append(1) or score(*given))
    model.predict(extract("Hello", {"plan": "free"}), 1)
    model.learn(extract("hello", {"plan": "free"}), "ham")
    assert len(scored) == 1


def test_one_message_can_be_handed_to_several_models():
    lesson = "Win £900", {"amount": "150", "plan": "free"}, "spam"
    features, models = extract(*lesson[:2]), [model_of(kind) for kind in KINDS]
    for model in models:
        model.learn(features, "spam")
    assert list(map(state_of, models)) == [state_of(model_of(kind, [lesson])) for kind in KINDS]


@pytest.mark.parametrize("shuffled", [False, True])
def test_never_seen_words_are_not_given_to_the_rare_class(shuffled):
    chance = random.Random(0)

    def message(label, words):
        return " ".join(f"{label}{chance.choice('abcdefghij')}" for _ in range(words)), None, label

    learnt = [message("ham", 4) for _ in range(950)] + [message("spam", 10) for _ in range(50)]
    if shuffled:
        chance.shuffle(learnt)
    strange = " ".join(f"zzzz{letter}" for letter in "abcdefghij")
    answer = probabilities(model_of("adaptive", learnt), strange)
    assert answer["spam"] == pytest.approx(0.05, abs=0.005)


@both
def test_a_half_life_halves_the_weight_of_a_message(kind):
    model = model_of(kind, [("", None, "old")] + [("", None, "x")] * 9, half_life=10)
    model.learn(extract(""), "new")
    assert model.priors["old"] / model.priors["new"] == pytest.approx(0.5)


def test_taking_back_a_faded_label_subtracts_only_what_is_left():
    model = model_of("textbook", SPAM_AND_HAM)
    receipt = model.learn(extract("win"), "spam")
    never = model_of("textbook", SPAM_AND_HAM)
    for each in (model, never):
        each.fade(0.1)
        each.learn(extract("win win"), "spam")
    model.unlearn(extract("win"), "spam", receipt)
    assert probabilities(model, "win") == pytest.approx(probabilities(never, "win"), abs=1e-12)


def test_after_a_break_a_large_model_remembers_no_more_than_a_small_one():
    model = model_of("adaptive", [("", None, "old")] * 40_000)
    model.fade(0.01)
    model.learn(extract(""), "new")
    assert model.priors["new"] == pytest.approx(1 / 101)


@pytest.mark.parametrize(
    "wrong", [{"alpha": -1}, {"alpha": math.nan}, {"max_features": 0}, {"half_life": 0}]
)
def test_a_setting_out_of_range_is_named(wrong):
    with pytest.raises(StreamnbError, match=next(iter(wrong))):
        ModelSettings(**wrong)
