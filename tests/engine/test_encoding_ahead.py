"""Which texts get a vector, and on which threads."""

import threading
from contextlib import closing

import msgspec
import pytest

from streamnb.engine.offline import OfflineService
from streamnb.engine.output import ENCODING_LOAD, FULL_LOAD, Output, SizeLimits
from streamnb.engine.pipeline import Pipeline
from streamnb.engine.settings import EngineSettings
from streamnb.model.settings import ModelSettings
from streamnb.wire import Record
from tests.support.synonyms import SynonymEncoder
from tests.support.waiting import PATIENCE

REFUND, PARCEL = "please refund the money", "where has my parcel gone"
vector_of = SynonymEncoder("test/one").encode_one


class Worker:
    def __init__(self, service):
        self.pipeline, self.learner = Pipeline(EngineSettings(), SizeLimits()), service.learner
        self.learner.encode, self.encoded, self.offset = self._encode, [], 0

    def take(self, *values, load=0):
        """A value with no text is feedback."""
        records, output = [], Output(load=load)
        for value in values:
            self.offset += 1
            value = msgspec.json.encode({"id": str(self.offset)} | value)
            records.append(Record("", 0, self.offset, 0, None, value, None, b'"text"' not in value))
        self.encoded.clear()
        self.pipeline.serve_and_learn(records, self.learner, output, 0)
        return output

    def teach(self):
        pair = {"text": REFUND, "label": "billing"}, {"text": PARCEL, "label": "delivery"}
        for _ in range(3):
            self.take(*pair * 30)

    def _encode(self, text):
        self.encoded.append((text, threading.current_thread() is not threading.main_thread()))
        return vector_of(text)


@pytest.fixture
def worker():
    with closing(OfflineService(EngineSettings(), ModelSettings())) as service:
        yield Worker(service)


def texts(*each):
    return [{"text": text} for text in each]


def test_a_message_that_the_counts_know_well_is_encoded_only_when_its_label_comes(worker):
    worker.teach()

    output = worker.take({"id": "plain", "text": REFUND}, {"text": "reimburse me"})

    assert worker.encoded == [("reimburse me", True)]
    assert [seen.vector for seen in output.seen] == [None, vector_of("reimburse me")]
    assert [seen.served.label for seen in output.seen] == ["billing", "billing"]

    output = worker.take({"id": "plain", "label": "billing"}, {"text": PARCEL})

    assert worker.encoded == [(REFUND, True)]
    assert output.lessons[0].vector == vector_of(REFUND)


def test_a_sure_message_that_is_only_half_familiar_is_encoded(worker):
    worker.teach()
    text = f"{REFUND} for seven purple elephants juggling"

    worker.take({"text": text})

    assert worker.encoded == [(text, False)]


def test_a_message_that_carries_its_label_is_encoded_once(worker):
    worker.teach()

    output = worker.take({"text": REFUND, "label": "billing"})

    assert worker.encoded == [(REFUND, False)] and output.lessons[0].vector == vector_of(REFUND)


def test_only_the_texts_that_fit_the_transaction_are_encoded_ahead(worker):
    output = worker.take(*texts(*"abcdef"), load=FULL_LOAD - 3 * ENCODING_LOAD)

    assert sorted(worker.encoded) == [("a", True), ("b", True), ("c", True)]
    assert len(output.predictions) == 3


def test_the_encoders_error_reaches_the_caller(worker):
    def encode(text):
        raise MemoryError(text)

    worker.learner.encode = encode
    with pytest.raises(MemoryError, match="a"):
        worker.take(*texts("a", "b"))


def test_two_texts_are_encoded_at_once(worker):
    both_have_begun = threading.Barrier(2, timeout=PATIENCE)

    def encode(text):
        both_have_begun.wait()
        return vector_of(text)

    worker.learner.encode = encode
    output = worker.take(*texts("a", "b"))

    assert [seen.vector for seen in output.seen] == [vector_of("a"), vector_of("b")]
