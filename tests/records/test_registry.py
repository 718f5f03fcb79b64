"""Topics that confluent-kafka's own serializers write, read through a stand-in registry."""

import json
import ssl

import pytest
import trustme
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField

from streamnb.engine.predicting.prediction import Prediction
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.errors import InputUnavailableError, StreamnbError
from streamnb.service.schemas.predictions import PREDICTION_SCHEMA
from streamnb.service.schemas.registry import Registry
from streamnb.service.settings import Settings
from tests.support import protobuf
from tests.support.registry import StandInRegistry, context
from tests.support.tickets import BY_TOPIC, FIELDS, SERIALIZERS, TICKET, tickets


def produce(world, serialize, topic, row):
    where = context(topic)
    world.send(topic, serialize(row, where), headers=where.headers or None)


@pytest.mark.parametrize("ids", ["in the value", "in a header"])
@pytest.mark.parametrize("kind", SERIALIZERS)
def test_each_serializer_gives_the_predictions_of_json_across_a_schema_change(
    new_world, registry, kind, ids
):
    options = {"schema.id.serializer": header_schema_id_serializer} if "header" in ids else {}
    plain, framed = new_world(**FIELDS), new_world(**FIELDS, schema_registry_url=registry.url)
    old, new, verdict = SERIALIZERS[kind](registry, options)
    for number, row in enumerate(tickets(60)):
        if number < 30:
            del row["tags"]
        label = {"id": row["id"], "team": row["team"]}
        row["team"] = row["team"] if number % 2 else ""
        plain.send(plain.topics.messages, row)
        produce(framed, old if number < 30 else new, framed.topics.messages, row)
        if not row["team"]:
            plain.send(plain.topics.feedback, label)
            produce(framed, verdict, framed.topics.feedback, label)
    for world in (plain, framed):
        world.run()
    assert framed.reasons() == []
    assert framed.predictions() == plain.predictions()
    assert framed.predictions()[-1]["confidence"] > 0.9
    assert framed.standings()["60"].attributes == plain.standings()["60"].attributes
    assert framed.standings()["60"].attributes["tags"] == ["eu", "vip"]
    assert framed.learner.outcomes == {"learned": 30}
    assert len(registry.subjects[f"{framed.topics.messages}-value"]) == 2
    assert not any(record.headers for record in framed.records(framed.topics.predictions))


@pytest.mark.parametrize(
    "fault", ["hang up", (503, b"busy"), (200, b"<html>sign in</html>")], ids=str
)
def test_with_the_registry_down_for_a_minute_nothing_is_dead_lettered_or_lost(
    new_world, registry, fault
):
    world = new_world(**FIELDS, schema_registry_url=registry.url)
    old, new, verdict = SERIALIZERS["avro"](registry, {})
    rows = tickets(20)
    for row in rows[:10]:
        produce(world, old, world.topics.messages, row)
    world.run()
    for row in rows[10:]:
        produce(world, new, world.topics.messages, row)
    produce(world, verdict, world.topics.feedback, {"id": 20, "team": "other"})
    registry.fault = fault
    world.run(60)
    assert (len(world.predictions()), world.reasons()) == (10, [])
    registry.fault = None
    world.run(35)
    assert [each["id"] for each in world.predictions()] == [str(row["id"]) for row in rows]
    assert (world.labels()["20"], world.reasons()) == ("other", [])


def test_only_a_record_that_is_itself_bad_is_dead_lettered(new_world, registry):
    world = new_world(**FIELDS, schema_registry_url=registry.url)
    good = SERIALIZERS["avro"](registry, {})[0](tickets(1)[0], context("t"))
    broken = registry.add("broken", {"type": "record", "name": "R", "fields": [{"type": "no"}]})
    unknown = b"\0\0\0\0\x63" + good[5:]
    for value in (good[:-3], unknown, unknown, b"\0\xff\xff\xff\xff", b"\0\0", broken, good):
        world.send(world.topics.messages, value)
    world.send(world.topics.messages, {"id": "json", "body": "still read"})
    world.run()
    assert world.reasons() == [
        "invalid_encoding",
        *["unknown_schema"] * 3,
        "invalid_encoding",
        "unknown_schema",
    ]
    assert [each["id"] for each in world.predictions()] == ["1", "json"]
    assert (
        sum("/ids/99" in target for _, target in registry.requests) == 2
    )  # with a subject, and without


@pytest.mark.parametrize("kind", SERIALIZERS)
def test_without_the_setting_the_dead_letter_names_it(world, registry, kind):
    produce(world, SERIALIZERS[kind](registry, {})[0], world.topics.messages, tickets(1)[0])
    world.run()
    [letter] = world.dead_letters()
    assert letter.reason == "unknown_schema"
    assert b"--schema-registry-url" in letter.headers["streamnb.detail"]


@pytest.mark.parametrize(
    ("id_field", "schema", "key"),
    [
        ("@key", '"string"', "7"),
        ("@key", '"long"', 7),
        ("@key.id", json.dumps(TICKET | {"fields": TICKET["fields"][:2]}), {"id": 7, "body": ""}),
    ],
    ids=["string", "long", "record"],
)
def test_an_id_in_a_key_with_a_schema_joins(new_world, registry, id_field, schema, key):
    world = new_world(id_field=id_field, schema_registry_url=registry.url)
    key = AvroSerializer(registry.client(), schema, conf=BY_TOPIC)(
        key, context("t", MessageField.KEY)
    )
    world.send(world.topics.messages, {"text": "hello"}, key=key)
    world.feedback("7", "a")
    world.run()
    assert world.labels() == {"7": "a"}
    assert world.records(world.topics.predictions)[0].key == key


def test_predictions_in_avro_are_those_in_json_and_wait_for_the_registry(new_world, registry):
    registry.fault = "hang up"
    plain = new_world(explain=2)
    avro = new_world(explain=2, prediction_format="avro", schema_registry_url=registry.url)
    for world in (plain, avro):
        for number, label in enumerate(["a", "b", None]):
            world.message(f"m{number}", f"word{number % 2}", label)
        world.run(10)
    topic = avro.topics.predictions
    assert (avro.records(topic), avro.reasons()) == ([], [])
    registry.fault = None
    avro.run(35)
    read = AvroDeserializer(registry.client(), conf=BY_TOPIC)
    found = [read(record.value, context(topic)) for record in avro.records(topic)]
    defaults = {x["name"]: x["default"] for x in PREDICTION_SCHEMA["fields"] if "default" in x}
    assert found == [defaults | each for each in plain.predictions()]
    assert list(registry.subjects) == [f"{topic}-value"]


def test_the_avro_schema_has_every_field_of_a_prediction():
    assert {x["name"] for x in PREDICTION_SCHEMA["fields"]} == set(Prediction.__struct_fields__)


@pytest.mark.parametrize(
    "answer", [(404, b""), (400, b"{}"), (403, b"{}"), (405, b"<html>")], ids=str
)
def test_a_record_that_only_seems_to_name_a_guid_is_a_dead_letter(new_world, registry, answer):
    registry.faults["/guids/"] = answer
    world = new_world(schema_registry_url=registry.url)
    world.send(world.topics.messages, b"\1" + b"junk" * 5)
    world.message("next", "still read")
    world.run()
    assert world.reasons() == ["unknown_schema"]
    assert [each["id"] for each in world.predictions()] == ["next"]


def test_a_schema_that_a_working_registry_cannot_give_is_not_waited_for_for_ever(registry):
    record, now = registry.add("s", '"string"') + b"\x04hi", [0]
    registry.faults["/ids/1"] = 500, b"{}"
    reader = Registry(Settings(schema_registry_url=registry.url), lambda: now[0])

    def waits_at(seconds, fault=None):
        now[0], registry.fault = seconds, fault
        with pytest.raises((UnusableError, InputUnavailableError)) as failure:
            reader.read(record)
        return failure.type is not UnusableError

    assert waits_at(0) and waits_at(29)
    assert waits_at(100, "hang up") and waits_at(200, (503, b"")) and waits_at(300, (429, b""))
    assert waits_at(400) and not waits_at(431)


def test_a_schema_in_another_context_is_found_with_its_references(new_world, registry):
    def record(name, field, kind):
        return {"type": "record", "name": name, "fields": [{"name": field, "type": kind}]}

    world = new_world(schema_registry_url=registry.url, text_field=("note.text",))
    reference = {"name": "Note", "subject": "note", "version": 1}
    # The default context has the same ids, and the same subject, with other schemas.
    registry.add("note", record("Note", "text", "long"))
    registry.add("other", '"long"')
    registry.add(":.eu:note", record("Note", "text", "string"))
    subject = f":.eu:{world.topics.messages}-value"
    frame = registry.add(subject, record("T", "note", "Note"), references=[reference])
    world.send(world.topics.messages, frame + b"\x04hi")
    world.run()
    assert (len(world.predictions()), world.reasons()) == (1, [])


def test_a_schema_is_found_where_a_subject_that_is_not_its_own_hides_it(registry, monkeypatch):
    record, by_id = registry.add("shop.Ticket", '"string"') + b"\x04hi", registry._by_id
    monkeypatch.setattr(
        registry, "_by_id", lambda id, subject: None if subject else by_id(id, None)
    )
    assert open_registry(registry.url).read(record, "tickets-value") == "hi"


def test_protobuf_is_compiled_from_its_text(registry):
    frame = protobuf.register_modern_ticket(registry.add)
    found = open_registry(registry.url).read(frame + protobuf.MODERN_TICKET)
    assert found == protobuf.MODERN_TICKET_READ


def test_a_map_as_confluent_writes_it_and_a_type_that_follows_a_map_are_read(registry):
    text = """syntax = "proto3";
    message A { repeated TagsEntry tags = 1;
      message TagsEntry { option map_entry = true; string key = 1; string value = 2; } }
    message B { map<string, string> tags = 1; message Inner { string text = 1; } }"""
    frame, read = registry.add("s", text, "PROTOBUF"), open_registry(registry.url).read
    assert read(frame + b"\0" + b"\x0a\x06\x0a\x01k\x12\x01v") == {"tags": {"k": "v"}}
    assert read(frame + b"\4\2\0" + b"\x0a\x02hi") == {"text": "hi"}


@pytest.mark.parametrize(
    ("text", "imported", "cause"),
    [
        ("message A { nothing a = 1; }", "a.proto", '"nothing" is not defined'),
        ('import "b.proto"; message A {}', "a.proto", "b.proto"),
        ("message A {}", "../a.proto", "not a relative path"),
    ],
)
def test_protobuf_that_cannot_be_compiled_is_a_dead_letter(registry, text, imported, cause):
    registry.add("a", 'syntax = "proto3";', "PROTOBUF")
    references = [{"name": imported, "subject": "a", "version": 1}]
    frame = registry.add("s", f'syntax = "proto3"; {text}', "PROTOBUF", references)
    with pytest.raises(UnusableError) as refusal:
        open_registry(registry.url).read(frame + b"\0")
    assert cause in refusal.value.detail


def open_registry(url, **options):
    named = {f"schema_registry_{name}": value for name, value in options.items()}
    return Registry(Settings(schema_registry_url=url, **named))


def test_a_wrong_login_or_address_stops_the_worker_with_the_remedy():
    server = StandInRegistry(login="ann:se:cret")
    record = server.add("s", '"string"') + b"\x04hi"
    try:
        assert open_registry(server.url, username="ann", password="se:cret").read(record) == "hi"
        for url, password, remedy in [("", "wrong", "-password"), ("/x", "se:cret", "-url")]:
            with pytest.raises(StreamnbError, match=f"--schema-registry{remedy}") as stop:
                open_registry(server.url + url, username="ann", password=password).read(record)
            assert type(stop.value) is StreamnbError and password not in str(stop.value)
    finally:
        server.close()
    with pytest.raises(InputUnavailableError, match="cannot reach"):
        open_registry(server.url).read(record)


def test_the_registry_has_tls_settings_of_its_own(tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    files = {name: str(tmp_path / name) for name in ("ca_file", "cert_file", "key_file")}
    client = authority.issue_cert("worker.example")
    pems = (authority.cert_pem, client.cert_chain_pems[0], client.private_key_pem)
    for pem, path in zip(pems, files.values(), strict=True):
        pem.write_to_path(path)
    server = StandInRegistry(tls=tls)
    record = server.add("s", '"string"') + b"\x04hi"
    try:
        assert open_registry(server.url, **files).read(record) == "hi"
        with pytest.raises(StreamnbError, match=r"not trusted.*--schema-registry-ca-file"):
            open_registry(server.url).read(record)
        with pytest.raises(StreamnbError, match="cannot load"):
            open_registry(server.url, ca_file=files["key_file"])
    finally:
        server.close()


def test_junk_with_many_unknown_ids_cannot_hold_a_turn_for_long(registry):
    reader = Registry(Settings(schema_registry_url=registry.url), lambda: len(registry.requests))
    outcomes = []
    for number in (1, 2, 3, 4, 5, 1, 5):
        with pytest.raises((UnusableError, InputUnavailableError)) as failure:
            reader.read(b"\0" + number.to_bytes(4))
        outcomes.append(failure.type is UnusableError)
    assert outcomes == [True, True, True, True, False, True, True]
