"""The commands that need a service, beside a real one on the simulated cluster."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from streamnb.service.server import serve
from streamnb.service.settings import Settings

ROWS = """id,text,label,features.plan,source
1,我想申请退款,refund,pro,ann
2,今天天气很好,chat,free,ann
3,"money back, please",refund,pro,bob
4,no label here,,,
"""
LEARNT = {"chat": 1, "refund": 2}


@pytest.fixture(autouse=True)
def service(streamnb, cluster):
    Path("f.csv").write_text(ROWS, encoding="utf-8")
    settings = Settings(
        metrics_port=0, checkpoint_interval=timedelta(milliseconds=50), max_classes=3
    )
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(serve, settings, stop, cluster.connect())
        yield
        stop.set()
        running.result()


@pytest.fixture
def checkpoint(streamnb):
    """What `inspect` reports, once a checkpoint has reached this model version."""

    def wait(version):
        for _ in range(1200):
            report = json.loads(streamnb("inspect", "--json").out or "{}")
            if report.get("model_version", -1) >= version:
                return report
            time.sleep(0.05)
        pytest.fail(f"no checkpoint reached version {version}")

    return wait


def exported(streamnb, *flags):
    return [json.loads(line) for line in streamnb("export", *flags).out.splitlines()]


def test_training_twice_teaches_once_and_predicts_nothing(streamnb, checkpoint, records):
    for tally in ("3 new, 0 changed, 0 the same", "0 new, 0 changed, 3 the same"):
        result = streamnb("train", "f.csv")
        assert result.out == f"Trained streamnb on 3 rows.\n{tally}, 0 outranked.\n"
        assert "skipped 1 row with no label" in result.err
    report = checkpoint(3)
    assert (report["model_version"], report["examples"]) == (3, LEARNT)
    assert records("streamnb.predictions") == []
    assert "refund         2  0.6667" in streamnb("inspect").out


def test_predict_explains_by_words_and_attributes(streamnb, checkpoint):
    streamnb("train", "f.csv")
    checkpoint(3)
    out = streamnb("predict", "请帮我退款").out
    assert out.startswith("refund (") and "退" in out.partition("runner-up")[2]
    record = json.loads(streamnb("predict", "--feature", "plan=free", "--json").out)
    assert record["label"] == "chat"
    assert [each["feature"] for each in record["explanation"]] == ["plan=free"]


@pytest.mark.parametrize("fields", [[], ["--text-field", "a.body", "--label-field", "team"]])
def test_an_export_is_read_back_under_the_same_settings(streamnb, fields):
    streamnb("train", "f.csv")
    before = sorted(exported(streamnb), key=lambda row: row["id"])
    assert before[0].pop("ts").endswith("Z")
    assert before[0] == {
        "id": "1",
        "text": "我想申请退款",
        "features": {"plan": "pro"},
        "label": "refund",
        "source": "ann",
    }
    Path("e.jsonl").write_text(streamnb("export", *fields).out, encoding="utf-8")
    report = json.loads(streamnb("evaluate", "e.jsonl", "--json", *fields).out)
    assert {each["label"]: each["support"] for each in report["classes"]} == LEARNT
    assert streamnb("train", "e.jsonl", *fields).status == 0
    assert len(exported(streamnb)) == 3


def test_retract_by_source_after_a_dry_run(streamnb):
    streamnb("train", "f.csv")
    assert "Would retract 2 labels from ann" in streamnb("retract", "--source=ann", "--dry-run").out
    assert len(exported(streamnb)) == 3
    assert "Retracted 2 labels from ann" in streamnb("retract", "--source=ann").out
    assert [each["id"] for each in exported(streamnb)] == ["3"]


def test_retract_by_time(streamnb):
    streamnb("train", "f.csv")
    given = exported(streamnb)[0]["ts"]
    assert "Found 0 labels" in streamnb("retract", "--until", given).out
    assert "Would retract 3 labels" in streamnb("retract", "--since", "1h", "--dry-run").out
    assert "Retracted 3 labels" in streamnb("retract", "--since", given).out
    assert exported(streamnb) == []
    for flags in ([], ["--since", "01/02/2024"], ["--since", "1h", "--until", "2h"]):
        assert streamnb("retract", *flags).status == 2


def test_rebuild_changes_only_the_settings_given(streamnb, checkpoint):
    streamnb("train", "f.csv")
    assert "model textbook" in streamnb("rebuild", "--model", "textbook").out
    report = checkpoint(4)
    assert (report["settings"]["model"], report["settings"]["max_classes"]) == ("textbook", 3)
    assert report["examples"] == LEARNT


def test_rows_that_find_no_room_fail_the_training(streamnb):
    result = streamnb("train", "f.csv", "--label-field", "id")
    assert result.status == 1
    assert "no room for the class of 1 row" in result.err and "on 3 rows" in result.err


def test_a_bad_pipe_trains_the_rows_before_the_fault_and_says_so(streamnb, monkeypatch):
    reading, writing = os.pipe()
    os.write(writing, b"text,label\none,a\ntwo,b,c\nthree,d\n")
    os.close(writing)
    with open(reading) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        result = streamnb("train", "-", "--source", "cy")
    assert result.status == 1 and result.err.endswith("on 1 row, up to line 2\n")
    assert [(each["text"], each["source"]) for each in exported(streamnb)] == [("one", "cy")]
