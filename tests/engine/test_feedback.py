"""Which label stands for an id."""

import itertools

import pytest

from streamnb.engine.records.examples import Example

TWO_PARTITIONS = {"feedback": (2, {})}


def test_a_label_is_learnt_repeated_corrected_and_taken_back(world):
    world.message("a", "win a prize")
    for label, outcome, version, examples in [
        ("spam", "learned", 1, {"spam": 1}),
        ("spam", "repeated", 1, {"spam": 1}),
        ("ham", "corrected", 2, {"ham": 1}),
        (None, "taken_back", 3, {}),
        (None, "repeated", 3, {}),
        ("spam", "learned", 4, {"spam": 1}),
    ]:
        before = world.learner.outcomes
        world.feedback("a", label)
        world.run()
        assert world.learner.outcomes == before | {outcome: before.get(outcome, 0) + 1}
        assert world.learner.metric("model_version") == version
        assert world.learner.examples == examples


def test_a_label_taken_back_leaves_the_textbook_model_as_it_was(new_world):
    world = new_world(model="textbook")
    world.message("a", "win a prize", "spam")
    world.message("b", "lunch at noon", "ham")
    world.message("before", "win lunch today")
    world.message("c", "lunch today", "other")
    world.feedback("c", "spam")
    world.feedback("c", None)
    world.message("after", "win lunch today")
    world.run()
    served = {prediction["id"]: prediction["probabilities"] for prediction in world.predictions()}
    assert served["after"] == pytest.approx(served["before"], abs=1e-12)


def test_an_early_label_waits_and_its_message_is_predicted_without_it(world):
    world.feedback("a", "spam")
    world.run()
    assert (world.learner.metric("labels_waiting"), world.learner.outcomes) == (1, {})
    world.message("a", "win")
    world.run()
    assert world.predictions()[0]["label"] is None
    assert (world.learner.metric("labels_waiting"), world.labels()) == (0, {"a": "spam"})


@pytest.mark.parametrize("content", [{"text": "win"}, {"features": {"plan": "free"}}])
@pytest.mark.parametrize(("id", "known_as"), [({"id": "a"}, "a"), ({}, "streamnb.feedback-0-0")])
def test_feedback_with_its_own_content_needs_no_message(world, content, id, known_as):
    world.send(world.topics.feedback, {"label": "spam"} | id | content)
    world.run()
    assert (world.labels(), world.predictions()) == ({known_as: "spam"}, [])
    assert world.learner.metric("scored_labels") is None
    world.feedback(known_as, "ham")
    world.run()
    assert world.learner.examples == {"ham": 1}


@pytest.mark.parametrize(
    "own", [{"text": ""}, {"text": "wi"}, {"text": "a remark"}, {"features": {"plan": "gold"}}]
)
def test_it_is_the_messages_content_that_is_learnt(world, own):
    world.send(world.topics.messages, {"id": "a", "text": "win", "features": {"plan": "free"}})
    world.send(world.topics.feedback, {"id": "a", "label": "spam"} | own)
    world.run()
    standing = world.standings()["a"]
    assert (standing.text, standing.attributes) == ("win", {"plan": "free"})


@pytest.mark.parametrize("carried", [None, "spam"])
@pytest.mark.parametrize("pause", [0, 3])
def test_a_repeated_id_is_predicted_again_and_counts_once(world, carried, pause):
    world.message("a", "first")
    world.run(pause)
    world.message("a", "second", carried)
    if not carried:
        world.feedback("a", "spam")
    world.run()
    assert [prediction["id"] for prediction in world.predictions()] == ["a", "a"]
    assert world.standings()["a"].text == "second"
    assert world.learner.examples == {"spam": 1}


@pytest.mark.parametrize("later", ["new", None])
@pytest.mark.parametrize("later_is_read_first", [False, True])
@pytest.mark.parametrize("by", ["timestamp", "partition"])
def test_the_later_of_two_labels_stands_in_either_reading_order(
    new_world, by, later_is_read_first, later
):
    world = new_world(topics=TWO_PARTITIONS)
    world.message("a")
    at = world.now
    if by == "timestamp":
        labels = [("old", 1, at), (later, 0, at + 0.001)]
    else:
        labels = [("old", 0, at), (later, 1, at)]
    for label, partition, time in reversed(labels) if later_is_read_first else labels:
        world.feedback("a", label, partition=partition, at=time)
        world.run()
    assert world.labels().get("a") == later
    assert world.learner.outcomes.get("stale", 0) == later_is_read_first


def test_of_two_labels_with_one_timestamp_and_partition_the_later_offset_stands(world):
    world.message("a")
    for label in ("old", "new"):
        world.feedback("a", label, at=world.now)
    world.run()
    assert world.labels() == {"a": "new"}


def test_a_repeated_label_makes_a_correction_from_before_it_stale(world):
    world.message("a")
    at = world.now
    for label, delay in (("ham", 0), ("ham", 2), ("spam", 1)):
        world.feedback("a", label, at=at + delay)
    world.run()
    assert world.labels() == {"a": "ham"}


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["carried", "trained", "feedback"])), ids=str
)
def test_feedback_outranks_carried_and_trained_labels_whenever_they_come(world, order):
    for step in order:
        if step == "carried":
            world.message("a", label="carried")
        elif step == "trained":
            world.train([Example("a", "some text", None, "trained")])
        else:
            world.feedback("a", "feedback")
        world.run()
    assert world.labels() == {"a": "feedback"}
    assert world.learner.examples == {"feedback": 1}


def test_of_a_carried_and_a_trained_label_the_later_stands(world):
    world.message("a", label="carried")
    world.run()
    world.train([Example(id, "some text", None, "trained") for id in "ab"])
    world.message("b", label="carried")
    world.run()
    assert world.labels() == {"a": "trained", "b": "carried"}


def test_a_label_taken_back_is_not_brought_back_by_training_again(world):
    rows = [Example("a", "win", None, "spam")]
    world.train(rows)
    world.feedback("a", None)
    world.run()
    world.train(rows)
    assert world.labels() == {}


def test_training_twice_teaches_once_and_predicts_and_scores_nothing(world):
    world.message("0", "served before")
    rows = [Example(str(n), f"text {n}", None, "ab"[n % 2]) for n in range(10)]
    assert world.train(rows) == (10, {}, {"learned": 10}, 10, False)
    assert world.train(rows) == (10, {}, {"repeated": 10}, 10, False)
    assert world.learner.examples == {"a": 5, "b": 5}
    assert world.learner.metric("model_version") == 10
    assert world.learner.metric("scored_labels") is None
    assert len(world.predictions()) == 1


def test_the_lessons_log_holds_each_change_in_full(world):
    world.send(world.topics.messages, {"id": "a", "text": "win", "features": {"plan": "free"}})
    world.feedback("a", "spam", source="filter")
    at = round(world.now * 1000)
    world.feedback("a", "ham")
    world.run()
    plan, first, second = world.log()
    assert (plan.sequence, first.sequence, second.sequence) == (0, 1, 2)
    assert (first.id, first.label, first.source, first.time) == ("a", "spam", "filter", at)
    assert (second.text, second.attributes) == ("win", {"plan": "free"})
    assert (first.effect.outcome, second.effect.undone.label) == ("learned", "spam")
    assert (first.served.label, first.served.version) == (None, 0)


def test_an_early_label_finds_an_id_with_any_character(world):
    ids = ["a\0b", "a", '"\\', "退款"]
    for id in ids:
        world.feedback(id, "spam")
    world.run()
    for id in ids:
        world.message(id)
        world.run()
    assert world.labels() == dict.fromkeys(ids, "spam")
