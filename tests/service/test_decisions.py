"""The decisions topic, copied fields, a teacher's labels, and `repredict`."""

from datetime import timedelta

import pytest

from streamnb.admin.repredicting import repredict
from streamnb.engine.log.seen import Erasure
from streamnb.engine.log.spec import Rename, Retraction
from streamnb.engine.records.examples import Example
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from tests.support.judge import last_decisions, unpack

TEXTS = {"billing": "refund my invoice", "access": "reset my password"}
UNKNOWN = "zebra xylophone"
ALWAYS = range(2**62)


@pytest.fixture
def desk(new_world):
    def make(workers=1, *, is_trained=True, **settings):
        usual = {"decisions_topic": "decided", "copy_field": ("who.mail",), "warm_up": 10}
        world = new_world(workers, partitions=workers, **usual | settings)
        if is_trained:
            train(world)
        return world

    return make


def train(world):
    world.train(
        Example(f"{team}{n}", text, None, team) for n in range(20) for team, text in TEXTS.items()
    )


def ticket(world, id, text, partition=0, **fields):
    value = {"id": id, "text": text, "who": {"mail": f"{id}@example.com"}} | fields
    world.send(world.topics.messages, value, key=f"key-{id}".encode(), partition=partition)
    world.run(2)


def told(world, id, topic=None):
    world.run()
    return [
        (x["label"], x["by"], x.get("replaces")) for x in world.decisions(topic) if x["id"] == id
    ]


def again(world, times=ALWAYS, dry_run=False):
    return world.command(repredict, times, dry_run, lambda share: None)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_certain_prediction_is_decided_and_only_a_change_decides_again(desk, workers):
    world = desk(workers)
    for partition in range(workers):
        id = f"t{partition}"
        ticket(world, id, TEXTS["billing"], partition)
        ticket(world, id, TEXTS["billing"], partition)
        for label in ("billing", "access", None, "access"):
            world.feedback(id, label, source="ann")
            world.run(2)
        ticket(world, id, TEXTS["billing"] + " again", partition)
        assert told(world, id) == [("billing", "model", None), ("access", "feedback", "billing")]
    fields = {"who.mail": "t0@example.com"}
    assert world.predictions()[0]["fields"] == fields
    assert world.decisions()[:2] == [
        {"id": "t0", "label": "billing", "by": "model", "fields": fields},
        {"id": "t0", "label": "access", "by": "feedback", "fields": fields}
        | {"source": "ann", "replaces": "billing"},
    ]
    assert {record.key for record in world.records("decided")[:2]} == {b"key-t0"}


def test_a_correction_after_the_window_and_a_lost_disk_keeps_the_key_and_fields(desk):
    world = desk(feedback_window=timedelta(seconds=20))
    ticket(world, "t", UNKNOWN)
    assert told(world, "t") == []
    world.feedback("t", "billing")
    world.skip(200)
    world.restart(world.learner, lose_state=True)
    world.feedback("t", "access")
    assert told(world, "t") == [("billing", "feedback", None), ("access", "feedback", "billing")]
    assert world.records("decided")[-1].key == b"key-t"
    assert world.decisions()[-1]["fields"] == {"who.mail": "t@example.com"}


@pytest.mark.parametrize("how", ["carried", "waiting", "with its text"])
def test_a_label_that_came_first_is_the_only_decision(desk, how):
    world = desk()
    if how != "carried":
        world.feedback("t", "access", text=TEXTS["billing"] if how == "with its text" else None)
        assert told(world, "t") == []
    ticket(world, "t", TEXTS["billing"], **({"label": "access"} if how == "carried" else {}))
    assert not world.predictions()[-1]["uncertain"]
    assert told(world, "t") == [("access", "feedback", None)]
    assert world.records("decided")[-1].key == b"key-t"


def test_retractions_renames_and_blocked_sources_decide_nothing(desk):
    world = desk()
    ticket(world, "t", TEXTS["billing"])
    world.feedback("t", "access", source="bot")
    world.run()
    world.relearn(retraction=Retraction("bot", blocks=True))
    world.relearn(rename=Rename("access", "login"))
    world.feedback("t", "billing", source="bot")
    world.feedback("t", "login", source="ann")
    assert len(told(world, "t")) == 2
    world.feedback("t", "billing", source="ann")
    assert told(world, "t")[2:] == [("billing", "feedback", "login")]


def test_outputs_settle_separately_once_the_first_has(desk):
    world = desk(label_field=("label", "priority"), tags_field=("tags",))
    ticket(world, "t", UNKNOWN)
    for outputs in ({"priority": "low"}, {"label": "access"}, {"tags": ["b", "a"]}):
        world.send(world.topics.feedback, {"id": "t", "outputs": outputs})
    world.run()
    assert [(x["label"], x["outputs"]) for x in world.decisions()] == [
        ("access", {"priority": "low"}),
        ("access", {"priority": "low", "tags": ["a", "b"]}),
    ]


def test_each_class_has_a_topic_which_it_keeps_when_renamed(desk):
    world = desk(decisions_topic="team.{label}", classes=("billing,access",))
    ticket(world, "t", TEXTS["billing"])
    world.relearn(rename=Rename("access", "login"))
    world.feedback("t", "Login")
    assert told(world, "t", "team.billing") == [("billing", "model", None)]
    assert told(world, "t", "team.access") == [("login", "feedback", "billing")]


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        ((), "--classes"),
        (("a,not spam",), "'not spam'"),
        (("a,退款",), "退款"),
        (("a.b,a_b",), "a.b"),
    ],
)
def test_classes_that_cannot_name_topics_are_refused_at_the_start(classes, cause):
    with pytest.raises(StreamnbError, match=cause):
        Settings(decisions_topic="team.{label}", classes=classes)


def test_copied_fields_are_bounded_and_are_erased_with_their_message(desk):
    world = desk()
    ticket(world, "large", UNKNOWN, who={"mail": "x" * 16_384})
    for id in ("labelled", "waiting"):
        ticket(world, id, UNKNOWN, who={"mail": "ann@example.com"})
    world.feedback("labelled", "access")
    world.run()

    def stored():
        records = world.records(world.topics.seen) + world.records(world.topics.lessons)
        return str([unpack(each.value) for each in records if each.value]).count("ann@example.com")

    assert (world.reasons(), stored()) == (["record_too_large"], 3)
    world.relearn(erasure=Erasure(containing=("ann@example.com",)))
    world.run(30)
    assert stored() == 0


def test_a_teachers_label_decides_and_teaches_but_a_persons_stands_and_is_scored(desk):
    world = desk()
    ticket(world, "t", UNKNOWN)
    world.feedback("t", "access", source="llm:small")
    assert told(world, "t") == [("access", "teacher", None)]
    board = world.learner._worker.session.role.learner.state.first.scoreboard
    assert (world.labels()["t"], list(board.latest()), len(board.agreement)) == ("access", [], 1)
    world.feedback("t", "billing", source="ann")
    world.feedback("t", "access", source="llm:small")
    assert told(world, "t")[1:] == [("billing", "feedback", "access")]
    assert (world.labels()["t"], [each.label for each in board.latest()]) == (
        "billing",
        ["billing"],
    )


@pytest.mark.parametrize("workers", [1, 2])
def test_repredict_answers_a_backlog_once(desk, workers):
    world = desk(workers, is_trained=False)
    for number, text in enumerate([*TEXTS.values(), UNKNOWN, TEXTS["access"]]):
        ticket(world, f"t{number}", text, number % workers)
    world.feedback("t3", "access")
    train(world)
    planned = again(world, dry_run=True)
    assert (planned.unlabelled, planned.revised, len(world.predictions())) == (3, 3, 4)
    assert again(world).now_certain == planned.now_certain == 2
    world.restart(world.learner, lose_state=True)
    assert again(world).revised == 0
    revised = {x["id"]: x for x in world.predictions() if x.get("revised")}
    assert (len(world.predictions()), revised["t0"]["label"]) == (7, "billing")
    assert revised["t0"]["fields"] == {"who.mail": "t0@example.com"}
    assert [each.key for each in world.records(world.topics.predictions)].count(b"key-t0") == 2
    world.feedback("t0", "billing")
    assert [told(world, f"t{n}") for n in (0, 2)] == [[("billing", "model", None)], []]
    assert world.standings()["t0"].served.label is None


def test_after_a_retraction_repredict_revises_exactly_the_answers_that_changed(desk):
    world = desk()
    ticket(world, "before", TEXTS["billing"])
    for n in range(200):
        world.feedback(f"lie{n}", "access", text=TEXTS["billing"], source="bot")
    ticket(world, "too early", TEXTS["billing"])
    since = round(world.now * 1000)
    for id, team in (("spoilt", "billing"), ("right", "access")):
        ticket(world, id, TEXTS[team])
    served = {each["id"]: (each["label"], each["uncertain"]) for each in world.predictions()}
    assert served["spoilt"][0] == "access" and served["right"] == ("access", False)
    world.relearn(retraction=Retraction("bot"))
    assert [again(world, range(since, 2**62)).revised for _ in range(2)] == [1, 0]
    assert [(x["id"], x["label"]) for x in world.predictions()[4:]] == [("spoilt", "billing")]
    assert last_decisions(world.decisions())["spoilt"]["label"] == "billing"
