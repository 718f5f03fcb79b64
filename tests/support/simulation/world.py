"""A cluster, a clock and some workers, and what a user can do with them: records in and out."""

import json
from contextlib import closing
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

from streamnb.admin import requests, training
from streamnb.admin.history import History
from streamnb.engine.log import batches
from streamnb.engine.log.seen import Request
from streamnb.service.io.reading import read_to_end
from streamnb.service.io.topics import prepare_topics
from streamnb.service.settings import Settings
from tests.support.simulated_kafka import SimulatedCluster
from tests.support.simulation.process import Process

EPOCH = 1_800_000_000.0
TICK = 0.5
# Room for the default million features would be most of what starting a worker costs.
_SMALL_MODEL = {"max_features": 20_000}


class DeadLetter(NamedTuple):
    reason: str
    source: tuple[str, int, int]
    key: bytes | None
    value: bytes
    headers: dict[str, bytes]


class World:
    def __init__(self, root, *, topics=None, **settings):
        """`topics` has the partitions and the configuration of any that exist beforehand."""
        self.now = EPOCH
        self.cluster = SimulatedCluster(clock=self.clock)
        self.client = self.cluster.connect()
        self.processes, self.identities = [], {}
        self._root, self._choices = root, _SMALL_MODEL | settings
        self.settings = Settings(**self._choices)
        self.topics = self.settings.topics
        for role, (partitions, config) in (topics or {}).items():
            self.client.create(getattr(self.topics, role), partitions, config)
        prepare_topics(self.settings, self.client)
        self._publisher = self.client.publisher()

    def clock(self):
        return self.now

    def start(self, **changes):
        directory = self._root / f"worker-{len(self.processes)}"
        process = Process(self, Settings(state_dir=directory, **self._choices | changes))
        self.processes.append(process)
        return process.start()

    @property
    def running(self):
        return [process for process in self.processes if process.is_up]

    @property
    def learner(self):
        [learner] = [process for process in self.processes if process.is_learner]
        return learner

    def tick(self):
        self.now += TICK
        for process in self.running:
            process.step()

    def run(self, seconds=3):
        until = self.now + seconds
        while self.now < until:
            self.tick()

    def skip(self, seconds):
        """Leap ahead, as if all had been frozen, and then let them find their feet."""
        self.now += seconds
        self.run(15)

    def restart(self, process, *, lose_state=False):
        process.kill()
        if lose_state:
            process.wipe()
        process.start()
        self.run(12)

    def close(self):
        for process in self.running:
            process.release()

    def send(self, topic, value, *, key=None, headers=None, partition=0, at=None):
        """Bytes and None go as they are, all else as JSON. Returns topic, partition and offset."""
        if value is not None and not isinstance(value, bytes):
            value = json.dumps(value, ensure_ascii=False).encode()
        if at is None:
            at = self.now = self.now + 0.002  # so that the order of sending is the order in time
        offset = self.client.offset_ranges(topic)[partition].end
        self._publisher.send(
            topic, key, value, headers=headers, partition=partition, timestamp=round(at * 1000)
        )
        self._publisher.flush()
        return topic, partition, offset

    def message(self, id, text="some text", label=None, **where):
        value = {"id": id, "text": text} | ({} if label is None else {"label": label})
        return self.send(self.topics.messages, value, **where)

    def feedback(self, id, label, *, text=None, source=None, **where):
        optional = {name: value for name, value in (("text", text), ("source", source)) if value}
        return self.send(self.topics.feedback, {"id": id, "label": label} | optional, **where)

    def train(self, examples):
        target = self.command(training.target_of)
        rows = (training.TrainingRow(*pair) for pair in enumerate(examples, 1))
        return self.command(training.train, target, rows, lambda share: None)

    def relearn(self, **request):
        return self.command(requests.relearn, Request(**request), lambda share: None)

    def command(self, command, *arguments, **keywords):
        """The workers run while the command sleeps. It has ten times its usual patience."""
        time = SimpleNamespace(time=self.clock, monotonic=lambda: self.now / 10, sleep=self.run)
        with mock.patch.object(requests, "time", time), mock.patch.object(training, "time", time):
            return command(self.settings, self.client, *arguments, **keywords)

    def records(self, topic):
        with closing(read_to_end(self.client, topic)) as records:
            return list(records)

    def predictions(self):
        return [json.loads(record.value) for record in self.records(self.topics.predictions)]

    def dead_letters(self):
        letters = []
        for record in self.records(self.topics.dead_letters):
            headers = dict(record.headers)
            reason, topic, partition, offset = (
                headers[f"streamnb.{name}"].decode()
                for name in ("reason", "topic", "partition", "offset")
            )
            source = topic, int(partition), int(offset)
            letters.append(DeadLetter(reason, source, record.key, record.value, headers))
        return letters

    def reasons(self):
        return [letter.reason for letter in self.dead_letters()]

    def history(self):
        return History(self.settings, self.client)

    def decisions(self, topic=None):
        topic = topic or self.settings.decisions_topic
        return [json.loads(record.value) for record in self.records(topic)]

    def standings(self, output=""):
        """What `export` would write, by id."""
        return {id: each[output] for id, each in self.history().standing_labels() if output in each}

    def labels(self, output=""):
        return {id: standing.label for id, standing in self.standings(output).items()}

    def log(self):
        """Every spec, lesson and set of thresholds that a replay would meet, in order."""
        entries = []
        for record in self.history().records():
            kind = batches.log_key(record).kind
            if kind == "plan":
                entries.append(batches.unpack_spec(record))
            elif kind == "thresholds":
                entries.append(batches.unpack_thresholds(record))
            elif kind == "lessons":
                entries += batches.unpack_lessons(record)
        return entries
