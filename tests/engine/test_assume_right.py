"""For users who label only the mistakes."""

from datetime import timedelta

import pytest

from streamnb.engine.records.examples import Example

WAIT = 600
ROWS = [Example("t1", "win a prize", None, "spam"), Example("t2", "lunch at noon", None, "ham")]
TRAINED = {"t1": "spam", "t2": "ham"}


@pytest.fixture
def assuming(new_world):
    world = new_world(assume_right_after=timedelta(seconds=WAIT), warm_up=0)
    world.train(ROWS)
    return world


def test_it_is_off_by_default(world):
    world.train(ROWS)
    world.message("a", "win")
    world.run()
    world.skip(8 * 86_400)
    assert world.labels() == TRAINED


@pytest.mark.parametrize("lose_state", [False, True])
def test_silence_is_learnt_as_right_once_the_time_is_up(assuming, lose_state):
    assuming.message("a", "win")
    assuming.run()
    assuming.skip(WAIT - 60)
    assuming.restart(assuming.learner, lose_state=lose_state)
    assert assuming.labels() == TRAINED
    assuming.run(60)
    assuming.restart(assuming.learner, lose_state=lose_state)
    standing = assuming.standings()["a"]
    assert (standing.label, standing.source) == ("spam", "assumed")
    assert [lesson.id for lesson in assuming.log()[2:]] == ["t1", "t2", "a"]
    assert assuming.learner.metric("accuracy_ratio") == 1


@pytest.mark.parametrize("real", ["feedback", "carried", "trained", "taken back"])
def test_any_real_label_replaces_an_assumed_one(assuming, real):
    at = assuming.now
    assuming.message("a", "win")
    assuming.run()
    assuming.skip(WAIT)
    assert assuming.labels()["a"] == "spam"
    if real == "trained":
        assuming.train([Example("a", "win", None, "ham")])
    elif real == "carried":
        assuming.message("a", "win", "ham")
    else:
        assuming.feedback("a", "ham" if real == "feedback" else None, at=at - 1)
    assuming.run()
    assuming.skip(WAIT)
    assert assuming.learner.examples == {"spam": 1, "ham": 1 if real == "taken back" else 2}


def test_a_correction_is_learnt_at_once_and_scored_when_silence_would_be(assuming):
    assuming.message("silent", "win")
    assuming.message("corrected", "win")
    assuming.feedback("corrected", "ham")
    assuming.run()
    assert assuming.labels() == TRAINED | {"corrected": "ham"}
    assert assuming.learner.metric("scored_labels") is None
    assuming.skip(WAIT)
    assert assuming.labels() == TRAINED | {"corrected": "ham", "silent": "spam"}
    assert assuming.learner.metric("scored_labels") == 2
    assert assuming.learner.metric("accuracy_ratio") == 0.5


def test_a_null_prediction_is_not_assumed(new_world):
    world = new_world(assume_right_after=timedelta(seconds=WAIT))
    world.message("a")
    world.run()
    world.skip(WAIT)
    assert [type(entry).__name__ for entry in world.log()] == ["ModelSpec", "Thresholds"]


def test_a_correction_sent_during_a_stop_is_read_before_silence_is_assumed(assuming):
    worker = assuming.learner
    assuming.message("a", "win")
    assuming.run()
    worker.stop()
    assuming.feedback("a", "ham")
    assuming.now += 10 * WAIT
    worker.start()
    assuming.run(70)  # a new process first makes sure of its clock
    assert (worker.outcomes, worker.metric("accuracy_ratio")) == ({"learned": 1}, 0)


def test_a_backlog_gets_the_same_time_to_be_corrected(assuming):
    assuming.message("a", "win", at=assuming.now - 10 * WAIT)
    assuming.run()
    assuming.skip(WAIT - 60)
    assert assuming.labels() == TRAINED
    assuming.skip(60)
    assert assuming.labels()["a"] == "spam"


@pytest.mark.parametrize(
    ("settings", "right_every", "warnings"),
    [({}, 100, 1), ({}, 4, 0), ({"assume_right_after": timedelta(seconds=1)}, 100, 0)],
)
def test_labels_that_nearly_all_contradict_bring_one_warning_that_names_the_setting(
    new_world, caplog, settings, right_every, warnings
):
    world = new_world(**settings)
    world.train(ROWS)
    for turn in range(3):
        for number in range(60):
            world.message(f"{turn}.{number}", "win")
        world.tick()
        for number, prediction in enumerate(world.predictions()[-60:]):
            other = "ham" if prediction["label"] == "spam" else "spam"
            world.feedback(prediction["id"], other if number % right_every else prediction["label"])
        world.run()
    assert caplog.text.count("--assume-right-after") == warnings
