"""Generated messages, with few enough words that they recur, and ways to compare models."""

import numpy as np
from hypothesis import strategies as st

from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings

KINDS = ["textbook", "adaptive"]
PIECES = [
    *["a", "win", "Winner", "winning", "prize", "ＰＲＩＺＥ", "café", "cafe\u0301", "Straße"],
    *["42", "b4", "0800123", "!", "?", "£", "😡", "❤\ufe0f", "ze\u200dro", " ", " ", " ", "\n"],
    *["退", "款", "退款了", "ありがとう", "ｶﾞ", "환불", "ไม่", "อร่อยมาก", "ทำ", "हिन्दी", "\ud83d"],
]

texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
attributes = st.dictionaries(st.sampled_from(["plan", "os", ""]), st.sampled_from(["a", "b", ""]))
labels = st.sampled_from(["ham", "spam", "账单", "other"])
lessons = st.tuples(texts, attributes, labels)

# With numbers, lists, disguises and vectors.
values = st.sampled_from(["a", " A", "b", "", "150", "150.0", "151", "-3", "0"])
rich_attributes = st.dictionaries(
    st.sampled_from(["plan", "size", ""]), values | st.lists(values, max_size=3)
)
rich_texts = st.lists(texts | st.sampled_from(["w.i.n.n.e.r ", "pri\u200bze "]), max_size=2).map(
    "".join
)
vectors = st.none() | st.sampled_from(
    [b"\x7f\x01\x20", b"\x10\x7f\xf0", b"\x81\x30\x05", b"\x40\x40\x7f"]
)
rich_lessons = st.tuples(rich_texts, rich_attributes, labels, vectors)


def learn(model, text, attributes, label, vector=None):
    return model.learn(extract(text, attributes, vector), label)


def unlearn(model, text, attributes, label, receipt, vector=None):
    model.unlearn(extract(text, attributes, vector), label, receipt)


def model_of(kind, learnt=(), **settings):
    model = NaiveBayes(ModelSettings(model=kind, **{"max_features": 10_000, **settings}))
    for lesson in learnt:
        learn(model, *lesson)
    return model


def probabilities(model, text, attributes=None, vector=None):
    return model.predict(
        extract(text, attributes, vector), model.settings.max_classes
    ).probabilities


def state_of(model):
    """Equal for two models only if they are the same to the last bit."""
    meta, arrays = model.snapshot()
    return meta, {name: np.asarray(array).tobytes() for name, array in arrays.items()}
