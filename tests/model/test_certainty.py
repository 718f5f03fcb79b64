"""A confident answer is safe: off topic, for rare and new classes, and after corrections."""

import random
from statistics import mean

import pytest

from benchmarks import certainty, datasets, defaults, meaning
from benchmarks.certainty import FIVE_INTENTS, ORDINARY_LABELS, off_topic, taught
from benchmarks.measures import accuracy
from streamnb.model.encoder import Encoder
from streamnb.model.fading import ErrorDrift
from streamnb.model.features import extract
from tests.model.strategies import KINDS, model_of, probabilities

WORDS = {"billing": "refund invoice charged card fee", "parcel": "parcel late courier lost box"}


def tickets(count):
    chance = random.Random(0)
    teams = [chance.choice(list(WORDS)) for _ in range(count)]
    return [("my " + " ".join(chance.sample(WORDS[team].split(), 3)), None, team) for team in teams]


@pytest.mark.parametrize("kind", KINDS)
def test_a_message_unlike_its_class_is_unfamiliar_and_a_usual_one_never_is(kind):
    model = model_of(kind, tickets(100))
    assert model.predict(extract("my dog is sick, and the vet wants a fee"), 1).unfamiliar
    assert not any(model.predict(extract(text), 1).unfamiliar for text, _, _ in tickets(200))
    assert not model.predict(extract("", {"plan": "free"}), 1).unfamiliar


def test_fading_makes_no_usual_message_unfamiliar():
    model = model_of("adaptive", tickets(100))
    model.fade(0.01)
    assert not model.predict(extract("my refund invoice fee"), 1).unfamiliar


@pytest.mark.parametrize(("intents", "least", "most"), [(FIVE_INTENTS, 90, 20), (None, 83, 12)])
def test_few_messages_out_of_scope_are_certain(data_dir, intents, least, most):
    data = certainty.clinc(data_dir, intents)
    known, right, out_of_scope = off_topic(taught(data.train), data)
    assert known >= least and right >= 97 and out_of_scope <= most


def test_labels_from_a_review_queue_do_not_wear_the_cut_down(data_dir):
    data = certainty.clinc(data_dir, None)
    model = taught(data.train[:5_000])
    for features, label in data.train[5_000:]:
        answer = model.predict(features, 1)
        if answer.confidence < certainty.CUT or answer.unfamiliar:
            model.learn(features, label)
    assert off_topic(model, data)[2] <= 15


@pytest.mark.slow
def test_the_service_holds_the_limit_out_of_scope_though_it_encodes_only_some(data_dir):
    encoder, encoded = Encoder.open(meaning.ENCODER), []

    def encode(text):
        encoded.append(text)
        return encoder.encode_one(text)

    known, others = defaults.out_of_scope(data_dir, (), encode)

    assert len(defaults.certain(known)) >= 0.83 * len(known)
    assert len(defaults.certain(others)) <= 0.08 * len(others)
    rows = certainty.records(data_dir, "clinc150")
    assert len(encoded) < len(rows) + len(others) - len(known) / 5


@pytest.mark.slow
def test_with_an_encoder_hardly_any_are_and_early_confidence_is_near_the_truth(data_dir):
    encoder = Encoder.open(meaning.ENCODER)
    data = certainty.clinc(data_dir, FIVE_INTENTS, encoder)
    known, _, out_of_scope = off_topic(taught(data.train), data)
    assert known >= 90 and out_of_scope <= 3
    assert certainty.early_calibration(data_dir, encoder) <= 0.07


def test_probability_is_kept_back_while_classes_arrive(data_dir):
    assert certainty.early_calibration(data_dir, None) <= 0.06


def test_what_is_kept_back_returns_once_the_classes_have_settled():
    lessons = [(f"word{n} other{n}", None, str(n)) for n in range(20)]
    early, late = (probabilities(model_of("adaptive", lessons * n), "word3 other3") for n in (1, 3))
    assert early["3"] == max(early.values()) < 0.3 < 0.8 < late["3"]
    assert sum(early.values()) == pytest.approx(1)


@pytest.mark.parametrize("every", [12, pytest.param(2, marks=pytest.mark.slow)])
def test_a_rare_class_is_right_when_it_is_sure(data_dir, every):
    given, rightly = certainty.rare_tags(data_dir, every)
    assert given >= 20 and rightly >= 0.85 * given


def test_a_new_kind_of_mail_is_not_spam_for_being_strange(data_dir):
    unaided, with_labels = certainty.new_kind_of_mail(data_dir, "adaptive")
    assert unaided >= certainty.new_kind_of_mail(data_dir, "textbook")[0] - 2
    assert with_labels >= 97.5


@pytest.mark.parametrize(
    "name",
    [
        name if name == "airline_tweets" else pytest.param(name, marks=pytest.mark.slow)
        for name in datasets.SCENARIO_SETS
    ],
)
def test_corrections_alone_keep_confidence_true_and_fade_nothing(data_dir, name):
    rows = datasets.load(data_dir, name)[:6_000]
    rest = rows[ORDINARY_LABELS:]
    stopped = accuracy(certainty.corrections_only(rows, stop=True), rest)
    for queue in (False, True):
        answers = certainty.corrections_only(rows, queue=queue)
        assert not any(answer.drift for answer in answers)
        assert accuracy(answers, rest) >= stopped
        assert abs(100 * mean(each.confidence for each in answers) - accuracy(answers, rest)) <= 5


@pytest.mark.parametrize("name", ["waimai_zh", "airline_tweets", "banking77"])
def test_a_change_of_concept_shows_among_corrections_too(data_dir, name):
    rows, change = datasets.shifted_halfway(datasets.load(data_dir, name)[:7_000])
    model, drift, faded_at = model_of("adaptive", max_features=10**6), ErrorDrift(), []
    for row, (features, truth) in enumerate(certainty.lessons_of(rows[: change + 150])):
        answer = model.predict(features, 1)
        if row < ORDINARY_LABELS or answer.label != truth:
            served = {"confidence": answer.confidence}
            served["uncertain"] = answer.confidence < certainty.CUT
            if drift.observe(answer.label != truth, mended=False, truth=truth, **served):
                faded_at.append(row)
            model.learn(features, truth)
    assert faded_at and change < faded_at[0] <= change + 120


def test_a_correction_is_taken_back_whole():
    model = model_of("adaptive", tickets(200))
    priors, features = model.priors, model.feature_count
    wrong = [
        (extract(f"{text} x{n}"), "billing")
        for n, (text, _, team) in enumerate(tickets(30))
        if team == "parcel"
    ]
    receipts = [model.learn(*lesson) for lesson in wrong]
    assert (
        priors["billing"]
        < model.priors["billing"]
        < (200 * priors["billing"] + len(wrong)) / (200 + len(wrong)) - 0.005
    )
    for lesson, receipt in zip(wrong, receipts, strict=True):
        model.unlearn(*lesson, receipt)
    assert model.priors == pytest.approx(priors) and model.feature_count == features
