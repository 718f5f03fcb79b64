"""Plays traffic to workers that are killed, frozen and refused at every step."""

import errno
import gc
import random
import sqlite3
from collections import deque
from datetime import timedelta
from typing import NamedTuple

from streamnb.engine.log.spec import Retraction
from streamnb.errors import TransientError
from streamnb.service.state.checkpoint_files import latest_checkpoint
from tests.support.simulated_kafka import STEPS
from tests.support.simulation.disk import CHECKPOINT_STEPS, SQLITE_STEPS, reporting_disk_steps
from tests.support.simulation.process import SESSION_TIMEOUT
from tests.support.simulation.traffic import (
    CARELESS,
    FEEDBACK_PARTITIONS,
    LENGTH,
    TRAINED_AT,
    WIDE,
    WINDOW,
    Traffic,
)
from tests.support.simulation.world import EPOCH, TICK, World

ALL_STEPS = (*STEPS, *CHECKPOINT_STEPS, *SQLITE_STEPS)
BLOWS = ("kill", "freeze", "error")
LOSSES = ("directory", "ledger", "index", "checkpoint", "offsets")
_STORM_ENDS = LENGTH + 3 * WINDOW


class Scenario(NamedTuple):
    traffic_seed: int
    workers: int
    relearns: bool = False
    assumes: bool = False
    is_wide: bool = False  # it has several outputs, tenants and decisions


class Killed(BaseException):
    def __init__(self, files):
        self.files = files


class Storm(World):
    """With no seed, nothing is disturbed."""

    def __init__(self, root, scenario, seed=None):
        partitions = 1 if scenario.workers == 1 else 4
        super().__init__(
            root,
            topics={"feedback": (FEEDBACK_PARTITIONS, {})},
            partitions=partitions,
            max_features=300,  # few enough for evictions
            feedback_window=timedelta(seconds=WINDOW),
            assume_right_after=timedelta(seconds=WINDOW / 4) if scenario.assumes else None,
            **(WIDE if scenario.is_wide else {}),
        )
        self.scenario = scenario
        self.traffic = Traffic(
            scenario.traffic_seed, partitions, retracts=scenario.relearns, assumes=scenario.assumes
        )
        if scenario.is_wide:
            self.traffic.widen()
        self.sent = {}  # each event, by its topic, partition and offset
        self.checkpoints = []  # every one that any worker wrote
        self.blows, self.losses = [], []
        self._unsent = deque(self.traffic.events)
        self._random = random.Random(seed)
        self._agenda = {step: [] if seed is None else self._plan_blows() for step in ALL_STEPS}
        self._stepping = []  # the last is running, and those before it are frozen in mid-step
        self._back_at, self._calm_until = {}, 0
        self.cluster.fault = self._reach

    def play(self):
        with reporting_disk_steps(self._reach, self._keep_checkpoint):
            try:
                self._play()
            finally:
                self.close()
        return self

    def _play(self):
        for _ in range(self.scenario.workers):
            self.start()
        self.run(TRAINED_AT)
        self.train(self.traffic.rows)
        if self.scenario.relearns:
            self._retract_and_rebuild()
        self.run(EPOCH + _STORM_ENDS - self.now)
        self._agenda = {step: [] for step in ALL_STEPS}
        self.run(2 * WINDOW)
        for process in self.processes:
            process.stop()

    def _retract_and_rebuild(self):
        retraction = Retraction(source=CARELESS)
        labels = (event.value for event in self.traffic.events if isinstance(event.value, dict))
        expected = sum(label.get("source") == CARELESS for label in labels)
        expected *= len(self.settings.record_format.outputs)
        # A retraction covers what has been learnt when it comes, so it must not race the labels.
        while self.history().retractable(retraction, []).total() < expected:
            assert self.now < EPOCH + 5 * _STORM_ENDS, "the labels to retract were never learnt"
            self.run(5)
        self.relearn(retraction=retraction)
        self.run(WINDOW / 2)
        self.relearn(model_choices={"model": "textbook"})

    def tick(self):
        self.now += TICK
        while self._unsent and EPOCH + self._unsent[0].at <= self.now:
            event = self._unsent.popleft()
            topic, at = getattr(self.topics, event.topic), EPOCH + event.at
            key = str(len(self.sent)).encode()
            source = self.send(topic, event.value, key=key, partition=event.partition, at=at)
            self.sent[source] = key, event
        for process in self._random.sample(self.processes, len(self.processes)):
            if not process.is_up and self._back_at[process] <= self.now:
                process.start()
            if process.is_up and process not in self._stepping:
                self._step(process)

    def _step(self, process):
        self._stepping.append(process)
        try:
            process.step()
            return
        except Killed as death:
            files = death.files
        finally:
            self._stepping.pop()
        gc.collect(0)  # a connection that was being opened has no other owner to close it
        self._stepping.append(None)
        process.kill(files)
        self._stepping.pop()
        self._back_at[process] = self.now + self._random.choice([0, 0, 1, 2 * SESSION_TIMEOUT])
        if self._random.random() < 0.5:
            self._lose(process, self._random.choice(LOSSES))

    def _plan_blows(self):
        blows = ["kill", self._random.choice(BLOWS[1:])]
        return sorted((EPOCH + self._random.uniform(0, LENGTH), blow) for blow in blows)

    def _reach(self, step):
        process, agenda = self._stepping[-1] if self._stepping else None, self._agenda[step]
        if not process or not agenda or self.now < max(agenda[0][0], self._calm_until):
            return
        # Not always the first time round, or only a turn's first fetch would ever be hit.
        if self._random.random() < 0.5:
            return
        self._calm_until = self.now + self._random.choice([0, 0, 0, 6 / self.scenario.workers])
        _, blow = agenda.pop(0)
        self.blows.append((step, blow))
        if blow == "kill":
            raise Killed(process.files())
        if blow == "error":
            raise _error_at(step)
        self.run(SESSION_TIMEOUT * self._random.choice([0.5, 1.5, 2.5]))

    def _lose(self, process, loss):
        self.losses.append(loss)
        if loss == "directory":
            process.wipe()
        elif loss == "offsets":
            self.cluster.expire_offsets(self.settings.name)
            self.cluster.expire_offsets(self.settings.learner_group)
        elif loss == "checkpoint":
            for newest in process.checkpoints()[-1:]:
                newest.write_bytes(newest.read_bytes()[:-100])
        else:
            for path in process.path.glob("ledger*" if loss == "ledger" else "seen*"):
                path.unlink()

    def _keep_checkpoint(self, directory):
        self.checkpoints.append(latest_checkpoint(directory))


def _error_at(step):
    if step in CHECKPOINT_STEPS:
        return OSError(errno.ENOSPC, "No space left on device")
    if step in SQLITE_STEPS:
        return sqlite3.OperationalError("database or disk is full")
    return TransientError("the answer was lost")
