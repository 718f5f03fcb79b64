"""An encoder that knows four words, for tests of the service and its commands.

The stored samples of tests/service/formats were learnt with its vectors, so those must not change.
"""

import hashlib

import numpy as np
import pytest

from streamnb.errors import StreamnbError
from streamnb.model.encoder import Encoder
from streamnb.model.vectors import quantise

MEANINGS = {"refund": 0, "reimburse": 0, "parcel": 1, "package": 1}


class SynonymEncoder:
    """Stands in for a real one, which tests/model runs. Words of one meaning share a direction."""

    def __init__(self, name):
        self.name, self.identity = name, name.partition("/")[2]

    def encode_one(self, text):
        return self._vector(text) if text else None

    def _vector(self, text):
        vector = np.frombuffer(hashlib.sha256(text.encode()).digest()[:8], np.int8) / 1000
        for word in set(text.split()) & set(MEANINGS):
            vector[MEANINGS[word]] += 1
        return quantise(vector.tolist())


@pytest.fixture
def synonym_encoders(monkeypatch):
    def open_(name, on_progress=None):
        if name == "missing/one":
            raise StreamnbError("there is no such encoder")
        return SynonymEncoder(name)

    monkeypatch.setattr(Encoder, "open", open_)
