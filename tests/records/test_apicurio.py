"""Avro, Protobuf and JSON Schema, through a real Apicurio Registry."""

import json
from contextlib import closing

import pytest
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer

from tests.support import protobuf
from tests.support.apicurio import Apicurio
from tests.support.registry import context
from tests.support.tickets import BY_TOPIC, FIELDS, SERIALIZERS, tickets

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def apicurio(tmp_path_factory):
    with closing(Apicurio(tmp_path_factory.mktemp("apicurio"))) as server:
        yield server


def json_serializer(apicurio):
    # Apicurio tells a schema's kind by this field.
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Ticket"}
    return JSONSerializer(json.dumps(schema), apicurio.client(), conf=BY_TOPIC)


@pytest.mark.parametrize("kind", ["avro", "protobuf", "json"])
def test_each_serializer_gives_the_predictions_of_json(new_world, apicurio, kind):
    plain = new_world(**FIELDS)
    framed = new_world(**FIELDS, schema_registry_url=apicurio.url, messages_topic=kind)
    write = json_serializer(apicurio) if kind == "json" else SERIALIZERS[kind](apicurio, {})[1]
    for row in tickets(20):
        plain.send(plain.topics.messages, row)
        framed.send(kind, write(row, context(kind)))
    for world in (plain, framed):
        world.run()
    assert (framed.reasons(), len(framed.labels())) == ([], 20)
    assert framed.predictions() == plain.predictions()


def test_protobuf_text_is_read_junk_is_dead_lettered_and_predictions_are_avro(new_world, apicurio):
    world = new_world(
        text_field=("body",), schema_registry_url=apicurio.url, prediction_format="avro"
    )
    ticket = protobuf.register_modern_ticket(apicurio.add) + protobuf.MODERN_TICKET
    for value in (b"\1" + b"junk" * 5, b"\0\0\0\x63\0junk", ticket):
        world.send(world.topics.messages, value)
    world.feedback("7", "billing")
    world.run()
    assert world.reasons() == ["unknown_schema"] * 2
    assert (world.standings()["7"].text, world.standings()["7"].attributes) == ("hi", {"k": "v"})
    [prediction] = world.records(topic := world.topics.predictions)
    read = AvroDeserializer(apicurio.client(), conf=BY_TOPIC)
    assert read(prediction.value, context(topic))["id"] == "7"
