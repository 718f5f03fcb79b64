import threading

import pytest

from streamnb.engine.output import ENCODING_LOAD, FULL_LOAD, Output
from streamnb.engine.predicting.encoding_ahead import encoding_ahead
from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.format import RecordFormat
from streamnb.wire import Record
from tests.support.waiting import PATIENCE


def messages(*texts):
    values = (b'{"id": "m", "text": "%b"}' % text.encode() for text in texts)
    decoder = Decoder(RecordFormat())
    return [decoder.message(Record("messages", 0, 0, 0, None, value), 0) for value in values]


def test_only_the_texts_that_fit_the_transaction_are_encoded_ahead():
    output, is_ahead = Output(), {}
    output.load = FULL_LOAD - 3 * ENCODING_LOAD

    def encode(text):
        is_ahead[text] = threading.current_thread() is not threading.main_thread()
        return text.encode()

    with encoding_ahead(messages(*"abcd"), encode, output) as vector_of:
        assert [vector_of(text) for text in "abcd"] == [b"a", b"b", b"c", b"d"]

    assert is_ahead == {"a": True, "b": True, "c": True, "d": False}


def test_the_encoders_error_reaches_the_caller():
    def encode(text):
        raise MemoryError(text)

    with (
        encoding_ahead(messages(*"ab"), encode, Output()) as vector_of,
        pytest.raises(MemoryError, match="b"),
    ):
        vector_of("b")


def test_two_texts_are_encoded_at_once():
    both_have_begun = threading.Barrier(2, timeout=PATIENCE)

    def encode(text):
        both_have_begun.wait()
        return text.encode()

    with encoding_ahead(messages(*"ab"), encode, Output()) as vector_of:
        assert [vector_of(text) for text in "ab"] == [b"a", b"b"]
