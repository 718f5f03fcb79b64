"""Quality is the learner's to report, and follows from the lessons alone."""

from datetime import timedelta

import pytest

from streamnb.engine.records.examples import Example
from tests.support.desk import Desk, accuracy, certain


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


@pytest.mark.parametrize("window", [1_000, 100])
def test_corrections_of_a_routers_own_labels_lower_the_accuracy(new_world, window):
    world = new_world(quality_window=window)
    desk = Desk(world)
    world.train([Example(f"old{n}", text, None, label) for n, (text, label) in _tickets(desk, 300)])

    def route(prediction):
        world.feedback(prediction["id"], prediction["label"], source="router")

    served = desk.work(600, route)
    assert world.learner.metric("accuracy_ratio") == 1
    for prediction in served:
        if prediction["label"] != prediction["truth"]:
            desk.label_all(prediction)
    world.run()
    world.restart(world.learner)

    assert accuracy(served) < 0.9
    if window > len(served):
        assert world.learner.metric("accuracy_ratio") == accuracy(served)
        assert world.learner.metric("scored_labels") == 600
    else:  # the corrections came after their scores had left the window, and now fill it
        assert world.learner.metric("accuracy_ratio") is None


def test_a_label_that_is_taken_back_takes_its_score_with_it(world):
    _teach(world)
    world.feedback("m3", None)
    world.run()
    assert world.learner.metric("accuracy_ratio") == 2 / 3


@pytest.mark.parametrize("warm_up", [100, 0])
def test_unlabelled_uncertain_guesses_are_neither_assumed_nor_hidden(new_world, warm_up):
    world = new_world(min_confidence=0.8, assume_right_after=timedelta(seconds=5), warm_up=warm_up)
    desk = Desk(world)
    world.train([Example(f"old{n}", text, None, label) for n, (text, label) in _tickets(desk, 60)])
    served = desk.serve(300)
    world.skip(10)

    assumed = {id for id, state in world.standings().items() if state.source == "assumed"}
    assert assumed == {each["id"] for each in certain(served)}
    assert len(assumed) < 250 and bool(assumed) == (warm_up == 0)
    assert world.learner.metric("accuracy_ratio") is None


def test_a_message_with_nothing_known_is_uncertain(new_world):
    world = new_world(warm_up=0, min_confidence=0)
    _teach(world)
    world.message("known", "refund")
    world.message("unknown", "汉字")
    world.run()
    assert [each["uncertain"] for each in world.predictions()[-2:]] == [False, True]


def test_confusions_and_sources_have_a_bounded_number_of_series(world):
    desk = Desk(world, classes=20)
    desk.work(400, lambda each: desk.label_all(each, f"agent {desk.chance.randrange(90)}"))
    samples = world.learner.samples()
    for name in ("confusion_ratio", "source_labels", "source_disagreement_ratio"):
        assert sum(sample.name == f"streamnb_{name}" for sample in samples) == 20


def _tickets(desk, count):
    return enumerate(desk.ticket() for _ in range(count))
