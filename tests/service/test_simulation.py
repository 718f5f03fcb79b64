"""Nothing is lost or counted twice, whichever step a worker dies at.

STREAMNB_TEST_SEEDS=500 runs more seeds, and `-k "storm and [37]"` repeats one.
"""

import copy
import json
import os
from functools import cache

import msgspec
import pytest

from streamnb.engine.log.lessons import Lesson
from streamnb.engine.state.ledger import Ledger
from tests.support.simulated_kafka.producers import SimulatedWriter
from tests.support.simulation import checks
from tests.support.simulation.storm import ALL_STEPS, BLOWS, LOSSES, Scenario, Storm

USUAL_SEEDS = range(8)
SEEDS = range(int(os.environ.get("STREAMNB_TEST_SEEDS", len(USUAL_SEEDS))))


def scenario_of(seed):
    """Two seeds share their traffic: one has one worker, and the other three."""
    return Scenario(
        seed // 2, 3 if seed & 1 else 1, relearns=bool(seed & 2), assumes=bool(seed & 4)
    )


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    return lambda scenario, seed: Storm(tmp_path_factory.mktemp("storm"), scenario, seed).play()


@pytest.fixture(scope="module")
def storm_of(play):
    kept = cache(play)
    return lambda seed: (kept if seed in USUAL_SEEDS else play)(scenario_of(seed), seed)


@pytest.fixture(scope="module")
def undisturbed_labels(play):
    @cache
    def labels(scenario):
        calm = play(scenario, None)
        for check in checks.CHECKS:
            check(calm)
        return checks.given_labels(calm)

    return lambda seed: labels(scenario_of(seed)._replace(workers=1))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_storm_loses_and_doubles_nothing(seed, storm_of, undisturbed_labels):
    storm = storm_of(seed)
    for check in checks.CHECKS:
        check(storm)
    assert checks.given_labels(storm) == undisturbed_labels(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 7, *SEEDS[8:]])
def test_a_storm_with_outputs_tenants_and_decisions(seed, play):
    storm = play(scenario_of(seed)._replace(is_wide=True), seed)
    for check in checks.CHECKS:
        check(storm)
    decisions = storm.decisions()
    for spoilt in (decisions[:-1], decisions + decisions[-1:]):
        storm.decisions = spoilt.copy
        with pytest.raises((AssertionError, KeyError)):
            checks.each_settled_message_has_one_chain_of_decisions(storm)


@pytest.mark.parametrize("workers", [1, 3])
def test_the_usual_seeds_kill_at_every_step_and_lose_every_kind_of_state(workers, storm_of):
    storms = [storm_of(seed) for seed in USUAL_SEEDS if scenario_of(seed).workers == workers]
    blows = {blow for storm in storms for blow in storm.blows}
    assert {step for step, blow in blows if blow == "kill"} == set(ALL_STEPS)
    assert {step for step, blow in blows if blow != "kill"} == set(ALL_STEPS)
    assert {blow for _, blow in blows} == set(BLOWS)
    assert {loss for storm in storms for loss in storm.losses} == set(LOSSES)


def test_a_seed_repeats_exactly(play, storm_of):
    again, first = play(scenario_of(1), 1), storm_of(1)
    assert again.blows == first.blows
    assert again.predictions() == first.predictions()


def test_offsets_committed_apart_from_their_records_are_caught(play, monkeypatch):
    commit = SimulatedWriter.commit

    def at_least_once(writer, records, offsets):
        commit(writer, {t: some for t, some in records.items() if "predictions" in t}, [])
        commit(writer, {t: some for t, some in records.items() if "predictions" not in t}, offsets)

    monkeypatch.setattr(SimulatedWriter, "commit", at_least_once)
    with pytest.raises(AssertionError, match=r"missing \{\}, extra \{.+\}"):
        checks.one_prediction_for_each_message(play(scenario_of(0), 0))


def test_a_model_restored_without_its_ledger_is_caught(play, monkeypatch):
    monkeypatch.setattr(Ledger, "rewind", lambda ledger, plan, sequence: ledger.clear() or True)
    with pytest.raises(AssertionError):
        checks.each_model_is_a_replay_of_the_lessons(play(scenario_of(0), 0))


def _each_lesson(log, **changes):
    return [msgspec.structs.replace(e, **changes) if isinstance(e, Lesson) else e for e in log]


def _other_probabilities(predictions):
    return [prediction | {"probabilities": {"other": 1.0}} for prediction in predictions]


def _other_id(records):
    return [*records[1:], msgspec.structs.replace(records[0], value=json.dumps({"id": "other"}))]


@pytest.mark.parametrize(
    ("check", "reader", "spoil"),
    [
        (checks.one_prediction_for_each_message, "records", lambda found: found[1:]),
        (checks.one_prediction_for_each_message, "records", _other_id),
        (checks.one_dead_letter_for_each_bad_record, "dead_letters", lambda found: found[1:]),
        (checks.one_dead_letter_for_each_bad_record, "dead_letters", lambda f: f + f[:1]),
        (checks.one_lesson_for_each_label, "log", lambda found: found[:-1]),
        (checks.one_lesson_for_each_label, "log", lambda found: _each_lesson(found, offset=0)),
        (checks.each_id_has_its_label, "standings", lambda found: dict(list(found.items())[1:])),
        (checks.only_served_predictions_are_scored_and_once, "predictions", _other_probabilities),
        (checks.each_model_is_a_replay_of_the_lessons, "log", lambda f: _each_lesson(f, text="x")),
    ],
)
def test_each_check_fails_on_spoilt_output(check, reader, spoil, storm_of):
    storm = copy.copy(storm_of(0))
    read = getattr(storm_of(0), reader)
    setattr(storm, reader, lambda *topic: spoil(read(*topic)))
    with pytest.raises(AssertionError):
        check(storm)
