"""`streamnb teach` as a real process, on real Kafka, with a stand-in for the LLM."""

import json
import threading
from collections import Counter

import pytest

from streamnb.teacher.calls import AT_ONCE
from tests.support.llm import MODEL, StandIn, error
from tests.support.waiting import PATIENCE, until
from tests.support.workers import STREAMNB

pytestmark = pytest.mark.slow

KEY = "sk-very-secret"


def start_teacher(service, llm, *flags, key=KEY):
    service.environment |= {"STREAMNB_LLM_API_KEY": key, "STREAMNB_LOG_LEVEL": "debug"}
    command = [*STREAMNB, "teach", "--llm-url", llm.url, "--llm-model", MODEL, *flags]
    return service.launch(command, service.folder / "teach")


def produce(service, rows):
    producer = service.cluster.producer()
    for row in rows:
        producer.produce(service.topic("messages"), json.dumps(row))
    assert producer.flush(PATIENCE) == 0


def read(service, role):
    return [json.loads(record.value()) for record in service.cluster.read(service.topic(role))]


def test_recorded_answers_decide_the_uncertain_messages_and_no_others(service, data_dir):
    rows = list(map(json.loads, (data_dir / "banking77_llm.jsonl").read_text().splitlines()))
    seed, stream = rows[:231], rows[231:831]
    recorded = {row["text"].strip(): row["llm"] for row in stream}
    (service.folder / "seed.jsonl").write_text("\n".join(map(json.dumps, seed)))
    service.command("train", "seed.jsonl")
    worker = service.start("--decisions-topic", service.topic("decisions")).ready()
    with StandIn(lambda call: {"label": recorded[call.text]}, KEY) as llm:
        teacher = start_teacher(service, llm).ready()
        for end in range(200, 601, 200):
            produce(service, ({"id": x["id"], "text": x["text"]} for x in stream[end - 200 : end]))
            until(lambda end=end: len(read(service, "decisions")) == end, "the decisions")
        assert teacher.series("teacher_calls_total")["answered"] == len(llm.calls)
        teacher.stop()
    uncertain = {each["id"] for each in read(service, "predictions") if each["uncertain"]}
    decisions = {each["id"]: each for each in read(service, "decisions")}
    assert Counter(llm.texts) == Counter(x["text"].strip() for x in stream if x["id"] in uncertain)
    assert {id for id, each in decisions.items() if each["by"] == "teacher"} == uncertain
    assert len(uncertain) < 0.9 * len(stream)
    right = sum(decisions[row["id"]]["label"] == row["label"] for row in stream)
    assert right > sum(row["llm"] == row["label"] for row in stream) - 0.02 * len(stream)
    assert 0 < until(lambda: worker.metric("teacher_agreement_ratio"), "the agreement") < 1
    assert not worker.series("accuracy_ratio")


def test_a_wrong_key_an_outage_an_erasure_and_a_kill(service):
    is_down, hang, flags = True, threading.Event(), ("--classes", "billing,shipping")

    def answer(call):
        if is_down:
            return error(503)
        if len(llm.calls) > hangs_after:
            hang.wait(PATIENCE)
        return {"label": "billing" if int(call.text.split()[1]) % 2 else "none of these"}

    service.start(*flags).ready()
    produce(service, ({"id": f"m{n}", "text": f"ticket {n}"} for n in range(30)))
    with StandIn(answer, KEY) as llm:
        refused = start_teacher(service, llm, *flags, key="sk-wrong")
        assert "Incorrect API key" in refused.refusal() and "sk-wrong" not in refused.log

        teacher = start_teacher(service, llm, *flags)
        teacher.logs("HTTP 503")
        service.command("erase", "--id", "m29", "--id", "m20")
        llm.calls.clear()
        hangs_after, is_down = 10, False
        until(lambda: len(llm.calls) == hangs_after + AT_ONCE, "calls that hang")
        until(lambda: len(read(service, "feedback")) == hangs_after, "the other calls' answers")
        in_flight = llm.texts[hangs_after:]
        teacher.kill()
        hang.set()
        teacher.start()
        until(lambda: len(read(service, "feedback")) == 28, "the other answers")
        teacher.stop()
    kept = [n for n in range(30) if n not in (20, 29)]
    assert Counter(llm.texts) == Counter([*(f"ticket {n}" for n in kept), *in_flight])
    labels = {each["id"]: each["label"] for each in read(service, "feedback")}
    assert labels == {f"m{n}": "billing" if n % 2 else None for n in kept}
    assert KEY not in "".join(line for run in teacher.runs for line in run)
