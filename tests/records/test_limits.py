"""Both sides of the limits that bound a record's cost. benchmarks/limits.py measures that cost."""

import json
import random
import tracemalloc

import pytest

from streamnb.engine.records import values
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.rich_text import MAX_CHARACTERS
from streamnb.web.api.bodies import items_of
from streamnb.web.errors import ApiError
from streamnb.wire import Record


def read(value, **form):
    data = value if type(value) is bytes else json.dumps(value).encode()
    return Decoder(RecordFormat(**form)).message(Record("t", 0, 0, 0, None, data), 0)


def refusal(function, *arguments, **keywords):
    with pytest.raises(UnusableError) as raised:
        function(*arguments, **keywords)
    return raised.value


@pytest.mark.parametrize("as_row", [dict, json.dumps], ids=["a table", "MongoDB"])
def test_an_event_has_fewer_values_than_other_records(as_row):
    def event(count):
        return {"op": "c", "after": as_row({"text": "hi", "other": [0] * count})}

    assert read(event(values.MAX_EVENT_VALUES - 10), envelope="debezium").text == "hi"
    error = refusal(read, event(values.MAX_EVENT_VALUES + 1), envelope="debezium")
    assert (error.reason, "40,000 values" in error.detail) == ("record_too_large", True)
    assert read({"text": "hi", "other": [0] * (values.MAX_EVENT_VALUES + 1)}).text == "hi"


def test_lone_surrogates_are_mended_up_to_their_limit():
    most = values.MAX_LONE_SURROGATES
    assert read({"text": "\ud83d", "other": "\ud83d" * (most - 1)}).text == "\ufffd"
    error = refusal(read, {"text": "\ud83d", "other": "\ud83d" * most})
    assert (error.reason, "100,000 halves" in error.detail) == ("invalid_json", True)


def test_mending_agrees_with_pythons_own_parser():
    chance = random.Random(0)
    units = ["\\", '"', "\ud83d", "\ude00", "NaN", "-Infinity", "\\ud83d", "é", "\u0100", "\u0102"]
    for _ in range(2_000):
        text = "".join(chance.choices(units, k=chance.randrange(6)))
        number = float(chance.choice(["nan", "inf", "-inf"]))
        data = json.dumps([text, number, text]).replace("\\u0100", "\u0100").encode()
        whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        assert values.decode_json(data) == [whole, None, whole]


@pytest.mark.parametrize("padding", [0, values.SHORT_JSON_BYTES])
def test_floats_are_the_same_in_short_and_long_records(padding):
    def record(number):
        return b'{"text": "", "features": {"n": %b}%b}' % (number, b" " * padding)

    for number, spelt in [(b"0.1", "0.1"), (b"7.0", "7"), (b"4.9e-324", "5e-324")]:
        assert read(record(number)).attributes == {"n": spelt}
    assert refusal(read, record(b"1e999")).reason == "invalid_json"


def test_blank_lines_count_toward_the_limit_of_a_rich_text_tree():
    def record(blanks):
        return {"text": {"content": [{"text": "hi" + " " * blanks}]}}

    assert read(record(MAX_CHARACTERS - 10)).text == "hi"
    assert refusal(read, record(MAX_CHARACTERS)).reason == "text_too_large"


@pytest.mark.parametrize(
    ("convert", "value", "reason"),
    [
        (values.as_vector, [0.5] * 500_000, "invalid_vector"),
        (values.as_vector, f"[{'0.5,' * 500_000}1]", "invalid_vector"),
        (values.as_attributes, {"n": [0.5] * 500_000}, "invalid_features"),
        (values.as_attributes, dict.fromkeys(map(str, range(20_000)), 1e308), "invalid_features"),
        (lambda value: values.as_texts(value, "text"), [0.5] * 500_000, "invalid_text"),
    ],
    ids=["vector", "vector as text", "one attribute", "many attributes", "text"],
)
def test_a_long_list_is_refused_before_all_of_it_is_converted(convert, value, reason):
    refusal(values.as_vector, [])  # so that nothing is left to import
    tracemalloc.start()
    try:
        assert refusal(convert, value).reason == reason
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_list_that_needs_mending_is_split_without_being_parsed():
    assert items_of(b'[{"a": NaN, "b": 1.50}, {}]').values == [b'{"a": null, "b": 1.50}', b"{}"]
    with pytest.raises(ApiError) as raised:
        items_of(b"[" + b"{}," * 30_000 + b'{"a": NaN}]')
    assert raised.value.reason == "list_too_long"
