"""Feedback with some content of its own is learnt the same, before or after its message."""

import pytest

from streamnb.engine.log.spec import Retraction
from streamnb.engine.records.examples import Example

MESSAGE = {"id": "1", "subject": "Refund", "body": "charged twice", "plan": "free"}
FIELDS = {"text_field": ("subject", "body"), "feature_field": ("plan",)}


@pytest.mark.parametrize("own", [{"plan": "free"}, {"subject": "Refund"}])
@pytest.mark.parametrize("carried", [{}, {"label": "other"}], ids=["plain", "labelled"])
def test_it_is_learnt_at_once_and_again_with_its_message(new_world, own, carried):
    world = new_world(**FIELDS)
    world.send(world.topics.feedback, {"id": "1", "label": "billing"} | own)
    world.run()
    assert world.learner.examples == {"billing": 1}
    world.restart(world.learner)

    world.send(world.topics.messages, MESSAGE | carried)
    world.run()

    learnt = world.standings()["1"]
    assert (learnt.text, learnt.attributes) == ("Refund\ncharged twice", {"plan": "free"})
    assert world.learner.examples == {"billing": 1}


@pytest.mark.parametrize("is_early", [True, False], ids=["before its message", "after"])
@pytest.mark.parametrize("carried", [None, "spam"])
def test_a_remark_in_feedback_is_not_learnt_in_place_of_the_message(world, is_early, carried):
    steps = [
        lambda: world.message("m1", "cheap pills", carried),
        lambda: world.feedback("m1", "ham", text="this is not spam!"),
    ]
    for step in reversed(steps) if is_early else steps:
        step()
        world.run()
    assert (world.standings()["m1"].text, world.labels()) == ("cheap pills", {"m1": "ham"})
    world.feedback("m1", "spam", text="sorry, it is")
    world.run()
    assert (world.standings()["m1"].text, world.labels()) == ("cheap pills", {"m1": "spam"})


def test_nor_in_place_of_a_trained_row(world):
    world.train([Example("row", "cheap pills", label="spam")])
    world.feedback("row", "ham", text="this is not spam!")
    world.run()
    assert (world.standings()["row"].text, world.labels()) == ("cheap pills", {"row": "ham"})


def test_a_copy_of_the_text_is_not_logged_again(world):
    world.feedback("1", "billing", text="the text")
    world.message("1", "the text")
    world.run()
    assert len(world.log()) == 2


def test_a_retracted_label_does_not_come_back_with_its_message(new_world):
    world = new_world(**FIELDS)
    world.send(
        world.topics.feedback, {"id": "1", "label": "billing", "plan": "free", "source": "x"}
    )
    world.run()
    world.relearn(retraction=Retraction("x"))
    world.send(world.topics.messages, MESSAGE)
    world.run()
    assert world.labels() == {}
