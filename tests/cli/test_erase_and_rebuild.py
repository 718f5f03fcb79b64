"""`erase` and `rebuild --encoder`, beside simulated workers."""

import re
import time
from datetime import timedelta

import pytest

from streamnb.cli.times import parse_time
from streamnb.engine.log.seen import Erasure
from tests.support.simulation.fixtures import new_world  # noqa: F401
from tests.support.simulation.inspection import lessons_of, places_with
from tests.support.synonyms import synonym_encoders  # noqa: F401

PERSON = "quixotl"


@pytest.fixture
def start(new_world, streamnb, monkeypatch):  # noqa: F811
    """A function from settings to a world that has learnt a little, and its command line."""

    def start(**settings):
        world = new_world(author_field="user", dead_letters_topic="rejects", **settings)
        monkeypatch.setattr("streamnb.transport.clients.connect", lambda _: world.cluster.connect())
        for number in range(20):
            word, label = [("refund", "billing"), ("parcel", "delivery")][number % 2]
            world.message(f"m{number}", f"{word} w{number}", label)
        world.message("theirs", f"I am {PERSON}\x1b[31m", "billing")
        world.send(world.topics.messages, {"id": "waiting", "text": "hello", "user": "u7"})
        world.run()
        return world, lambda *arguments: world.command(lambda *_: streamnb(*arguments))

    return start


def test_a_dry_run_shows_what_matches_and_erases_nothing(start):
    world, run = start()
    result = run("erase", "--containing", PERSON.upper(), "--author", "u7", "--dry-run")
    assert re.search(rf"^theirs +I am {PERSON}", result.out, re.MULTILINE)
    assert re.search(r"^waiting +u7 +hello", result.out, re.MULTILINE)
    assert "\x1b" not in result.out
    assert result.out.endswith("1 labelled message and 1 with no label. Nothing was changed.\n")
    world.run(10)
    assert "theirs" in world.labels()


def test_erase_says_what_remains_and_until_when(start):
    world, run = start(feedback_window=timedelta(days=2))
    result = run("erase", "--containing", PERSON)
    assert result.status == 0 and places_with(world, PERSON) == {"seen"}
    until = parse_time(re.search(r"streamnb\.seen, until (\S+),", result.out)[1])
    assert until / 1000 == pytest.approx(time.time() + 2 * 86_400, abs=600)
    for place in ("dead letters", "your own topics", "segment files", "is down", "backups"):
        assert place in result.out
    assert "No message matches" in run("erase", "--containing", PERSON).out


def test_erase_gives_no_date_if_the_seen_topic_may_never_be_trimmed(start):
    world, run = start()
    world.cluster.deny("trim", world.topics.seen)
    assert "the ACL for Delete on streamnb.seen" in run("erase", "--id", "theirs").out


@pytest.mark.parametrize("topic", ["streamnb.lessons", "streamnb.snapshots"])
def test_erase_without_the_right_to_delete_names_the_acl(start, topic):
    world, run = start()
    world.cluster.deny("trim", topic)
    result = run("erase", "--id", "theirs")
    assert result.status == 1 and f"the ACL for Delete on topic {topic}" in result.err
    world.run(10)
    assert "theirs" in world.labels()


@pytest.mark.parametrize("flags", [[], ["--containing", " "], ["--id", "x" * 100_001]])
def test_erase_refuses_conditions_that_are_missing_empty_or_too_long(streamnb, flags):
    assert streamnb("erase", *flags).status == 2


@pytest.mark.usefixtures("synonym_encoders")
def test_rebuild_adds_an_encoder_once(start):
    world, run = start()
    assert "with the change" in run("rebuild", "--encoder", "hub/one", "--dry-run").out
    assert "no such encoder" in run("rebuild", "--encoder", "missing/one").err
    assert world.history().spec.encoder is None

    assert "Its encoder is hub/one" in run("rebuild", "--encoder", "hub/one").out
    assert [bool(lesson.vector) for lesson in lessons_of(world)] == [True] * 21
    result = run("rebuild", "--encoder", "hub/two")
    assert result.status == 1 and "gives other vectors" in result.err


def test_erase_finishes_one_that_was_cut_short_although_nothing_matches(start):
    world, run = start()
    world.cluster.deny("trim", world.topics.lessons)
    world.relearn(erasure=Erasure(containing=(PERSON,)))
    assert "lessons" in places_with(world, PERSON)
    world.cluster.allow("trim", world.topics.lessons)

    assert "No message matches" in run("erase", "--containing", PERSON).out

    assert places_with(world, PERSON) == {"seen"}
