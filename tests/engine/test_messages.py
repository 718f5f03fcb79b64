"""A message's fields, and the prediction that it gets."""

import codecs

import pytest

from streamnb.engine.records.examples import Example


def send(world, *values, **where):
    for value in values:
        world.send(world.topics.messages, value, **where)
    world.run()


def teach(world):
    world.train(
        [
            Example("t1", "win a prize", None, "spam"),
            Example("t2", "lunch at noon", None, "ham"),
        ]
    )


def learnt(world):
    return {id: (s.text, s.attributes, s.label) for id, s in world.standings().items()}


def test_the_label_is_null_until_something_is_learnt(world):
    send(world, {"id": "m1", "text": "hello", "ignored": [{"a": None}]})
    assert world.predictions() == [
        {
            "id": "m1",
            "label": None,
            "confidence": 0.0,
            "probabilities": {},
            "model_version": 0,
            "uncertain": True,
            "model": "streamnb",
        }
    ]


def test_a_labelled_message_is_predicted_first_and_changes_the_very_next_prediction(world):
    send(world, {"text": "win", "label": "spam"}, {"text": "win"})
    assert [(p["label"], p["model_version"]) for p in world.predictions()] == [
        (None, 0),
        ("spam", 1),
    ]


@pytest.mark.parametrize("model", ["adaptive", "textbook"])
def test_chinese_needs_no_spaces(new_world, model):
    world = new_world(model=model)
    world.message("a", "我想申请退款", "refund")
    world.message("b", "今天天气很好", "chat")
    send(world, {"text": "请帮我退款"})
    assert world.predictions()[-1]["label"] == "refund"


@pytest.mark.parametrize("text", ["", " ", "🙂", "\x00", "a" * 100_000])
def test_any_text_gets_a_prediction(world, text):
    teach(world)
    send(world, {"id": "m1", "text": text})
    [prediction] = world.predictions()
    assert sum(prediction["probabilities"].values()) == pytest.approx(1)


def test_features_are_enough_and_their_values_are_text(world):
    send(
        world,
        {"id": "a", "features": {"plan": "free", "seats": 7, "x": None}, "label": "low"},
        {"id": "b", "features": {"plan": "gold", "seats": 9.0, "new": True}, "label": "high"},
        {"id": "c", "features": {"seats": "9"}},
    )
    assert learnt(world) == {
        "a": ("", {"plan": "free", "seats": "7"}, "low"),
        "b": ("", {"plan": "gold", "seats": "9", "new": "true"}, "high"),
    }
    assert world.predictions()[-1]["label"] == "high"


def test_the_prediction_has_the_key_and_headers_of_its_message(world):
    headers = [("trace", b"\xff1"), ("trace", b"2"), ("empty", None)]
    send(world, {"text": "a"}, key=b"\x00key", headers=headers)
    send(world, {"text": "b"})
    records = world.records(world.topics.predictions)
    assert [(r.key, r.headers) for r in records] == [(b"\x00key", headers), (None, None)]


@pytest.mark.parametrize("fields", [{}, {"id": None}, {"id": ""}])
def test_the_default_id_is_the_records_place_and_takes_feedback(new_world, fields):
    world = new_world(partitions=3)
    send(world, {"text": "a", "id": "first"}, {"text": "b"} | fields, partition=2)
    world.feedback("streamnb.messages-2-1", "ham")
    world.run()
    assert world.predictions()[1]["id"] == "streamnb.messages-2-1"
    assert learnt(world) == {"streamnb.messages-2-1": ("b", None, "ham")}


@pytest.mark.parametrize("seven", [7, 7.0])
def test_a_number_and_its_digits_are_the_same_id_and_label(world, seven):
    world.message(seven, "a", seven)
    world.feedback("7", "7")
    world.run()
    assert world.predictions()[0]["id"] == "7"
    assert world.labels() == {"7": "7"}
    assert world.learner.outcomes == {"repeated": 1}


def test_zero_and_false_are_ids_and_labels_like_any_other(world):
    world.message(0, "a", 0)
    world.message(2**70, "b", False)
    world.run()
    assert world.labels() == {"0": "0", str(2**70): "false"}


@pytest.mark.parametrize("label", [None, ""])
def test_a_message_with_a_null_or_empty_label_is_unlabelled(world, label):
    send(world, {"id": "a", "text": "a", "label": "ham"}, {"id": "a", "text": "a", "label": label})
    assert len(world.predictions()) == 2
    assert world.labels() == {"a": "ham"}


def test_settings_name_nested_and_several_fields(new_world):
    world = new_world(
        id_field="ticket.number",
        text_field=("ticket.subject", "ticket.body"),
        label_field=("routing.team",),
        feature_field=("customer.plan", "channel"),
    )
    ticket = {"number": 1, "subject": "Refund", "body": "please"}
    send(
        world,
        {"ticket": ticket, "routing": {"team": "billing"}, "customer": {"plan": "free"}},
        {"ticket": {"number": 2, "body": "only a body"}, "routing": "none", "text": "ignored"},
        {"ticket.number": 3, "ticket.subject": "dots in a name", "channel": "mail"},
    )
    world.send(world.topics.feedback, {"ticket": {"number": 2}, "routing": {"team": "own shape"}})
    world.feedback(3, "standard shape")
    world.run()
    assert learnt(world) == {
        "1": ("Refund\nplease", {"customer.plan": "free"}, "billing"),
        "2": ("only a body", None, "own shape"),
        "3": ("dots in a name", {"channel": "mail"}, "standard shape"),
    }


def test_the_key_can_be_the_id(new_world):
    world = new_world(id_field="@key")
    send(world, {"id": "ignored", "text": "a"}, key="键".encode())
    send(world, {"text": "b"}, key=b"k2")
    send(world, {"text": "no key"})
    send(world, {"text": "binary key"}, key=b"\xff")
    world.send(world.topics.feedback, {"label": "by key"}, key="键".encode())
    world.feedback("k2", "by field", key=b"another")
    world.run()
    assert [p["id"] for p in world.predictions()] == ["键", "k2", "streamnb.messages-0-2"]
    assert world.labels() == {"键": "by key", "k2": "by field"}
    assert world.reasons() == ["invalid_id"]


def test_plain_text_values_are_never_parsed(new_world):
    world = new_world(message_format="text", id_field="@key")
    send(world, b'{"text": "x", "label": "y"}', key=b"a")
    send(world, b"", b"\xff")
    world.feedback("a", "ham")
    world.run()
    assert len(world.predictions()) == 2
    assert learnt(world) == {"a": ('{"text": "x", "label": "y"}', None, "ham")}
    assert world.reasons() == ["invalid_utf8"]


def test_a_byte_order_mark_is_skipped(world):
    send(world, codecs.BOM_UTF8 + b'{"id": "a", "text": "b"}')
    assert [p["id"] for p in world.predictions()] == ["a"]


@pytest.mark.parametrize(("settings", "limit"), [({}, 256 * 1024), ({"max_text_bytes": 10}, 10)])
def test_the_limit_on_text_is_in_bytes(new_world, settings, limit):
    world = new_world(**settings)
    fits = "退" * (limit // 3) + "a" * (limit % 3)
    world.message("fits", fits, "ham")
    world.message("over", fits + "a", "ham")
    world.feedback("over too", "ham", text=fits + "a")
    world.run()
    assert [p["id"] for p in world.predictions()] == list(world.labels()) == ["fits"]
    assert world.reasons() == ["text_too_large"] * 2


@pytest.mark.parametrize(("settings", "listed"), [({}, 5), ({"top_classes": 2}, 2)])
def test_the_likeliest_classes_are_listed_in_order(new_world, settings, listed):
    world = new_world(**settings)
    world.train([Example(word, word, None, word) for word in "abcdefg"])
    send(world, {"text": "f"})
    [prediction] = world.predictions()
    probabilities = prediction["probabilities"]
    assert len(probabilities) == listed
    assert list(probabilities.values()) == sorted(probabilities.values(), reverse=True)
    assert next(iter(probabilities.items())) == ("f", prediction["confidence"])
    assert prediction["label"] == "f"


def test_predictions_are_uncertain_during_warm_up(new_world):
    world = new_world(warm_up=3)
    send(world, *({"text": label, "label": label} for label in "ababa"))
    assert [p["uncertain"] for p in world.predictions()] == [True, True, True, False, False]
    assert world.learner.metric("uncertain_predictions_total") == 3


def test_a_model_with_one_class_is_uncertain_however_confident(new_world):
    world = new_world(warm_up=0)
    send(world, {"text": "a", "label": "a"}, {"text": "a"})
    assert world.predictions()[1].items() >= {"confidence": 1.0, "uncertain": True}.items()


def test_predictions_under_the_confidence_setting_are_uncertain(new_world):
    world = new_world(model="textbook", warm_up=0, min_confidence=0.8)
    teach(world)
    send(world, {"text": "win a prize"}, {"text": "win lunch"})
    assert [p["uncertain"] for p in world.predictions()] == [False, True]


def test_explanations_name_the_words_that_favour_the_answer(new_world):
    world = new_world(model="textbook", explain=2)
    send(world, {"text": "too soon"})
    teach(world)
    send(world, {"text": "Win a prize at once"})
    before, after = (prediction["explanation"] for prediction in world.predictions())
    assert before == []
    assert len(after) == 2
    assert all(each["feature"] in ("win", "a", "prize") and each["weight"] > 0 for each in after)
