"""`erase`, and the generation of the log that carries it out."""

from datetime import timedelta

import pytest

from streamnb.admin import erasing, requests
from streamnb.engine.log.seen import Erasure, Request
from streamnb.engine.log.spec import Retraction
from streamnb.engine.records.examples import Example
from streamnb.errors import StreamnbError
from tests.support.simulation.inspection import lessons_of, model_after, places_with, saved_model

PERSON = "quixotl"
WINDOW = 120


def erase(world, **conditions):
    return world.command(erasing.erase, Erasure(**conditions), lambda share: None)


@pytest.fixture
def busy(new_world):
    world = new_world(workers=3, partitions=3, feedback_window=timedelta(seconds=WINDOW))
    for number in range(30):
        label = ["billing", "delivery"][number % 2]
        world.message(f"m{number}", f"{label} word{number}", label, partition=number % 3)
    world.message("theirs", f"I am {PERSON}, refund me", "billing", partition=1)
    world.message("unlabelled", f"{PERSON} again", partition=2)
    world.feedback("theirs", "delivery")
    world.feedback("theirs", "delivery")
    world.run()
    return world


def test_the_text_is_left_in_no_internal_topic_and_on_no_disk(busy):
    assert places_with(busy, PERSON) > {"lessons", "seen", "worker-2/ledger.db-wal"}
    kept = [lesson for lesson in lessons_of(busy) if lesson.id != "theirs"]

    spec = erase(busy, containing=(PERSON.upper(),))

    assert places_with(busy, PERSON) == set()
    busy.run(10)
    assert places_with(busy, PERSON) == set()
    for process in busy.processes:
        saved = saved_model(process)
        assert len(saved.pop("erased")) == 2 * 8 and saved == model_after(spec, kept)


def test_an_erased_id_is_never_learnt_again_whoever_is_the_learner(busy):
    erase(busy, containing=(PERSON,))
    busy.restart(busy.learner, lose_state=True)

    busy.feedback("unlabelled", "billing")
    busy.feedback("theirs", "billing", text=f"{PERSON} once more")
    for partition in range(3):
        busy.message("theirs", f"{PERSON} writes", "billing", partition=partition)
        busy.message("unlabelled", f"{PERSON} writes", partition=partition)
    busy.train([Example("theirs", f"{PERSON} in a file", label="billing")])
    busy.feedback("m0", "delivery")
    busy.run(5)

    assert busy.reasons() == ["erased"] * 5
    assert {letter.value for letter in busy.dead_letters()} == {b""}
    assert busy.labels()["m0"] == "delivery" and len(busy.labels()) == 30
    assert places_with(busy, PERSON) == set()


def test_a_worker_that_was_down_cleans_its_disk_when_it_returns(busy):
    absent = busy.learner
    absent.stop()
    busy.run(10)
    erase(busy, ids=("theirs", "unlabelled"))
    assert f"{absent.path.name}/seen.db-wal" in places_with(busy, PERSON)

    absent.start()
    busy.run(15)

    assert places_with(busy, PERSON) == set()
    assert absent.examples == busy.learner.examples == {"billing": 15, "delivery": 15}


def test_several_requests_share_one_generation(busy):
    for id in ("m0", "m1", "m2"):
        requests.send(busy.settings, busy.client, [Request(id, erasure=Erasure(ids=(id,)))])

    spec = erase(busy, ids=("m3",))

    assert spec.erasures == 1 and len(spec.generation.request_ids) == 4
    assert not {"m0", "m1", "m2", "m3"} & set(busy.labels()) and len(busy.labels()) == 27


def test_predictions_go_on_at_every_step(busy):
    requests.send(busy.settings, busy.client, [Request("r", erasure=Erasure(ids=("m1",)))])
    before = len(busy.predictions())

    for number in range(1, 31):
        for partition in range(3):
            busy.message(f"during-{number}-{partition}", partition=partition)
        busy.tick()
        assert len(busy.predictions()) == before + 3 * number

    assert busy.history().spec.erasures == 1


def test_a_retraction_still_holds_afterwards_and_can_be_undone(busy):
    busy.feedback("m0", "delivery", source="careless")
    busy.run()
    busy.relearn(retraction=Retraction("careless"))

    erase(busy, ids=("theirs",))
    assert busy.labels()["m0"] == "billing"
    busy.relearn(undoes_retraction=True)
    assert busy.labels()["m0"] == "delivery"


def test_without_the_right_to_delete_it_names_the_acl_and_changes_nothing(busy):
    busy.cluster.deny("trim", busy.topics.lessons)

    with pytest.raises(StreamnbError, match=r"ACL for Delete on topic streamnb\.lessons"):
        erase(busy, ids=("theirs",))

    busy.run(5)
    assert busy.history().spec.generation is None


def test_what_matches_is_found_among_labelled_and_unlabelled_messages(busy):
    erasure = Erasure(ids=("m4",), containing=("ＱＵＩＸＯＴＬ",))
    matches = erasing.find_matches(busy.settings, busy.client, busy.history(), erasure)
    assert (matches.labelled, matches.unlabelled) == ({"theirs", "m4"}, {"unlabelled"})


@pytest.mark.parametrize("is_apart", [True, False], ids=["later", "in one batch"])
def test_a_second_message_with_the_same_id_is_found_too(busy, is_apart):
    busy.message("twice", "hello")
    if is_apart:
        busy.run(2)
    busy.message("twice", "I am zanzibar")
    busy.run(2)

    erase(busy, containing=("zanzibar",))
    busy.feedback("twice", "billing")
    busy.run(10)

    assert places_with(busy, "zanzibar") == set()
    assert busy.reasons() == ["erased"]


def test_a_waiting_label_matches_by_any_part_of_its_record(busy):
    busy.send(busy.topics.feedback, {"id": "early", "label": "billing", "comment": "call Zoë"})
    busy.run(2)
    erasure = Erasure(containing=("zoë",))
    matches = erasing.find_matches(busy.settings, busy.client, busy.history(), erasure)

    erase(busy, containing=erasure.containing)
    busy.skip(2 * WINDOW)
    busy.run(15)

    assert matches.unlabelled == {"early"}
    assert busy.dead_letters() == []


@pytest.mark.parametrize("lose_state", [False, True])
def test_what_waits_still_joins_after_two_erasures_and_ends_at_its_own_time(busy, lose_state):
    for number in range(6):
        busy.message(f"w{number}", f"waiting {number}", partition=number % 3)
    busy.message("w0", "edited")
    busy.feedback("early", "billing")
    busy.feedback("never", "billing")
    busy.run(WINDOW / 4)
    erase(busy, containing=(PERSON,))
    erase(busy, ids=("m1",))
    busy.restart(busy.learner, lose_state=lose_state)

    busy.message("early", "at last")
    for number in range(5):
        busy.feedback(f"w{number}", "delivery")
    busy.run(5)
    texts = {id: each.text for id, each in busy.standings().items() if id[0] != "m"}
    assert texts == {"w0": "edited", "early": "at last"} | {
        f"w{number}": f"waiting {number}" for number in range(1, 5)
    }
    assert busy.reasons() == []

    busy.skip(2 * WINDOW)
    busy.run(20)
    assert busy.reasons() == ["feedback_expired"]
    assert "seen" not in places_with(busy, "waiting 5")


def test_the_learner_finishes_an_erasure_whose_command_was_stopped(busy):
    request = Request("r", erasure=Erasure(containing=(PERSON,)))
    requests.send(busy.settings, busy.client, [request])
    busy.run(20)
    assert places_with(busy, PERSON) == set()


@pytest.mark.parametrize(
    ("erasure", "found"),
    [
        (Erasure(containing=("c1",)), {"text", "attribute", "listed"}),
        (Erasure(containing=("c1",), inside_words=True), {"text", "attribute", "listed", "c12"}),
        (Erasure(attributes=(("customer", "c1"),)), {"attribute", "listed"}),
        (Erasure(containing=("退款",)), {"chinese"}),
        (Erasure(containing=("ann@example.com",)), {"ann"}),
    ],
)
def test_a_customer_is_not_found_inside_another(world, erasure, found):
    for id, text, customer in (
        ("text", "this is C1's order", "c7"),
        ("attribute", "hello", "c1"),
        ("listed", "hello", ["c9", "c1"]),
        ("c12", "about c10", "c12"),
        ("ann", "write to ann@example.com.", "c3"),
        ("others", "mary.ann@example.com, ann@example.com.au", "c4"),
        ("chinese", "我想申请退款吗", "c2"),
    ):
        value = {"id": id, "text": text, "label": "a", "features": {"customer": customer}}
        world.send(world.topics.messages, value)
    world.run()
    before = set(world.labels())
    world.command(erasing.erase, erasure, lambda share: None)
    assert before - set(world.labels()) == found
