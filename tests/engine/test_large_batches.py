"""However records compress or join, a transaction and a stored batch hold a bounded amount."""

import msgspec
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from streamnb.engine import output, pipeline
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Lesson
from streamnb.engine.log.spec import Retraction
from streamnb.migrations.records import readable
from streamnb.service.io.outbox import Outbox
from streamnb.wire import Record
from tests.support.simulation.inspection import lessons_of

TEXT = "refund my order " * 600
LOAD = 10 * len(TEXT)


@pytest.fixture
def loads(monkeypatch):
    """How much text each transaction holds, under a small limit."""
    for module in (output, pipeline):
        monkeypatch.setattr(module, "FULL_LOAD", LOAD)
    found = []

    def commit(outbox, held, *arguments, real=Outbox.commit, **keywords):
        texts = [getattr(each, "text", None) or "" for each in (*held.lessons, *held.seen)]
        found.append(sum(map(len, texts)))
        return real(outbox, held, *arguments, **keywords)

    monkeypatch.setattr(Outbox, "commit", commit)
    return found


@pytest.mark.parametrize("workers", [1, 2])
def test_small_labels_for_large_messages(new_world, loads, workers):
    world = new_world(workers=workers, partitions=2)
    for number in range(100):
        world.message(f"m{number}", f"{TEXT}{number}", partition=number % 2)
    world.run(10)
    for number in range(100):
        world.feedback(f"m{number}", "billing")
    world.run(10)

    assert len(world.predictions()) == len(world.labels()) == 100
    assert LOAD / 2 < max(loads) < 1.2 * LOAD


def test_one_large_message_corrected_again_and_again(world, loads):
    world.message("m", TEXT)
    for number in range(100):
        world.feedback("m", "ab"[number % 2])
    world.run(10)
    assert world.learner.outcomes == {"learned": 1, "corrected": 99} and max(loads) < 1.2 * LOAD


def test_a_repeat_refers_to_its_text_even_if_that_lesson_is_retracted(world):
    for source in ("careless", "careful", "careful"):
        world.feedback("m", "billing", text=TEXT, source=source)
    world.run()
    assert [lesson.text for lesson in lessons_of(world)] == [TEXT, None, None]

    world.relearn(retraction=Retraction("careless"))

    assert world.standings()["m"].text == TEXT and world.learner.examples == {"billing": 1}


def lesson(number, text):
    return Lesson(f"m{number}", "a", "train", 0, 0, number, text, {"id": text}, sequence=number)


def test_a_stored_batch_is_bounded_before_it_is_compressed():
    entries = [lesson(number, "a" * 100_000) for number in range(100)]
    values = [value for _, value, _ in batches.pack_seen(b"key", entries, 500_000)]
    assert max(len(zstandard.decompress(value[4:])) for value in values) <= 2 * 1024 * 1024


@given(texts=st.lists(st.text('},{"id:\\[]') | st.just('},{"id":"'), min_size=1, max_size=30))
def test_an_unbounded_batch_of_the_first_release_is_read_in_pieces(texts):
    lessons = [lesson(number, text) for number, text in enumerate(texts, 1)]
    value = b"SNB\x01" + zstandard.compress(msgspec.json.encode(lessons))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "JSON_BYTES", 50)
        pieces = list(readable([Record("lessons", 0, 0, 0, b"log/99/lessons", value)]))

    assert list(map(batches.unpack_lessons, pieces)) == [[each] for each in lessons]
    assert [batches.log_key(p).last_sequence for p in pieces] == [x.sequence for x in lessons]
