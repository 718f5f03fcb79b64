"""Topics as companies have them: other paths, keys, headers, filters and text formats."""

import json
from pathlib import Path

import msgspec
import pytest

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.format import AS_FEEDBACK, RecordFormat
from streamnb.engine.records.values import MAX_JSON_VALUES
from streamnb.errors import StreamnbError
from streamnb.model.vectors import quantise
from streamnb.service.settings import Settings
from streamnb.wire import Record

SHARED = {"messages_topic": "events", "feedback_topic": "events"}


def record(value, key=None, headers=None):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return Record("t", 0, 0, 0, key, data, headers)


def message(value, key=None, headers=None, **form):
    return Decoder(RecordFormat(**form)).message(record(value, key, headers), 0)


def test_feedback_with_another_programs_source_is_learnt(new_world):
    world = new_world(id_field="after.id", label_field=("after.team",))
    world.send(world.topics.messages, {"after": {"id": 1}, "text": "refund"})
    value = {"after": {"id": 1, "team": "billing"}, "source": {"table": "tickets"}}
    world.send(world.topics.feedback, value)
    world.run()
    assert (world.labels(), world.reasons()) == ({"1": "billing"}, [])


@pytest.mark.parametrize(
    ("path", "text"), [("comments.0.body", "Hi\none"), ("comments[].body", "Hi\none\ntwo")]
)
def test_text_inside_a_list_is_read(path, text):
    value = {"subject": "Hi", "comments": [{"body": "one"}, {"body": None}, {"body": "two"}]}
    assert message(value, text_fields=("subject", path)).text == text


def test_lists_and_half_an_emoji_are_predicted_and_learnt(world):
    value = {"id": "a", "text": "cut \ud83d", "label": ["billing"]}
    value["features"] = {"tags": ["vip", "eu", 7], "one": ["x"], "none": []}
    world.send(world.topics.messages, json.dumps(value).encode())
    world.run()
    standing = world.standings()["a"]
    assert (standing.label, standing.text) == ("billing", "cut \ufffd")
    assert standing.attributes == {"tags": ["vip", "eu", "7"], "one": "x"}


@pytest.mark.parametrize(
    ("settings", "classes"),
    [({}, {"spam": 3}), ({"fold_label_case": False}, {"spam": 2, "Spam": 1})],
)
def test_spellings_of_a_label_are_one_class(new_world, settings, classes):
    world = new_world(**settings)
    for number, label in enumerate(["spam", " spam ", "Spam", "1.0", 1]):
        world.feedback(f"m{number}", label, text="some text")
    world.run()
    assert world.learner.examples == classes | {"1.0": 2}


def test_classes_that_exist_stay_apart_when_letter_case_is_folded(new_world):
    world = new_world(fold_label_case=False)
    for label in ("spam", "Spam"):
        world.feedback(label, label, text="some text")
    world.run()
    world.learner.stop()
    world.start(fold_label_case=True)
    world.feedback("again", "Spam", text="some text")
    world.run(15)
    assert world.learner.examples == {"spam": 1, "Spam": 2}


@pytest.mark.parametrize("is_shared", [False, True], ids=["own topic", "shared topic"])
def test_null_under_a_field_of_the_users_own_is_no_label(new_world, is_shared):
    shared = {"feedback_topic": "streamnb.messages", "message_filter": "text"} if is_shared else {}
    world = new_world(id_field="ticket", label_field=("team",), **shared)
    world.send(world.topics.messages, {"ticket": "7", "text": "refund me"})
    world.send(world.topics.feedback, {"ticket": "7", "team": "billing"})
    world.send(world.topics.feedback, {"ticket": "7", "team": None, "priority": "high"})
    world.run()
    assert world.labels() == {"7": "billing"} and world.reasons() == []
    assert world.learner.metric("skipped_records_total") == 1

    world.send(world.topics.feedback, {"id": "7", "label": None})
    world.run()
    assert world.labels() == {}


@pytest.mark.parametrize(
    ("key", "key_format", "name"),
    [(b'"m7"', "json", "m7"), ((7).to_bytes(8), "long", "7"), (b'{"id": 7}', "json", "7")],
)
def test_a_key_joins_under_its_format_and_without_it_a_warning_names_that(
    new_world, caplog, key, key_format, name
):
    for chosen in (key_format, "string"):
        world = new_world(id_field="@key", key_format=chosen)
        world.send(world.topics.messages, {"text": "hello"}, key=key)
        world.feedback(name, "a")
        world.run()
        assert world.labels() == ({} if chosen == "string" else {name: "a"})
        assert caplog.text.count(f"--key-format {key_format}") == (chosen == "string")


def test_a_long_key_that_is_not_text_names_its_format(new_world):
    world = new_world(id_field="@key")
    world.send(world.topics.messages, {"text": "hello"}, key=(200).to_bytes(8))
    world.run()
    assert b"--key-format long" in world.dead_letters()[0].headers["streamnb.detail"]


def test_every_field_may_be_in_the_key_or_a_header():
    found = message(
        {"text": "a", "embedding": [0.6, 0.8]},
        b'{"schema": {}, "payload": {"ticket": {"id": 7}, "user": "ann"}}',
        [("x.team", b"billing"), ("plan", b"old"), ("plan", b"pro"), ("by", b"bot"), ("no", None)],
        id_field="@key.ticket.id",
        label_field=("@header.x.team",),
        feature_fields=("@header.plan", "@header.no"),
        author_field="@key.user",
        source_field="@header.by",
        vector_field="embedding",
    )
    assert (found.id, found.label, found.author, found.source) == ("7", "billing", "ann", "bot")
    assert (found.attributes, found.vector) == ({"@header.plan": "pro"}, quantise([3, 4]))


@pytest.mark.parametrize("id_field", ["@key", "@key.id", "@header.id"])
def test_standard_feedback_works_wherever_the_id_is(id_field):
    decoder = Decoder(RecordFormat(id_field=id_field, key_format="long"))
    assert decoder.feedback(record({"id": "7", "label": "a"}, key=b"7"), 0).id == "7"


def test_a_prediction_does_not_claim_its_messages_schema():
    headers = [("trace", b"1"), ("__value_schema_id", b"\1"), ("__key_schema_id", b"\1")]
    assert message({"id": "a", "text": "a"}, headers=headers).headers == [headers[0], headers[2]]


def test_an_email_may_be_a_whole_value_in_its_own_character_set():
    mail = (
        b"From: a@b.example\nSubject: Hi\nContent-Type: text/html; charset=latin1\n\n<b>caf\xe9</b>"
    )
    found = message(mail, message_format="text", text_format="email")
    assert (found.text, found.attributes) == ("Hi\ncafé", {"sender_domain": "b.example"})


def test_the_limit_on_text_applies_to_what_is_read_of_it():
    value = {"text": f"<img src='{'x' * 500}'>hello"}
    assert message(value, text_format="html", max_text_bytes=10).text == "hello"


def test_filters_skip_and_count(new_world):
    world = new_world(message_filter="lang == 'en'", feedback_filter="source != 'bot'")
    for name, lang in (("a", "en"), ("b", "fr"), ("c", None)):
        world.send(world.topics.messages, {"id": name, "text": "hello", "lang": lang})
    world.feedback("a", "person's")
    world.feedback("a", "bot's", source="bot")
    world.run()
    assert [each["id"] for each in world.predictions()] == ["a"]
    assert (world.labels(), world.reasons()) == ({"a": "person's"}, [])
    assert world.learner.metric("skipped_records_total") == 3


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("filters", ["message", "feedback", "both"])
def test_one_topic_may_be_both_inputs(new_world, workers, filters):
    chosen = {"message_filter": "type == 'opened'", "feedback_filter": "@header.type == 'moved'"}
    chosen = {name: text for name, text in chosen.items() if filters in (name[:-7], "both")}
    world = new_world(workers, partitions=2, label_field=("team",), **SHARED, **chosen)
    for name, partition in (("a", 0), ("b", 1)):
        world.send("events", {"type": "opened", "id": name, "text": "hi"}, partition=partition)
    world.send("events", {"id": "a", "team": "billing"}, headers=[("type", b"moved")])
    world.send("events", {"id": "b", "label": "by hand"}, headers=AS_FEEDBACK)
    world.send("events", b"junk")
    world.send("events", {"type": "viewed", "id": "a"})
    world.run()
    assert sorted(each["id"] for each in world.predictions()) == ["a", "b"]
    assert world.labels() == {"a": "billing", "b": "by hand"}
    takes_the_rest = filters == "feedback"
    assert world.reasons() == ["invalid_json", *["missing_text"] * takes_the_rest]
    assert sum(each.metric("skipped_records_total") for each in world.running) == 1 - takes_the_rest


def test_a_record_that_both_inputs_take_and_cannot_use_is_dead_lettered_once(new_world):
    world = new_world(message_filter="text", feedback_filter="label", **SHARED)
    world.send("events", {"id": {}, "text": "a", "label": "a"})
    world.send("events", {"id": {}, "label": "a"})
    world.run()
    letters = sorted((each.reason, each.source[2]) for each in world.dead_letters())
    assert letters == [("invalid_id", 0), ("invalid_id", 1)]


def test_a_named_field_that_matches_nothing_is_logged_once(new_world, caplog):
    world = new_world(text_field=("text", "comments[.body"), feature_field=("plan", "rare"))
    for number in range(50):
        rare = {"rare": None} if number == 5 else {}
        world.send(world.topics.messages, {"text": "hello"} | rare)
    world.run()
    lines = [line for line in caplog.messages if "matched nothing" in line]
    assert [line.split(" has")[0] for line in lines] == [
        "--text-field comments[.body",
        "--feature-field plan",
    ]
    assert "not JMESPath" in lines[0]


def test_a_filter_that_passes_nothing_is_logged():
    decoder = Decoder(RecordFormat(message_filter='type == "opened"'))
    for _ in range(500):
        decoder.message(record({"type": "opened"}), 0)
    [line] = decoder.take_warnings()
    assert line.startswith("--message-filter has passed none")


@pytest.mark.parametrize(
    ("chosen", "named"),
    [
        ({"schema_registry_username": "ann"}, "--schema-registry-url"),
        ({"schema_registry_url": "registry:8081"}, "http://"),
        ({"schema_registry_url": "http://ann:secret@r"}, "--schema-registry-password"),
        ({"schema_registry_url": "http://r", "schema_registry_ca_file": "f"}, "https://"),
        ({"prediction_format": "avro"}, "--schema-registry-url"),
        ({"protobuf_message": "Ticket"}, "--protobuf-descriptor"),
        ({"protobuf_descriptor": "f"}, "--protobuf-message"),
        ({"envelope": "debezium", "message_format": "text"}, "--envelope"),
        ({"feedback_filter": "a >"}, "--feedback-filter"),
        (SHARED, "events"),
    ],
)
def test_a_setting_that_could_do_nothing_is_refused(chosen, named):
    with pytest.raises(StreamnbError, match=named) as refusal:
        Settings(**chosen)
    assert "secret" not in str(refusal.value)


def case(name):
    return (Path(__file__).parents[1] / "cases" / name).read_bytes().splitlines()


def test_the_class_that_is_set_in_an_object_is_the_label():
    decoder = Decoder(RecordFormat(label_field="cats"))
    values = [record(line) for line in case("label-object.jsonl")[:3]]
    values.append(record({"text": "a", "cats": {"ham": False, "spam": True, "other": None}}))
    for read in (decoder.message, decoder.feedback):
        assert [read(each, 0).label for each in values] == ["billing", "bug", "shipping", "spam"]
    assert message({"text": "a", "cats": {"a": 0, "b": 0}}, label_field="cats").label is None


@pytest.mark.parametrize(
    ("label", "detail"),
    [
        ({"a": 1, "b": 1}, "cats sets 2 classes"),
        ({"a": 0.6, "b": 0.4}, "cats is an object"),
        ({"id": 1}, "cats is an object"),
        ([{"id": "7", "name": "billing"}], "--label-field cats.0.name"),
    ],
)
def test_an_object_that_sets_no_one_class_is_refused_by_its_fields_name(label, detail):
    with pytest.raises(UnusableError, match=f"invalid_label: .*{detail}"):
        message({"text": "a", "cats": label}, label_field="cats")


def test_jiras_rich_text_is_read():
    texts = [
        message(line, text_fields=("fields.description",)).text
        for line in case("rich-text-tree.jsonl")[:2]
    ]
    assert texts == ["Please refund my last invoice", "The app crashes on start"]


def node(kind, *content, key="content"):
    return {"type": kind, key: list(content)}


def leaf(text):
    return {"type": "text", "text": text}


def contentful(*values):
    content = [{"nodeType": "text", "value": value, "marks": []} for value in values]
    return {"nodeType": "paragraph", "content": content}


TREES = {
    "Jira": node(
        "doc",
        node(
            "paragraph",
            leaf("Re"),
            leaf("fund ") | {"marks": [{"type": "strong"}]},
            {"type": "mention", "attrs": {"id": "7", "text": "me"}},
            {"type": "hardBreak"},
            leaf("now"),
        ),
        node("mediaSingle", {"type": "media", "attrs": {"id": "8", "type": "file"}}),
    ),
    "Slate": [
        {"children": [{"text": "Re"}, {"text": "fund me", "bold": True}]},
        {"children": [{"text": "now"}]},
    ],
    "Lexical": {
        "root": node(
            "root",
            node("paragraph", leaf("Refund "), node("link", leaf("me"), key="children")),
            node("paragraph", leaf("now"), key="children"),
            key="children",
        )
    },
    "Contentful": {
        "nodeType": "document",
        "content": [contentful("Re", "fund me"), contentful("now")],
    },
    "Quill": {"ops": [{"insert": "Re"}, {"insert": "fund me\nnow"}, {"insert": {"image": "x"}}]},
    "Draft.js": {"blocks": [{"text": x, "inlineStyleRanges": []} for x in ("Refund me", "now")]},
    "Editor.js": {"blocks": [{"type": "p", "data": {"text": x}} for x in ("Refund me", "now")]},
    "Slack": [
        {"type": "section", "text": {"type": "mrkdwn", "text": "Refund me"}},
        node("rich_text", node("rich_text_section", leaf("now"), key="elements"), key="elements"),
    ],
}


@pytest.mark.parametrize("editor", TREES)
def test_other_editors_trees_are_read(editor):
    decoder, value = Decoder(RecordFormat()), record({"text": TREES[editor], "label": "a"})
    assert decoder.message(value, 0).text == decoder.feedback(value, 0).text == "Refund me\nnow"


@pytest.mark.parametrize("body", [{"en": "hello"}, {"content": [{"body": "hello"}]}, {"ops": [7]}])
def test_an_object_that_is_no_tree_is_refused_by_its_fields_name(body):
    with pytest.raises(UnusableError, match="invalid_text: body is not"):
        message({"body": body}, text_fields=("body",))


def test_nan_as_python_writes_it_is_null():
    features = {"a": float("nan"), "b": -float("inf"), "c": 'say "NaN", NaN'}
    found = message({"text": "NaN \\", "label": float("nan"), "features": features})
    assert (found.text, found.label, found.attributes) == ("NaN \\", None, {"c": features["c"]})


@pytest.mark.parametrize("item", ["", {}, 0, [], [","]])
def test_a_record_of_too_many_values_is_refused_before_it_is_parsed(new_world, item):
    world = new_world(topics={"messages": (1, {"max.message.bytes": "9000000"})})
    for count in (MAX_JSON_VALUES // 4, MAX_JSON_VALUES + 1):
        fields = {"text": "hello", "note": '\\",[{' * 50_000, "other": [item] * count}
        world.send(world.topics.messages, msgspec.json.encode(fields))
    world.run()
    assert len(world.predictions()) == 1 and world.reasons() == ["record_too_large"]
