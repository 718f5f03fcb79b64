"""A message that repeats an id with other content is an edit, and a label joins the right one."""

from datetime import timedelta

import pytest

from streamnb.engine.join.seen_index import LATEST_VERSIONS
from streamnb.engine.log.spec import Retraction


def taught(world):
    world.run()
    standing = world.standings()["c"]
    return standing.text, standing.label


@pytest.mark.parametrize("is_apart", [True, False], ids=["one at a time", "in one batch"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_label_joins_the_latest_version_before_it(new_world, workers, is_apart):
    world = new_world(workers=workers, partitions=2)
    for number, text in enumerate(["nice post", "nice post, buy pills", "nice post, buy pills"]):
        world.message("c", text, partition=number % 2)
        world.run(2 * is_apart)
    world.feedback("c", "spam")
    world.message("c", "sorry", partition=1)
    assert taught(world) == ("nice post, buy pills", "spam")
    assert world.learner.examples == {"spam": 1}


def test_a_label_from_before_every_version_joins_the_first(world):
    world.feedback("c", "ham")
    world.message("c", "first")
    world.message("c", "second")
    assert taught(world) == ("first", "ham")


def test_an_edit_leaves_a_standing_label_and_a_later_label_joins_it(world):
    world.message("c", "nice post")
    world.feedback("c", "ham")
    world.run()
    world.message("c", "buy pills")
    assert taught(world) == ("nice post", "ham")

    world.restart(world.learner, lose_state=True)
    world.feedback("c", "spam")
    assert taught(world) == ("buy pills", "spam") and world.learner.examples == {"spam": 1}


def test_an_edit_that_carries_a_label_teaches_its_own_text(world):
    world.message("c", "nice post")
    world.message("c", "buy pills", "spam")
    assert taught(world) == ("buy pills", "spam")
    world.feedback("c", "phishing")
    assert taught(world) == ("buy pills", "phishing")


def test_an_edit_that_is_read_after_its_label_is_still_the_one_that_is_learnt(world):
    world.message("c", "nice post")
    edited_at = world.now + 1
    world.run()
    world.feedback("c", "spam")
    assert taught(world) == ("nice post", "spam")
    world.message("c", "buy pills", at=edited_at)
    assert taught(world) == ("buy pills", "spam") and world.learner.examples == {"spam": 1}


def test_the_label_is_scored_against_the_prediction_of_its_version(world):
    for number in range(4):
        world.message(f"m{number}", *[("nice post", "ham"), ("buy pills", "spam")][number % 2])
    world.message("c", "nice post")
    world.message("c", "buy pills")
    world.feedback("c", "spam")
    world.run()
    assert world.standings()["c"].served.label == "spam"


def test_after_very_many_edits_it_still_joins_the_last(world):
    for number in range(3 * LATEST_VERSIONS):
        world.message("c", f"version {number}")
        if number % 7 == 0:
            world.tick()
    world.run()
    world.feedback("c", "ham")
    assert taught(world) == (f"version {3 * LATEST_VERSIONS - 1}", "ham")


@pytest.mark.parametrize("carried", ["ham", None], ids=["carried", "as feedback"])
def test_an_edit_that_was_labelled_as_before_is_what_a_correction_teaches(new_world, carried):
    world = new_world(feedback_window=timedelta(seconds=30))
    world.message("c", "nice post", "ham")
    world.message("c", "buy pills", carried)
    if not carried:
        world.feedback("c", "ham")
        world.run()
        world.skip(200)
    world.feedback("c", "spam")
    assert taught(world) == ("buy pills", "spam") and world.learner.examples == {"spam": 1}


def test_a_blocked_sources_text_does_not_stand_in_for_a_message(world):
    world.relearn(retraction=Retraction("bot", blocks=True))
    world.feedback("c", "ham")
    world.feedback("c", "spam", text="poison", source="bot")
    world.run()
    assert world.labels() == {}
    world.message("c", "nice post")
    assert taught(world) == ("nice post", "ham")
