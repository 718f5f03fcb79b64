"""Quality is the learner's to report, and follows from the lessons alone."""

import pytest


def _teach(world):
    """The first prediction is null, the next two are right, and the last is wrong."""
    for number, label in enumerate(["billing", "billing", "billing", "delivery"]):
        world.message(f"m{number}", "refund")
        world.run()
        world.feedback(f"m{number}", label)
        world.run()


def test_quality_is_absent_before_the_first_label(world):
    world.message("m")
    world.run()

    assert world.learner.metric("messages_total") == 1
    assert world.learner.metric("accuracy_ratio") is None


@pytest.mark.parametrize("lose_state", [False, True])
def test_quality_survives_a_restart(world, lose_state):
    _teach(world)

    world.restart(world.learner, lose_state=lose_state)

    assert world.learner.metric("accuracy_ratio") == 0.5
    assert world.learner.metric("baseline_accuracy_ratio") == 0.75
    assert world.learner.by_label("recall_ratio", "label") == {"billing": 2 / 3, "delivery": 0}


def test_one_worker_reports_quality_and_the_next_learner_goes_on_with_it(new_world):
    world = new_world(workers=3)
    _teach(world)

    for _ in range(2):
        reported = [worker.metric("scored_labels") for worker in world.running]
        assert [count for count in reported if count is not None] == [4]
        world.learner.kill()
        world.run(15)
