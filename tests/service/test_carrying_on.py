"""Faults beside the main work neither stop a worker nor make it miscount."""

from datetime import timedelta

from streamnb.engine.join.seen_index import SeenIndex
from streamnb.engine.predicting.batch import PredictionBatch
from streamnb.errors import TransientError


def test_a_missing_right_to_trim_is_a_warning(new_world, caplog):
    world = new_world(feedback_window=timedelta(seconds=10))
    world.cluster.deny("trim", world.topics.seen)
    for number in range(3):
        world.message(f"m{number}")
        world.run(40)

    assert len(world.predictions()) == 3 and world.learner.metric("recoveries_total") == 0
    assert caplog.text.count("keeps its old text and grows") == 1
    assert world.learner.metric("untrimmed_topics") == 1


def test_a_batch_is_counted_though_tidying_fails_after_its_commit(world, monkeypatch):
    def fail(*arguments):
        raise TransientError("the broker went away")

    monkeypatch.setattr(SeenIndex, "save", fail)
    for number in range(30):
        world.message(f"m{number}")
        world.tick()
    monkeypatch.undo()
    world.run(10)

    assert world.learner.metric("recoveries_total") > 0
    assert world.learner.metric("messages_total") == len(world.predictions()) == 30


def test_slow_records_are_committed_before_the_session_ends(world, monkeypatch):
    def slowly(*arguments, serve=PredictionBatch.serve):
        world.now += 0.02  # all of them together would outlast the session several times
        return serve(*arguments)

    for number in range(600):
        world.message(f"m{number}")
    monkeypatch.setattr(PredictionBatch, "serve", slowly)
    world.run(60)

    assert len(world.predictions()) == 600 and world.learner.metric("recoveries_total") == 0


def test_records_too_slow_for_the_first_batch_are_tried_again_in_smaller_ones(world, monkeypatch):
    def slowly(*arguments, serve=PredictionBatch.serve):
        world.now += 0.2  # a new worker's first batch would outlast the session four times
        return serve(*arguments)

    for number in range(60):
        world.message(f"m{number}")
    monkeypatch.setattr(PredictionBatch, "serve", slowly)
    world.run(120)

    assert len(world.predictions()) == 60 and world.learner.metric("recoveries_total") == 1


def test_a_changed_messages_topic_starts_from_latest_once(new_world):
    world = new_world(start_from="latest")
    world.learner.stop()
    world.run(10)
    world.client.create("other", 2, {})
    for partition in (0, 1):
        world.send("other", {"id": "before", "text": "x"}, partition=partition)

    workers = [world.start(messages_topic="other") for _ in range(2)]
    world.run(15)
    for worker in workers:
        worker.stop()
    world.cluster.expire_offsets(world.settings.name)
    world.cluster.add_partitions("other", 3)
    for partition in (0, 1, 2):
        world.send("other", {"id": f"after{partition}", "text": "x"}, partition=partition)
    workers[0].start()
    world.run(15)

    assert sorted(each["id"] for each in world.predictions()) == ["after0", "after1", "after2"]
