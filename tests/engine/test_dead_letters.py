"""An unusable record becomes one dead letter, and the stream goes on."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamnb.engine.records.dead_letters import Reason
from streamnb.engine.records.examples import Example

LARGE = (1, {"max.message.bytes": str(16 * 1024 * 1024)})
BROKER_LIMIT = 1_048_588


def nested(depth):
    """The record's own object is the first level."""
    return b'{"text": "a", "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


BAD = [
    ("messages", b'{"text": "\xff"}', "invalid_utf8"),
    ("messages", b'{"text": "a", "ignored": "\xff"}', "invalid_utf8"),
    ("messages", '{"text": "a"}'.encode("utf-16"), "invalid_utf8"),
    ("messages", b'{"text": ', "invalid_json"),
    ("messages", b"", "invalid_json"),
    ("messages", b"\0\0\0\0\7\4hi", "unknown_schema"),
    ("messages", b'{"text": "a", "id": ' + b"9" * 10_000 + b"}", "invalid_json"),
    ("messages", b"[]", "not_an_object"),
    ("messages", b"null", "not_an_object"),
    ("messages", nested(101), "too_deep"),
    ("messages", nested(100_000), "too_deep"),
    ("messages", {"text": "a", "padding": "x" * 8 * 1024 * 1024}, "record_too_large"),
    ("messages", {"id": "a"}, "missing_text"),
    ("messages", {"text": None, "features": {}}, "missing_text"),
    ("messages", {"text": 7}, "invalid_text"),
    ("messages", {"text": ["a", 7]}, "invalid_text"),
    ("messages", {"text": "a", "vector": [0, 0]}, "invalid_vector"),
    ("messages", {"text": "a", "vector": [1, "2"]}, "invalid_vector"),
    ("messages", {"text": "a", "author": {}}, "invalid_author"),
    ("messages", {"text": "a", "tenant": {}}, "invalid_tenant"),
    ("feedback", {"id": "before", "outputs": {"priority": "low"}}, "unknown_output"),
    ("messages", {"text": "a" * 262_145}, "text_too_large"),
    ("messages", {"features": ["a"]}, "invalid_features"),
    ("messages", {"features": {"a": [{}]}}, "invalid_features"),
    ("messages", {"features": {"a": "b" * 16_384}}, "invalid_features"),
    ("messages", {"text": "a", "id": {}}, "invalid_id"),
    ("messages", {"text": "a", "id": "i" * 513}, "invalid_id"),
    ("messages", {"text": "a", "label": ["x", "y"]}, "invalid_label"),
    ("messages", {"text": "a", "label": "l" * 257}, "invalid_label"),
    ("feedback", b"ham", "invalid_json"),
    ("feedback", {"label": "ham"}, "missing_id"),
    ("feedback", {"id": "before"}, "missing_label"),
    ("feedback", {"id": "before", "label": ""}, "invalid_label"),
    ("feedback", {"id": "before", "label": "ham", "source": "s" * 257}, "invalid_source"),
]


@pytest.mark.parametrize(("topic", "value", "reason"), BAD, ids=[case[2] for case in BAD])
def test_each_fault_has_its_reason(new_world, topic, value, reason):
    named = {f"{name}_field": name for name in ("vector", "author", "tenant") if name in reason}
    world = new_world(topics={"messages": LARGE, "dead_letters": LARGE}, **named)
    world.message("before")
    source = world.send(getattr(world.topics, topic), value, key=b"key")
    world.message("after")
    world.run()
    assert [prediction["id"] for prediction in world.predictions()] == ["before", "after"]
    [letter] = world.dead_letters()
    original = world.records(source[0])[source[2]].value
    assert letter[:4] == (reason, source, b"key", original)
    assert letter.headers["streamnb.detail"]
    assert "streamnb.truncated" not in letter.headers
    assert world.learner.counted("dead_letters_total", "reason") == {reason: 1}
    assert world.learner.outcomes == ({"invalid": 1} if topic == "feedback" else {})


def test_records_just_within_each_limit_are_used(world):
    world.send(world.topics.messages, nested(100))
    world.send(world.topics.messages, {"text": "[{" * 200, "features": {"a": "b" * 16_383}})
    world.message("键" * 512, "a", "类" * 256)
    world.feedback("键" * 512, "别" * 256, source="源" * 256)
    world.run()
    assert (len(world.predictions()), world.reasons()) == (3, [])
    assert world.labels() == {"键" * 512: "别" * 256}


@pytest.mark.parametrize("workers", [1, 2])
def test_bad_records_and_a_tombstone_between_two_good_messages(new_world, workers):
    world = new_world(workers, partitions=workers)
    for partition in range(workers):
        for value in ({"text": "a"}, b"\xff", b"{", b"[]", {"id": "x"}, None, {"text": "b"}):
            world.send(world.topics.messages, value, partition=partition)
    world.run()
    assert len(world.predictions()) == 2 * workers
    reasons = ["invalid_utf8", "invalid_json", "not_an_object", "missing_text"]
    assert world.reasons() == reasons * workers
    assert [worker.metric("tombstones_total") for worker in world.running] == [1] * workers


def test_a_tombstone_in_feedback_takes_nothing_back(world):
    world.message("a", label="ham")
    world.send(world.topics.feedback, None, key=b"a")
    world.run()
    assert (world.labels(), world.reasons()) == ({"a": "ham"}, [])
    assert world.learner.metric("tombstones_total") == 1


def test_a_dead_letter_keeps_its_headers_and_sent_again_has_one_reason(world):
    world.send(world.topics.messages, b"[]", headers=[("trace", b"1")])
    world.run()
    [first] = world.records(world.topics.dead_letters)
    world.send(world.topics.messages, b"{", headers=first.headers)
    world.run()
    headers = world.records(world.topics.dead_letters)[1].headers
    assert len(headers) == len(dict(headers))
    expected = {"trace": b"1", "streamnb.reason": b"invalid_json", "streamnb.offset": b"1"}
    assert dict(headers).items() >= expected.items()


@pytest.mark.parametrize("bulk", ["value", "key", "headers"])
def test_a_record_just_under_the_brokers_limit_is_cut_to_fit_and_marked(world, bulk):
    big = b"x" * (BROKER_LIMIT - 100)
    parts = {"value": b"{", "key": b"k", "headers": None}
    parts[bulk] = [("h", big)] if bulk == "headers" else big
    world.send(world.topics.messages, **parts)
    world.message("after")
    world.run()
    [letter] = world.dead_letters()
    assert letter.headers["streamnb.truncated"] == b"true"
    assert letter.key and parts["key"].startswith(letter.key)
    assert letter.value and parts["value"].startswith(letter.value)
    assert len(world.predictions()) == 1


def test_dead_letters_fit_a_topic_with_a_small_limit(new_world):
    world = new_world(topics={"dead_letters": (1, {"max.message.bytes": "5000"})})
    for size in (3_000, 6_000):
        world.send(world.topics.messages, b"x" * size)
    world.run()
    whole, cut = world.dead_letters()
    assert (len(whole.value), "streamnb.truncated" in whole.headers) == (3_000, False)
    assert 3_000 < len(cut.value) < 5_000
    assert "streamnb.truncated" in cut.headers


@pytest.mark.parametrize("bulk", ["key", "headers"])
def test_a_message_whose_prediction_would_not_fit_is_dead_lettered(world, bulk):
    big = b"x" * (BROKER_LIMIT - 100)
    world.send(
        world.topics.messages, {"text": ""}, **{bulk: big if bulk == "key" else [("h", big)]}
    )
    world.message("after")
    world.run()
    assert world.reasons() == ["record_too_large"]
    assert [prediction["id"] for prediction in world.predictions()] == ["after"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_label_past_the_cap_on_classes_is_dead_lettered_however_it_comes(new_world, workers):
    world = new_world(workers, partitions=2, max_classes=2)
    world.train([Example("a", "a", None, "a"), Example("b", "b", None, "b")])
    carried = [world.message(f"m{p}", "text", "third", partition=p) for p in (0, 1)]
    given = world.feedback("a", "third")
    world.run()
    assert {(each.reason, each.source) for each in world.dead_letters()} == {
        ("too_many_classes", source) for source in (*carried, given)
    }
    assert len(world.predictions()) == 2
    assert world.train([Example("t", "t", None, "third")]).refused == 1
    assert json.loads(world.dead_letters()[-1].value)["id"] == "t"
    world.feedback("m0", "a")
    world.feedback("m1", "b")
    world.run()
    assert world.labels() == {"a": "a", "b": "b", "m0": "a", "m1": "b"}
    assert world.learner.outcomes == {"refused": 1, "learned": 2}


def test_a_class_whose_last_example_is_taken_back_makes_room(new_world):
    world = new_world(max_classes=2)
    world.message("a", label="a")
    world.message("b", label="typo")
    world.feedback("b", None)
    world.feedback("b", "b")
    world.run()
    assert world.learner.examples == {"a": 1, "b": 1}


_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)
_fields = st.dictionaries(st.sampled_from(["id", "text", "label", "features", "source"]), _json)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(value=_fields | st.binary(max_size=8))
def test_whatever_is_sent_a_message_is_predicted_or_dead_lettered(world, value):
    def handled():
        letters = [letter for letter in world.dead_letters() if "messages" in letter.source[0]]
        return len(world.predictions()) + len(letters)

    before = handled()
    world.send(world.topics.messages, value)
    world.send(world.topics.feedback, value)
    world.run(1)
    assert handled() == before + 1
    assert world.learner.metric("recoveries_total") == 0


def listed_under(heading):
    page = Path(__file__).parents[2].joinpath("docs/records.md").read_text(encoding="utf-8")
    table = page.split(f"\n| {heading} |")[1].split("\n\n")[0]
    return sorted(re.findall(r"^\| `([\w.]+)` \|", table, re.MULTILINE))


def test_the_manual_lists_every_reason_outcome_field_and_header(new_world):
    world = new_world(explain=1)
    world.message("a")
    world.send(world.topics.messages, b"x" * (BROKER_LIMIT - 100))
    world.run()
    assert listed_under("reason") == sorted(get_args(Reason))
    assert listed_under("outcome") == sorted(world.learner.by_label("feedback_total", "outcome"))
    assert listed_under("prediction field") == sorted(
        [*world.predictions()[0], "audit", "unfamiliar", "tenant", "outputs", "fields", "revised"]
    )
    assert listed_under("header") == sorted(world.dead_letters()[0].headers)


def test_every_reason_has_a_case():
    elsewhere = {"too_many_classes", "unknown_class", "feedback_expired", "erased"}
    elsewhere |= {"invalid_encoding"}  # it needs a schema
    elsewhere |= {"other_tenant", "too_many_tenants", "too_many_tags"}
    assert {reason for _, _, reason in BAD} | elsewhere == set(get_args(Reason))


def test_a_lowered_limit_on_the_dead_letter_topic_is_followed(world):
    world.cluster._state.topics[world.topics.dead_letters].config["max.message.bytes"] = "20000"
    world.run(65)
    world.send(world.topics.messages, b"x" * 50_000)
    world.run()
    [letter] = world.dead_letters()
    assert letter.headers["streamnb.truncated"] == b"true"
