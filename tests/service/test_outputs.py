"""Several questions about one message, tags, and tenants."""

import json
import random
from datetime import timedelta

import pytest

from streamnb.admin.erasing import find_matches
from streamnb.admin.history import History
from streamnb.engine.log.seen import Erasure
from streamnb.engine.log.spec import Rename, Retraction
from streamnb.engine.records.values import as_tags
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from tests.support.judge import unpack

OUTPUTS = {"label_field": ("team", "priority"), "tags_field": ("tags",), "warm_up": 0}
NAMES = ("", "priority", "tags")


def message(world, id, text="some text", partition=0, **fields):
    world.send(world.topics.messages, {"id": id, "text": text} | fields, partition=partition)


def feedback(world, id, **fields):
    world.send(world.topics.feedback, {"id": id} | fields)


def labels(world, id):
    world.run()
    return tuple(world.labels(output).get(id) for output in NAMES)


def test_each_output_answers_from_its_own_labels(new_world):
    world = new_world(**OUTPUTS)
    for n in range(20):
        message(world, f"a{n}", "refund now", team="billing", priority="high", tags=["refund"])
        message(world, f"b{n}", "login later", team="access", priority="low", tags=[])
    message(world, "new", "refund now")
    world.run()
    last = world.predictions()[-1]
    assert (last["label"], last["outputs"]["priority"]["label"]) == ("billing", "high")
    assert last["outputs"]["tags"].keys() == {"labels", "probabilities", "uncertain"}
    assert last["outputs"]["tags"]["labels"] == ["refund"]


def test_feedback_changes_only_the_outputs_that_it_gives(new_world):
    world = new_world(**OUTPUTS)
    message(world, "t")
    feedback(world, "t", team="billing", priority="high", tags=["Fee", "fee", "refund"])
    assert labels(world, "t") == ("billing", "high", ("fee", "refund"))
    feedback(world, "t", team=None, priority="low", tags=None)
    assert labels(world, "t") == ("billing", "low", ("fee", "refund"))
    feedback(world, "t", outputs={"tags": [], "priority": None})
    assert labels(world, "t") == ("billing", None, ())
    feedback(world, "t", outputs={"team": "access"})
    assert labels(world, "t") == ("access", None, ())
    feedback(world, "t", label=None)
    assert (labels(world, "t"), world.reasons()) == ((None, None, ()), [])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"outputs": {"prio": "low"}}, "unknown_output"),
        ({"tags": list(range(101))}, "too_many_tags"),
        ({"priority": "urgent"}, "unknown_class"),
        ({"priority": ["low", "high"]}, "invalid_label"),
    ],
)
def test_a_record_with_one_bad_label_is_one_dead_letter_and_teaches_nothing(
    new_world, fields, reason
):
    world = new_world(**OUTPUTS, classes=("priority:low,high",))
    message(world, "t")
    feedback(world, "t", team="billing", **fields)
    assert (labels(world, "t"), world.reasons()) == ((None, None, None), [reason])


@pytest.mark.parametrize("workers", [1, 2])
def test_a_message_with_some_labels_waits_for_the_others_and_each_is_scored(new_world, workers):
    world = new_world(workers, partitions=workers, **OUTPUTS)
    for partition in range(workers):
        message(world, f"t{partition}", partition=partition, priority="low")
        feedback(world, f"t{partition}", team="billing", tags=["fee"])
        assert labels(world, f"t{partition}") == ("billing", "low", ("fee",))
    assert all(world.standings(output)["t0"].served for output in NAMES)


def test_a_text_is_logged_once_for_all_the_outputs_of_a_record(new_world):
    world = new_world(**OUTPUTS)
    for n in range(50):
        message(world, n, f"text {n};", team="a", priority="b", tags=["c"])
    world.run()
    log = json.dumps([unpack(record.value) for record in world.records(world.topics.lessons)])
    assert [log.count(f"text {n};") for n in range(50)] == [1] * 50
    assert {world.standings(output)["7"].text for output in NAMES} == {"text 7;"}


def test_an_output_added_to_a_live_name_labels_messages_from_before_the_window(new_world):
    world = new_world(0, feedback_window=timedelta(seconds=20))
    first = world.start(label_field=("team",))
    message(world, "old", "an old text", team="billing")
    world.skip(200)
    first.stop()
    world.start(**OUTPUTS)
    world.run(15)
    feedback(world, "old", priority="high")
    assert labels(world, "old") == ("billing", "high", None)
    assert world.standings("priority")["old"].text == "an old text"


@pytest.mark.parametrize(
    "changed",
    [
        {"label_field": ("priority", "team")},
        {"label_field": ("mood", "team")},
        {"label_field": ()},
        {"label_field": ("team",), "tags_field": ("priority",)},
    ],
)
def test_settings_that_would_mix_outputs_up_stop_the_worker(new_world, changed):
    world = new_world(**OUTPUTS)
    message(world, "t", team="billing", priority="high")
    world.run()
    world.learner.stop()
    with pytest.raises(StreamnbError, match="--label-field"):
        world.start(**changed)
        world.run(15)


def test_with_tags_alone_the_top_label_is_null(new_world):
    world = new_world(tags_field=("tags",))
    message(world, "a", tags=["fee"], label="not an output")
    message(world, "b")
    feedback(world, "b", label="billing")
    world.run()
    assert [each["label"] for each in world.predictions()] == [None, None]
    assert (world.labels(), world.reasons()) == ({}, ["unknown_output"])


def test_a_rename_is_of_one_output_and_a_merge_of_tags_can_be_undone(new_world):
    world = new_world(**OUTPUTS)
    message(world, "t", team="fee", priority="fee", tags=["fee", "cost", "late"])
    world.run()
    spec = world.relearn(rename=Rename("fee", "cost", output="tags"))
    message(world, "u", tags=["fee", "late"])
    assert labels(world, "t") == ("fee", "fee", ("cost", "late"))
    assert labels(world, "u") == (None, None, ("cost", "late"))
    world.relearn(undoes_merge=spec.sequence)
    world.relearn(rename=Rename("late", None, output="tags"))
    assert (labels(world, "t")[2], labels(world, "u")[2]) == (("cost", "fee"), ("fee",))


def test_a_trim_keeps_every_outputs_standing_label(new_world):
    world = new_world(**OUTPUTS, max_lessons=100)
    for n in range(20):
        message(world, n, team="a", priority="b", tags=["c"])
    for n in range(100):
        feedback(world, n % 20, priority=f"p{n // 20}")
    world.run(30)
    assert world.history().spec.generation
    assert {labels(world, id) for id in ("0", "19")} == {("a", "p4", ("c",))}


def test_a_changed_row_teaches_only_the_columns_that_changed(new_world):
    shared = {"envelope": "debezium", "messages_topic": "rows", "feedback_topic": "rows"}
    world = new_world(**OUTPUTS, **shared)
    row = {"id": 1, "text": "refund", "team": "billing", "priority": None, "tags": "fee,late"}
    world.send("rows", {"op": "c", "after": row, "source": {}})
    feedback(world, 1, label="access")
    for before in (row, None):
        after = row | {"priority": "high" if before else "low"}
        world.send("rows", {"op": "u", "before": before, "after": after, "source": {}})
        assert labels(world, "1") == ("access", after["priority"], ("fee", "late"))


@pytest.mark.parametrize(
    "cell",
    ['["a b","C#"]', "['a b', 'C#']", '{"a b",C#}', "a b, C#", "a b;C#;", "C#|a b", "#a b #C#"],
)
def test_a_cell_may_list_tags_in_several_ways(cell):
    assert as_tags(cell, "tags") == ("C#", "a b")


def test_a_target_is_for_every_output_or_one_or_one_tag():
    targets = ("0.9", "priority:0.8", "tags:fee=0.99", "spam=0.995")
    engine = Settings(**OUTPUTS, target_precision=targets).engine
    found = [(each.target, each.class_targets) for each in (engine.of(x).wanted for x in NAMES)]
    assert found == [(0.9, {"spam": 0.995}), (0.8, {}), (0.9, {"fee": 0.99})]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_message_with_another_tenants_id_is_predicted_and_never_joined(new_world, workers):
    world = new_world(workers, partitions=workers, tenant_field="shop")
    message(world, "t", "the first", shop="a")
    world.run()
    for partition in range(workers):
        message(world, "t", "the second", partition, shop="b")
        message(world, "t", "nobody's", partition)
    world.run()
    assert sorted(x["tenant"] for x in world.predictions() if "tenant" in x) == [
        "a",
        *"b" * workers,
    ]
    world.restart(world.learner, lose_state=True)
    feedback(world, "t", label="ham", shop="b")
    feedback(world, "t", label="spam")
    world.run(15)
    assert world.reasons() == ["other_tenant"] * (2 * workers + 1)
    world.relearn(erasure=Erasure(tenants=("b",), containing=("nobody's",)))
    held = world.standings()["t"]
    assert (held.text, held.label, held.tenant) == ("the first", "spam", "a")


@pytest.mark.parametrize("earlier", [None, "ham"])
def test_a_message_sent_again_with_its_tenant_is_labelled_as_theirs(new_world, earlier):
    world = new_world(tenant_field="shop")
    message(world, "t")
    if earlier:
        feedback(world, "t", label=earlier)
    world.run(2)
    message(world, "t", shop="a")
    world.run(2)
    feedback(world, "t", label="spam")
    world.run()
    held = world.standings()["t"]
    assert (held.label, held.tenant) == ("spam", "a")
    assert held.served.label is None  # it is still scored against its first prediction


@pytest.mark.parametrize("lose_state", [False, True])
def test_an_erasure_finds_the_version_from_before_a_message_had_a_tenant(new_world, lose_state):
    world, erasure = new_world(tenant_field="shop"), Erasure(containing=("ann@example.com",))
    message(world, "t", "write to ann@example.com")
    world.run(2)
    message(world, "t", "write to [hidden]", shop="a")
    world.run(2)
    feedback(world, "t", label="spam")
    world.run()
    world.restart(world.learner, lose_state=lose_state)
    world.run(15)
    found = world.command(find_matches, world.command(History), erasure)
    assert (found.labelled, found.unlabelled) == ({"t"}, set())
    world.relearn(erasure=erasure)
    world.run(30)
    assert world.labels() == {}
    assert "ann@" not in str([unpack(x.value) for x in world.records(world.topics.seen) if x.value])


def test_a_label_of_a_tenant_past_the_limit_is_refused(new_world, monkeypatch):
    monkeypatch.setattr("streamnb.model.naive_bayes.MAX_TENANTS", 2)
    world = new_world(tenant_field="shop")
    for shop in "abc":
        message(world, shop, shop=shop, label="spam")
    world.run()
    assert (list(world.labels()), world.reasons()) == (["a", "b"], ["too_many_tenants"])


@pytest.mark.parametrize(
    "request_", [{"erasure": Erasure(tenants=("b",))}, {"retraction": Retraction(tenant="b")}]
)
def test_without_a_tenant_the_model_is_that_of_a_log_without_them(new_world, request_):
    answers = []
    for shops in ("ab", "a"):
        world = new_world(tenant_field="shop", **OUTPUTS)
        for n in range(30):
            for shop in shops:
                team = "xy"[(n + (shop == "b")) % 2]
                message(
                    world, f"{shop}{n}", f"w{n % 2} v{n % 7}", shop=shop, team=team, tags=[team]
                )
        world.run()
        world.relearn(**request_)
        for shop in "abc":
            message(world, f"{shop}?", "w1 v3", shop=shop)
        world.run()
        answers.append([(x["probabilities"], x["outputs"]) for x in world.predictions()[-3:]])
    assert answers[0] == answers[1]


@pytest.mark.slow
def test_many_large_texts_that_are_edited_to_one_and_labelled_again_fit_their_topic(new_world):
    world, chance = new_world(**OUTPUTS), random.Random(0)
    for n in range(32):
        message(world, n, chance.randbytes(125_000).hex(), team="a", priority="b")
    world.run(10)
    for n in range(32):
        message(world, n, "[removed]", team="spam", priority="none")
    assert labels(world, "31") == ("spam", "none", None)
