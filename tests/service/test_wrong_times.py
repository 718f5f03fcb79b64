"""One wrong timestamp, or a clock that is wrong for a while, costs no label."""

from datetime import timedelta

import pytest

from streamnb.service import session
from streamnb.service.clock import Clock
from streamnb.service.io import feeds

DAY = 86_400
YEAR_2100 = 4_102_444_800


@pytest.mark.parametrize("dated", [YEAR_2100, None], ids=["in 2100", "today"])
def test_feedback_that_is_dated_too_late_expires_none_behind_it(new_world, monkeypatch, dated):
    monkeypatch.setattr(feeds, "RECORDS_A_POLL", 5)
    monkeypatch.setattr(session, "RECORDS_A_TRANSACTION", 5)
    world = new_world(workers=0, feedback_window=timedelta(seconds=5))
    world.feedback("odd", "a", text="its own text", at=dated or world.now)
    for number in range(300):
        sent = world.now - DAY + number
        world.message(f"m{number}", at=sent)
        world.feedback(f"m{number}", "a", at=sent + 1)

    world.start()
    world.run(90)

    assert world.reasons() == [] and len(world.labels()) == 301


@pytest.mark.parametrize(
    ("jump", "restarts"), [(8 * DAY, False), (-8 * DAY, False), (8 * DAY, True)]
)
def test_a_clock_that_is_wrong_for_a_while_forgets_nothing(world, jump, restarts):
    world.message("served")
    world.feedback("early", "a")
    world.run(70)
    worker = world.learner

    worker.clock_error = jump
    if restarts:
        world.restart(worker)
    world.message("during")
    world.run(25)
    worker.clock_error = 0
    world.run(70)
    world.feedback("served", "a")
    world.feedback("during", "a")
    world.message("early")
    world.run()

    assert world.reasons() == [] and set(world.labels()) == {"served", "during", "early"}


def test_a_jump_that_lasts_is_believed():
    times = {"wall": 1_000.0, "ticks": 0.0}
    clock = Clock(lambda: times["wall"], lambda: times["ticks"])
    times = {"wall": 1_100.0 + DAY, "ticks": 100.0}
    assert clock() == 1_100 and not clock.is_trusted(1)
    times = {name: time + 600 for name, time in times.items()}
    assert clock() == 1_700 + DAY and clock.is_trusted(1)
