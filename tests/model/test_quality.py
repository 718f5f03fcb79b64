"""What docs/accuracy.md promises, on the public data, with the model driven directly."""

import random
from statistics import mean

import pytest

from benchmarks import certainty, datasets, order
from benchmarks.measures import Answer, accuracy, calibration_error
from streamnb.model.fading import ErrorDrift
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings

pytestmark = pytest.mark.slow

# From `python -m benchmarks.quality`: the first release, which leads every peer, and river's naive
# Bayes with clean labels, rounded up, which is more than it scores with noisy ones.
FIRST_RELEASE = dict(zip(datasets.SETS, [98.9, 89.5, 69.5, 80.7, 91.9, 86.4, 90.9], strict=True))
RIVER = dict(zip(datasets.SETS, [97.3, 59.1, 55.4, 75.1, 81.7, 71.9, 78.7], strict=True))


def play(rows, label_given=lambda row, truth, predicted: truth):
    model, drift = NaiveBayes(ModelSettings()), ErrorDrift()
    answers = []
    for row, (text, truth) in enumerate(rows):
        answer = model.predict(extract(text), 1)
        predicted, confidence = answer.label, answer.confidence
        label = label_given(row, truth, predicted)
        served = {"confidence": confidence, "uncertain": confidence < 0.8}
        if factor := drift.observe(predicted != label, mended=False, truth=label, **served):
            model.fade(factor)
        model.learn(extract(text), label)
        answers.append(Answer(predicted, confidence, bool(factor)))
    return answers


def test_it_leads_every_peer_is_calibrated_and_raises_no_false_alarm(data_dir):
    accuracies, errors = [], []
    for name in datasets.SETS:
        rows = datasets.load(data_dir, name)
        answers = play(rows)
        accuracies.append(accuracy(answers, rows))
        errors.append(calibration_error(answers, rows))
        assert accuracies[-1] >= FIRST_RELEASE[name] - 0.2 and errors[-1] <= 0.035, name
        assert name in datasets.IN_TIME_ORDER or not any(a.drift for a in answers), name
    assert mean(accuracies) >= 87.3 and mean(errors) <= 0.0102


@pytest.mark.parametrize("name", datasets.SETS)
def test_certain_answers_are_right(data_dir, name):
    lessons = certainty.lessons_of(datasets.load(data_dir, name))
    answers = certainty.try_then_learn(certainty.taught([]), lessons)
    certain, right = certainty.certain(answers, lessons)
    assert certain >= 25 and right >= 88


@pytest.mark.parametrize("name", datasets.SCENARIO_SETS)
def test_it_reports_a_break_once_and_recovers_like_a_fresh_model(data_dir, name):
    rows, change = datasets.shifted_halfway(datasets.load(data_dir, name))
    after = rows[change : change + 2_200]
    answers, fresh = play(rows[:change] + after)[change:], play(after)
    [reported] = [row for row, answer in enumerate(answers) if answer.drift]
    assert reported < 100
    assert accuracy(answers[200:], after[200:]) >= accuracy(fresh[200:], after[200:]) - 2


@pytest.mark.parametrize("name", datasets.SCENARIO_SETS)
def test_labels_on_mistakes_are_enough_when_silence_is_assumed_right(data_dir, name):
    rows, chance = datasets.load(data_dir, name), random.Random(0)

    def most_mistakes(row, truth, predicted):
        return truth if row < 1_000 or chance.random() < 0.8 else predicted

    answers, full, rows = play(rows, most_mistakes)[1_000:], play(rows)[1_000:], rows[1_000:]
    assert accuracy(answers, rows) >= accuracy(full, rows) - 1.5
    assert calibration_error(answers, rows) <= 0.035


@pytest.mark.parametrize("name", datasets.SETS)
def test_with_a_tenth_of_its_labels_wrong_it_still_beats_river(data_dir, name):
    rows = datasets.load(data_dir, name)
    assert accuracy(play(datasets.with_noise(rows, 0.1)), rows) > RIVER[name]


@pytest.mark.parametrize("name", datasets.SCENARIO_SETS)
def test_labels_that_come_sorted_by_class_do_little_harm(data_dir, name):
    first, rest = order.split(datasets.load(data_dir, name))
    assert order.ours(order.by_class(first), rest) >= order.textbook(first, rest) - 2
    assert order.ours(order.moved_to_the_end(first, 1), rest) > order.ours(first, rest) - 1
