"""`send`, `label` and `tail` on topics that have a schema, a filter or another kind of key."""

import json
from pathlib import Path

import pytest

from streamnb.engine.predicting.prediction import Prediction
from streamnb.service.io.codecs import open_codecs
from streamnb.service.settings import Settings
from tests.support.protobuf import Shop
from tests.support.registry import context, registry
from tests.support.tickets import SERIALIZERS, tickets

__all__ = ["registry"]

MESSAGES, FEEDBACK = "streamnb.messages", "streamnb.feedback"
FIELDS = {"text_field": ("body",), "label_field": ("team",), "feature_field": ("customer.plan",)}
ROWS = "id,body,team,customer.plan\n7,hello,billing,pro\n"


def configure(**settings):
    """For the commands. Returns the decoder of a service that has the same settings."""
    lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items()]
    Path("streamnb.toml").write_text("".join(lines))
    return open_codecs(Settings(**settings)).decoder


def register(registry, kind):
    ticket, _, verdict = SERIALIZERS[kind](registry, {})
    ticket(tickets(1)[0], context(MESSAGES))
    (ticket if kind == "protobuf" else verdict)(tickets(1)[0], context(FEEDBACK))


@pytest.mark.parametrize("kind", [*SERIALIZERS, "bare"])
def test_send_and_label_write_in_the_topics_schema(streamnb, records, registry, kind):
    if kind == "bare":
        types = {"protobuf_message": "Ticket", "protobuf_feedback_message": "Verdict"}
        decoder = configure(
            **FIELDS, protobuf_descriptor=Shop().write_descriptor(Path("d")), **types
        )
    else:
        register(registry, kind)
        decoder = configure(**FIELDS, schema_registry_url=registry.url)
    Path("f.csv").write_text(ROWS)
    for command in (["send", "f.csv"], ["label", "7", "other"]):
        result = streamnb(*command)
        assert result.status == 0, result.err
    [sent], [given] = records(MESSAGES), records(FEEDBACK)
    assert sent.value[:1] == given.value[:1] == (b"\x08" if kind == "bare" else b"\0")
    message, label = decoder.message(sent, 0), decoder.feedback(given, 0)
    assert (message.id, message.text, message.label) == ("7", "hello", "billing")
    assert message.attributes == {"customer.plan": "pro"}
    assert (label.id, label.label) == ("7", "other")


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        ("avro", ["seven", "a"], "cannot hold"),
        ("json", ["seven", "a"], "cannot hold"),
        ("protobuf", ["seven", "a"], "cannot hold"),
        ("avro", ["7", "a", "--source", "ann"], "--source-field"),
        ("avro", ["7", "a", "--label-field", "label"], "cannot hold"),
        ("avro", ["7", "a", "--envelope", "debezium", "--feedback-topic", MESSAGES], "row"),
    ],
)
def test_what_a_schema_cannot_hold_is_not_sent(streamnb, records, registry, kind, arguments, cause):
    register(registry, kind)
    configure(**FIELDS, schema_registry_url=registry.url)
    result = streamnb("label", *arguments)
    assert result.status == 1 and cause in result.err and result.err.count("\n") == 1
    assert records(FEEDBACK) == records(MESSAGES) == []


@pytest.mark.parametrize(
    "settings",
    [
        {"id_field": "@key", "key_format": "json"},
        {"id_field": "@key", "key_format": "long"},
        {"id_field": "@key.ticket.id"},
        {"id_field": "@header.id"},
        {"id_field": "@header.id", "message_format": "text"},
        {"message_filter": "type == 'opened'", "feedback_topic": MESSAGES},
        {"text_field": ("comments[].body",)},
        {"text_field": ("comments.0.body",), "author_field": "type", "vector_field": "v"},
    ],
    ids=str,
)
def test_a_service_with_the_same_settings_reads_what_was_sent(streamnb, records, settings):
    decoder, html = configure(**settings, text_format="html"), "<p>a &lt;b&gt;</p>"
    row = {"id": 7, "type": "opened", "text": html, "comments": [{"body": html}], "label": "x"}
    Path("f.jsonl").write_text(json.dumps(row | {"v": [-1, 0.5]}))
    result = streamnb("send", "f.jsonl", "--feedback-delay", 0)
    assert result.status == 0, result.err
    sent, given = records(MESSAGES) + records(FEEDBACK)
    message, label = decoder.message(sent, 0), decoder.feedback(given, 0)
    assert (message.id, message.text, label.id, label.label) == ("7", "a <b>", "7", "x")
    if "vector_field" in settings:
        assert (message.author, message.vector) == ("opened", bytes([129, 64]))


def test_send_leaves_debeziums_topic_alone(streamnb, records):
    Path("f.csv").write_text("text\nhello\n")
    result = streamnb("send", "f.csv", "--envelope", "debezium")
    assert result.status == 1 and "insert a row" in result.err and records(MESSAGES) == []


def test_tail_reads_avro_or_names_the_setting(streamnb, cluster, registry):
    codecs = open_codecs(Settings(schema_registry_url=registry.url, prediction_format="avro"))
    value = codecs.encode_prediction(Prediction("m1", "a", 0.5, {"a": 0.5}, 1, False))
    transport = cluster.connect()
    publisher = transport.publisher()
    for topic in ("streamnb.predictions", "streamnb.dead-letters"):
        transport.create(topic, 1, {})
        publisher.send(topic, None, value)
    publisher.flush()
    refused = streamnb("tail", "--no-follow")
    assert refused.status == 1 and "--schema-registry-url" in refused.err
    tail = ["tail", "--no-follow", "--schema-registry-url", registry.url]
    assert streamnb(*tail).out == "m1  a  50.0%\n"
    assert json.loads(streamnb(*tail, "--json").out)["probabilities"] == {"a": 0.5}
    assert '{"id":"m1"' in streamnb(*tail, "--dead-letters").out


def test_without_the_extra_the_error_names_it(streamnb, monkeypatch):
    monkeypatch.setattr("streamnb.service.schemas.find_spec", lambda name: None)
    assert "'.[registry]'" in streamnb("tail", "--schema-registry-url", "http://127.0.0.1").err


def test_an_attribute_that_the_schema_has_no_place_for_is_not_dropped(streamnb, registry):
    register(registry, "protobuf")
    configure(**FIELDS | {"feature_field": ("region",)}, schema_registry_url=registry.url)
    Path("f.csv").write_text("id,body,team,region\n7,hello,billing,eu\n")
    result = streamnb("send", "f.csv")
    assert result.status == 1 and "--feature-field" in result.err
