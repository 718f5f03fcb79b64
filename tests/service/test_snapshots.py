"""A process with nothing on disk serves from a snapshot, and a rebuild never leaves it without."""

import random
from contextlib import closing

import pytest

from streamnb.admin import requests
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import Rename, Retraction
from streamnb.errors import TransientError
from streamnb.service.state import follower, replica
from tests.support.simulation.inspection import saved_model


@pytest.fixture
def slow_replay(monkeypatch):
    """One record a step."""
    monkeypatch.setattr(follower, "_BYTES_A_STEP", 1)
    monkeypatch.setattr(follower, "_BYTES_BETWEEN_PREDICTIONS", 1)


def write_long_log(world):
    for number in range(60):
        world.message(f"m{number}", ["refund", "parcel"][number % 2], "ab"[number % 2])
        world.tick()
    world.run()


def answer_within(world, ticks):
    before = len(world.predictions())
    world.message("probe", "refund")
    for _ in range(ticks):
        world.tick()
    return world.predictions()[before:]


def test_a_worker_with_an_empty_disk_predicts_before_it_has_replayed(world, slow_replay):
    write_long_log(world)
    [expected] = answer_within(world, 2)
    worker = world.learner
    worker.kill()
    worker.wipe()
    worker.start()

    assert answer_within(world, 24) == [expected]
    assert worker.metric("replaying") == 1
    world.feedback("m0", "b")
    world.run(70)
    assert worker.examples == {"a": 29, "b": 31}


@pytest.mark.parametrize("denied", ["create", "write", "trim"])
def test_without_its_topic_a_worker_warns_and_replays(new_world, denied, caplog):
    world = new_world(workers=0)
    world.cluster.deny(denied, world.topics.snapshots)
    worker = world.start()
    world.message("m", label="a")
    world.run(15)
    assert caplog.text.count("a worker with an empty disk replays the log") == 1

    world.restart(worker, lose_state=True)
    assert worker.examples == {"a": 1}


def test_following_with_no_ledger_gives_the_learners_model(world):
    chance = random.Random(0)
    follower = replica.Replica(world.settings, world.client, world.clock)
    changes = {
        3: {"retraction": Retraction("s1", blocks=True)},
        6: {"rename": Rename("a", "b")},
    }
    with closing(follower):
        for turn in range(10):
            for _ in range(40):
                id, text = (
                    f"m{chance.randrange(25)}",
                    f"w{chance.randrange(9)} w{chance.randrange(9)}",
                )
                if chance.random() < 0.3:
                    world.message(id, text, chance.choice([None, "a", "b"]))
                else:
                    own = chance.choice([None, None, text])
                    source = f"s{chance.randrange(3)}"
                    world.feedback(id, chance.choice([None, *"abc"]), text=own, source=source)
            if turn in changes:
                world.relearn(**changes[turn])
            for _ in range(12):
                world.tick()
                follower.follow()
            arrays = follower.serving.snapshot()[1]
            assert {name: each.tobytes() for name, each in arrays.items()} == saved_model(
                world.learner
            )
            assert follower.serving.version == world.learner.metric("model_version")


@pytest.mark.parametrize("blow", ["failed commit", "restart"])
def test_the_old_model_serves_through_a_rebuild(world, slow_replay, blow):
    write_long_log(world)
    [expected] = answer_within(world, 2)
    worker = world.learner
    requests.send(world.settings, world.client, [Request("r", None, {"model": "textbook"})])
    world.run(3)
    assert worker.metric("replaying") == 1

    if blow == "restart":
        worker.kill()
        worker.start()
    else:

        def fail_once(step):
            if step == "before_commit":
                world.cluster.fault = lambda step: None
                raise TransientError("the answer was lost")

        world.cluster.fault = fail_once

    assert answer_within(world, 12) == [expected]
    assert worker.metric("replaying") == 1 and worker.metric("recoveries_total") == (
        blow != "restart"
    )
