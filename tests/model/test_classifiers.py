import copy
import doctest
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from river import evaluate, metrics
from river.feature_extraction import TFIDF, BagOfWords
from river.naive_bayes import CategoricalNB

import streamnb
from streamnb import AdaptiveNB, StreamnbError, TextbookNB
from streamnb.model import classifiers, frames
from tests.model.strategies import KINDS, model_of, probabilities

both = pytest.mark.parametrize("make", [TextbookNB, AdaptiveNB])
STREAM = [("win a prize", True), ("see you soon", False)] * 20


def test_the_examples_in_the_docstrings_and_the_manual_run():
    page = Path(__file__).parents[2] / "docs" / "python.md"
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


@both
@pytest.mark.parametrize("vectoriser", [BagOfWords, TFIDF])
def test_a_bag_of_words_is_read_as_words(make, vectoriser):
    model = vectoriser() | make()
    for text, label in STREAM:
        model.learn_one(text, label)
    assert model.predict_proba_one("a big prize")[True] > 0.8
    assert model.predict_proba_one("see you there")[False] > 0.8


def test_in_a_bag_of_words_text_is_a_word_like_any_other():
    model = TFIDF() | AdaptiveNB()
    for text, label in [("text now", True), ("call now", False)] * 10:
        model.learn_one(text, label)
    assert model.predict_proba_one("text me")[True] > 0.8


def test_a_table_of_positive_numbers_is_still_categorical_to_the_textbook():
    ours, theirs = TextbookNB(), CategoricalNB(1)
    for i in range(30):
        for model in (ours, theirs):
            model.learn_one({"rooms": 1 + i % 4, "floor": 1 + i % 5}, i % 4 == 0)
    question = {"rooms": 2, "floor": 1}
    assert ours.predict_proba_one(question) == pytest.approx(theirs.predict_proba_one(question))


ROWS = [
    {"text": text, "amount": None if i % 5 == 0 else 1.5 * i, "tags": ["new", str(label)]}
    for i, (text, label) in enumerate(STREAM)
]
LABELS = [label for _, label in STREAM]


@both
@pytest.mark.parametrize(
    ("frame", "series", "rows"),
    [
        (list, list, list),
        (pd.DataFrame, pd.Series, lambda frame: frame.to_dict("records")),
        (
            pa.Table.from_pylist,
            lambda labels: pa.chunked_array([labels]),
            lambda table: [{True: r["True"], False: r["False"]} for r in table.to_pylist()],
        ),
    ],
)
def test_batches_agree_with_one_at_a_time(make, frame, series, rows):
    single, batch = make(), make()
    receipts = [single.learn_one(x, y) for x, y in zip(ROWS, LABELS, strict=True)]
    assert batch.learn_many(frame(ROWS), series(LABELS)) == receipts
    assert rows(batch.predict_proba_many(frame(ROWS))) == list(map(single.predict_proba_one, ROWS))
    assert frames.rows_of(batch.predict_many(frame(ROWS))) == LABELS


def test_a_series_of_texts_keeps_its_index_also_through_a_bag_of_words():
    texts = pd.Series([text for text, _ in STREAM], index=range(100, 140))
    assert AdaptiveNB().predict_proba_many(texts).empty
    for single in (AdaptiveNB(), BagOfWords() | AdaptiveNB()):
        batch = single.clone()
        batch.learn_many(texts, pd.Series(LABELS))
        for text, label in STREAM:
            single.learn_one(text, label)
        assert batch.predict_proba_many(texts).loc[101].to_dict() == single.predict_proba_one(
            texts[101]
        )


def test_a_batch_with_too_few_labels_teaches_nothing():
    model = AdaptiveNB()
    with pytest.raises(StreamnbError, match="2 rows and y has 1"):
        model.learn_many(["a", "b"], ["x"])
    assert model.predict_one("a") is None


def test_an_example_may_bring_its_own_vector():
    model = AdaptiveNB()
    for i in range(10):
        model.learn_one({"vector": [1, 0.1 * i, 0]}, "east")
        receipt = model.learn_one({"vector": np.array([-1, 0, 0.1 * i])}, "west")
    assert model.predict_proba_one({"vector": [0.9, 0, 0.3]})["east"] > 0.9
    with pytest.raises(StreamnbError, match="with a vector"):
        model.unlearn_one({}, "west", receipt)
    with pytest.raises(StreamnbError, match="embedding"):
        model.predict_one({"vector": [float("inf"), 1]})


@pytest.mark.parametrize("kind", KINDS)
def test_a_wrapped_model_answers_as_it_does_in_the_service(kind):
    attributes = {"paid": "true", "seats": "7"}
    model = model_of(kind, [("win", attributes, "a"), ("soon", {"paid": "no", "seats": "1"}, "b")])
    expected = probabilities(model, "win soon", attributes)
    wrapped = pickle.loads(pickle.dumps(classifiers.wrap(model)))
    assert wrapped.predict_proba_one({"text": "win soon", "paid": True, "seats": 7.0}) == expected
    wrapped.learn_one("hello", "a")
    assert wrapped.predict_proba_one("hello").keys() == {"a", "b"}
