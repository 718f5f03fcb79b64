"""Holds a service to the guarantee, from outside.

It reads Kafka with a client of its own, and opens the stored formats itself, so that no fault in
streamnb's transport or engine can hide the same fault here.
"""

import hashlib
import json
import struct
from collections import Counter
from dataclasses import dataclass

import zstandard

from tests.support.waiting import until


@dataclass
class Evidence:
    predictions: list  # of (id, key, headers)
    dead_letters: list  # of (topic, partition, offset, reason)
    log: list  # the entries of the lessons topic, with specs and thresholds
    totals: list  # each worker's examples by class, from /metrics
    models: list  # a digest of each worker's checkpoint

    @property
    def lessons(self):
        return self.lessons_of(None)

    def lessons_of(self, output):
        return [entry for entry in self.log if "origin" in entry and entry.get("output") == output]


def judge(service, account, standing=None):
    """Wait for the running workers to finish their input, and then require the guarantee."""
    evidence = gather(service)
    found = faults(evidence, account, standing)
    assert not found, "\n".join(found)
    for worker in service.workers:
        assert not any("Traceback" in line for lines in worker.runs for line in lines)
    return evidence


def settle(service):
    """Wait until both groups have committed all that is now in their topics."""
    cluster, learners = service.cluster, f"{service.name}.learner"

    def has_committed(group, topic, ends):
        for worker in service.running:
            worker.require_alive()
        committed = cluster.committed(group, topic)
        return all(committed.get(partition, 0) >= end for partition, end in ends.items())

    def wait_for(group, topic):
        ends = until(lambda: cluster.ends(topic), f"topic {topic}")
        until(lambda: has_committed(group, topic, ends), f"{group} to finish {topic}")

    for worker in service.running:
        worker.ready()
    wait_for(service.name, service.topic("messages"))
    wait_for(learners, service.topic("feedback"))
    wait_for(learners, service.topic("seen"))  # last, for what the other workers handed over


def gather(service):
    settle(service)
    read, topic = service.cluster.read, service.topic
    log = _log(read(topic("lessons")))
    states = [_state_at(worker, log[-1]["sequence"]) for worker in service.running]
    return Evidence(
        [
            (json.loads(record.value())["id"], record.key(), tuple(record.headers() or ()))
            for record in read(topic("predictions"))
        ],
        [_dead_letter(dict(record.headers())) for record in read(topic("dead-letters"))],
        log,
        [totals for totals, _ in states],
        [model for _, model in states],
    )


def faults(evidence, account, standing=None):
    """Give `standing`, each id's label, where a retraction has overruled what the log says."""
    lessons, expected = evidence.lessons, account.standing()
    labels = [(each["id"], each["label"], each["origin"]) for each in lessons]
    standing = _standing(lessons) if standing is None else standing
    found = [
        *_differences("predictions", evidence.predictions, account.predictions),
        *_differences("dead letters", evidence.dead_letters, account.dead_letters),
        *_differences("labels", labels, account.labels),
        *_differences("standing labels", standing.items(), Counter(expected.items())),
    ]
    if [entry["sequence"] for entry in evidence.log] != list(range(len(evidence.log))):
        found.append("the lessons' sequence numbers skip or repeat")
    if wrong := [each["id"] for each in lessons if each["text"] != account.texts.get(each["id"])]:
        found.append(f"labels joined to the wrong text: {wrong[:5]}")
    totals = dict(Counter(expected.values()))
    if not evidence.totals or any(each != totals for each in evidence.totals):
        found.append(f"class totals are {evidence.totals}, and should be {totals}")
    if len(set(evidence.models)) != 1:
        found.append(f"workers are on different models: {evidence.models}")
    return found


def exported(service):
    """Each id's label, by `streamnb export`."""
    rows = [json.loads(line) for line in service.command("export").splitlines()]
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row["label"] for row in rows}


def last_decisions(decisions):
    """By id, having required that each but the first is a change to the one before it."""
    last = {}
    for decision in decisions:
        before = last.get(decision["id"], {})
        assert decision.get("replaces") == before.get("label"), (before, decision)
        assert any(decision.get(x) != before.get(x) for x in ("label", "outputs")), decision
        last[decision["id"]] = decision
    return last


def unpack(value):
    """The entries in a record of the lessons topic or the seen topic."""
    assert value[:4] in (b"SNB\x02", b"SNB\x03")
    return json.loads(zstandard.decompress(value[4:]))


def _log(records):
    """Each entry as it was first written, with the fields that the formats leave out put back."""
    log, texts = [], {}
    for record in records:
        if record.key().count(b"/") > 2:  # a copy, made for a generation
            continue
        for entry in unpack(record.value()):
            if "origin" in entry:
                key = entry["id"], entry.get("output")
                text = texts[key] if entry.get("same_content") else entry.get("text")
                entry["text"] = texts[key] = log[-1]["text"] if entry.get("as_before") else text
            log.append({"sequence": 0} | entry)
    return log


def _differences(what, actual, expected):
    actual = Counter(actual)
    for problem, some in (("missing", expected - actual), ("extra", actual - expected)):
        if some:
            yield f"{problem} {what}: {some.total()}, such as {list(some)[:5]}"


def _standing(lessons):
    """As the learner decided: an id's last lesson stands, of those that were not stale."""
    stands = {each["id"]: each for each in lessons if each["effect"]["outcome"] != "stale"}
    return {id: lesson["label"] for id, lesson in stands.items() if lesson["label"] is not None}


def _dead_letter(headers):
    topic, partition, offset, reason = (
        headers[f"streamnb.{name}"].decode() for name in ("topic", "partition", "offset", "reason")
    )
    return topic, int(partition), int(offset), reason


def _state_at(worker, sequence):
    """A worker's class totals and model, once it has followed the log this far."""

    def checkpoint():
        worker.require_alive()
        for path in worker.checkpoints()[-1:]:
            content = path.read_bytes()
            body, digest = content[:-32], content[-32:]
            if hashlib.sha256(body).digest() == digest:
                arrays_at = 16 + struct.unpack_from("<I", body, 12)[0]
                state = json.loads(body[16:arrays_at])["state"]
                return state["sequence"] >= sequence and (state, body[arrays_at:])
        return None

    state, arrays = until(checkpoint, f"{worker.directory.name} to save lesson {sequence}")
    until(lambda: worker.metric("model_version") == state["version"], "the metrics to follow")
    totals = {label: count for label, count in worker.series("model_examples").items() if count}
    return totals, hashlib.sha256(json.dumps(state, sort_keys=True).encode() + arrays).hexdigest()
