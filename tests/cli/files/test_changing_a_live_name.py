"""Undoing a merge, putting a backup in place, and training before the first worker."""

import re
from collections import Counter
from datetime import timedelta

import pytest

from streamnb.admin import erasing, requests
from streamnb.admin.backups import replacing
from streamnb.cli.commands.history import restore
from streamnb.engine.log.seen import Erasure
from streamnb.engine.log.spec import Rename, Retraction
from tests.support.simulation.inspection import places_with, saved_model

CLASSES = {"great": "positive", "okay": "neutral", "awful": "negative"}


def teach(world, prefix, count, **feedback):
    for number in range(count):
        word = list(CLASSES)[number % 3]
        world.message(f"{prefix}{number}", f"{word} w{number}", partition=number % 2)
        world.feedback(f"{prefix}{number}", CLASSES[word], **feedback)
    world.run()


@pytest.fixture
def live(new_world, monkeypatch):
    """Two workers, and an unlabelled message at every tick."""
    world = new_world(workers=2, partitions=2)
    teach(world, "m", 30)
    world.traffic, tick = [], world.tick

    def tick_with_traffic():
        world.traffic.append(f"t{len(world.traffic)}")
        world.message(world.traffic[-1], "okay then", partition=len(world.traffic) % 2)
        tick()

    monkeypatch.setattr(world, "tick", tick_with_traffic)
    return world


def require_the_traffic_to_be_whole(world):
    world.feedback("t0", "neutral")
    sent = list(world.traffic)
    world.run()
    served = Counter(each["id"] for each in world.predictions())
    assert set(served.values()) == {1} and set(sent) <= set(served)
    assert world.standings()["t0"].text == "okay then" and world.reasons() == []
    assert saved_model(world.running[0]) == saved_model(world.running[1])


def test_a_merge_is_undone_with_the_labels_that_came_since(live, on):
    before = live.labels()
    shown = on(live, "classes", "rename", "neutral", "negative", "--dry-run").out
    assert re.search(r"negative +20", shown) and "Would merge neutral (10 messages)" in shown
    assert live.labels() == before
    on(live, "classes", "rename", "neutral", "negative")
    teach(live, "later", 6)
    assert live.learner.examples == {"positive": 12, "negative": 24}

    assert "undone from the last" in on(live, "classes", "rename", "a", "b", "--undo").err
    assert "Undid the renaming of neutral to" in on(live, "classes", "rename", "--undo").out

    assert live.learner.examples == {"positive": 12, "neutral": 12, "negative": 12}
    assert before.items() <= live.labels().items() and live.labels()["later1"] == "neutral"
    assert "nothing to undo" in on(live, "classes", "rename", "--undo").err
    require_the_traffic_to_be_whole(live)


def test_undoing_a_plain_rename_brings_the_new_names_labels_along(live, on):
    on(live, "classes", "rename", "positive", "negative")
    on(live, "classes", "rename", "neutral", "mixed")
    live.feedback("new", "mixed", text="so so")
    live.run()
    on(live, "classes", "rename", "--undo")
    assert live.learner.examples == {"neutral": 11, "negative": 20}
    on(live, "classes", "rename", "--undo")
    assert live.learner.examples == {"positive": 10, "neutral": 11, "negative": 10}


@pytest.mark.parametrize("new", ["negative", "mixed"], ids=["merge", "rename"])
def test_an_undo_that_is_sent_twice_undoes_one(live, new):
    live.relearn(rename=Rename("positive", "happy"))
    last = live.relearn(rename=Rename("neutral", new)).renames[-1]
    for _ in range(2):
        requests.send(live.settings, live.client, [live.history().undoing(last)])
    live.run(10)
    assert live.learner.examples == {"happy": 10, "neutral": 10, "negative": 10}


def test_a_backup_takes_the_place_of_a_running_model_and_that_is_undone(live, on, exported):
    good = exported(live)
    on(live, "backup", "good.snb")
    teach(live, "later", 9)
    on(live, "classes", "rename", "neutral", "negative")
    on(live, "rebuild", "--alpha", 0.9)
    spoilt, version = exported(live), live.learner.metric("model_version")
    assert "--replace" in on(live, "restore", "good.snb").err
    assert "drop 9 later labels" in on(live, "restore", "good.snb", "--replace", "--dry-run").out
    assert exported(live) == spoilt

    result = on(live, "restore", "good.snb", "--replace")

    assert exported(live) == good and live.history().spec.settings.alpha is None
    assert live.learner.metric("model_version") > version
    [replaced] = re.findall(r"the 9 later labels that will go, to (\S+)", result.out)
    on(live, "restore", replaced, "--replace")
    assert exported(live) == spoilt
    on(live, "restore", "good.snb", "--replace")
    require_the_traffic_to_be_whole(live)


def test_labels_that_come_during_a_replacement_stay(live, on, monkeypatch):
    on(live, "backup", "good.snb")
    teach(live, "later", 9)

    def relearn(*arguments, real=replacing.relearn):
        live.feedback("later0", "positive")
        teach(live, "during", 3)
        return real(*arguments)

    monkeypatch.setattr(replacing, "relearn", relearn)
    assert on(live, "restore", "good.snb", "--replace").status == 0
    others = {id: each.text for id, each in live.standings().items() if id[0] != "m"}
    assert others == {
        "later0": "great w0",
        "during0": "great w0",
        "during1": "okay w1",
        "during2": "awful w2",
    }


def test_they_follow_the_backups_merges(live, on, monkeypatch):
    on(live, "classes", "rename", "neutral", "negative")
    on(live, "backup", "good.snb")

    def relearn(*arguments, real=replacing.relearn):
        teach(live, "during", 3)
        return real(*arguments)

    monkeypatch.setattr(replacing, "relearn", relearn)
    on(live, "restore", "good.snb", "--replace")
    assert live.learner.examples == {"positive": 11, "negative": 22}


@pytest.mark.parametrize("step", ["back_up", "relearn"])
def test_a_replacement_gives_way_to_an_erasure_that_overtakes_it(live, on, monkeypatch, step):
    live.message("theirs", "I am quixotl", "negative")
    live.run()
    on(live, "backup", "good.snb")
    module = restore if step == "back_up" else replacing
    real = getattr(module, step)

    def overtaken(*arguments):
        done = real(*arguments) if step == "back_up" else None
        live.command(erasing.erase, Erasure(ids=("theirs",)), lambda share: None)
        return done or real(*arguments)

    monkeypatch.setattr(module, step, overtaken)
    assert "try again" in on(live, "restore", "good.snb", "--replace").err
    assert len(live.labels()) == 30 and places_with(live, "quixotl") == set()


def test_dropped_labels_are_not_assumed_again_and_their_messages_still_join(new_world, on):
    world = new_world(partitions=2, assume_right_after=timedelta(seconds=10), warm_up=0)
    teach(world, "m", 30)
    on(world, "backup", "good.snb")
    world.message("silent", "great")
    world.message("carried", "awful day", "positive")
    world.run(20)
    assert world.labels()["silent"] == "positive"

    on(world, "restore", "good.snb", "--replace")
    world.restart(world.learner, lose_state=True)
    world.feedback("carried", "negative")
    world.run(20)

    assert "silent" not in world.labels() and world.standings()["carried"].text == "awful day"


def test_blocks_and_erased_ids_are_those_of_both(live, new_world, on):
    staging = new_world(partitions=2)
    teach(staging, "s", 6, source="bot")
    staging.message("theirs", "I am quixotl", "negative")
    staging.message("gone", "I am zanzibar", "negative")
    staging.run()
    on(staging, "erase", "--id", "gone")
    staging.relearn(retraction=Retraction("troll", blocks=True))
    on(staging, "backup", "staging.snb")
    live.message("gone", "I am zanzibar")
    on(live, "erase", "--id", "theirs")
    live.relearn(retraction=Retraction("bot", blocks=True))

    assert on(live, "restore", "staging.snb", "--replace").status == 0

    for source in ("bot", "troll"):
        live.feedback(f"by-{source}", "positive", text="junk", source=source)
    live.feedback("gone", "negative")
    live.run(10)
    assert set(live.labels()) == {f"s{number}" for number in range(6)}
    assert live.reasons() == ["erased"] and places_with(live, "quixotl") == set()


@pytest.mark.usefixtures("synonym_encoders")
def test_a_backup_with_another_encoder_is_refused(new_world, on):
    on(new_world(encoder="hub/one"), "backup", "one.snb")
    for settings, cause in (({"encoder": "hub/two"}, "with another"), ({}, "has none")):
        assert cause in on(new_world(**settings), "restore", "one.snb", "--replace").err


@pytest.mark.parametrize("workers", [1, 2])
def test_rows_wait_for_the_first_worker_and_nothing_is_predicted_before_them(
    new_world, on, tmp_path, workers
):
    world = new_world(workers=0, partitions=2, alpha=0.7)
    rows = "".join(
        f"{word}{n},{word} w{n},{label}\n" for n in range(700) for word, label in CLASSES.items()
    )
    (tmp_path / "rows.csv").write_text(f"id,text,label\n{rows}")
    world.feedback("great0", "positive", text="a remark")
    for number in range(50):
        world.message(f"t{number}", "awful", partition=number % 2)

    result = on(world, "train", "rows.csv")
    assert result.status == 0 and "2,100 rows will wait" in result.out
    assert world.records(world.topics.lessons) == []
    for _ in range(workers):
        world.start()
    world.run(20)

    served = world.predictions()
    assert len(served) == 50 and {each["label"] for each in served} == {"negative"}
    assert min(each["model_version"] for each in served) >= 2_100
    assert world.history().spec.settings.alpha == 0.7
    assert world.standings()["great0"].text == "great w0"


def test_the_demo_teaches_only_a_name_that_has_learnt_nothing_else(world, on):
    demo = "demo", "--traffic-only", "--bootstrap-servers", "given:1", "--duration", 1
    world.message("demo-1", "an earlier demo", "billing")
    world.run()
    assert on(world, *demo).status == 0
    world.message("real", "a real ticket", "billing")
    world.run()
    before = len(world.records(world.topics.messages))
    assert "not the demo's" in on(world, *demo).err
    assert len(world.records(world.topics.messages)) == before
