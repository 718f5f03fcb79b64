import itertools
import json
import os
import time
from pathlib import Path

import pytest

from streamnb.cli.files.row import Row
from streamnb.cli.publishing import Sender, paced, send_rows
from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.format import RecordFormat
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings

MESSAGES, FEEDBACK = "streamnb.messages", "streamnb.feedback"
ROWS = [Row(n + 1, f"m{n}", "text", {}, "a") for n in range(1, 5)]


def values(records):
    return [json.loads(record.value) for record in records]


class Recorder:
    def __init__(self, fail_at=None):
        self.sent, self.fail_at = [], fail_at

    def send(self, topic, key, value, headers, timestamp):
        if len(self.sent) == self.fail_at:
            raise StreamnbError("the broker is gone")
        self.sent.append((topic, key.decode(), timestamp))

    def flush(self):
        pass


def test_labels_travel_in_messages_unless_delayed_or_left_out(streamnb, records):
    Path("f.csv").write_text("id,text,label,source\n7,hello,a,ann\n8,bye,,\n")
    assert "2 messages to streamnb.messages, 1 of them" in streamnb("send", "f.csv").out
    streamnb("send", "f.csv", "--feedback-delay", 1)
    streamnb("send", "f.csv", "--no-labels")
    assert [each.get("label") for each in values(records(MESSAGES))] == ["a"] + [None] * 5
    assert values(records(FEEDBACK)) == [{"id": "7", "label": "a", "source": "ann"}]
    assert records(MESSAGES)[0].key == b"7"


def test_each_label_follows_n_messages_later_even_if_the_clock_steps_back(monkeypatch):
    clock = itertools.count(10**18, -(10**9))
    monkeypatch.setattr(time, "time_ns", lambda: next(clock))
    publisher = Recorder()
    sender = Sender(publisher, Settings())
    for row in ROWS:
        sender.message(row, 2)
    sender.finish()
    order = " ".join(key + "!" * (topic == FEEDBACK) for topic, key, _ in publisher.sent)
    assert order == "m1 m2 m3 m1! m4 m2! m3! m4!"
    stamps = [stamp for *_, stamp in publisher.sent]
    assert stamps == sorted(stamps)


@pytest.mark.parametrize("second_text", ["text", "mail.body"])
def test_a_service_with_the_same_field_settings_reads_what_was_sent(streamnb, records, second_text):
    Path("f.csv").write_text(f"m.key,subject,{second_text},y,u.plan\n7,Hi,there,a,pro\n")
    flags = f"--id-field m.key --text-field subject --text-field {second_text} --label-field y"
    assert streamnb("send", "f.csv", *flags.split(), "--feature-field", "u.plan").status == 0
    shapes = [RecordFormat("m.key", ("subject", second_text), "y", ("u.plan",))]
    if second_text != "text":
        shapes.append(RecordFormat())
    for shape in shapes:
        got = Decoder(shape).message(records(MESSAGES)[0], 0)
        assert (got.id, got.text, got.label) == ("7", "Hi\nthere", "a")
        assert got.attributes == {"u.plan": "pro"}


def test_plain_text_messages_take_their_labels_by_key(streamnb, records):
    Path("f.csv").write_text("id,text,label\n7,hello,a\n")
    refused = streamnb("send", "f.csv", "--message-format", "text", "--feedback-delay", 1)
    assert refused.status == 1 and "--id-field @key" in refused.err
    streamnb("send", "f.csv", "--message-format", "text", "--id-field", "@key")
    assert [(each.key, each.value) for each in records(MESSAGES)] == [(b"7", b"hello")]
    assert values(records(FEEDBACK)) == [{"id": "7", "label": "a"}]


@pytest.mark.parametrize("fault", ["a,b,c", "x" * 300_000 + ",a", "a," + "x" * 300], ids=len)
def test_a_bad_file_sends_nothing(streamnb, records, fault):
    Path("f.csv").write_text(f"text,label\nfine,a\n{fault}\n")
    result = streamnb("send", "f.csv")
    assert result.status == 1 and "f.csv, line 3" in result.err
    assert records(MESSAGES) == []


def test_a_bad_pipe_says_exactly_what_was_sent(streamnb, records, monkeypatch):
    reading, writing = os.pipe()
    os.write(writing, b"text,label\none,a\n\ntwo,b\nthree,c,d\nfour,e\n")
    os.close(writing)
    with open(reading) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        result = streamnb("send", "-", "--feedback-delay", 100)
    assert result.status == 1
    assert "standard input, line 5" in result.err
    assert result.err.endswith("Sent 2 rows, up to line 4, with any labels\n")
    assert (len(records(MESSAGES)), len(records(FEEDBACK))) == (2, 2)


@pytest.mark.usefixtures("streamnb")  # it puts the signal handlers back
def test_a_lost_broker_leaves_the_unconfirmed_rows_in_doubt(monkeypatch):
    monkeypatch.setattr("streamnb.cli.publishing._CONFIRM_EVERY", 2)
    sender = Sender(Recorder(fail_at=3), Settings())
    with pytest.raises(StreamnbError, match=r"gone. Sent 2 rows, up to line 3.*line 5, may have"):
        send_rows(sender, ROWS, None, None)


def test_the_rate_spaces_rows_evenly(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "monotonic", lambda: sum(slept))
    monkeypatch.setattr(time, "sleep", slept.append)
    assert [sum(slept) for _ in paced(ROWS, 4)] == [0, 0.25, 0.5, 0.75]
