"""Pickles and snapshots that earlier releases wrote. Never rewrite a stored sample."""

import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from streamnb import AdaptiveNB, StreamnbError
from streamnb.migrations.models import carry_over
from streamnb.model.features import extract
from streamnb.model.settings import ModelSettings
from tests.model.samples import history

SAMPLES = Path(__file__).parent / "samples"
# For each pickle of a model that learnt `history.tickets`: its accuracy, and what it held.
STORED = json.loads((SAMPLES / "tickets.json").read_text())
FORMAT_1 = json.loads((SAMPLES / "snapshot_format_1.json").read_text())
# Each of these is the receipt of "Win a prize" in the small pickle of that name.
RECEIPTS = {
    "AdaptiveNB_rule_1": "a14b84ef800bfb3f0000000000000000",
    "TextbookNB_rule_1": "000000000000f03f0000000000000000",
    "AdaptiveNB_rule_2": "dc14a4bc69eaf63f0000000000000000000000000000f03f",
    "TextbookNB_rule_2": "000000000000f03f0000000000000000",
}


def unpickled(name):
    return pickle.loads((SAMPLES / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", STORED)
def test_a_pickle_keeps_every_class_and_count_and_its_accuracy(name):
    model, stored = unpickled(f"tickets_{name}"), STORED[name]
    arrays = model._model.snapshot()[1]
    assert model._model.examples == stored["examples"]
    assert np.bincount(arrays["cell_label"], arrays["cell_count"]) == pytest.approx(
        stored["counts"]
    )
    hits = [model.predict_one(x) == y for x, y in history.tickets()[history.LEARNT_TICKETS :]]
    assert 100 * np.mean(hits) >= stored["accuracy"] - 2


@pytest.mark.parametrize("name", RECEIPTS)
def test_a_pickle_goes_on_learning_and_its_receipts_still_hold(name):
    model = pickle.loads(pickle.dumps(unpickled(name)))
    learnt = {"text": "Win a prize", "plan": "Free", "size": 3}
    assert model.predict_one("a prize") is True
    if name.endswith("2"):
        learnt |= {"tags": ["a", "b"], "vector": [1, 0.2, 0]}
    model.learn_one("my parcel", "new")
    model.unlearn_one(learnt, True, bytes.fromhex(RECEIPTS[name]))
    assert model.predict_one("a parcel") == "new"
    assert model._model.unknown_words("a prize") == ["a", "prize"]


@pytest.mark.parametrize("kind", FORMAT_1)
def test_a_snapshot_of_rule_1_is_carried_over(kind):
    stored = FORMAT_1[kind]
    arrays = {name: np.array(values, dtype) for name, (dtype, values) in stored["arrays"].items()}
    model = carry_over(1, ModelSettings(model=kind), stored["meta"], arrays)
    assert model.examples == {"ham": 1, "spam": 2}
    assert model.predict(extract("请帮我退款", {"plan": "paid"}), 1).label == "ham"
    first = extract("Win £900 now!", {"plan": "free"})
    model.unlearn(first, "spam", bytes.fromhex(stored["receipt"]))
    assert model.predict(extract("win now"), 1).unseen == 1.0
    with pytest.raises(StreamnbError, match="upgrade streamnb"):
        carry_over(9, model.settings, stored["meta"], arrays)


def test_an_old_pickle_opens_in_a_process_that_has_imported_nothing():
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict_one('a prize'))"
    content = (SAMPLES / "AdaptiveNB_rule_1.pickle").read_bytes()
    assert subprocess.check_output([sys.executable, "-c", program], input=content) == b"True\n"


def test_a_new_pickle_names_only_what_is_promised_to_stay():
    strings = [value for _, value, _ in pickletools.genops(pickle.dumps(AdaptiveNB()))]
    named = {value for value in strings if str(value).startswith("streamnb.")}
    modules = "classifiers", "naive_bayes", "settings"
    assert named == {f"streamnb.model.{module}" for module in modules} and "unpickle" in strings
