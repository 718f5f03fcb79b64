"""The model of a tags output."""

import json
import pickle
import random

import numpy as np
import pytest

from streamnb.errors import StreamnbError
from streamnb.model.features import extract
from streamnb.model.settings import ModelSettings
from streamnb.model.tags import TagModel

TAGS = ("card", "fee", "loan", "pin", "refund")
FILLER = [f"w{letter}x{other}" for letter in "abcdefgh" for other in "abcde"]


def stream(count, seed=0, *, tags=TAGS, tenant=None, vectors=False):
    """Messages that name each of their tags, among words that say nothing."""
    chance = random.Random(seed)
    for _ in range(count):
        chosen = tuple(sorted(chance.sample(tags, chance.randrange(3))))
        words = [*chosen, *chance.sample(FILLER, 5)]
        chance.shuffle(words)
        vector = bytes(60 * (tag in chosen) + chance.randrange(1, 9) for tag in (*TAGS, None))
        yield extract(" ".join(words), None, vector if vectors else None, tenant), chosen


def trained(rows, **settings):
    model = TagModel(ModelSettings(**settings))
    for features, tags in rows:
        model.learn(features, tags)
    return model


def share_right(model, rows):
    return np.mean([set(model.predict(features, 0).labels) == set(tags) for features, tags in rows])


def counts_of(model):
    _, arrays = model.snapshot()
    keys = np.repeat(arrays["row_key"], arrays["row_size"]).tolist()
    cells = zip(keys, arrays["cell_label"].tolist(), strict=True)
    return dict(zip(cells, arrays["cell_count"] * arrays["scale"], strict=True))


def assert_same_state(one, other):
    (meta, arrays), (other_meta, other_arrays) = one.snapshot(), other.snapshot()
    assert meta == other_meta
    np.testing.assert_equal(arrays, other_arrays)


def test_an_empty_model_chooses_nothing():
    answer = TagModel(ModelSettings()).predict(extract("hello"), 5)
    assert (answer.labels, answer.probabilities, answer.confidence) == ((), {}, 0)
    assert (answer.classes, answer.recognised) == (0, False)


def test_it_chooses_several_tags_or_none():
    assert share_right(trained(stream(300)), stream(100, 1)) > 0.95


def test_every_chosen_tag_is_listed_and_then_others_up_to_top():
    model, features = trained(stream(300)), extract("waxa fee wbxb card wcxc")
    assert model.predict(features, 1).probabilities.keys() == {"card", "fee"}
    answer = model.predict(features, 4)
    assert tuple(answer.probabilities)[:2] == answer.labels
    assert list(answer.probabilities.values()) == sorted(answer.probabilities.values())[::-1]
    assert (len(answer.probabilities), len(model.predict(features, 99).probabilities)) == (4, 5)


def test_probabilities_and_confidence_allow_for_labels_that_cannot_be_foreseen():
    chance = random.Random(0)
    rows = [(f, tuple(t for t in tags if chance.random() < 0.7)) for f, tags in stream(2500)]
    model, test = trained(rows[:2000]), rows[2000:]
    answers = [model.predict(features, 5) for features, _ in test]
    named = [
        p
        for a, (f, _) in zip(answers, test, strict=True)
        for tag, p in a.probabilities.items()
        if tag.encode() in f.data
    ]
    assert np.mean(named) == pytest.approx(0.7, abs=0.06)
    confidence = np.mean([answer.confidence for answer in answers])
    assert confidence == pytest.approx(share_right(model, test), abs=0.06)


def test_a_tag_that_appears_late_is_soon_chosen():
    model = trained([*stream(1000), *stream(40, 1, tags=(*TAGS, "mortgage"))])
    later = [row for row in stream(200, 2, tags=(*TAGS, "mortgage")) if "mortgage" in row[1]]
    assert share_right(model, later) > 0.9


def test_attributes_and_vectors_are_evidence():
    by_attribute = [(extract("", {"about": list(tags)}), tags) for _, tags in stream(400)]
    by_vector = [(extract("", None, f.vector), tags) for f, tags in stream(400, vectors=True)]
    for rows in by_attribute, by_vector:
        assert share_right(trained(rows[:300]), rows[300:]) > 0.9


def test_text_unlike_what_was_learnt_is_marked():
    model = trained(stream(300))
    usual, strange = (model.predict(extract(t), 0) for t in ("waxa fee wbxb", "quite other stuff"))
    assert (usual.recognised, usual.unfamiliar) == (True, False)
    assert (strange.recognised, strange.unfamiliar) == (False, True)


def test_each_tenant_is_answered_by_its_own_labels_and_a_new_one_by_all():
    swap = {"card": "fee", "fee": "card"}

    def rows(count, seed):
        for tenant in "abcd":
            for features, tags in stream(count, f"{seed}{tenant}", tenant=tenant):
                yield features, tuple(swap.get(t, t) for t in tags) if tenant == "d" else tags

    train = list(rows(150, 0))
    random.Random(0).shuffle(train)
    model = trained(train)
    for tenant in "ad":
        assert share_right(model, [r for r in rows(60, 1) if r[0].tenant == tenant]) > 0.9
    newcomer = model.predict(extract("card waxa", tenant="new"), 5)
    assert newcomer == model.predict(extract("card waxa"), 5)
    assert newcomer.labels == ("card",)


@pytest.mark.parametrize("half_life", [None, 50])
def test_taking_labels_back_leaves_the_counts_as_they_were(half_life):
    model = trained(stream(100, tenant="a", vectors=True), half_life=half_life)
    before, examples = counts_of(model), model.examples
    rows = [(f, (*tags[1:], "new")) for f, tags in stream(20, 1, tenant="a", vectors=True)]
    receipts = [model.learn(*row) for row in rows]
    for row, receipt in zip(rows, receipts, strict=True):
        model.unlearn(*row, receipt)
    left = 0.5 ** (len(rows) / half_life) if half_life else 1
    assert counts_of(model) == pytest.approx({cell: left * n for cell, n in before.items()})
    assert (model.examples, model.messages, model.knows("new")) == (examples, 100, False)


def test_a_false_alarm_of_a_tag_that_has_gone_is_not_taken_from_the_next_in_its_place():
    model, features = trained(stream(50)), extract("some odd words")
    old = [model.learn(features, ("old",)) for _ in range(3)]
    false_alarm = model.learn(features, ())
    for receipt in old:
        model.unlearn(features, ("old",), receipt)
    new = [(tags, model.learn(features, tags)) for tags in [("new",)] * 3 + [()]]
    model.unlearn(features, (), false_alarm)
    assert model.snapshot()[1]["class_examples"][-4] == 1  # the false alarms of "new"
    for tags, receipt in new:
        model.unlearn(features, tags, receipt)
    assert counts_of(model) == pytest.approx(counts_of(trained(stream(50))))


def test_a_refused_label_changes_nothing():
    model, untouched = (trained(stream(50), max_classes=6) for _ in range(2))
    assert model.accepts("card", "a")
    assert not model.accepts("a", "b")
    with pytest.raises(StreamnbError, match="past 6 tags: raise max_classes"):
        model.learn(extract("hello"), ("a", "b"))
    with pytest.raises(StreamnbError, match="take back only what was learnt"):
        model.unlearn(extract("hello"), ("card", "a"), b"")
    assert_same_state(model, untouched)


def test_the_order_and_repeats_of_a_label_do_not_matter():
    assert_same_state(trained(stream(50)), trained((f, t[::-1] * 2) for f, t in stream(50)))


def test_after_fading_it_follows_new_labels():
    def moved(count, seed):
        return [
            (f, tuple(TAGS[TAGS.index(t) - 1] for t in tags)) for f, tags in stream(count, seed)
        ]

    model = trained(stream(1000))
    model.fade(0.01)
    for row in moved(150, 1):
        model.learn(*row)
    assert share_right(model, moved(100, 2)) > 0.9


def test_it_stays_within_max_features_and_keeps_what_tells():
    model = trained(stream(600), max_features=400)
    assert model.evictions > 0
    assert model.feature_count <= 400
    assert share_right(model, stream(100, 1)) > 0.9


@pytest.mark.parametrize(
    "settings", [{}, {"max_features": 200, "half_life": 40}, {"max_features": 1}]
)
def test_a_restored_model_carries_on_exactly_whatever_was_predicted(settings):
    model, chance, learnt = TagModel(ModelSettings(**settings)), random.Random(0), []
    copy = pickle.loads(pickle.dumps(model))
    for step in range(200):
        (row,) = stream(1, step, tenant=chance.choice([None, "a", "b"]), vectors=step % 3 > 0)
        assert model.predict(row[0], 3) == copy.predict(row[0], 3)
        model.predict(extract("card " * step, tenant="a"), 1)
        learnt.append((*row, model.learn(*row)))
        assert copy.learn(*row) == learnt[-1][2]
        if chance.random() < 0.4:
            taken = learnt.pop(chance.randrange(len(learnt)))
            model.unlearn(*taken)
            copy.unlearn(*taken)
        if step % 20 == 0:
            meta, arrays = copy.snapshot()
            copy = TagModel.restore(model.settings, json.loads(json.dumps(meta)), arrays)
    assert_same_state(model, copy)


def noisy(rows):
    chance = random.Random(0)
    return [(features, tuple(t for t in tags if chance.random() < 0.8)) for features, tags in rows]


def test_a_run_of_one_tag_does_not_give_it_to_every_message():
    wave = [
        (extract(features.data.decode() + " fee"), ("fee",))
        for features, _ in stream(300, 2, tags=("", " "))
    ]
    assert share_right(trained([*stream(500), *wave]), stream(200, 1)) > 0.9


def test_labels_for_mistakes_alone_do_not_take_its_confidence():
    model, test = trained(noisy(stream(1000))), list(stream(200, 1))
    before = np.mean([model.predict(features, 0).confidence for features, _ in test])
    mistakes = [r for r in noisy(stream(600, 2)) if set(model.predict(r[0], 0).labels) != set(r[1])]
    for row in mistakes:
        model.learn(*row)
    assert np.mean([model.predict(features, 0).confidence for features, _ in test]) > before - 0.2


def test_a_tag_that_always_applies_does_not_stop_the_fitting():
    model = trained((features, (*tags, "all")) for features, tags in stream(3000))
    assert model.snapshot()[1]["tag_run"].max() < 7.5
