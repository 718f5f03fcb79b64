"""Two group members with one instance id."""

import math
from unittest import mock

import pytest

from streamnb.errors import StreamnbError
from streamnb.service.session import Session
from streamnb.transport.base import IdentityTakenError
from streamnb.transport.failures import timed_out


def _join_as_the_worker(world):
    twin = world.client.join(world.settings.name, world.topics.messages, "w0", sticky=False)
    twin.poll()
    return twin


def test_a_worker_that_is_fenced_now_and_then_joins_again(world):
    for number in range(4):
        _join_as_the_worker(world).close()
        world.message(f"m{number}")
        world.run(70)

    assert [each["id"] for each in world.predictions()] == ["m0", "m1", "m2", "m3"]
    assert world.learner.metric("recoveries_total") >= 4


def test_being_fenced_after_each_of_several_outages_is_no_sign_of_a_twin(world):
    for number in range(4):
        with mock.patch.object(Session, "step", side_effect=timed_out("commit")):
            world.tick()
        _join_as_the_worker(world).close()
        world.message(f"m{number}")
        world.run(20)

    assert [each["id"] for each in world.predictions()] == ["m0", "m1", "m2", "m3"]

    world.run(60)
    test_a_worker_with_a_twin_stops_and_says_so(world)


def test_an_outage_that_only_its_first_client_saw_excuses_the_next_fencings_too(world):
    for number, seconds in enumerate([5.0, math.inf, math.inf, math.inf]):
        with mock.patch.object(IdentityTakenError, "seconds_since_outage", seconds):
            _join_as_the_worker(world).close()
            world.message(f"m{number}")
            world.run(12)

    assert [each["id"] for each in world.predictions()] == ["m0", "m1", "m2", "m3"]


def test_a_worker_with_a_twin_stops_and_says_so(world):
    with pytest.raises(StreamnbError, match=r"another process has joined .* state directory"):
        for _ in range(3):
            _join_as_the_worker(world)
            world.run(5)
