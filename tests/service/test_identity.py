"""Two group members with one instance id."""

import pytest

from streamnb.errors import StreamnbError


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


def test_a_worker_with_a_twin_stops_and_says_so(world):
    with pytest.raises(StreamnbError, match=r"another process has joined .* state directory"):
        for _ in range(3):
            _join_as_the_worker(world)
            world.run(5)
