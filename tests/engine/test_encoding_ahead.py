"""Which texts get a vector, and on which threads."""

import threading
from contextlib import closing
from itertools import combinations

import msgspec
import pytest

from streamnb.engine.join.learner import Learner
from streamnb.engine.log.lessons import Label
from streamnb.engine.log.seen import Repredict, Repredicted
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
            records.append(Record("", 0, self.offset, 1, None, value, None, b'"text"' not in value))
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


def test_repredict_revises_nothing_while_the_model_is_the_same(worker):
    worker.teach()
    ids = [" ".join(words) for size in (2, 3) for words in combinations(PARCEL.split(), size)]
    output = worker.take(*({"id": id, "text": id} for id in ids))
    assert {seen.vector is None for seen in output.seen} == {True, False}

    worker.learner.take_handed_over([(0, [Repredict("again", ids)])], output := Output(), 0)

    assert output.seen == [Repredicted("again", len(ids), unlabelled=len(ids))]


def test_a_row_that_is_learnt_again_with_its_plain_message_gets_that_texts_vector(worker):
    worker.teach()
    with worker.learner.joining(["row"], (), Output(), 0) as join:
        join.offer(Label("row", "billing", "feedback", 1, 0, 0, "please", from_row=True), None)

    lesson = worker.take({"id": "row", "text": REFUND}).lessons[-1]

    assert (lesson.text, lesson.vector) == (REFUND, vector_of(REFUND))


def test_silence_never_leaves_the_learner_with_minutes_of_encoding(worker):
    worker.teach()
    worker.take(*texts(REFUND) * 1_000)
    settings = EngineSettings(assume_right_after_ms=1)
    state, index = worker.learner.state, worker.learner.index
    worker.learner = Learner(state, index, settings, SizeLimits(), worker.learner.encode)
    worker.pipeline = Pipeline(settings, SizeLimits())

    assert worker.take(*texts(PARCEL)).seen[0].vector == vector_of(PARCEL)
    assert worker.learner.assume_right(1, output := Output(), 1)
    assert 0 < len(output.lessons) <= 2 * FULL_LOAD // ENCODING_LOAD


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
