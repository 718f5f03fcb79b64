import json

import pytest

HOSTILE = "[red]\x1b[2J\x9b0m\u202e退款\n"


def publish(cluster, topic, *values, headers=None):
    transport = cluster.connect()
    transport.create(topic, 1, {})
    publisher = transport.publisher()
    for value in values:
        publisher.send(topic, None, value, headers=headers)
    publisher.flush()


def prediction(number, label="a"):
    return json.dumps({"id": f"m{number}", "label": label, "confidence": 0.5}).encode()


def test_a_label_is_given_and_taken_back(streamnb, records):
    streamnb("label", "m1", "退款", "--source", "ann")
    streamnb("label", "m1", "--take-back")
    assert [json.loads(each.value) for each in records("streamnb.feedback")] == [
        {"id": "m1", "label": "退款", "source": "ann"},
        {"id": "m1", "label": None},
    ]


@pytest.mark.parametrize(
    "arguments",
    [["m1"], ["m1", " "], ["", "a"], ["m1", "a", "--take-back"], ["m", "x" * 999], ["m", "\udce9"]],
)
def test_an_unusable_label_is_not_sent(streamnb, records, arguments):
    result = streamnb("label", *arguments)
    assert result.status and result.err.count("\n") == 1
    assert records("streamnb.feedback") == []


def test_tail_starts_with_the_last_few_or_the_oldest(streamnb, cluster):
    publish(cluster, "streamnb.predictions", *map(prediction, range(100)), b"junk")
    recent = streamnb("tail", "--no-follow")
    assert recent.out.endswith("m99  a  50.0%\n") and "m50 " not in recent.out
    assert "offset 100 of partition 0 is not a prediction" in recent.err
    assert streamnb("tail", "--from-beginning", "--limit", 1).out == "m0  a  50.0%\n"


def test_users_text_cannot_steer_the_terminal(streamnb, cluster):
    raw = json.dumps({"id": "m", "label": HOSTILE}, ensure_ascii=False).encode()
    publish(cluster, "streamnb.predictions", raw)
    assert r"[red]\x1b[2J\x9b0m\u202e退款\n" in streamnb("tail", "--no-follow").out
    line = streamnb("tail", "--no-follow", "--json").out
    assert line[:-1].isprintable() and json.loads(line)["label"] == HOSTILE


def test_tail_shows_dead_letters_with_their_reason(streamnb, cluster):
    headers = [("streamnb.reason", b"invalid_utf8")]
    publish(cluster, "streamnb.dead-letters", b"caf\xe9", headers=headers)
    out = streamnb("tail", "--dead-letters", "--no-follow").out
    assert "invalid_utf8" in out and r"caf\xe9" in out


def test_tail_names_a_missing_topic(streamnb):
    assert "no topic other.predictions" in streamnb("tail", "--name", "other").err
