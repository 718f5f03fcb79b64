"""Avro and Protobuf values as fields, and what damaged or costly data does."""

import datetime
import io
import uuid
from decimal import Decimal

import fastavro
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.engine.predicting.prediction import Evidence, OutputPrediction, Prediction
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.errors import StreamnbError
from streamnb.service.schemas.avro import AvroSchema
from streamnb.service.schemas.predictions import PREDICTION_SCHEMA, avro_prediction
from streamnb.service.schemas.protobuf import type_from_file
from streamnb.service.schemas.scalars import MAX_VALUES
from tests.support.protobuf import Shop
from tests.support.tickets import FIELDS, tickets

EMPTY = {"type": "record", "name": "Empty", "fields": [{"name": "nothing", "type": "null"}]}
LINKED = {"type": "record", "name": "Node", "fields": [{"name": "next", "type": ["null", "Node"]}]}
WIDE = EMPTY | {"fields": [{"name": f"f{n}", "type": "null" if n else "int"} for n in range(100)]}
VARIABLE_DECIMAL = {
    "type": "record",
    "name": "io.debezium.data.VariableScaleDecimal",
    "fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}],
}
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
UUID = {"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}
MOMENT = datetime.datetime.fromtimestamp(1, datetime.UTC)
VALUES = [
    ("bytes", "退款".encode(), "退款"),
    ("bytes", b"\xff", "/w=="),
    ("float", 0.1, 0.1),
    ("float", 3.4028234663852886e38, 3.4028235e38),
    (DECIMAL, Decimal("-12.50"), -12.5),
    (DECIMAL | {"precision": 30}, Decimal("12345678901234567.89"), "12345678901234567.89"),
    (VARIABLE_DECIMAL, {"scale": 0, "value": b"\x03\xe9"}, 1001),
    ({"type": "array", "items": "float"}, [0.5], [0.5]),
    ({"type": "array", "items": {"type": "array", "items": "bytes"}}, [[b"a"]], [["a"]]),
    (UUID, uuid.UUID(int=1).bytes, str(uuid.UUID(int=1))),
    ({"type": "string", "logicalType": "uuid"}, "not a uuid", "not a uuid"),
    ({"type": "long", "logicalType": "timestamp-millis"}, MOMENT, 1000),
    ({"type": "enum", "name": "E", "symbols": ["HAM", "SPAM"]}, "SPAM", "SPAM"),
    ({"type": "map", "values": ["null", "long"]}, {"a": 1}, {"a": 1}),
    ({"type": "array", "items": "null"}, [None] * 3, [None] * 3),
    (LINKED, {"next": {"next": None}}, {"next": {"next": None}}),
]


def avro(schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def many(item, count=MAX_VALUES + 1):
    return avro("long", count) + item * count + b"\0"


def doubling(levels):
    """A record of no bytes, with twice as many values at each level."""
    schema = EMPTY
    for level in range(levels):
        fields = [{"name": "a", "type": schema}, {"name": "b", "type": schema["name"]}]
        schema = {"type": "record", "name": f"Level{level}", "fields": fields}
    return schema


@pytest.mark.parametrize(("schema", "written", "read"), VALUES, ids=lambda x: str(x)[:30])
def test_avro_values_are_such_as_json_has(schema, written, read):
    assert AvroSchema(schema).read(avro(schema, written)) == read


@pytest.mark.parametrize(
    ("schema", "data", "reason"),
    [
        ({"type": "array", "items": "null"}, avro("long", 2**60), "record_too_large"),
        ({"type": "array", "items": EMPTY}, avro("long", 2**60), "record_too_large"),
        ({"type": "array", "items": ["null", EMPTY]}, many(b"\2"), "record_too_large"),
        ({"type": "array", "items": ["null", "int"]}, many(b"\0"), "record_too_large"),
        ({"type": "array", "items": WIDE}, many(b"\0", 5_000), "record_too_large"),
        ({"type": "map", "values": "null"}, many(b"\0"), "record_too_large"),
        (doubling(30), b"", "record_too_large"),
        ({"type": "array", "items": "int"}, avro("long", 2**60), "invalid_encoding"),
        ({"type": "map", "values": "null"}, avro("long", 2**60), "invalid_encoding"),
        ("string", avro("long", 2**60), "invalid_encoding"),
        ("string", avro("long", -5), "invalid_encoding"),
        (DECIMAL, avro("bytes", b"9" * 1_000_000), "invalid_encoding"),
        (LINKED, b"\2" * 100 + b"\0", "too_deep"),
        (LINKED, b"\2" * 1_000_000, "too_deep"),
    ],
    ids=lambda x: str(x)[:30],
)
def test_a_few_bytes_of_avro_cannot_cost_much(schema, data, reason):
    with pytest.raises(UnusableError) as refusal:
        AvroSchema(schema).read(data)
    assert refusal.value.reason == reason


def test_a_schema_that_only_java_would_accept_is_read():
    fields = [
        {"name": "n", "type": "int", "default": None},
        {"name": "d", "type": DECIMAL | {"precision": 1}},
    ]
    assert AvroSchema(EMPTY | {"fields": fields}).read(b"\2\2\1") == {"n": 1, "d": 0.01}


def test_a_topic_of_several_types_may_have_a_union_of_references():
    schema = AvroSchema(["Empty", "Node"], [EMPTY, LINKED])
    assert [schema.read(data) for data in (b"\0", b"\2\0")] == [{"nothing": None}, {"next": None}]


def test_avro_just_within_the_depth_limit_is_read():
    assert str(AvroSchema(LINKED).read(b"\2" * 99 + b"\0")).count("next") == 100


_texts = st.text(max_size=5) | st.integers(60, 130).map(lambda size: "x" * size)
_predictions = st.builds(
    Prediction,
    id=_texts,
    label=st.none() | _texts,
    probabilities=st.dictionaries(_texts, st.floats(0, 1), max_size=3),
    model_version=st.integers(0, 2**63 - 1),
    confidence=st.floats(0, 1),
    uncertain=st.booleans(),
    audit=st.booleans(),
    model=st.none() | _texts,
    tenant=st.none() | _texts,
    revised=st.booleans(),
    explanation=st.none() | st.lists(st.builds(Evidence, _texts, st.floats(-9, 9)), max_size=2),
)


@settings(max_examples=40)
@given(prediction=_predictions)
def test_a_prediction_is_written_as_fastavro_would_write_it(prediction):
    assert avro_prediction(prediction) == avro(PREDICTION_SCHEMA, msgspec.to_builtins(prediction))


def test_outputs_and_copied_fields_are_written_and_an_older_reader_passes_over_them():
    outputs = {
        "priority": OutputPrediction(label="low", confidence=1, probabilities={}, uncertain=False),
        "tags": OutputPrediction(labels=["fee"], probabilities={"fee": 0.5}, uncertain=True),
    }
    outputs["priority"].explanation = [Evidence("soon", 1.5)]
    copied = {"a": 7, "b": True, "c": "x", "d": None, "e": 0.5, "f": {"g": [1]}, "h": 2**70}
    given = Prediction("t-7", "a", 1.0, {}, 3, False, tenant="acme", outputs=outputs, fields=copied)
    data = avro_prediction(given)

    read = fastavro.schemaless_reader(io.BytesIO(data), PREDICTION_SCHEMA)
    priority, tags = read["outputs"]["priority"], read["outputs"]["tags"]
    assert (priority["label"], priority["labels"], tags["labels"]) == ("low", None, ["fee"])
    assert priority["explanation"] == [{"feature": "soon", "weight": 1.5}]
    assert repr(read["fields"]) == repr(copied | {"f": '{"g":[1]}', "h": str(2**70)})
    older = PREDICTION_SCHEMA | {"fields": PREDICTION_SCHEMA["fields"][:9]}
    assert fastavro.schemaless_reader(io.BytesIO(data), PREDICTION_SCHEMA, older)["id"] == "t-7"
    assert fastavro.schemaless_reader(io.BytesIO(data), older, PREDICTION_SCHEMA)["tenant"] is None


@pytest.fixture(scope="module")
def descriptor(tmp_path_factory):
    return Shop(2).write_descriptor(tmp_path_factory.mktemp("protobuf") / "shop.desc")


@pytest.fixture(scope="module")
def readers(descriptor):
    return [type_from_file(descriptor, "Everything"), *(AvroSchema(x) for x, *_ in VALUES)]


@given(data=st.binary(max_size=20))
def test_any_bytes_are_read_or_refused(readers, data):
    for reader in readers:
        try:
            assert not isinstance(reader.read(data), bytes)
        except UnusableError as error:
            assert error.detail


def test_protobuf_values_are_such_as_json_has(descriptor):
    message = Shop()["Everything"](
        raw_text="退款".encode(),
        share=0.1,
        at={"seconds": 1},
        note={"value": "hi"},
        replies=[{"kind": "BUG", "verdict": "SPAM"}],
        features={"plan": "pro"},
    )
    found = type_from_file(descriptor, "shop.Everything").read(message.SerializeToString())
    [reply] = found.pop("replies")
    assert (reply["kind"], reply["verdict"], reply["note"]) == ("BUG", "SPAM", None)
    assert found == {
        "kind": None,
        "verdict": "HAM",
        "raw_text": "退款",
        "share": 0.1,
        "at": "1970-01-01T00:00:01Z",
        "note": "hi",
        "features": {"plan": "pro"},
    }


@pytest.mark.parametrize("count", [30_000, 4_000_000])
def test_protobuf_with_too_many_values_is_refused_and_the_next_record_is_read(descriptor, count):
    reader = type_from_file(descriptor, "Everything")
    with pytest.raises(UnusableError) as refusal:
        reader.read(b"\x3a\0" * count)
    assert refusal.value.reason == "record_too_large"
    long = Shop()["Everything"](share=0.5, kind="BUG", replies=[{"raw_text": b"a" * 500_000}] * 3)
    assert len(reader.read(long.SerializeToString())["replies"]) == 3


def test_deeply_nested_protobuf_is_refused(descriptor):
    data = b""
    for _ in range(2_000):
        size = len(data)
        data = bytes([0x3A, size & 0x7F | 0x80, size >> 7]) + data
    with pytest.raises(UnusableError):
        type_from_file(descriptor, "Everything").read(data)


def test_protobuf_with_no_registry_takes_feedback_of_its_own_type_or_in_json(new_world, descriptor):
    types = {"protobuf_message": "shop.Ticket", "protobuf_feedback_message": "Review.Verdict"}
    world, shop = new_world(**FIELDS, protobuf_descriptor=descriptor, **types), Shop(2)
    for row in tickets(2):
        world.send(world.topics.messages, shop["Ticket"](**row | {"team": ""}).SerializeToString())
    world.send(world.topics.messages, b"\xff")
    world.send(world.topics.feedback, shop["Review.Verdict"](id=1, team="a").SerializeToString())
    world.feedback("2", "b")
    world.run()
    assert (world.labels(), world.reasons()) == ({"1": "a", "2": "b"}, ["invalid_encoding"])


def test_a_wrong_descriptor_or_type_is_named(descriptor, tmp_path):
    with pytest.raises(StreamnbError, match=r"no type named Order.*shop.Ticket"):
        type_from_file(descriptor, "Order")
    (tmp_path / "a.proto").write_text('syntax = "proto3";')
    for path in ("a.proto", "missing"):
        with pytest.raises(StreamnbError, match="--descriptor_set_out"):
            type_from_file(str(tmp_path / path), "Ticket")
