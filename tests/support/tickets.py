"""The same tickets in Avro, Protobuf and JSON Schema, from confluent-kafka's own serializers.

Each kind has a first schema, a second that adds `tags`, and one for feedback. A ticket's schema
refers to another subject.
"""

import json

from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

from tests.support.protobuf import Shop

FIELDS = {
    "text_field": ("body",),
    "label_field": ("team",),
    "feature_field": ("customer.plan", "tags"),
}
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}

_BODIES = {"billing": "please refund my invoice 退款", "shipping": "where is my parcel 包裹"}
_CUSTOMER = {"type": "record", "name": "Customer", "fields": [{"name": "plan", "type": "string"}]}
TICKET = {
    "type": "record",
    "name": "Ticket",
    "namespace": "shop",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "body", "type": "string"},
        {"name": "team", "type": ["null", "string"], "default": None},
        {"name": "customer", "type": "shop.Customer"},
    ],
}
_TAGS = {"name": "tags", "type": {"type": "array", "items": "string"}, "default": []}


def tickets(count):
    teams = ["billing" if number % 3 else "shipping" for number in range(count)]
    return [
        {
            "id": number,
            "body": f"{_BODIES[team]} n{number}",
            "team": team,
            "customer": {"plan": "pro" if number % 2 else "free"},
            "tags": ["eu", "vip"][: 2 - number % 3],
        }
        for number, team in enumerate(teams, 1)
    ]


def _avro(registry, options):
    registry.add("customer", _CUSTOMER | {"namespace": "shop"})
    references = [SchemaReference("shop.Customer", "customer", 1)]
    fields = TICKET["fields"]
    schemas = [
        Schema(json.dumps(TICKET), "AVRO", references),
        Schema(json.dumps(TICKET | {"fields": [_TAGS, *fields]}), "AVRO", references),
        Schema(json.dumps(TICKET | {"name": "Verdict", "fields": [fields[0], fields[2]]}), "AVRO"),
    ]
    return [AvroSerializer(registry.client(), x, conf=BY_TOPIC | options) for x in schemas]


def _json(registry, options):
    registry.add("customer", {"type": "object", "required": ["plan"]}, "JSON")
    references = [SchemaReference("customer.json", "customer", 1)]
    properties = {"id": {"type": "integer"}, "customer": {"$ref": "customer.json"}}
    schemas = [
        {"title": "Ticket", "properties": properties},
        {"title": "Ticket", "properties": properties | {"tags": {"type": "array"}}},
        {"title": "Verdict", "properties": properties, "required": ["team"]},
    ]
    return [
        JSONSerializer(
            Schema(json.dumps(x), "JSON", references), registry.client(), conf=BY_TOPIC | options
        )
        for x in schemas
    ]


def _protobuf(registry, options):
    def serializer(kind):
        serialize = ProtobufSerializer(kind, registry.client(), BY_TOPIC | options)
        names = kind.DESCRIPTOR.fields_by_name
        return lambda row, where: serialize(kind(**{x: row[x] for x in row if x in names}), where)

    return [serializer(x) for x in (Shop()["Ticket"], Shop(2)["Ticket"], Shop()["Review.Verdict"])]


SERIALIZERS = {"avro": _avro, "protobuf": _protobuf, "json": _json}
