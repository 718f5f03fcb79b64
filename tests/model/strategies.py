"""Generated messages, with few enough words that they recur, and ways to compare models."""

import numpy as np
from hypothesis import strategies as st

from streamnb.model.bayes import NaiveBayes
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


def model_of(kind, learnt=(), **settings):
    model = NaiveBayes(ModelSettings(model=kind, **{"max_features": 10_000, **settings}))
    for lesson in learnt:
        model.learn(*lesson)
    return model


def probabilities(model, text, features=None):
    return model.predict(text, features, model.settings.max_classes)[0]


def state_of(model):
    """Equal for two models only if they are the same to the last bit."""
    meta, arrays = model.snapshot()
    return meta, {name: np.asarray(array).tobytes() for name, array in arrays.items()}
