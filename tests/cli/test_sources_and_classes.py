"""diagnose, retract, the dry runs and the class commands, against simulated workers."""

import json
import re
from types import SimpleNamespace

import pytest

from streamnb.admin import diagnosis, requests
from streamnb.cli.commands.model import diagnose
from streamnb.engine.log.seen import Erasure
from tests.support.desk import Desk, accuracy
from tests.support.simulation.fixtures import new_world  # noqa: F401


@pytest.fixture
def desk_with(new_world, streamnb, monkeypatch):  # noqa: F811
    """A function from settings to a desk, whose world the commands then act on."""

    def make(teams=4, clarity=0.45, **settings):
        world = new_world(**settings)
        time = SimpleNamespace(time=world.clock, monotonic=lambda: world.now / 10, sleep=world.run)
        monkeypatch.setattr("streamnb.transport.clients.connect", lambda _: world.cluster.connect())
        monkeypatch.setattr(requests, "time", time)
        monkeypatch.setattr(diagnose, "time", time)
        return Desk(world, teams, clarity)

    return make


@pytest.fixture
def run(streamnb):
    def run(*arguments):
        result = streamnb(*arguments)
        assert result.status == 0, result.err
        return json.loads(result.out) if "--json" in arguments else result.out

    return run


def answers(desk):
    """What the model makes of some fixed texts."""
    world, fresh = desk.world, Desk(desk.world)
    for number in range(20):
        world.message(f"probe {world.now} {number}", fresh.ticket()[0])
    world.run()
    return [each["probabilities"] for each in world.predictions()[-20:]]


def difference(printed):
    gain, margin = re.search(r"difference +(\S+) ± (\S+) points", printed).groups()
    return float(gain), float(margin)


def test_a_bad_source_is_found_tried_and_blocked(desk_with, run):
    desk = desk_with()
    world = desk.world
    clean = accuracy(desk.work(800)[300:])
    desk.work(1_200, desk.label_with_a_vandal)
    [odd] = desk.serve(1)
    world.feedback(odd["id"], "team0" if odd["label"] != "team0" else "team1", source="once")
    world.run()

    first = run("diagnose", "--json")["sources"][0]
    assert first["source"] == "vandal" and first["disagreement"] > 0.5
    assert re.search(r"disagreement +before\nvandal +" + first["digest"], run("diagnose"))
    exported = world.learner.by_label("source_disagreement_ratio", "source")
    assert exported[first["digest"]] > 0.5 and "vandal" not in str(world.learner.samples())

    entries = len(world.log())
    tried = run("retract", "--source", "vandal", "--dry-run")
    gain, margin = difference(tried)
    assert gain > margin > 0 and "better" in tried and len(world.log()) == entries

    reported = world.learner.metric("accuracy_ratio")
    run("retract", "--source", "vandal", "--block")
    assert world.learner.metric("accuracy_ratio") > reported + 0.08
    assert accuracy(desk.work(1_000, desk.label_with_a_vandal)) > clean - 0.02
    assert "vandal" not in {state.source for state in world.standings().values()}
    assert first["digest"] not in world.learner.by_label("source_labels", "source")
    assert "vandal" not in run("diagnose")


def test_undo_gives_the_model_of_a_log_with_no_such_retraction(desk_with, run, streamnb):
    plain = desk_with()
    plain.work(400, plain.label_with_a_vandal)
    desk = desk_with()
    desk.work(400, desk.label_with_a_vandal)
    run("retract", "--source", "vandal", "--block")
    assert answers(desk) != answers(plain)

    assert difference(run("retract", "--undo", "--dry-run"))[0] < 0
    assert "from vandal, ending its block" in run("retract", "--undo")

    assert answers(desk) == answers(plain)
    assert "no retraction to undo" in streamnb("retract", "--undo").err


def test_undo_brings_back_what_the_block_ignored(desk_with, run):
    world = desk_with().world
    run("retract", "--source", "bot", "--block")
    world.feedback("a", "spam", text="win", source="bot")
    world.run()
    assert (world.labels(), world.learner.outcomes) == ({}, {"retracted": 1})
    run("retract", "--undo")
    assert world.labels() == {"a": "spam"}


@pytest.mark.parametrize(
    "flags",
    [
        ("--block", "--since", "1h"),
        ("--block", "--source", "a", "--until", "1h"),
        ("--undo", "--source", "a"),
        ("--undo", "--block"),
    ],
)
def test_flags_that_contradict_are_refused(streamnb, flags):
    assert streamnb("retract", *flags).status == 2


def test_a_dry_run_of_rebuild_compares_fairly_and_changes_nothing(desk_with, run):
    desk = desk_with()
    served = desk.work(300, batch=1)
    entries = len(desk.world.log())

    same = run("rebuild", "--dry-run")
    assert difference(same) == (0, 0)
    assert re.search(r"today +(\S+)", same)[1] == f"{accuracy(served):.1%}"
    gain, margin = difference(run("rebuild", "--dry-run", "--half-life", 3))
    assert gain < -margin
    assert len(desk.world.log()) == entries


def test_a_retraction_of_the_latest_labels_has_nothing_to_be_judged_by(desk_with, run):
    desk = desk_with()
    desk.work(100)
    desk.work(100, lambda each: desk.label_all(each, "late"))
    assert "cannot be compared" in run("retract", "--source", "late", "--dry-run")


def test_a_trusted_source_outranks_later_feedback(desk_with):
    world = desk_with(trusted_source=("lead",)).world
    world.message("a")
    for label, source in [("one", "ann"), ("two", "lead"), ("three", "bob")]:
        world.feedback("a", label, source=source)
    world.run()
    assert world.labels() == {"a": "two"}
    world.feedback("a", "four", source="lead")
    world.restart(world.learner, lose_state=True)
    assert world.learner.examples == {"four": 1}


def test_labels_outside_the_listed_classes_are_dead_lettered(desk_with):
    world = desk_with(classes=("spam,ham",)).world
    for label in ("spam", " ham", "spma"):
        world.feedback(label.strip(), label, text="words")
    world.run()
    assert (world.learner.examples, world.reasons()) == ({"spam": 1, "ham": 1}, ["unknown_class"])


@pytest.mark.slow
def test_renaming_six_of_twenty_classes_under_traffic_costs_nothing(desk_with, run):
    plain = desk_with(20, 0.4)
    expected = plain.work(4_500)[2_500:]
    desk = desk_with(20, 0.4)
    desk.work(2_500)
    old_names, served = set(desk.names[:6]), []
    for number in range(6):
        waiting = desk.serve(100)  # served under the old name, and labelled after the rename
        old = desk.names[number]
        run("classes", "rename", old, f"new{number}")
        desk.names[number] = f"new{number}"
        for each in waiting:
            is_stale = each["truth"] == old and int(each["id"][1:]) % 2
            label = desk.names[number] if each["truth"] == old and not is_stale else each["truth"]
            desk.world.feedback(each["id"], label)
        served += waiting
    later = desk.work(1_400)

    assert accuracy(served + later) > accuracy(expected) - 0.005
    assert not old_names & {label for each in later for label in each["probabilities"]}
    assert set(desk.world.learner.examples) == set(desk.names)
    assert desk.world.learner.counted("drift_events_total", "kind") == {}
    assert desk.world.learner.metric("accuracy_ratio") == accuracy(later[-1_000:])


def test_classes_are_listed_merged_retired_and_brought_back(desk_with, run, streamnb):
    world = desk_with().world
    for number, label in enumerate(["bill", "billing", "billing", "fax"]):
        world.feedback(f"m{number}", label, text=f"word{number}")
    world.run()

    assert "Merged bill (1 message) into billing" in run("classes", "rename", "bill", "billing ")
    run("classes", "retire", "fax")
    world.feedback("late", "bill", text="more")
    world.feedback("later", "fax", text="more")
    world.run()
    assert (world.learner.examples, world.reasons()) == ({"billing": 4}, ["unknown_class"])
    assert run("classes", "--json") == {
        "classes": {"billing": 4},
        "renamed": {"bill": "billing"},
        "retired": ["fax"],
    }
    assert "no class is named fax" in streamnb("classes", "rename", "fax", "post").err

    run("classes", "retire", "fax", "--undo")
    assert world.learner.examples == {"billing": 4, "fax": 1}


def test_two_classes_can_swap_names(desk_with, run):
    world = desk_with().world
    for number, label in enumerate("aab"):
        world.feedback(f"m{number}", label, text=f"word{number}")
    world.run()
    for old, new in ("ac", "ba", "cb"):
        run("classes", "rename", old, new)
    world.feedback("late", "a", text="more")
    world.run()
    assert world.labels() == {"m0": "b", "m1": "b", "m2": "a", "late": "a"}


def test_diagnose_sets_a_period_beside_the_one_before(desk_with, run):
    desk = desk_with()
    world = desk.world
    desk.work(100, lambda each: desk.label_all(each, "long ago"))
    world.skip(3 * 3600)
    desk.work(300)
    world.skip(3700)
    desk.work(100)
    for number in range(80):
        world.message(f"new{number}", "aaau aaav aaaw outage 停电")
    world.run()
    for number in range(40):
        world.feedback(f"new{number}", "team2", source="\x1b[2Jann")
        world.feedback(f"new{number}", "team1", source="bob")
    world.run()

    found = run("diagnose", "--json")
    assert (found["messages"], found["messages_before"]) == (180, 300)
    assert {"word": "outage", "share": 80 / 180, "share_before": 0} in found["new_words"]
    assert not any(each["word"].startswith("aaa") for each in found["new_words"])
    assert found["class_shares"][0]["label"] == "team0"
    assert [found["confusions"][0][key] for key in ("label", "predicted")] == ["team1", "team0"]
    assert found["confusions"][1]["times"] < 10  # ann's labels were corrected
    assert {each["source"] for each in found["sources"]} == {None, "\x1b[2Jann", "bob"}
    assert "\x1b" not in run("diagnose")


def test_diagnose_leaves_out_erased_messages(desk_with, run):
    desk = desk_with()
    desk.work(100)
    desk.serve(30, " secret")
    assert "secret" in run("diagnose")
    desk.world.relearn(erasure=Erasure(containing=("secret",)))
    found = run("diagnose", "--json")
    assert (found["messages"], found["labels"], found["new_words"]) == (100, 100, [])


def test_diagnose_reads_little_of_what_is_older(desk_with, run, monkeypatch):
    desk = desk_with()
    desk.work(300, batch=1)
    desk.world.skip(3 * 3600)
    desk.work(5, batch=1)
    read, unpack = [], diagnosis.batches.unpack_seen
    monkeypatch.setattr(diagnosis.batches, "unpack_seen", lambda r: read.append(r) or unpack(r))
    assert run("diagnose", "--json")["messages"] == 5
    assert len(read) < 80


def test_a_dry_run_on_corrections_alone_calls_no_model_better(desk_with, run):
    desk = desk_with(clarity=0.3)
    desk.work(100)
    desk.work(2_000, lambda each: each["label"] != each["truth"] and desk.label_all(each))

    tried = run("rebuild", "--dry-run", "--half-life", 3)

    assert difference(tried)[0] > 0 and "no verdict" in tried and "--audit-share" in tried


@pytest.mark.parametrize("teams", [2, 4])
def test_a_dry_run_without_a_bots_labels_is_better_on_a_few_fair_ones(desk_with, run, teams):
    desk = desk_with(teams)
    desk.work(200)

    def as_the_bot(each):
        wrong = desk.names[desk.names.index(each["truth"]) - 1]
        desk.world.feedback(each["id"], wrong, source="bot")

    desk.work(500, as_the_bot)
    desk.work(60, batch=60)

    assert "points: better" in run("retract", "--source", "bot", "--dry-run")


def test_diagnose_shows_unfamiliar_messages_and_their_words(desk_with, run):
    desk = desk_with()
    desk.work(300)
    desk.world.skip(5_400)
    for number in range(30):
        desk.world.message(f"odd{number}", "poorly dog")
    desk.world.run()

    found = run("diagnose", "--json")

    assert found["unfamiliar"] == 30 > found["unfamiliar_before"]
    assert {each["word"] for each in found["unfamiliar_words"]} == {"poorly", "dog"}
    assert "30 of the messages were unfamiliar" in run("diagnose")
