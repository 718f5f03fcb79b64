"""What must hold when a storm has passed. Each check reads only Kafka and the checkpoints."""

import json
from collections import Counter, defaultdict
from contextlib import closing

import msgspec

from streamnb.engine.log.lessons import Lesson
from streamnb.engine.log.spec import ModelSpec, Thresholds
from streamnb.engine.state.ledger import Ledger
from streamnb.engine.state.model_state import ModelState
from streamnb.service.state.checkpoint_files import latest_checkpoint
from tests.support.judge import last_decisions
from tests.support.simulation.traffic import CARELESS, tenant_of


def one_prediction_for_each_message(storm):
    expected = Counter((key, event.value["id"]) for _, key, event in _valid(storm, "messages"))
    records = storm.records(storm.topics.predictions)
    _same(Counter((record.key, json.loads(record.value)["id"]) for record in records), expected)


def one_dead_letter_for_each_bad_record(storm):
    expected = Counter((at, event.reason) for at, (_, event) in storm.sent.items() if event.reason)
    _same(Counter((letter.source, letter.reason) for letter in storm.dead_letters()), expected)


def one_lesson_for_each_label(storm):
    expected = Counter(("train", row.id) for row in storm.traffic.rows)
    for topic, origin in (("messages", "message"), ("feedback", "feedback")):
        expected.update(
            (origin, *at[1:]) for at, _, e in _valid(storm, topic) if "label" in e.value
        )
    log, found, assumed = storm.log(), Counter(), Counter()
    assert [entry.sequence for entry in log] == list(range(len(log)))
    for lesson in _first_outputs(log):
        if lesson.origin == "assumed":
            assumed[lesson.id] += 1
        elif lesson.origin == "train":
            found["train", lesson.id] += 1
        elif lesson.id in storm.traffic.edited:
            # Its label may be taken back, and learnt again with another version of the message.
            if lesson.label is None:
                found[lesson.origin, lesson.partition, lesson.offset] = 0
            else:
                found[lesson.origin, lesson.partition, lesson.offset] += 1
        else:
            found[lesson.origin, lesson.partition, lesson.offset] += 1
    _same(found, expected)
    _same(assumed, Counter(set(assumed)))
    assert sum(isinstance(entry, ModelSpec) for entry in log) == (
        3 if storm.scenario.relearns else 1
    )


def each_id_has_its_label(storm):
    expected = storm.traffic.labels.items()
    _same(Counter(given_labels(storm).items()), Counter(pair for pair in expected if pair[1]))
    standings, served = storm.standings(), _served(storm)
    assumed = {id: each.label for id, each in standings.items() if each.source == "assumed"}
    silent = storm.traffic.unlabelled if storm.scenario.assumes else ()
    assert assumed == {
        id: served[id][0]["label"] for id in silent if not served[id][0]["uncertain"]
    }


def each_label_teaches_the_version_before_it(storm):
    standings = storm.standings()
    edited = {id: text for id, text in storm.traffic.edited.items() if text}
    assert edited
    _same(Counter((id, standings[id].text) for id in edited), Counter(edited.items()))


def only_served_predictions_are_scored_and_once(storm):
    served = _served(storm)
    lessons = _first_outputs(storm.log())
    for lesson in (lesson for lesson in lessons if lesson.served):
        assert lesson.served.probabilities in [each["probabilities"] for each in served[lesson.id]]
    labelled = {lesson.id for lesson in lessons if lesson.label and lesson.id in served}
    taken_back = {id for id, label in storm.traffic.labels.items() if label is None}
    scores = (
        latest_checkpoint(storm.processes[0].path).restore(None, 10**6).first.scoreboard.latest()
    )
    if storm.scenario.assumes:
        assert any(lesson.origin == "assumed" for lesson in lessons)
    assert len(labelled - taken_back) <= len(scores) <= len(labelled)


def each_model_is_a_replay_of_the_lessons(storm):
    """Not only the last of each worker: a lost directory would hide a model that had strayed."""
    log, wanted = storm.log(), defaultdict(list)
    for header, arrays in storm.checkpoints:
        state = header.state
        assert state.sequence < len(log), "a checkpoint is ahead of Kafka"
        wanted[state.spec.sequence, state.sequence].append(_comparable(state, arrays))
    for plan in (entry for entry in log if isinstance(entry, ModelSpec)):
        for model_state in _replay(plan, log, storm.settings.quality_window):
            for saved in wanted.pop((plan.sequence, model_state.sequence), ()):
                assert saved == _comparable(*model_state.snapshot()), f"at {model_state.sequence}"
    assert not wanted
    for process in storm.processes:
        state = latest_checkpoint(process.path).header.state
        assert (state.spec, state.sequence) == (plan, len(log) - 1)
    assert model_state.model.examples == Counter(storm.labels().values())


def every_output_has_each_label_once(storm):
    if not storm.scenario.is_wide:
        return
    trained = {row.id for row in storm.traffic.rows}
    lessons = [x for x in storm.log() if isinstance(x, Lesson) and x.origin != "assumed"]
    lessons = [x for x in lessons if x.origin != "train" and x.id not in storm.traffic.edited]
    assert all(x.tenant == (None if x.id in trained else tenant_of(x.id)) for x in lessons)
    first, *others = (
        Counter((x.origin, x.partition, x.offset) for x in lessons if x.output == output)
        for output in ("", "copy", "tags")
    )
    assert others == [first, first]
    given = {id: label for id, label in given_labels(storm).items() if id not in trained}
    for output, spelt in (("copy", str), ("tags", lambda label: ("any", label))):
        standings = storm.standings(output).items()
        found = {id: x.label for id, x in standings if x.source != "assumed" and id not in trained}
        assert found == {id: spelt(label) for id, label in given.items()}


def each_settled_message_has_one_chain_of_decisions(storm):
    if not storm.scenario.is_wide:
        return
    served, labels = _served(storm), given_labels(storm)
    last = last_decisions(storm.decisions())
    for id, predictions in served.items():
        certain = [each["label"] for each in predictions if not each["uncertain"]]
        if id in storm.traffic.unlabelled:
            assert [last[id]["label"]] == certain if id in last else not certain
        elif id in labels and not (storm.scenario.relearns and last[id].get("source") == CARELESS):
            assert last[id]["label"] == last[id]["outputs"]["copy"] == labels[id]
    assert last.keys() <= served.keys() and any(x["by"] == "model" for x in last.values())
    assert all((x["fields"], x["tenant"]) == ({"id": id}, tenant_of(id)) for id, x in last.items())


CHECKS = (
    every_output_has_each_label_once,
    each_settled_message_has_one_chain_of_decisions,
    one_prediction_for_each_message,
    one_dead_letter_for_each_bad_record,
    one_lesson_for_each_label,
    each_id_has_its_label,
    each_label_teaches_the_version_before_it,
    only_served_predictions_are_scored_and_once,
    each_model_is_a_replay_of_the_lessons,
)


def given_labels(storm):
    """Assumed labels are left out: they follow the predictions, which depend on timing."""
    return {id: each.label for id, each in storm.standings().items() if each.source != "assumed"}


def _first_outputs(log):
    return [entry for entry in log if isinstance(entry, Lesson) and not entry.output]


def _valid(storm, topic):
    for source, (key, event) in storm.sent.items():
        if event.topic == topic and event.value is not None and not event.reason:
            yield source, key, event


def _served(storm):
    served = defaultdict(list)
    for prediction in storm.predictions():
        served[prediction["id"]].append(prediction)
    return served


def _replay(plan, log, quality_window):
    with closing(Ledger(None)) as ledger:
        model_state = ModelState(plan, ledger, quality_window)
        for entry in log:
            if isinstance(entry, ModelSpec):
                model_state.follow_spec(entry.sequence)
            elif isinstance(entry, Thresholds):
                model_state.follow_thresholds(entry)
            else:
                model_state.follow([entry])
            yield model_state


def _comparable(state, arrays):
    return msgspec.json.encode(state), {name: array.tobytes() for name, array in arrays.items()}


def _same(found, expected):
    assert found == expected, f"missing {dict(expected - found)}, extra {dict(found - expected)}"
