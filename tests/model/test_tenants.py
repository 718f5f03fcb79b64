import pickle
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import tenants as streams
from benchmarks.measures import accuracy, calibration_error
from streamnb.errors import StreamnbError
from streamnb.model import naive_bayes
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from tests.model.strategies import KINDS, model_of, rich_lessons, state_of

SUBJECTS = {
    "sport": "goal match team coach league score season player",
    "food": "soup bread recipe oven salt dinner cheese sauce",
    "politics": "vote party senate law minister budget poll reform",
}
USUAL = {"sport": "keep", "food": "keep", "politics": "remove"}
INVERTED = {"sport": "remove", "food": "remove", "politics": "keep"}
lessons = st.lists(st.tuples(rich_lessons, st.sampled_from([None, "a", "b", ""])), max_size=25)


def stream(policies, size, seed=0):
    chance = random.Random(seed)
    for _ in range(size):
        tenant, subject = chance.choice(list(policies)), chance.choice(list(SUBJECTS))
        text = " ".join([*chance.sample(SUBJECTS[subject].split(), 3), "the", "today"])
        yield extract(text, tenant=tenant), policies[tenant][subject]


def taught(policies, size=600, kind="adaptive", **options):
    model = model_of(kind, **options)
    for features, label in stream(policies, size):
        model.learn(features, label)
    return model


def answer(model, text, tenant):
    return model.predict(extract(text, tenant=tenant), 5)


def featured(drawn):
    return [
        (extract(text, attributes, vector, tenant), label)
        for (text, attributes, label, vector), tenant in drawn
    ]


CROWD = dict.fromkeys("abcd", USUAL) | {"odd": INVERTED}


@pytest.mark.parametrize("kind", KINDS)
def test_an_inverted_tenant_gets_its_own_answers_and_spoils_no_others(kind):
    model = taught(CROWD, kind=kind)
    for tenant, label in [("odd", "keep"), ("a", "remove"), ("new", "remove"), (None, "remove")]:
        assert answer(model, "vote law poll", tenant).probabilities[label] > 0.9
        assert model.is_dissent(extract("vote law poll", tenant=tenant), "keep") == (
            tenant == "odd"
        )


def test_an_inverted_tenant_is_understood_on_subjects_that_it_has_not_labelled():
    model = taught(dict.fromkeys("abcd", USUAL))
    for text in ["goal match", "team coach", "league score", "season player"]:
        model.learn(extract(text, tenant="odd"), "remove")
    assert answer(model, "soup bread recipe", "odd").label == "remove"


def test_each_tenant_keeps_its_own_policy_over_shared_subjects():
    policies = {name: dict.fromkeys(SUBJECTS, "keep") | {name: "remove"} for name in SUBJECTS}
    model = taught(policies)
    for features, label in stream(policies, 100, seed=1):
        assert model.predict(features, 1).label == label


def test_one_busy_tenant_does_not_take_over_the_shared_model():
    model = taught(dict.fromkeys("abcd", USUAL), 200)
    for features, label in stream({"odd": INVERTED}, 1000):
        model.learn(features, label)
    assert answer(model, "vote law poll", "new").probabilities["remove"] > 0.9


@pytest.mark.parametrize("names", ["a", "abcd"])
def test_the_shared_model_follows_when_every_tenant_changes(names):
    model = taught(dict.fromkeys(names, USUAL), 200)
    for features, label in stream(dict.fromkeys(names, INVERTED), 600):
        model.learn(features, label)
    assert answer(model, "vote law poll", "new").label == "keep"


def test_a_first_message_is_answered_and_explained_as_one_with_no_tenant():
    model, text = taught(CROWD), "goal vote soup"
    before = state_of(model)
    assert answer(model, text, "new") == answer(model, text, None)
    assert model.explain(extract(text, tenant="new"), 5) == model.explain(extract(text), 5)
    assert state_of(model) == before


def test_tenants_who_agree_teach_the_shared_model_just_what_no_tenants_would():
    model, plain = taught(dict.fromkeys("abcd", USUAL)), model_of("adaptive")
    for features, label in stream(dict.fromkeys("abcd", USUAL), 600):
        plain.learn(type(features)(features.data, False, None), label)
    assert answer(model, "goal vote soup", None) == answer(plain, "goal vote soup", None)
    assert "tenants" not in plain.snapshot()[0]


def test_an_explanation_gives_the_words_behind_the_tenants_own_answer():
    model = taught(CROWD)
    for tenant in ("odd", "a"):
        explained = model.explain(extract("senate the today", tenant=tenant), 1)
        assert [word for word, _ in explained] == ["senate"]


def test_a_word_of_one_tenant_is_neither_shown_nor_stored_until_another_teaches_it():
    model = taught(CROWD, 100)

    def is_shown():
        shown = [word for words in model.telling_words(99).values() for word, _ in words]
        assert "senate" in shown
        stored = b"zanzibar" in model.snapshot()[1]["names"].tobytes()
        assert stored == ("zanzibar" in shown) == ("city=zanzibar" in shown)
        return stored

    for _ in range(3):
        model.learn(extract("vote zanzibar", {"city": "zanzibar"}, tenant="a"), "remove")
        model = pickle.loads(pickle.dumps(model))
    assert not is_shown()
    assert "zanzibar" not in str(model.explain(extract("vote today", tenant="b"), 99))
    model.learn(extract("zanzibar poll", {"city": "zanzibar"}, tenant="b"), "remove")
    assert is_shown()


def test_strange_text_is_unfamiliar_and_a_dissenting_tenants_own_words_are_not():
    model = taught(CROWD)
    for _ in range(10):
        model.learn(extract("vote quux blorp zing frob", tenant="odd"), "keep")
    assert not answer(model, "quux blorp zing frob", "odd").unfamiliar
    assert answer(model, "lorem ipsum dolor sit amet", "odd").unfamiliar


def test_a_tenant_goes_with_its_last_example_and_makes_room_for_another(monkeypatch):
    monkeypatch.setattr(naive_bayes, "MAX_TENANTS", 6)
    model = taught(CROWD, 100)
    size, features = model.feature_count, extract("goal and more", tenant="last")
    receipt = model.learn(features, "remove")
    assert (model.accepts_tenant("a"), model.accepts_tenant("new")) == (True, False)
    before = state_of(model)
    with pytest.raises(StreamnbError, match="past 6 tenants"):
        model.learn(extract("goal", tenant="new"), "a new class")
    with pytest.raises(StreamnbError, match="learnt with a tenant"):
        model.unlearn(extract("goal and more"), "remove", receipt)
    assert state_of(model) == before
    model.unlearn(features, "remove", receipt)
    assert (model.tenant_count, model.feature_count) == (5, size)
    assert model.accepts_tenant("new")
    assert answer(model, "goal", "last") == answer(model, "goal", None)


def test_taking_a_tenants_labels_back_leaves_none_of_its_counts():
    model = taught(dict.fromkeys("abcd", USUAL), 200, half_life=300)
    size, learnt = model.feature_count, list(stream({"odd": INVERTED}, 60))
    receipts = [model.learn(*lesson) for lesson in learnt]
    model.fade(0.5)
    for lesson, receipt in zip(learnt, receipts, strict=True):
        model.unlearn(*lesson, receipt)
    assert (model.tenant_count, model.feature_count) == (4, size)


def test_tenants_stay_within_max_features():
    model = taught(dict.fromkeys(map(str, range(200)), USUAL), 1000, max_features=600)
    assert model.feature_count <= 600 < model.evictions
    assert answer(model, "vote law poll", "7").label == "remove"


@settings(max_examples=25)
@given(lessons, st.sampled_from(KINDS), st.sampled_from([8, 60, 10_000]), st.randoms())
def test_predictions_and_restores_along_the_way_change_nothing(drawn, kind, room, chance):
    plain, busy = (model_of(kind, max_features=room) for _ in range(2))
    held = []
    for features, label in featured(drawn):
        if chance.random() < 0.3:
            busy = NaiveBayes.restore(busy.settings, *busy.snapshot())
        busy.explain(extract("win a prize", tenant="a"), 3)
        if probabilities := busy.predict(features, 9).probabilities:
            assert sum(probabilities.values()) == pytest.approx(1)
        held.append((features, label, plain.learn(features, label)))
        assert busy.learn(features, label) == held[-1][2]
        if chance.random() < 0.3:
            taken = held.pop(chance.randrange(len(held)))
            for model in (plain, busy):
                model.unlearn(*taken)
                model.fade(0.9)
    assert state_of(busy) == state_of(plain)
    assert plain.tenant_count == len({features.tenant for features, _, _ in held} - {None})


def scores(stream, **options):
    answers = streams.answers(stream, **options)
    return accuracy(answers, stream[0]), calibration_error(answers, stream[0])


@pytest.mark.slow
def test_accuracy_on_public_data(data_dir):
    agreeing = streams.agreeing(data_dir)
    right, error = scores(agreeing, tenants=True)
    assert right > scores(agreeing)[0] - 0.5
    assert error < 0.02
    assert scores(streams.inverted(data_dir), tenants=True)[0] > 97
    for make in (streams.routing, streams.removing):
        own_policies = make(data_dir)
        right, error = scores(own_policies, tenants=True)
        assert right >= scores(own_policies, each=True)[0]
        assert error < 0.04
