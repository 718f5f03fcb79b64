"""`teach` beside a worker, in this process."""

import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from streamnb.engine.log import batches
from streamnb.errors import StreamnbError
from streamnb.service.io.reading import read_visible
from streamnb.service.server import serve
from streamnb.service.settings import Settings
from streamnb.teacher.feedback import Feedback
from streamnb.teacher.llm import Llm
from streamnb.teacher.metrics import TeacherMetrics
from streamnb.teacher.teacher import Teacher
from streamnb.transport.memory import MemoryTransport
from tests.support.llm import MODEL, StandIn, error
from tests.support.registry import context, registry
from tests.support.tickets import SERIALIZERS, tickets
from tests.support.waiting import until

__all__ = ["registry"]

WORDS = {"refund": "billing", "parcel": "shipping"}


def by_first_word(call):
    return dict.fromkeys(call.schema["required"], WORDS.get(call.text.split()[0], "none of these"))


class Name:
    """A worker on a thread, and a teacher that the test steps."""

    def __init__(self, settings, llm):
        self.settings, self.llm, self.transport = settings, llm, MemoryTransport()
        self.topics, self.teacher, self._threads = settings.topics, None, ThreadPoolExecutor(1)
        self.start_worker()
        until(lambda: all(map(self.transport.describe, self.topics)), "the topics")

    def start_worker(self):
        self._stop = threading.Event()
        self._worker = self._threads.submit(serve, self.settings, self._stop, self.transport)

    def stop_worker(self):
        self._stop.set()
        self._worker.result()

    def start_teacher(self, **changes):
        """Any earlier one is dropped, with whatever it had not sent."""
        if self.teacher:
            self.teacher.close()
        self.metrics = TeacherMetrics("any")
        settings, llm = (
            dataclasses.replace(self.settings, **changes),
            Llm(self.llm.url, MODEL, None),
        )
        self.teacher = Teacher(settings, self.transport, llm, self.metrics)

    def teach_until(self, condition):
        until(lambda: self.teacher.step() or condition(), "the teacher")

    def teach_all(self):
        def is_done():
            waiting = self.metrics.gauges.get("teacher_waiting_messages")
            return self.teacher.is_following and waiting == 0

        self.teach_until(lambda: self.teacher.is_following)
        self.metrics.gauges = {}
        self.teach_until(is_done)

    def send(self, topic, *records):
        with closing(self.transport.publisher()) as publisher:
            for record in records:
                publisher.send(topic, None, json.dumps(record).encode())
            publisher.flush()

    def predict(self, **texts):
        before = len(self.read(self.topics.predictions))
        self.send(self.topics.messages, *({"id": id, "text": x} for id, x in texts.items()))
        until(lambda: len(self.read(self.topics.predictions)) == before + len(texts), "predictions")
        return self.read(self.topics.predictions)[before:]

    def read(self, topic):
        return [json.loads(record.value) for record in read_visible(self.transport, topic)]

    def lessons(self):
        records = read_visible(self.transport, self.topics.lessons)
        return [lesson for record in records for lesson in batches.unpack_lessons(record)]


@pytest.fixture
def start(tmp_path):
    names = []

    def start(answer=by_first_word, **given):
        given = {"describe": ("billing=Fees", "shipping=Parcels"), "llm_model": MODEL} | given
        llm.answer = answer
        names.append(Name(Settings(state_dir=tmp_path, metrics_port=0, **given), llm))
        return names[0]

    with StandIn(None) as llm:
        yield start
        for name in names:
            name.stop_worker()
            name.teacher.close()


def test_descriptions_alone_end_the_warm_up_and_then_the_calls(start):
    name = start()
    name.start_teacher()
    name.predict(
        **{f"m{n}": f"{('refund my fee', 'parcel is late')[n % 2]} {n}" for n in range(100)}
    )
    name.teach_until(lambda: len(name.lessons()) == 100)
    assert {(each.source, each.by_teacher) for each in name.lessons()} == {("llm:stand-in", True)}
    sure, unsure = name.predict(sure="refund my fee 2", unsure="hello")
    assert (sure["label"], sure["uncertain"], unsure["uncertain"]) == ("billing", False, True)
    name.teach_until(lambda: len(name.lessons()) == 101)
    name.teach_all()
    assert name.llm.texts[100:] == ["hello"]
    none = {"id": "unsure", "label": None, "source": "llm:stand-in"}
    assert name.read(name.topics.feedback)[-1] == none
    assert (name.metrics.calls["answered"], name.metrics.calls["none_of_these"]) == (100, 1)
    assert name.metrics.tokens == {"input": 101 * 70, "output": 101 * 5}
    assert name.metrics.gauges["teacher_unasked_ratio"] == 1 / 102


def test_a_restart_repeats_nothing_and_keeps_to_the_budget_while_no_worker_runs(start):
    name = start()
    name.predict(a="refund a", b="hello b", c="parcel c", d="parcel d", e="refund e", f="refund f")
    name.send(name.topics.feedback, {"id": "f", "label": "shipping"})
    until(name.lessons, "the label")
    name.stop_worker()
    name.send(name.topics.feedback, {"id": "e", "label": "shipping"})
    for _ in range(2):
        name.start_teacher(llm_calls_per_hour=3)
        name.teach_until(lambda: name.metrics.gauges.get("teacher_waiting_messages") == 1)
        assert sorted(name.llm.texts) == ["hello b", "parcel c", "parcel d"]
        assert name.metrics.gauges["teacher_calls_left"] == 0
    name.start_teacher(llm_calls_per_hour=100)
    name.teach_all()
    assert name.llm.texts[3:] == ["refund a"]


def test_an_answer_is_dropped_if_its_message_was_edited_or_labelled_meanwhile(start):
    may_answer = threading.Semaphore(0)
    name = start(lambda call: may_answer.acquire(timeout=60) and by_first_word(call))
    name.start_teacher()
    name.predict(a="refund a")
    name.teach_until(lambda: name.llm.calls)
    name.predict(a="parcel a")
    name.teacher.step()
    may_answer.release(2)
    name.teach_until(name.lessons)
    name.predict(b="refund b")
    name.teach_until(lambda: len(name.llm.calls) == 3)
    name.send(name.topics.feedback, {"id": "b", "label": "shipping"})
    name.teach_all()
    may_answer.release()
    name.teach_until(lambda: name.metrics.calls["answered"] == 3)
    labels = [(each["id"], each["label"]) for each in name.read(name.topics.feedback)]
    assert labels == [("a", "shipping"), ("b", "shipping")]


def test_a_label_names_its_tenant(start):
    name = start(tenant_field="org")
    name.send(name.topics.messages, {"id": "a", "text": "refund a", "org": "acme"})
    name.start_teacher()
    name.teach_until(name.lessons)
    assert [each["tenant"] for each in name.read(name.topics.feedback)] == ["acme"]


def test_nothing_is_sent_if_an_erasure_ends_while_the_budget_is_stored(start, monkeypatch):
    def store(*_):
        moved.append(name.topics.lessons)

    def offset_ranges(topic):
        ranges = real(topic)
        return {0: ranges[0]._replace(start=ranges[0].end)} if topic in moved else ranges

    name, moved = start(), []
    name.predict(a="refund a")
    name.start_teacher()
    real = name.transport.offset_ranges
    monkeypatch.setattr(Feedback, "store", store)
    monkeypatch.setattr(name.transport, "offset_ranges", offset_ranges)
    name.teach_until(lambda: moved)
    assert not name.teacher.send_answers() and not name.llm.calls


def test_every_uncertain_output_is_asked_in_one_call(start):
    answers = {"team": "billing", "priority": "none of these", "tags": ["vip", "fee"]}
    name = start(
        lambda call: {key: answers[key] for key in call.schema["required"]},
        label_field=("team", "priority"),
        tags_field=("tags",),
        classes=("priority:high,low",),
        describe=("billing=Fees", "shipping=Post", "high=Urgent", "tags:fee=A", "tags:vip=B"),
    )
    name.predict(a="refund a", b="refund b")
    name.send(name.topics.feedback, {"id": "b", "team": "shipping"})
    until(name.lessons, "the label")
    name.start_teacher()
    name.teach_until(lambda: len(name.lessons()) == 6)
    assert {(x.id, x.output): x.label for x in name.lessons() if x.by_teacher} == {
        ("a", ""): "billing",
        **{(id, "priority"): None for id in "ab"},
        **{(id, "tags"): ("fee", "vip") for id in "ab"},
    }
    [call] = [call for call in name.llm.calls if call.text == "refund a"]
    offered = {key: x.get("items", x)["enum"] for key, x in call.schema["properties"].items()}
    assert offered == {
        "team": ["billing", "shipping", "none of these"],
        "priority": ["high", "low", "none of these"],
        "tags": ["fee", "vip"],
    }
    assert '"high": "Urgent"' in call.request["messages"][0]["content"]


def test_a_label_that_the_topics_schema_cannot_hold_still_reaches_the_learner(start, registry):
    *_, verdict = SERIALIZERS["avro"](registry, {})
    verdict(tickets(1)[0], context("streamnb.feedback"))  # it has no field for a source
    name = start(schema_registry_url=registry.url, label_field=("team",))
    name.predict(**{"1": "refund a", "2": "hello"})
    name.start_teacher()
    name.teach_until(lambda: len(name.lessons()) == 2)
    learnt = {each.id: (each.label, each.by_teacher) for each in name.lessons()}
    assert learnt == {"1": ("billing", True), "2": (None, True)}


def test_it_needs_classes_and_takes_the_models_own(start):
    name = start(describe=())
    name.start_teacher()
    with pytest.raises(StreamnbError, match="--classes or --describe"):
        name.teach_all()
    name.send(name.topics.feedback, *({"text": text, "label": x} for text, x in WORDS.items()))
    until(lambda: len(name.lessons()) == 2, "the labels")
    responses = iter([error(429, Retry_After=1), {"label": "billing"}])
    name.llm.answer = lambda call: next(responses)
    name.predict(a="refund a")
    name.start_teacher()
    name.teach_until(lambda: len(name.lessons()) == 3)
    refused, answered = name.llm.calls
    assert answered.time - refused.time >= 1
    assert answered.schema["properties"]["label"]["enum"] == [
        "billing",
        "shipping",
        "none of these",
    ]
