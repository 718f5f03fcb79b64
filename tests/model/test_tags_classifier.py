import doctest
import pickle

import pytest
from river import checks, datasets, evaluate, metrics
from river.feature_extraction import BagOfWords

from streamnb import StreamnbError, TagsNB
from streamnb.model import tags_classifier

STREAM = [
    ("refund my order", {"refund": True, "fee": False, "never": False}),
    ("why this fee", {"refund": False, "fee": True, "never": False}),
    ("refund that fee", {"refund": True, "fee": True, "never": False}),
    ("thank you", {"refund": False, "fee": False, "never": False}),
] * 30


def test_the_example_in_the_docstring_runs():
    result = doctest.testmod(tags_classifier)
    assert result.attempted and not result.failed


def test_an_empty_cell_is_no_tag():
    model = TagsNB()
    model.learn_one("thank you", [""])
    model.learn_one("why this fee", ["fee", None])
    assert list(model.predict_one("a fee")) == ["fee"]


@pytest.mark.slow
def test_it_passes_rivers_checks(monkeypatch):
    # river would download its own set for these, and yeast comes with it.
    def yeast(model, scale=1):
        yield list(datasets.Yeast().take(20 * scale))

    monkeypatch.setattr(checks, "_yield_datasets", yeast)
    for check in checks.yield_checks(TagsNB()):
        check(TagsNB(max_features=1000))


@pytest.mark.parametrize("make", [TagsNB, lambda: BagOfWords(on="text") | TagsNB()])
def test_rivers_evaluation_runs_it(make):
    stream = [({"text": text}, tags) for text, tags in STREAM]
    stream.append(({"text": "a late tag"}, {"late": True}))
    for metric in metrics.multioutput.ExactMatch(), metrics.multioutput.MicroAverage(metrics.F1()):
        assert evaluate.progressive_val_score(stream, make(), metric).get() > 0.9


def test_a_pickle_carries_on_exactly():
    model = TagsNB()
    for row in STREAM[:10]:
        model.learn_one(*row)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.learn_one("a fee", ["fee"]) == model.learn_one("a fee", ["fee"])
    assert copy.predict_proba_one("refund") == model.predict_proba_one("refund")


def test_tags_keep_their_types_and_go_with_their_last_example():
    model, tags = TagsNB(), {7, "7", ("a", 1)}
    model.learn_one("hello", [7])
    receipt = model.learn_one("goodbye", tags)
    assert model.predict_proba_one("goodbye").keys() == tags
    model.unlearn_one("goodbye", tags, receipt)
    assert list(model.predict_one("goodbye")) == [7]


def test_misuse_is_named_and_changes_nothing():
    model = TagsNB(max_classes=2)
    receipt = model.learn_one("hello", ["a"])
    before = model.predict_proba_one("hello")
    with pytest.raises(StreamnbError, match="past 2 tags: raise max_classes"):
        model.learn_one("hello", ["b", "c"])
    with pytest.raises(StreamnbError, match="nothing is learnt"):
        model.unlearn_one("hello", ["b"], receipt)
    with pytest.raises(TypeError, match="give a list of tags"):
        model.learn_one("hello", "a")
    assert model.predict_proba_one("hello") == before
