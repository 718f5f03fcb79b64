"""Released rules give the results that they gave on release. Never rewrite a stored sample."""

import hashlib
import itertools
import json
import pickle
import random
from pathlib import Path

import pytest
from river.drift import ADWIN
from streamnb.model.rule2 import spelling

from streamnb.errors import StreamnbError
from streamnb.model import rules
from streamnb.model.fading.adwin import Adwin
from streamnb.model.features.spelling import fold
from streamnb.model.settings import NEWEST_RULE, ModelSettings
from tests.model.samples import history

SAMPLES = Path(__file__).parent / "samples"
# Written by the first release, as were the pickles.
RULE_1 = json.loads((SAMPLES / "rule_1.json").read_text())
RULE_2 = json.loads((SAMPLES / "rule_2.json").read_text())


@pytest.mark.parametrize("name", history.SETTINGS)
def test_rule_1_gives_the_released_answers(name):
    model = rules.new_model(1, ModelSettings(**history.SETTINGS[name]))
    expected = [pytest.approx(answer, rel=1e-9) for answer in RULE_1["answers"][name]]
    assert history.answers(model, history.lessons(400)) == expected


@pytest.mark.parametrize("seed", range(4))
def test_rule_1_fades_as_released(seed):
    expected = [pytest.approx(report, rel=1e-12) for report in RULE_1["fading"][seed]]
    assert expected and history.reports(rules.new_fading(1), seed) == expected


def test_rule_1_stores_its_fading_as_released():
    fading = rules.new_fading(1)
    for i in range(700):
        fading.observe(i % 10 == 0 or i > 600, mended=i % 7 == 0)
    stored = RULE_1["fading_snapshot"]
    assert fading.snapshot() == rules.restore_fading(1, stored).snapshot() == stored


def test_our_adwin_fires_on_the_same_outcome_as_rivers():
    chance, fired = random.Random(0), 0
    for _ in range(150):
        ours, theirs = Adwin(2_000), ADWIN(clock=8)
        before, change = chance.random(), chance.randrange(1_500)
        after = before + chance.gauss(0, 0.3)
        for i in range(2_000):
            wrong = chance.random() < (before if i < change else after)
            theirs.update(wrong)
            assert ours.update(wrong) == theirs.drift_detected
            if theirs.drift_detected:
                fired += 1
                break
    assert 50 < fired < 150


@pytest.mark.parametrize("name", ["AdaptiveNB", "TextbookNB"])
def test_a_released_pickle_opens_and_stays_on_rule_1(name):
    model = pickle.loads((SAMPLES / f"{name}_rule_1.pickle").read_bytes())
    stored = RULE_1["pickles"][name]
    question = {"text": "win soon", "plan": "Free", "size": 3, "tags": ["a"]}
    answers = [model.predict_proba_one(question)[True]]
    model = pickle.loads(pickle.dumps(model))
    model.learn_one(question, 7)
    answers.append(model.predict_proba_one(question)[True])
    assert answers == pytest.approx(stored["answers"], rel=1e-9)
    learnt = {"text": "Win a prize", "plan": "Free", "size": 3}
    model.unlearn_one(learnt, True, bytes.fromhex(stored["receipt"]))
    assert model.predict_proba_one("win") == {7: 1.0}


@pytest.mark.parametrize("name", history.SETTINGS)
def test_rule_2_gives_the_stored_answers(name):
    model = rules.new_model(2, ModelSettings(**history.SETTINGS[name]))
    expected = [pytest.approx(answer, rel=1e-9) for answer in RULE_2["answers"][name]]
    assert history.answers(model, history.rich_lessons(400)) == expected


def test_rule_2_spells_as_stored():
    folded = [fold(word) for word in [*history.WORDS, *history.RULE_2_WORDS]]
    assert [[data.hex(), disguised] for data, disguised in folded] == RULE_2["spellings"]
    table = (Path(spelling.__file__).parent / "unicode.json").read_text()
    assert hashlib.sha256(table.encode()).hexdigest() == RULE_2["unicode_table"]


@pytest.mark.parametrize("seed", range(4))
def test_rule_2_fades_as_stored(seed):
    expected = [pytest.approx(report, rel=1e-12) for report in RULE_2["fading"][seed]]
    assert expected and history.served_reports(rules.new_fading(2), seed) == expected


def test_rule_2_keeps_the_stored_form_of_its_fading():
    fading = rules.new_fading(2)
    for step, (_, served) in enumerate(itertools.islice(history.served_outcomes(0), 400)):
        fading.observe(step % 10 == 0 or step > 340, **served)
    stored = RULE_2["fading_snapshot"]
    for each in (fading, rules.restore_fading(2, stored)):
        assert json.loads(json.dumps(each.snapshot())) == stored


@pytest.mark.parametrize("name", ["AdaptiveNB", "TextbookNB"])
def test_a_pickle_on_rule_2_opens_and_carries_on(name):
    model = pickle.loads((SAMPLES / f"{name}_rule_2.pickle").read_bytes())
    stored = RULE_2["pickles"][name]
    answers = [model.predict_proba_one(stored["question"])[True]]
    model.learn_one(stored["question"], 7)
    answers.append(model.predict_proba_one(stored["question"])[True])
    model.unlearn_one(stored["learnt"], True, bytes.fromhex(stored["receipt"]))
    answers.append(model.predict_proba_one(stored["question"])[True])
    assert answers == pytest.approx(stored["answers"], rel=1e-9)


def test_a_rule_from_a_later_release_is_refused():
    with pytest.raises(StreamnbError, match="upgrade streamnb"):
        rules.new_model(NEWEST_RULE + 1, ModelSettings())
