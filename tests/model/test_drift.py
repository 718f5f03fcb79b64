import json
import random

import pytest
from river.drift import ADWIN

from streamnb.model.fading import WINDOW, ErrorDrift
from streamnb.model.fading.adwin import Adwin


def outcomes(*stretches, seed=0):
    """Each stretch is a number of labels and their error rate."""
    chance = random.Random(seed)
    return [chance.random() < rate for length, rate in stretches for _ in range(length)]


def observe(detector, number, wrong, mended=False):
    """Three classes take turns, and every prediction was served with the same confidence."""
    truth = "abc"[number % 3]
    served = {"confidence": 0.9, "uncertain": False}
    return detector.observe(wrong, mended=mended, truth=truth, **served)


def reports(errors, **how):
    """The label, the factor and whether an incident began, for each report."""
    detector = ErrorDrift()
    return [
        (i, factor, detector.began_incident)
        for i, wrong in enumerate(errors)
        if (factor := observe(detector, i, wrong, **how)) is not None
    ]


@pytest.mark.parametrize("rate", [0.0, 0.02, 0.2, 0.5, 1.0])
def test_a_steady_error_rate_is_no_event(rate):
    assert reports(outcomes((20_000, rate))) == []


def test_falling_errors_are_no_event():
    assert reports(outcomes((500, 0.9), (500, 0.5), (8_000, 0.1), (8_000, 0.0))) == []


@pytest.mark.slow
def test_a_slight_rise_is_seldom_reported_and_never_fades():
    runs = [reports(outcomes((8_000, 0.01), (8_000, 0.03), seed=seed)) for seed in range(20)]
    factors = [factor for run in runs for _, factor, _ in run]
    assert len(factors) <= 5 and set(factors) <= {1.0}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("late", [30, 500, 3_000])
def test_a_break_is_one_event_however_late_its_errors_keep_coming(late, seed):
    errors = outcomes((3_000, 0.1), (late, 0.9), (300, 0.5), (3_000, 0.1), seed=seed)
    (at, factor, began), *deepened = reports(errors)
    assert 3_000 <= at < 3_100 and factor < 0.05 and began
    assert not any(began for _, _, began in deepened)


def test_our_adwin_fires_on_the_same_outcome_as_rivers():
    chance, fired = random.Random(0), 0
    for _ in range(150):
        ours, theirs = Adwin(2_000), ADWIN(clock=8)
        before, change = chance.random(), chance.randrange(1_500)
        after = before + chance.gauss(0, 0.3)
        for i in range(2_000):
            wrong = chance.random() < (before if i < change else after)
            theirs.update(wrong)
            assert ours.update(wrong) == theirs.drift_detected
            if theirs.drift_detected:
                fired += 1
                break
    assert 50 < fired < 150


@pytest.mark.parametrize("since_fall", range(60, 200, 10))
def test_a_break_soon_after_a_fall_is_seen(since_fall):
    found = reports(outcomes((1_000, 0.6), (since_fall, 0.05), (200, 0.95)))
    assert sum(began for _, _, began in found) == 1


def test_a_small_rise_is_reported_and_fades_nothing():
    assert [report[1:] for report in reports(outcomes((5_000, 0.1), (5_000, 0.2)))] == [(1.0, True)]


def test_errors_that_the_model_has_mended_fade_nothing():
    errors = outcomes((3_000, 0.1), (500, 0.9))
    assert [report[1:] for report in reports(errors, mended=True)] == [(1.0, True)]


def test_a_gradual_change_is_one_incident_whose_fading_deepens():
    found = reports(outcomes((3_000, 0.1), *((100, step / 20) for step in range(3, 19))))
    assert [began for _, _, began in found] == [True] + [False] * (len(found) - 1)
    faded = 1.0
    for _, factor, _ in found:
        faded *= factor
    assert found[0][1] > 0.3 and faded == pytest.approx(0.01)


def test_a_second_break_after_a_recovery_is_a_second_event():
    errors = outcomes((2_000, 0.1), (100, 0.9), (600, 0.1), (100, 0.9))
    assert [at // 100 for at, _, began in reports(errors) if began] == [20, 27]


def served_labels(chance, count, *, changed=False):
    """A calibrated model's confidence, and whether it was wrong."""
    for _ in range(count):
        confidence = 1 - 0.5 * chance.random() ** 3
        yield confidence, changed or chance.random() > confidence


def events(labels):
    detector = ErrorDrift()
    for number, (confidence, wrong) in enumerate(labels):
        served = {"confidence": confidence, "uncertain": confidence < 0.8}
        if detector.observe(wrong, mended=False, truth="abc"[number % 3], **served):
            yield number


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "is_sent",
    [
        lambda confidence, wrong: wrong,
        lambda confidence, wrong: wrong and confidence >= 0.8,
        lambda confidence, wrong: wrong or confidence < 0.8,
    ],
    ids=["every mistake", "certain mistakes", "mistakes and a queue"],
)
def test_corrections_are_no_event_and_a_change_after_them_is(is_sent, seed):
    chance = random.Random(seed)
    labels = list(served_labels(chance, 2_000))
    labels += [label for label in served_labels(chance, 20_000) if is_sent(*label)]
    changed = [label for label in served_labels(chance, 200, changed=True) if is_sent(*label)]
    assert 0 <= next(events(labels + changed)) - len(labels) <= 100


def test_a_restored_detector_behaves_like_one_that_never_stopped():
    errors = outcomes((9_000, 0.1), (400, 0.25), (300, 0.5), (200, 0.9), (900, 0.1), (99, 0.8))
    steady, restarted, events = ErrorDrift(), ErrorDrift(), 0
    for i, wrong in enumerate(errors):
        if i % 397 == 0:
            restarted = ErrorDrift.restore(json.loads(json.dumps(restarted.snapshot())))
        factor = observe(steady, i, wrong, mended=i % 9 == 0)
        assert observe(restarted, i, wrong, mended=i % 9 == 0) == factor
        assert len(steady._window) < 2 * WINDOW
        events += factor is not None
    assert events >= 3 and restarted.snapshot() == steady.snapshot()
