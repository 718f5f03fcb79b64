"""Debezium's events, in the shapes that its connectors write."""

import json
from itertools import pairwise

import pytest
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField

from streamnb.engine.records.format import AS_FEEDBACK
from tests.support.registry import context
from tests.support.tickets import BY_TOPIC

TOPIC, UNAVAILABLE = "shop.public.tickets", "__debezium_unavailable_value"
SETTINGS = {
    "envelope": "debezium",
    "messages_topic": TOPIC,
    "feedback_topic": TOPIC,
    "text_field": ("subject", "body"),
    "label_field": ("team",),
}
ROW = {"id": 1, "subject": "Hi", "body": "refund please", "team": None, "source": "web"}


def change(world, op, after, before=None, *, form="plain", table="tickets", key=None, headers=None):
    event = {"before": before, "after": after, "source": {"table": table}, "op": op}
    value = {"schema": {"type": "struct"}, "payload": event} if form == "with schema" else event
    world.send(TOPIC, value, key=json.dumps(key or {"id": 1}).encode(), headers=headers)


@pytest.mark.parametrize("form", ["plain", "with schema"])
@pytest.mark.parametrize("has_before", [False, True])
def test_a_row_created_updated_three_times_and_deleted(new_world, form, has_before):
    world = new_world(**SETTINGS)
    rows = [
        ROW,
        ROW | {"source": "app"},
        ROW | {"team": "billing"},
        ROW | {"team": "billing", "x": 1},
    ]
    change(world, "c", ROW, form=form)
    for before, after in pairwise(rows):
        change(world, "u", after, before if has_before else None, form=form)
    change(world, "d", None, rows[-1], form=form)
    world.send(TOPIC, None, key=b'{"id": 1}')
    world.run()
    assert (len(world.predictions()), world.reasons()) == (1, [])
    assert (world.labels(), world.learner.outcomes) == ({"1": "billing"}, {"learned": 1})
    assert world.standings()["1"].source is None
    assert [world.learner.metric(f"{x}_total") for x in ("skipped_records", "tombstones")] == [3, 1]


@pytest.mark.parametrize("is_created_here", [True, False])
def test_the_real_text_is_learnt_when_debezium_leaves_it_out(new_world, is_created_here):
    world = new_world(**SETTINGS)
    if is_created_here:
        change(world, "c", ROW)
    change(world, "u", ROW | {"body": UNAVAILABLE, "team": "a"}, None if is_created_here else ROW)
    world.run()
    assert world.standings()["1"].text == "Hi\nrefund please"


def test_the_placeholder_is_never_learnt_without_the_envelope_either(new_world):
    world = new_world()
    world.message("1", "refund please")
    world.feedback("1", "billing", text=UNAVAILABLE)
    world.run()
    assert world.standings()["1"].text == "refund please"


@pytest.mark.parametrize("headers", [None, AS_FEEDBACK])
def test_an_unrelated_edit_does_not_overturn_a_persons_correction(new_world, headers):
    world = new_world(**SETTINGS)
    row = ROW | {"team": "billing"}
    change(world, "r", row)
    world.send(TOPIC, {"id": "1", "label": "corrected"}, headers=headers)
    change(world, "u", row | {"source": "app"})
    world.run()
    assert world.labels() == {"1": "corrected"}
    change(world, "u", row | {"team": "shipping"})
    world.run()
    assert world.labels() == {"1": "shipping"}
    change(world, "u", row | {"team": None})
    world.run()
    assert (world.labels(), world.reasons()) == ({}, [])


def test_a_table_with_no_id_column_is_joined_by_its_primary_key(new_world):
    world = new_world(**SETTINGS)
    row, key = {"shop": "eu", "number": 7, "body": "hello"}, {"shop": "eu", "number": 7}
    change(world, "c", row, key={"schema": {}, "payload": key})
    change(world, "u", row | {"team": "a"}, key=key)
    world.run()
    assert (world.predictions()[0]["id"], world.labels()) == ("eu/7", {"eu/7": "a"})


def test_events_and_keys_may_be_in_avro(new_world, registry):
    def record(name, **types):
        fields = [{"name": field, "type": kind} for field, kind in types.items()]
        return {"type": "record", "name": f"{TOPIC}.{name}", "fields": fields}

    row = record("Value", number="int", body="string", team=["null", "string"])
    envelope = record("Envelope", before=["null", row], after=["null", row["name"]], op="string")
    write_key, write_event = (
        AvroSerializer(registry.client(), json.dumps(schema), conf=BY_TOPIC)
        for schema in (record("Key", number="int"), envelope)
    )
    world = new_world(**SETTINGS, schema_registry_url=registry.url)
    key = write_key({"number": 7}, context(TOPIC, MessageField.KEY))
    for op, body, team in (("c", "refund please", None), ("u", UNAVAILABLE, "billing")):
        event = {"before": None, "after": {"number": 7, "body": body, "team": team}, "op": op}
        world.send(TOPIC, write_event(event, context(TOPIC)), key=key)
    world.run()
    assert (len(world.predictions()), world.labels()) == (1, {"7": "billing"})
    assert world.standings()["7"].text == "refund please"


def test_a_filter_sees_the_row_and_the_event_and_all_else_is_skipped(new_world):
    world = new_world(**SETTINGS, message_filter="source.table == 'tickets' && subject != 'test'")
    row = {"id": 1, "subject": "Hi"}
    change(world, "c", row)
    change(world, "c", row | {"subject": "test"})
    change(world, "c", row, table="orders")
    change(world, "t", None)
    world.send(TOPIC, {"ts_ms": 1})
    world.run()
    assert (len(world.predictions()), world.reasons()) == (1, [])
    assert world.learner.metric("skipped_records_total") == 4


def test_without_the_envelope_the_dead_letter_names_it(new_world):
    world = new_world(messages_topic=TOPIC)
    change(world, "c", ROW)
    world.run()
    assert b"--envelope debezium" in world.dead_letters()[0].headers["streamnb.detail"]


def test_a_row_that_the_message_filter_leaves_out_teaches_nothing(new_world):
    world = new_world(**SETTINGS, message_filter="source.table == 'tickets'")
    change(world, "c", ROW)
    change(world, "u", ROW | {"team": "billing"})
    change(world, "u", {"id": 1, "team": "hr"}, table="users")
    world.run()
    assert world.labels() == {"1": "billing"}


@pytest.mark.parametrize("path", ["[subject, body]", "join(' ', [subject, body])"])
def test_a_placeholder_is_not_learnt_through_an_expression(new_world, path):
    world = new_world(**SETTINGS | {"text_field": (path,)})
    change(world, "c", ROW)
    change(world, "u", ROW | {"body": UNAVAILABLE, "team": "billing"})
    world.run()
    assert world.standings()["1"].text.split() == ["Hi", "refund", "please"]


OID = "596e275826f08b2730779e1f"


def mongo(world, op, document, key, **description):
    """The connector sends a document, its _id and its updated fields as texts of extended JSON."""
    event = {"op": op, "source": {"connector": "mongodb"}, "before": None}
    event["after"] = document and json.dumps({"_id": key} | document)
    event["updateDescription"] = description or None
    world.send(TOPIC, event, key=json.dumps({"id": json.dumps(key)}).encode())


@pytest.mark.parametrize(
    ("key", "named", "id_field"),
    [
        ({"$oid": OID}, OID, "id"),
        ({"$oid": OID}, OID, "_id"),
        ({"$oid": OID}, OID, "@key"),
        ({"$oid": OID}, OID, "@key.id"),
        ("T-1", "T-1", "id"),
        (1004, "1004", "id"),
        ({"$numberLong": "9007199254740993"}, "9007199254740993", "id"),
        ({"$binary": "A" * 22 + "==", "$type": "04"}, "00000000-0000-0000-0000-000000000000", "id"),
        ({"shop": "eu", "number": {"$numberLong": "7"}}, "eu/7", "id"),
    ],
    ids=str,
)
def test_a_mongodb_document_has_the_id_that_people_know_it_by(new_world, key, named, id_field):
    world = new_world(**SETTINGS, id_field=id_field, feature_field=("orders", "paid", "at"))
    numbers = {"orders": {"$numberLong": "3"}, "paid": [{"$numberDecimal": "9.50"}]}
    mongo(world, "c", {"body": "refund please", "at": {"$date": 1000}} | numbers, key)
    world.send(TOPIC, {"id": named, "label": "billing"})
    world.run()
    assert ([each["id"] for each in world.predictions()], world.reasons()) == ([named], [])
    assert world.standings()[named].attributes == {"orders": "3", "paid": "9.5", "at": "1000"}


@pytest.mark.parametrize("sends_whole_documents", [True, False])
def test_mongodbs_set_gives_a_label_and_unset_takes_it_back(new_world, sends_whole_documents):
    world, key = new_world(**SETTINGS | {"label_field": ("triage.team",)}), {"$oid": OID}
    document = {"subject": "Hi", "body": "refund please"}
    labelled = document | {"triage": {"team": "billing"}}

    def update(after, updated, removed=None):
        described = {"updatedFields": json.dumps(updated), "removedFields": removed}
        mongo(world, "u", after if sends_whole_documents else None, key, **described)
        world.run()
        return world.labels()

    mongo(world, "c", document, key)
    assert update(labelled, {"triage.team": "billing", "subject": "Hi"}) == {OID: "billing"}
    assert world.standings()[OID].text == "Hi\nrefund please"
    assert update(labelled | {"seen": True}, {"seen": True}) == {OID: "billing"}
    assert update(document, {}, ["triage"]) == {}
    assert (len(world.predictions()), world.reasons()) == (1, [])


def decimal_column(name, scale):
    kind = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
    return kind | {"field": name, "parameters": {"scale": str(scale)}}


@pytest.mark.parametrize("id_field", ["id", "@key"])
@pytest.mark.parametrize("has_fixed_scale", [True, False])
def test_decimals_are_numbers(new_world, has_fixed_scale, id_field):
    world = new_world(**SETTINGS, id_field=id_field, feature_field=("price",))
    columns = [decimal_column("id", 0), decimal_column("price", 2)]
    row = {"id": "A+k=", "price": "BOI=", "body": "refund please", "team": "billing"}
    if not has_fixed_scale:
        row |= {"id": {"scale": 0, "value": "A+k="}, "price": {"scale": 2, "value": "BOI="}}
    key, value = {"id": row["id"]}, {"op": "c", "after": row}
    if has_fixed_scale:
        key = {"schema": {"fields": columns[:1]}, "payload": key}
        value = {"schema": {"fields": [{"field": "after", "fields": columns}]}, "payload": value}
    world.send(TOPIC, value, key=json.dumps(key).encode())
    world.run()
    assert world.standings()["1001"].attributes == {"price": "12.5"}


def test_a_decimal_id_that_comes_with_no_schema_is_warned_of(new_world, caplog):
    world = new_world(**SETTINGS)
    change(world, "c", ROW | {"id": "A+k="})
    world.run()
    assert "decimal.handling.mode" in caplog.text


def test_a_broken_decimal_or_document_is_a_dead_letter(new_world):
    world = new_world(**SETTINGS)
    change(world, "c", ROW | {"id": {"scale": 0, "value": "?"}})
    change(world, "c", ROW | {"id": {"scale": -(10**9), "value": "AQ=="}})
    mongo(world, "c", {"body": "a", "orders": {"$numberLong": "many"}}, 1)
    world.run()
    assert world.reasons() == ["invalid_encoding"] * 3


def change_key(world, row, old, new):
    old, new = ({"number": number} for number in (old, new))
    deleted, created = (
        [(f"__debezium.{name}", json.dumps(key).encode())]
        for name, key in (("newkey", new), ("oldkey", old))
    )
    change(world, "d", None, old, key=old, headers=deleted)
    change(world, "c", row | new, key=new, headers=created)


@pytest.mark.parametrize("id_field", ["id", "number", "@key", "@key.number"])
def test_a_changed_primary_key_takes_its_label_with_it(new_world, id_field):
    world, row = new_world(**SETTINGS, id_field=id_field), {"body": "refund", "team": "billing"}
    change(world, "c", row | {"number": 1}, key={"number": 1})
    change_key(world, row, 1, 2)
    change(world, "u", row | {"number": 2, "seen": True}, key={"number": 2})
    world.run()
    assert (world.labels(), world.reasons()) == ({"2": "billing"}, [])


@pytest.mark.parametrize(
    ("settings", "body", "named"),
    [
        ({"id_field": "code"}, "refund", "T-1"),
        ({"feedback_topic": "labels"}, "refund", "1"),
        ({}, UNAVAILABLE, "1"),
    ],
    ids=["another id", "another topic", "no text"],
)
def test_a_label_that_cannot_move_with_its_key_stays_and_counts_once(
    new_world, settings, body, named
):
    world, row = new_world(**SETTINGS | settings), {"code": "T-1", "team": "billing"}
    change(world, "c", row | {"number": 1, "body": "refund"}, key={"number": 1})
    change_key(world, row | {"body": body}, 1, 2)
    world.run()
    assert (world.labels(), world.reasons()) == ({named: "billing"}, [])


@pytest.mark.parametrize("says", ["nothing", "schema", "__op", "header", "__deleted"])
def test_flattened_rows_are_predicted_and_their_labels_learnt(new_world, says, caplog):
    world = new_world(**SETTINGS)

    def send(op, row):
        row = row | {"__op": {"__op": op}, "__deleted": {"__deleted": "false"}}.get(says, {})
        value = {"schema": {"type": "struct"}, "payload": row} if says == "schema" else row
        headers = [("__op", op.encode())] if says == "header" else None
        world.send(TOPIC, value, key=b'{"id": 1}', headers=headers)
        world.run()

    send("c", ROW)
    send("u", ROW | {"team": "billing", "body": UNAVAILABLE})
    world.send(TOPIC, ROW | {"team": "other", "__deleted": "true"}, key=b'{"id": 1}')
    world.send(TOPIC, {"ts_ms": 1})
    world.run()
    assert (len(world.predictions()), world.labels()) == (1, {"1": "billing"})
    assert world.standings()["1"].text == "Hi\nrefund please"
    send("u", ROW)
    assert (world.labels(), world.reasons()) == ({}, [])
    assert ("add.fields=op" in caplog.text) == (says not in ("__op", "header"))


def test_feedback_with_its_own_text_is_not_taken_for_a_flattened_row(new_world):
    world = new_world(envelope="debezium", messages_topic=TOPIC, feedback_topic=TOPIC)
    world.send(TOPIC, {"id": "1", "text": "refund", "label": "billing", "source": "ann"}, key=b"1")
    world.run()
    assert (world.predictions(), world.standings()["1"].source) == ([], "ann")


@pytest.mark.parametrize("is_flattened", [True, False])
def test_a_new_row_in_a_table_of_labels_is_feedback(new_world, is_flattened):
    world, row = new_world(**SETTINGS | {"feedback_topic": "labels"}), {"id": 1, "team": "billing"}
    change(world, "c", ROW)
    world.send("labels", row | {"__op": "c"} if is_flattened else {"op": "c", "after": row})
    world.run()
    assert world.labels() == {"1": "billing"}
