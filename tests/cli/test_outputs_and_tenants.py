"""What the commands and the metrics show of a name with several outputs and tenants."""

import json
import random
from types import SimpleNamespace

import pytest

import streamnb as package
from streamnb.cli.commands.model import diagnose
from streamnb.engine.log.seen import Erasure
from tests.support.simulation.fixtures import new_world  # noqa: F401

FIELDS = {"label_field": ("team", "priority"), "tags_field": ("tags",), "tenant_field": "org"}
FLAGS = ["--label-field=team", "--label-field=priority", "--tags-field=tags", "--tenant-field=org"]
TEAMS = {"refund my invoice": "billing", "track my parcel": "delivery"}


def work(world, size, tenants, label_of=lambda tenant, team: team, first=0):
    """Every message of a batch is served before any gets its labels."""
    chance, labels = random.Random(first), []
    for number in range(first, first + size):
        (text, team), tenant = chance.choice(list(TEAMS.items())), tenants[number % len(tenants)]
        priority = chance.choice(["high", "low"])
        message = {"id": f"m{number}", "text": f"{text} {priority}ly", "org": tenant}
        world.send(world.topics.messages, message)
        answers = {"team": label_of(tenant, team), "priority": priority, "tags": text.split()[:1]}
        labels.append({"id": message["id"]} | answers)
    world.run()
    for label in labels:
        world.send(world.topics.feedback, label)
    world.run()


def inverted(tenant, team):
    return next(other for other in TEAMS.values() if other != team) if tenant == "odd" else team


@pytest.fixture
def busy(new_world, streamnb, monkeypatch):  # noqa: F811
    world = new_world(**FIELDS)
    monkeypatch.setattr("streamnb.transport.clients.connect", lambda _: world.cluster.connect())
    monkeypatch.setattr(diagnose, "time", SimpleNamespace(time=world.clock))
    work(world, 30, "abc")
    work(world, 150, "abc", first=30)
    work(world, 40, ["odd"], inverted, first=200)
    return world


def as_json(streamnb, *arguments):
    result = streamnb(*arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_inspect_and_load_take_an_output(busy, streamnb):
    settings = busy.learner.settings
    busy.learner.stop()
    where = "--state-dir", settings.state_dir
    first = as_json(streamnb, "inspect", *where)
    assert (first["output"], first["tenants"]) == ("team", 4)
    assert first["outputs"] == {"team": 220, "priority": 220, "tags": 220}
    priority = as_json(streamnb, "inspect", "--output", "priority", *where)
    assert priority["telling_words"]["high"][0]["word"] == "highly"
    assert "refund" in streamnb("inspect", "--output", "tags", *where).out
    assert "give one of team, priority, tags" in streamnb("inspect", "--output", "x", *where).err

    def answer(**which):
        return package.load(settings.directory, **which).predict_one("refund my invoice lowly")

    assert [answer(), answer(tenant="a"), answer(tenant="odd")] == ["billing"] * 2 + ["delivery"]
    assert answer(output="priority") == "low"
    assert answer(output="tags") == {"refund": True, "track": False}


def test_check_shows_each_output_and_the_tenant(busy, streamnb):
    found = as_json(streamnb, "check", *FLAGS)
    assert found["classes"] == ["billing", "delivery"]
    assert found["outputs"] == {"priority": ["high", "low"], "tags": ["refund", "track"]}
    assert (found["unmatched"], found["messages"]["examples"][0]["tenant"]) == ([], "odd")
    printed = streamnb("check", *FLAGS, "--classes=priority:high,mid").out
    assert "Of tags: refund, track" in printed and "'low' for priority are not among" in printed
    slip = as_json(streamnb, "check", *FLAGS[:2], "--tags-field=tag", "--tenant-field=orgs")
    assert slip["suggested"] == ["--tags-field", "tags", "--tenant-field", "org"]


def series(world, name, *labels):
    samples = (each for each in world.learner.samples() if each.name == f"streamnb_{name}")
    return {tuple(each.labels[label] for label in labels): each.value for each in samples}


def test_each_output_has_its_own_metrics_and_an_inverted_tenant_is_no_drift(busy):
    accuracy = series(busy, "accuracy_ratio", "output")
    assert accuracy["",] == 150 / 220 < accuracy["priority",] == 190 / 220
    assert list(series(busy, "micro_f1_ratio", "output")) == [("tags",)]
    assert sum(series(busy, "model_examples", "output", "label").values()) == 3 * 220
    assert series(busy, "model_tenants", "output") == {("",): 4, ("priority",): 4}
    wrong = series(busy, "tenant_disagreement_ratio", "output", "tenant")
    assert (wrong["", "odd"], wrong["priority", "odd"]) == (1, 0)
    drift = series(busy, "drift_events_total", "output", "kind")
    assert [drift[output, "errors"] for output in ("", "priority", "tags")] == [0, 0, 0]


def test_drift_and_a_missed_target_name_their_output(new_world, caplog):  # noqa: F811
    world = new_world(label_field=("priority", "team"), target_precision=("team:0.9",))
    work(world, 30, "a")
    for first in range(100, 500, 100):
        work(world, 100, "a" if first < 400 else ["odd"], inverted, first)
    drift = series(world, "drift_events_total", "output", "kind")
    assert (drift["", "errors"], drift["team", "errors"]) == (0, 1)
    assert "drift in team: errors" in caplog.text and "team: for a precision of 0.9" in caplog.text


def test_only_the_busiest_tenants_get_a_series(new_world):  # noqa: F811
    world = new_world(label_field=("team",), tenant_field="org", decisions_topic="decided")
    work(world, 100, ["big", "big", *(f"t{number}" for number in range(48))])
    labels = series(world, "tenant_labels", "tenant")
    assert (len(labels), labels["big",]) == (20, 4)
    assert world.learner.metric("decisions_total") == 100
    assert not any("output" in each.labels for each in world.learner.samples())


def test_diagnose_names_the_worst_tenant_and_keeps_outputs_apart(busy, streamnb):
    partly = {"id": "x", "text": "refund my invoice lowly", "org": "a", "priority": "low"}
    busy.send(busy.topics.messages, partly)
    busy.run()
    found = as_json(streamnb, "diagnose")
    assert (found["messages"], found["labels"]) == (221, 220)
    assert [each["tenant"] for each in found["tenants"]] == ["odd", "a", "b", "c"]
    assert (found["tenants"][0]["labels"], found["tenants"][0]["disagreement"]) == (40, 1)
    assert "disagreement  before\nodd" in streamnb("diagnose").out

    priority = as_json(streamnb, "diagnose", "--output", "priority")
    assert (priority["messages"], priority["labels"], priority["confusions"]) == (221, 221, [])
    tags = as_json(streamnb, "diagnose", "--output", "tags", "--tenant", "odd")
    assert (tags["messages"], tags["labels"], len(tags["tenants"])) == (40, 40, 1)
    assert {each["label"] for each in tags["class_shares"]} == {"refund", "track"}
    assert "check --tenant" in streamnb("diagnose", "--tenant", "nobody").err
    assert "give one of" in streamnb("diagnose", "--output", "x").err


def test_send_keeps_copied_columns_and_tail_shows_every_output(busy, streamnb, tmp_path):
    (tmp_path / "new.csv").write_text("id,text,org,url\nn1,refund my invoice highly,a,/t/1\n")
    streamnb("send", tmp_path / "new.csv", "--tenant-field=org", "--copy-field=url")
    assert json.loads(busy.records(busy.topics.messages)[-1].value)["url"] == "/t/1"
    busy.run()
    last = streamnb("tail", "--no-follow").out.splitlines()[-1]
    assert last.startswith("n1  billing") and "priority: high" in last and "tags: refund" in last
    assert (
        "no output is named 'prio'" in streamnb("label", "n1", "low", "--output=prio", *FLAGS).err
    )


def test_an_export_has_the_tenant_that_only_a_later_label_knew(new_world, streamnb, monkeypatch):  # noqa: F811
    world = new_world(**FIELDS)
    monkeypatch.setattr("streamnb.transport.clients.connect", lambda _: world.cluster.connect())
    for tenant, label in ({}, {"team": "billing"}), ({"org": "a"}, {"priority": "low"}):
        world.send(world.topics.messages, {"id": "t", "text": "fee"} | tenant)
        world.run(2)
        world.send(world.topics.feedback, {"id": "t"} | label)
        world.run(2)
    assert json.loads(streamnb("export", *FLAGS).out)["org"] == "a"


@pytest.mark.parametrize(
    ("columns", "team", "priority"),
    [
        (["priority"], {}, {"1": "high"}),
        (["Priority"], {}, {"1": "high"}),
        (["Group"], {"1": "billing"}, {}),
        (["Group", "PRIORITY"], {"1": "billing"}, {"1": "high"}),
    ],
)
def test_a_column_teaches_the_output_of_its_name_however_it_is_spelt(
    new_world,  # noqa: F811
    streamnb,
    monkeypatch,
    tmp_path,
    columns,
    team,
    priority,
):
    world = new_world(**FIELDS)
    monkeypatch.setattr("streamnb.transport.clients.connect", lambda _: world.cluster.connect())
    world.run()
    world.relearn(erasure=Erasure(ids=("gone",)))
    (tmp_path / "f.csv").write_text("ID,Text,Group,Priority\n1,fee,billing,high\ngone,a,b,c\n")
    flags = [f"--label-field={column}" for column in columns]

    result = world.command(lambda *_: streamnb("train", tmp_path / "f.csv", *flags))

    assert (world.labels(), world.labels("priority")) == (team, priority)
    assert f"{len(columns)} new, 0 changed" in result.out
