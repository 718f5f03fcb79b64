"""Feedback with some content of its own is learnt the same, before or after its message."""

import pytest

from streamnb.engine.log.spec import Retraction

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


def test_a_text_that_differs_is_kept_and_nothing_is_logged_again(world):
    world.feedback("1", "billing", text="an edited text")
    world.message("1", "the first text")
    world.run()
    assert world.standings()["1"].text == "an edited text" and len(world.log()) == 2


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
