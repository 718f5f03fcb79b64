import copy
import doctest
import pickle
from pathlib import Path

import pytest
from river import evaluate, metrics

import streamnb
from streamnb import AdaptiveNB, StreamnbError, TextbookNB
from streamnb.model import classifiers

both = pytest.mark.parametrize("make", [TextbookNB, AdaptiveNB])
STREAM = [("win a prize", True), ("see you soon", False)] * 20


def test_the_examples_in_the_docstrings_and_the_manual_run():
    page = Path(__file__).parents[2] / "docs" / "model.md"
    manual = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    for result in (doctest.testmod(classifiers), manual):
        assert result.attempted and not result.failed
    assert all(f"`{name}" in page.read_text(encoding="utf-8") for name in streamnb.__all__)


@both
def test_rivers_evaluation_runs_it(make):
    stream = [({"text": text}, label) for text, label in STREAM]
    assert evaluate.progressive_val_score(stream, make(), metrics.Accuracy(), delay=3).get() > 0.9
    assert evaluate.progressive_val_score(stream, make(), metrics.ROCAUC()).get() > 0.9


@both
def test_a_clone_is_blank_and_a_copy_carries_on_alone(make):
    model = make(alpha=0.3, max_classes=7)
    for text, label in STREAM:
        model.learn_one(text, label)
    clone = model.clone()
    assert (clone.alpha, clone.max_classes, clone.predict_one("win")) == (0.3, 7, None)
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    for each in (model, *copies):
        each.learn_one("win soon", False)
    assert [c.predict_proba_one("win") for c in copies] == [model.predict_proba_one("win")] * 2


@both
def test_labels_and_attributes_keep_their_types(make):
    model, labels = make(), [7, "7", None, ("a", 1)]
    receipts = [model.learn_one({"size": i, "gone": None}, y) for i, y in enumerate(labels)]
    assert [model.predict_one({"size": i}) for i in range(4)] == labels
    model.unlearn_one({"size": 0}, 7, receipts[0])
    assert model.predict_proba_one({}).keys() == set(labels[1:])


def test_misuse_is_named_and_changes_nothing():
    model = AdaptiveNB(max_classes=1)
    model.learn_one("hello", "a")
    with pytest.raises(StreamnbError, match="what learn_one returned"):
        model.unlearn_one("hello", "a")
    with pytest.raises(StreamnbError, match="max_classes"):
        model.learn_one("hello", "b")
    with pytest.raises(StreamnbError, match="nothing is learnt as 'b'"):
        model.unlearn_one("hello", "b")
    with pytest.raises(TypeError, match="bytes"):
        model.predict_one(b"hello")
    assert model.predict_proba_one("hello") == {"a": 1.0}
