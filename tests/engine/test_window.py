"""The feedback window: on record timestamps, in both directions, and across restarts."""

import json
from datetime import timedelta

import pytest

DAY = 86_400
WINDOW = 7 * DAY


@pytest.mark.parametrize("label_first", [False, True])
@pytest.mark.parametrize(("apart", "joins"), [(WINDOW, True), (WINDOW + 0.001, False)])
def test_the_window_is_measured_on_timestamps_however_old(new_world, label_first, apart, joins):
    world = new_world(workers=0)
    long_ago = world.now - 100 * DAY
    world.message("a", at=long_ago)
    source = world.feedback("a", "ham", at=long_ago + (-apart if label_first else apart))
    world.start()
    world.run(10)
    assert world.labels() == ({"a": "ham"} if joins else {})
    letters = [(letter.reason, letter.source) for letter in world.dead_letters()]
    assert letters == ([] if joins else [("feedback_expired", source)])


@pytest.mark.parametrize("lose_state", [False, True])
def test_messages_and_labels_wait_for_each_other_across_a_restart(world, lose_state):
    world.message("late label")
    world.feedback("late message", "ham")
    world.run()
    world.skip(WINDOW - 100)
    world.restart(world.learner, lose_state=lose_state)
    world.feedback("late label", "ham")
    world.message("late message")
    world.run()
    assert world.labels() == {"late label": "ham", "late message": "ham"}


def test_a_long_stop_does_not_expire_what_came_in_time(world):
    worker = world.learner
    world.message("late label")
    world.feedback("late message", "ham")
    world.run()
    worker.stop()
    world.now += DAY
    world.feedback("late label", "ham")
    world.message("late message")
    world.now += 30 * DAY
    worker.start()
    world.run(20)
    assert (len(world.labels()), world.reasons()) == (2, [])


@pytest.mark.parametrize("lose_state", [False, True])
def test_an_orphan_is_dead_lettered_once_when_its_window_ends(world, lose_state):
    source = world.feedback("nobody", "ham", key=b"key", headers=[("trace", b"1")])
    world.run()
    world.skip(WINDOW - 60)
    world.restart(world.learner, lose_state=lose_state)
    assert world.reasons() == []
    world.run(60)
    assert (world.learner.outcomes, world.learner.metric("labels_waiting")) == ({"expired": 1}, 0)
    world.restart(world.learner, lose_state=lose_state)
    [letter] = world.dead_letters()
    assert letter[:3] == ("feedback_expired", source, b"key")
    assert json.loads(letter.value) == {"id": "nobody", "label": "ham"}
    assert letter.headers["trace"] == b"1"


def test_a_label_does_not_expire_while_its_message_is_in_a_dead_workers_backlog(new_world):
    world = new_world(2, partitions=2, feedback_window=timedelta(seconds=1))
    next(worker for worker in world.running if not worker.is_learner).kill()
    for partition in (0, 1):
        world.message(partition, partition=partition)
        world.feedback(partition, "ham")
    world.run(15)
    assert (len(world.labels()), world.reasons()) == (2, [])


def test_a_timestamp_in_the_future_counts_as_now(world):
    future = world.now + 1000 * DAY
    world.message("a", at=future)
    world.feedback("a", "from the future", at=future + 30 * DAY)
    world.feedback("orphan", "ham", at=future)
    world.run()
    assert world.labels() == {"a": "from the future"}
    world.feedback("a", "sent later")
    world.run()
    world.skip(WINDOW)
    assert (world.labels(), world.reasons()) == ({"a": "sent later"}, ["feedback_expired"])


def test_labels_from_a_clock_that_is_a_little_fast_keep_their_order(new_world):
    world = new_world(topics={"feedback": (2, {})})
    world.message("a")
    world.feedback("a", "first", partition=1, at=world.now + 20)
    world.feedback("a", "second", partition=0, at=world.now + 21)
    world.run()
    assert world.labels() == {"a": "second"}


def test_a_record_with_no_timestamp_counts_as_now(world):
    world.message("a", at=-0.001)
    world.feedback("a", "ham")
    world.run()
    assert world.labels() == {"a": "ham"}


@pytest.mark.parametrize("lose_state", [False, True])
def test_an_id_counts_once_however_long_ago_it_was_learnt(world, lose_state):
    world.message("a", "the first text", "spam")
    world.run()
    world.skip(1000 * DAY)
    world.restart(world.learner, lose_state=lose_state)
    world.message("a", "the first text", "spam")
    world.feedback("a", "spam")
    world.run()
    assert world.learner.metric("model_version") == 1
    world.feedback("a", "ham")
    world.run()
    assert world.learner.examples == {"ham": 1}
    assert world.standings()["a"].text == "the first text"
    assert world.learner.metric("scored_labels") == 1


@pytest.mark.parametrize("carried", [None, "wrong"])
def test_a_correction_past_the_window_stands_though_its_message_was_read_late(new_world, carried):
    world = new_world(2, partitions=2, feedback_window=timedelta(seconds=1))
    next(worker for worker in world.running if not worker.is_learner).kill()
    for id in (0, 1):
        world.message(id, label=carried, partition=id)
        if not carried:
            world.feedback(id, "wrong")
    world.run(1.5)
    for id in (0, 1):
        world.feedback(id, "right")
    world.run(15)
    assert (world.labels(), world.reasons()) == ({"0": "right", "1": "right"}, [])


def test_served_messages_are_trimmed_behind_the_window_and_not_before(world):
    def kept():
        return len(world.records(world.topics.seen))

    world.message("a")
    world.run()
    world.skip(WINDOW - 60)
    assert kept() == 1
    world.skip(180)
    assert kept() == 0


def test_a_label_expires_although_kafka_forgot_a_quiet_partitions_offset(new_world):
    world = new_world(feedback_window=timedelta(seconds=20))
    world.message("served")
    world.run()
    world.cluster.expire_offsets(world.settings.name)
    world.feedback("never-sent", "spam")
    world.run(40)
    assert world.reasons() == ["feedback_expired"]
