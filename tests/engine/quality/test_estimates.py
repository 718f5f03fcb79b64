"""Weights and thresholds, on streams whose true precision is known."""

import random

import numpy as np
import pytest

from streamnb.engine.log.lessons import Lesson, Served
from streamnb.engine.log.spec import Thresholds
from streamnb.engine.quality.scoreboard import Scoreboard
from streamnb.engine.quality.thresholds import Shortfall, ThresholdFinder

WANTED = Thresholds(target=0.95, audit_share=0.05)
# The chance of a label, from the prediction and whether it is right.
HABITS = {
    "all": lambda served, right: 1,
    "the queue": lambda served, right: served.uncertain or served.audit,
    "30% of it": lambda served, right: 0.3 * (served.uncertain or served.audit),
    "least sure first": lambda served, right: (
        1.1 - served.probabilities["a"] if served.uncertain else 0.8 * served.audit
    ),
    "and complaints": lambda served, right: served.uncertain or served.audit or 0.5 * (not right),
    "and praise": lambda served, right: served.uncertain or served.audit or 0.5 * right,
}


def stream(habit, count, overconfidence=1.0):
    """Also returns whether each prediction was certain, and its chance of being right."""
    chance, board = random.Random(0), Scoreboard(1_000)
    finder, logged, truths = ThresholdFinder(board), None, []
    for number in range(count):
        confidence = 1 - 0.5 * chance.random() ** 2.5
        p_right = 1 - min(1, overconfidence * (1 - confidence))
        right = chance.random() < p_right
        uncertain = not (logged and logged.overall and confidence >= logged.overall)
        audit = not uncertain and chance.random() < 0.05
        served = Served({"a": confidence}, 2, number, uncertain, audit, 0.05)
        truths.append((not uncertain, p_right))
        is_due = finder.see(served)
        if chance.random() < HABITS[habit](served, right):
            board.enter(Lesson(str(number), None, "feedback", 0, 0, 0), served, "ba"[right], number)
        if is_due or finder.is_due:
            logged = finder.search(WANTED, logged) or logged
    return board, finder, np.array(truths[count // 4 :])


@pytest.mark.parametrize("overconfidence", [1.0, 1.8])
@pytest.mark.parametrize("habit", HABITS)
def test_the_target_is_held_and_accuracy_is_true_however_people_label(habit, overconfidence):
    board, finder, truths = stream(habit, 10_000, overconfidence)
    certain, p_right = truths.T
    best = np.sort(p_right)[::-1]
    best_coverage = np.mean(np.cumsum(best) / np.arange(1, len(best) + 1) >= 0.95)

    assert np.average(p_right, weights=certain) >= 0.945
    assert certain.mean() >= 0.75 * best_coverage
    assert board.report(finder.traffic, None).accuracy.right == pytest.approx(
        p_right.mean(), abs=0.04
    )


def test_a_model_that_is_always_sure_and_often_wrong_automates_nothing():
    chance, board = random.Random(0), Scoreboard(1_000)
    finder, served = ThresholdFinder(board), Served({"a": 1.0}, 2, 0, True, False, 0.05)
    for number in range(500):
        finder.see(served)
        label = "ba"[chance.random() < 0.88]
        board.enter(Lesson(str(number), None, "feedback", 0, 0, 0), served, label, 0)
    assert finder.search(WANTED, None).overall is None
    assert "no confidence that is high enough" in finder.shortfalls[0].explained(["a"])


def test_a_new_learner_that_has_seen_no_traffic_keeps_the_logged_threshold():
    board, finder, _ = stream("least sure first", 3_000)
    assert ThresholdFinder(board).search(WANTED, finder.search(WANTED, None)) is None


def test_steady_traffic_logs_few_thresholds():
    _, finder, _ = stream("all", 3_000)
    logged, chance, entries = finder.search(WANTED, None), random.Random(1), 0
    for _ in range(60_000):
        served = Served({"a": 1 - 0.5 * chance.random() ** 2.5}, 2, 0)
        if finder.see(served) and (found := finder.search(WANTED, logged)):
            logged, entries = found, entries + 1
    assert entries <= 3


def reported(labelled, traffic=()):
    """From pairs of a prediction of "a" and its label."""
    board = Scoreboard(1_000)
    for number, (served, label) in enumerate(labelled):
        board.enter(Lesson(str(number), None, "feedback", 0, 0, 0), served, label, served.version)
    return board.report(traffic, None)


def test_complaints_with_no_audit_beside_them_give_no_precision():
    def labelled(wrong):
        return [(Served({"a": 0.98}, 2, 0, False, False, 0.05), "ab"[n < wrong]) for n in range(40)]

    assert reported(labelled(wrong=40)).certain_accuracy is None
    assert reported(labelled(wrong=1)).certain_accuracy.right == 0.975


def test_one_error_in_a_tiny_audit_does_not_outweigh_a_stream_that_is_all_labelled():
    audit = [(Served({"a": 0.98}, 2, 0, False, True, 0.05), label) for label in "ab"]
    others = [(Served({"a": 0.98}, 2, 0, False, False, 0.05), "a")] * 48
    assert reported(audit + others).certain_accuracy.right == 0.98


def test_a_target_for_no_class_says_so_and_names_the_nearest():
    said = Shortfall("Spam", 0.995, 0).explained(["ham", "spam"])
    assert "applies to nothing; did you mean 'spam'?" in said
