"""--max-lessons and --keep-labels-for."""

from datetime import timedelta

import pytest

from streamnb.engine.log.spec import Retraction
from tests.support.simulation.inspection import lessons_of, places_with

DAY = 86_400


def label_many(world, numbers):
    for number in numbers:
        world.message(f"m{number}", f"word{number}", "ab"[number % 2])
    world.run(15)


def test_by_default_nothing_goes(world):
    label_many(world, range(300))
    world.skip(4_000 * DAY)
    assert len(world.labels()) == 300


def test_the_log_levels_off_and_keeps_the_newest(new_world):
    world = new_world(workers=2, max_lessons=100)
    label_many(world, range(125))
    assert len(world.labels()) == 125

    for first in range(125, 525, 100):
        label_many(world, range(first, first + 100))

    assert set(world.labels()) == {f"m{number}" for number in range(425, 525)}
    assert world.client.offset_ranges(world.topics.lessons)[0].start > 0
    assert [worker.examples for worker in world.running] == [{"a": 50, "b": 50}] * 2


def test_assumed_labels_go_first(new_world):
    world = new_world(max_lessons=100, assume_right_after=timedelta(seconds=5), warm_up=0)
    label_many(world, range(80))
    for number in range(60):
        world.message(f"silent{number}", f"word{number}")
    world.run(30)

    sources = [state.source for state in world.standings().values()]
    assert (len(sources), sources.count("assumed")) == (100, 20)


@pytest.mark.parametrize("flood", ["blocked", "retracted", "repeated", "stale", "corrected"])
def test_labels_that_teach_nothing_push_out_none_that_stands(new_world, flood):
    world = new_world(workers=2, max_lessons=200)
    label_many(world, range(164))
    world.feedback("m0", "b", source="ann")
    world.run()
    if flood == "blocked":
        world.relearn(retraction=Retraction("bot", blocks=True))
    good = {id: (each.label, each.text, each.source) for id, each in world.standings().items()}

    for number in range(300):
        if flood == "blocked" or (flood == "retracted" and number < 80):
            world.feedback(f"junk{number}", "a", text="junk", source="bot")
        elif flood == "corrected":
            world.feedback("m0", "ab"[number % 2], source="ann")
        elif flood == "stale":
            world.feedback("m0", "a", at=world.now - 1_000)
        else:
            world.feedback("m0", "b", source="ann")
        if flood == "retracted" and number == 80:
            world.run()
            world.relearn(retraction=Retraction("bot"))
    world.run(25)

    assert world.history().spec.generation and len(lessons_of(world)) <= 250
    assert {id: (x.label, x.text, x.source) for id, x in world.standings().items()} == good
    assert [worker.examples for worker in world.running] == [{"a": 81, "b": 83}] * 2


def test_a_trim_cleans_every_disk(new_world):
    world = new_world(workers=2, max_lessons=100)
    world.message("old", "quixotl", "a")
    world.run(5)
    assert len(places_with(world, "quixotl")) > 2
    label_many(world, range(200))
    assert places_with(world, "quixotl") <= {"seen"}


def test_a_message_is_kept_from_its_last_label_and_then_counts_as_new(new_world):
    world = new_world(keep_labels_for=timedelta(days=30))
    label_many(world, range(4))
    world.skip(20 * DAY)
    world.feedback("m1", "a")
    world.run()
    world.skip(14 * DAY)
    assert world.labels() == {"m1": "a"}
    assert [lesson.text for lesson in lessons_of(world)] == ["word1"] * 2

    generation = world.history().spec.generation
    world.skip(4 * DAY)
    assert world.history().spec.generation == generation  # nothing to drop, so nothing is written
    world.message("m0", "other words", "b")
    world.run()
    assert world.standings()["m0"].text == "other words"


def test_without_the_right_to_delete_it_warns_and_drops_nothing(new_world, caplog):
    world = new_world(max_lessons=100)
    world.cluster.deny("trim", world.topics.lessons)
    label_many(world, range(200))
    assert len(world.labels()) == 200
    assert caplog.text.count("ACL for Delete on topic streamnb.lessons") == 1
    assert world.learner.metric("untrimmed_topics") == 1


def test_the_metrics_follow_a_trim(new_world):
    world = new_world(max_lessons=100)
    [worker] = world.running
    for number in range(200):
        world.message(f"m{number}", f"word{number}", "ab"[number % 2])
    states = []
    for _ in range(150):
        world.tick()
        states.append((worker.metric("rewriting"), worker.metric("logged_lessons")))
    assert (1, 200) in states and states[-1] == (0, 100)
    assert world.learner.metric("untrimmed_topics") == 0


def test_a_trim_that_was_refused_after_the_rewrite_is_tried_again(new_world):
    world = new_world(max_lessons=100)
    [worker] = world.running
    for number in range(200):
        world.message(f"m{number}", f"word{number}", "ab"[number % 2])
    for _ in range(150):
        world.tick()
        if worker.metric("rewriting"):
            world.cluster.deny("trim", world.topics.lessons)
    assert worker.metric("untrimmed_topics") == 1

    world.cluster.allow("trim", world.topics.lessons)
    world.skip(61)
    assert world.client.offset_ranges(world.topics.lessons)[0].start > 0
    assert worker.metric("untrimmed_topics") == 0


def test_a_new_learner_does_not_assume_trimmed_messages_again(new_world):
    wait = timedelta(seconds=20)
    world = new_world(workers=2, assume_right_after=wait, max_lessons=100, warm_up=0)
    for number in range(10):
        world.message(f"s{number}", *[("invoice", "billing"), ("parcel", "delivery")][number % 2])
    world.run(3)
    for number in range(300):
        world.message(f"u{number}", "invoice")
    world.run(3)
    world.skip(70)
    world.run(20)
    before = world.history()
    assert before.spec.generation and before.sequence > 300

    world.learner.stop()
    world.run(40)

    assert world.history().sequence == before.sequence


def test_a_trim_keeps_a_take_back_and_so_its_row_does_not_teach_again(new_world):
    world = new_world(max_lessons=20, envelope="debezium", feedback_topic="streamnb.messages")

    def change(operation, id):
        row = {"id": id, "text": f"row {id}", "label": "ab"[id % 2]}
        world.send(world.topics.messages, {"op": operation, "source": {}, "after": row})

    for id in range(30):
        change("c", id)
        if id == 19:
            world.send(world.topics.messages, {"id": "19", "label": None})
    world.run(15)
    change("u", 19)
    world.run()
    assert world.history().spec.generation and "19" not in world.labels()
