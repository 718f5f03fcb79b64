"""--target-precision and the audit, through whole workers."""

from datetime import timedelta

import pytest

from streamnb.engine.log.spec import Rename, Thresholds
from streamnb.engine.records.examples import Example
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from tests.support.desk import Desk, accuracy, certain, coverage


@pytest.fixture
def desk(new_world):
    desk = Desk(new_world(target_precision=("0.95",)))
    desk.work(1_000, desk.review)
    return desk


def logged(world):
    return [entry for entry in world.log() if isinstance(entry, Thresholds)]


def test_the_target_is_held_and_reported_when_only_the_queue_is_labelled(desk):
    served, learner = desk.work(3_000, desk.review), desk.world.learner

    assert accuracy(certain(served)) >= 0.94 > accuracy(served) + 0.05
    assert coverage(served) > 0.5
    audited = [each for each in served if each.get("audit")]
    assert audited == certain(audited)
    assert len(audited) / len(certain(served)) == pytest.approx(0.05, abs=0.015)
    labelled = [each for each in served if each["uncertain"] or each.get("audit")]
    assert accuracy(labelled) < accuracy(served) - 0.1
    assert learner.metric("accuracy_ratio") == pytest.approx(accuracy(served), abs=0.03)
    assert learner.metric("coverage_ratio") == coverage(served[-1_000:])
    assert learner.metric("certain_accuracy_ratio") > 0.92
    assert learner.by_label("target_precision_ratio", "label") == {"": 0.95}
    assert learner.metric("confidence_threshold_ratio") == logged(desk.world)[-1].overall
    assert "errors" not in learner.counted("drift_events_total", "kind")


@pytest.mark.parametrize("lose_state", [False, True])
def test_a_restart_keeps_the_thresholds_and_their_evidence(desk, lose_state):
    learner = desk.world.learner
    names = "accuracy_ratio", "coverage_ratio", "certain_accuracy_ratio"
    figures, threshold = list(map(learner.metric, names)), logged(desk.world)[-1].overall

    desk.world.restart(learner, lose_state=lose_state)

    assert list(map(learner.metric, names)) == figures
    assert logged(desk.world)[-1].overall == pytest.approx(threshold, abs=0.05)
    assert coverage(desk.serve(300)) > 0.4


def test_every_worker_follows_the_learners_thresholds_and_audit(new_world):
    world = new_world(target_precision=("0.95",), partitions=2)
    desk = Desk(world)
    desk.work(800)
    other = world.start(target_precision=())
    world.run(15)
    threshold = logged(world)[-1].overall

    for number in range(300):
        text, _ = desk.ticket()
        for partition in (0, 1):
            world.message(f"both{number}", text, partition=partition)
    world.run()

    served = [each for each in world.predictions() if each["id"].startswith("both")]
    assert other.metric("messages_total") == 300
    assert all(e["uncertain"] == (e["confidence"] < threshold or "unfamiliar" in e) for e in served)
    assert len({(each["id"], each.get("audit")) for each in served}) == 300
    assert any(each.get("audit") for each in served)


def test_with_too_few_labels_all_is_uncertain_and_the_log_says_why(new_world, caplog):
    desk = Desk(new_world(target_precision=("0.6",), warm_up=0))
    desk.work(20, batch=10)
    assert not certain(desk.serve(200))
    assert "all predictions are uncertain" in caplog.text and "needs 30 labelled" in caplog.text


def test_a_target_for_one_class_leaves_the_others_alone_and_follows_a_rename(new_world):
    desk = Desk(new_world(target_precision=("team0=0.98",), min_confidence=0))
    desk.work(1_000)
    desk.world.relearn(rename=Rename("team0", "first"))
    desk.names[0] = "first"
    served = desk.work(1_500)

    first = [each for each in served if each["label"] == "first"]
    assert accuracy(certain(first)) >= 0.97 and 0.2 < coverage(first) < 0.9
    others = [each for each in served if each["label"] != "first"]
    assert all(each["uncertain"] == ("unfamiliar" in each) for each in others)
    assert desk.world.learner.by_label("target_precision_ratio", "label") == {"first": 0.98}


def test_without_its_target_a_new_learner_lifts_the_thresholds(desk):
    desk.world.learner.stop()
    desk.world.start(target_precision=())
    desk.world.run(20)
    served = desk.serve(100)
    assert all(e["uncertain"] == (e["confidence"] < 0.8 or "unfamiliar" in e) for e in served)
    assert not any(each.get("audit") for each in served)


def test_after_a_change_of_concept_coverage_falls_and_precision_returns(desk):
    desk.names.reverse()
    served, labels = [], 0
    while labels < 500:
        served += desk.work(50, desk.review, batch=50)
        labels = sum(each["uncertain"] or "audit" in each for each in served)
    assert min(coverage(served[at : at + 50]) for at in range(0, len(served), 50)) < 0.1

    after = desk.work(1_500, desk.review)
    assert accuracy(certain(after)) >= 0.94 and coverage(after) > 0.3
    assert desk.world.learner.counted("drift_events_total", "kind")["errors"] == 1


def test_silence_and_volunteered_corrections_do_not_outvote_the_audit(new_world):
    world = new_world(target_precision=("0.95",), assume_right_after=timedelta(seconds=2))
    desk = Desk(world)

    def label(prediction):
        if prediction["label"] != prediction["truth"] and desk.chance.random() < 0.3:
            desk.label_all(prediction)
        else:
            desk.review(prediction)

    served = desk.work(3_000, label)[1_000:]
    assert world.learner.counted("lessons_total", "origin")["assumed"] > 500
    assert accuracy(certain(served)) >= 0.935


def history(desk, count):
    tickets = enumerate(desk.ticket() for _ in range(count))
    desk.world.train([Example(f"old{n}", text, None, label) for n, (text, label) in tickets])


@pytest.mark.parametrize("target_comes_later", [False, True])
def test_history_alone_gives_a_threshold_but_no_accuracy(new_world, target_comes_later):
    desk = Desk(new_world(target_precision=() if target_comes_later else ("0.95",)))
    history(desk, 1_000)
    if target_comes_later:
        desk.world.learner.stop()
        desk.world.start(target_precision=("0.95",))
        desk.world.run(20)
    served = desk.serve(800)
    assert coverage(served[:50]) > 0.3 and accuracy(certain(served)) >= 0.94
    assert desk.world.learner.metric("accuracy_ratio") is None


def test_live_labels_overrule_history(new_world):
    desk = Desk(new_world(target_precision=("0.95",)))
    history(desk, 1_000)
    desk.names.reverse()
    desk.work(100)
    assert coverage(desk.serve(100)) < 0.1


def test_the_old_classes_go_on_when_new_ones_appear(new_world):
    desk = Desk(new_world(target_precision=("0.95",)))
    history(desk, 1_000)
    before = coverage(desk.serve(300))
    for number in range(90):
        subject = ["dog vet", "rain storm", "cake oven"][number % 3]
        desk.world.message(f"new{number}", f"my {subject} {desk.ticket()[0][:4]}")
        desk.world.feedback(f"new{number}", subject)
    desk.world.run()
    desk.skip_predictions()
    assert coverage(desk.serve(300)) > 0.7 * before > 0.3


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({}, 0.8),
        ({"min_confidence": 0.6}, 0.6),
        ({"target_precision": ("0.3",)}, 0.5),
        ({"assume_right_after": timedelta(days=1)}, 0),
        ({"assume_right_after": timedelta(days=1), "target_precision": ("0.3",)}, 0.5),
    ],
)
def test_the_least_confidence_that_is_certain(new_world, settings, least):
    desk = Desk(new_world(**settings))
    history(desk, 300)
    served = desk.serve(300)
    assert all(each["uncertain"] for each in served if each.get("unfamiliar"))
    familiar = [each for each in served if "unfamiliar" not in each]
    assert [each["uncertain"] for each in familiar] == [p["confidence"] < least for p in familiar]
    assert min(each["confidence"] for each in familiar) < 0.5


def test_a_name_with_no_target_logs_no_thresholds(world):
    Desk(world).work(200)
    assert not logged(world)


@pytest.mark.parametrize(
    "targets", [("95",), ("1",), ("0",), ("nan",), ("spam",), ("=0.9",), ("0.9", "0.95")]
)
def test_an_unusable_target_is_refused(targets):
    with pytest.raises(StreamnbError, match="--target-precision"):
        Settings(target_precision=targets)


def test_the_audit_is_on_only_with_a_target_unless_it_is_set():
    assert Settings().engine.targets == Thresholds()
    assert Settings(target_precision=("a=b=0.9", "0.8")).engine.targets == Thresholds(
        target=0.8, class_targets={"a=b": 0.9}, audit_share=0.05
    )
    assert Settings(target_precision=("0.8",), audit_share=0).engine.targets.audit_share == 0
