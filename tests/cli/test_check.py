import json
import time

import pytest

from tests.support.registry import context, registry
from tests.support.tickets import SERIALIZERS, tickets

__all__ = ["registry"]

MESSAGES, FEEDBACK = "streamnb.messages", "streamnb.feedback"
NUMBERS = range(1, 31)
TEXT = "please refund my last invoice"


def publish(cluster, topic, values, keys=None, **options):
    transport = cluster.connect()
    transport.create(topic, 1, {})
    publisher = transport.publisher()
    for at, value in enumerate(values):
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        publisher.send(topic, keys and keys[at], data, **options)
    publisher.flush()


def check(streamnb, *flags):
    result = streamnb("check", "--json", *flags)
    report = json.loads(result.out)
    assert result.status == (0 if report["ok"] else 1)
    return report | {"said": "\n".join(each["message"] for each in report["findings"])}


def standard_labels():
    return [{"id": str(number), "label": "ab"[number % 2]} for number in NUMBERS]


def test_it_shows_what_would_be_read_and_changes_nothing(streamnb, cluster):
    messages = [{"id": number, "text": "hi \x1b[2J"} for number in NUMBERS]
    publish(cluster, MESSAGES, [*messages, b"junk"])
    publish(cluster, FEEDBACK, [*standard_labels()[:5], {"id": "old", "label": "a"}])
    result = streamnb("check")
    assert result.status == 0
    assert "31 records of streamnb.messages, 30 would be used, 0 skipped and 1 dead" in result.out
    assert "5 of 6 join" in result.out and r"hi \x1b[2J" in result.out
    assert "Note: 1 of the last 31 records" in result.out and "Try" not in result.out
    transport = cluster.connect()
    assert transport.describe("streamnb.lessons") is None
    assert not transport.members("streamnb") and not transport.committed("streamnb", MESSAGES, [0])


def test_an_empty_cluster_is_fit(streamnb):
    result = streamnb("check")
    assert result.status == 0 and "no message to try" in result.out


def debezium(number, op, team):
    row = {"id": number, "subject": "Hi", "body": TEXT, "status": "open", "team": team}
    return {"before": None, "after": row, "op": op, "source": {"table": "tickets"}}


CASES = {
    "other names": (
        [{"ticket": {"id": n}, "at": f"2026-01-{n}", "body": TEXT} for n in NUMBERS],
        [{"ticket": {"id": n}, "by": "ann", "team": "ab"[n % 2]} for n in NUMBERS],
        None,
        "--text-field body --id-field ticket.id --label-field team",
    ),
    "a list": (
        [{"id": n, "comments": [{"by": "ann", "body": "请帮我退款"}]} for n in NUMBERS],
        [],
        None,
        "--text-field comments[].body",
    ),
    "rich text": (
        [{"id": n, "body": {"content": [{"type": "text", "text": TEXT}]}} for n in NUMBERS],
        [],
        None,
        "--text-field body",
    ),
    "a key in quotes": (
        [{"text": TEXT}] * 30,
        standard_labels(),
        [f'"{n}"'.encode() for n in NUMBERS],
        "--id-field @key --key-format json",
    ),
    "plain text with a long key": (
        [TEXT.encode()] * 30,
        standard_labels(),
        [n.to_bytes(8) for n in NUMBERS],
        "--message-format text --id-field @key --key-format long",
    ),
    "html": (
        [{"id": n, "page": f"<p>{TEXT}</p>"} for n in NUMBERS],
        [],
        None,
        "--text-field page --text-format html",
    ),
    "debezium": (
        [debezium(n, "c", None) for n in NUMBERS] + [debezium(1, "u", "billing")],
        [],
        None,
        f"--envelope debezium --feedback-topic {MESSAGES} --text-field body --label-field team",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_settings_that_it_suggests_work(streamnb, cluster, case):
    messages, feedback, keys, expected = CASES[case]
    publish(cluster, MESSAGES, messages, keys)
    publish(cluster, FEEDBACK, feedback)
    report = check(streamnb)
    assert (report["ok"], " ".join(report["suggested"])) == (False, expected)
    report = check(streamnb, *report["suggested"])
    assert (report["ok"], report["suggested"], report["unmatched"]) == (True, [], [])
    assert (report["messages"]["used"], report["messages"]["dead_letters"]) == (30, {})
    assert report["labels_joined"] == report["feedback"]["used"] >= len(feedback)


def test_a_setting_that_matches_nothing_is_named_with_the_one_meant(streamnb, cluster):
    publish(cluster, MESSAGES, [{"id": 1, "subject": "Hi", "body": TEXT}])
    report = check(streamnb, "--text-field", "subject", "--text-field", "bodyy")
    assert report["unmatched"] == [{"setting": "--text-field", "path": "bodyy"}]
    assert report["suggested"] == ["--text-field", "subject", "--text-field", "body"]


def test_a_key_that_needs_its_format_is_a_problem(streamnb, cluster):
    publish(cluster, MESSAGES, [{"text": TEXT}], [b'"1"'])
    publish(cluster, FEEDBACK, standard_labels()[:1])
    report = check(streamnb, "--id-field", "@key")
    assert (report["ok"], report["suggested"]) == (False, ["--key-format", "json"])


def test_a_filter_that_passes_nothing_is_a_problem(streamnb, cluster):
    publish(cluster, MESSAGES, [{"type": "opened", "text": TEXT}])
    assert check(streamnb, "--message-filter", "type == 'opened'")["ok"]
    report = check(streamnb, "--message-filter", 'type == "opened"')
    assert not report["ok"] and "--message-filter" in report["said"]


def test_another_name_in_the_predictions_is_a_note(streamnb, cluster):
    publish(cluster, MESSAGES, [{"id": x, "text": TEXT, "label": x} for x in ("spam", "Spam")])
    models = [{"model": "streamnb"}, {"model": "other"}]
    publish(cluster, "streamnb.predictions", models, timestamp=round(time.time() * 1000))
    report = check(streamnb)
    assert (report["ok"], report["suggested"]) == (True, [])
    assert report["said"].count("also writes") == 1 and "'other'" in report["said"]


def test_a_topic_that_may_not_be_read_is_one_problem(streamnb, cluster):
    publish(cluster, MESSAGES, [{"text": TEXT}])
    cluster.deny("read", MESSAGES)
    report = check(streamnb)
    assert [MESSAGES in each["message"] for each in report["findings"] if each["fatal"]] == [True]


def test_a_registry_is_asked_for_and_only_read(streamnb, cluster, registry):
    serialize = SERIALIZERS["avro"](registry, {})[0]
    publish(cluster, MESSAGES, [serialize(row, context(MESSAGES)) for row in tickets(3)])
    report = check(streamnb)
    assert (report["ok"], report["suggested"][0]) == (False, "--schema-registry-url")
    flags = ["--schema-registry-url", registry.url, "--prediction-format", "avro"]
    registry.requests.clear()
    assert check(streamnb, *flags, "--text-field", "body")["messages"]["used"] == 3
    assert {method for method, _ in registry.requests} == {"GET"}
    registry.fault = "hang up"
    report = check(streamnb, *flags)
    assert not report["ok"] and "cannot reach the Schema Registry" in report["said"]


def test_it_fails_if_no_label_is_among_the_classes(streamnb, cluster):
    publish(cluster, MESSAGES, [{"id": number, "text": TEXT} for number in NUMBERS])
    publish(cluster, FEEDBACK, standard_labels())
    none, some = (check(streamnb, "--classes", names) for names in ("x,y", "a,c"))
    assert not none["ok"] and some["ok"]
    assert "such as 'b' are not among --classes" in some["said"]


def test_it_fails_if_messages_have_no_id_however_long_their_topic(streamnb, cluster):
    publish(cluster, MESSAGES, [{"ticket": number, "text": "hi"} for number in range(5_100)])
    publish(cluster, FEEDBACK, standard_labels())
    report = check(streamnb)
    assert not report["ok"] and "check --id-field" in report["said"]
