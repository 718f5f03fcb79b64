"""`erase` and `rebuild --encoder`, beside simulated workers."""

import io
import re
from types import SimpleNamespace

import pytest

from streamnb.cli.commands.history import erase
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


def test_erase_says_what_may_remain(start):
    world, run = start()
    result = run("erase", "--containing", PERSON)
    assert result.status == 0 and places_with(world, PERSON) == set()
    for place in ("dead-letter topics", "segment files", "is down", "backups"):
        assert place in result.out
    assert "No message matches" in run("erase", "--containing", PERSON).out


def test_erase_counts_what_it_leaves_inside_longer_words(start):
    _, run = start()
    shown = run("erase", "--containing", "w1", "--dry-run").out
    assert "Not counting 10 messages" in shown and "Would erase 1 labelled" in shown
    assert (
        "erase 11 labelled" in run("erase", "--containing", "w1", "--inside-words", "--dry-run").out
    )


@pytest.mark.parametrize(("typed", "flags"), [("n", []), ("y", []), ("", ["--yes"])])
def test_on_a_terminal_erase_asks_first(start, monkeypatch, typed, flags):
    world, run = start()
    terminal = SimpleNamespace(isatty=lambda: True)
    monkeypatch.setattr(erase, "sys", SimpleNamespace(stdin=terminal, stdout=terminal))
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{typed}\n"))
    result = run("erase", "--id", "theirs", *flags)
    assert ("Erase 1 labelled message and 0 with no label, for good?" in result.out) == (not flags)
    assert ("theirs" in world.labels()) == (typed == "n") == (result.status == 1)


@pytest.mark.parametrize("topic", ["streamnb.lessons", "streamnb.seen", "streamnb.snapshots"])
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

    assert places_with(world, PERSON) == set()
