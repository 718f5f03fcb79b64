"""The report's figures, for a calibrated model and several habits of labelling."""

import random

import numpy as np
import pytest

from streamnb.engine.log.lessons import Lesson, Served
from streamnb.engine.quality.scoreboard import Scoreboard


class Stream:
    """A model of two classes that is right about 86% of the time, and as often as it claims."""

    def __init__(self, seed=0):
        self.chance, self.board = random.Random(seed), Scoreboard(1_000)
        self.served, self.right, self.version = [], [], 0

    def serve(
        self, count, labels=lambda served, right: False, *, inverted=False, origin="feedback"
    ):
        for _ in range(count):
            confidence = 1 - 0.5 * self.chance.random() ** 2.5
            served = Served({"a": confidence}, 2, self.version, confidence < 0.8)
            self.served.append(served)
            self.right.append((self.chance.random() < confidence) != inverted)
            if labels(served, self.right[-1]):
                self.label(len(self.served) - 1, origin)

    def label(self, at, origin="feedback"):
        lesson = Lesson(str(at), None, origin, 0, 0, 0)
        self.board.enter(lesson, self.served[at], "ba"[self.right[at]], self.version)
        self.version += 1

    def review(self, count):
        """Four in five are the least sure, and the fifth is drawn at random."""
        least_sure = sorted(
            range(len(self.served)), key=lambda at: self.served[at].probability("a")
        )
        for at in least_sure[: count * 4 // 5] + self.chance.sample(least_sure[count:], count // 5):
            self.label(at)

    def report(self):
        return self.board.report(self.served[-2_000:], None)

    def truth(self, count=2_000):
        return np.mean(self.right[-count:])


def every_one(served, right):
    return True


def mistakes(served, right):
    return not right


@pytest.mark.parametrize(("labels", "allowed"), [(60, 0.04), (300, 0.03)])
def test_labels_of_the_closest_calls_give_the_accuracy_of_all_messages(labels, allowed):
    covered = 0
    for seed in range(10):
        stream = Stream(seed)
        stream.serve(2_000)
        stream.review(labels)
        report = stream.report()
        assert report.accuracy.right == pytest.approx(stream.truth(), abs=allowed)
        assert report.scorecard.accuracy == pytest.approx(report.accuracy.right)
        assert report.tradeoff.precision[-1] == pytest.approx(report.accuracy.right)
        assert report.accuracy.margin < 0.06
        covered += abs(report.accuracy.right - stream.truth()) <= report.accuracy.margin
    assert covered >= 9


@pytest.mark.parametrize("origin", ["feedback", "message"])
def test_with_every_message_labelled_it_is_the_plain_share(origin):
    stream = Stream()
    stream.serve(2_500, every_one, origin=origin)
    report = stream.report() if origin == "feedback" else stream.board.report((), None)
    assert report.accuracy.right == stream.truth(1_000)
    assert report.corrected == pytest.approx(1 - stream.truth(1_000))
    assert report.coverage == np.mean([not each.uncertain for each in stream.served[-1_000:]])


@pytest.mark.parametrize("ordinary", [0, 2_000])
def test_corrections_alone_never_give_a_wrong_accuracy(ordinary):
    stream = Stream()
    stream.serve(ordinary, every_one)
    for _ in range(40):
        stream.serve(50, mistakes)
        found = stream.report().accuracy
        assert found is None or found.right == pytest.approx(0.86, abs=0.04)
    assert stream.report().has_only_corrections
    assert stream.report().corrected == pytest.approx(1 - stream.truth(1_000))


def test_corrections_beside_the_labels_of_uncertain_predictions_do_not_lower_it():
    stream = Stream()
    stream.serve(2_000, lambda served, right: served.uncertain or not right)
    assert stream.report().accuracy.right == pytest.approx(stream.truth(), abs=0.03)


@pytest.mark.parametrize("share", [0.1, 1])
def test_a_change_of_concept_shows_within_100_labels(share):
    stream = Stream()

    def some(served, right):
        return stream.chance.random() < share

    stream.serve(3_000, some)
    before = stream.report().accuracy.right
    stream.serve(round(100 / share), some, inverted=True)
    assert stream.report().accuracy.right < before - 0.05
