"""The learner is killed or frozen at each step of a generation, and of the snapshot after it."""

import gc
from collections import Counter

import pytest

from streamnb.admin import requests
from streamnb.engine.log.seen import Erasure, Request
from streamnb.service.leader.rewriting import base
from streamnb.service.state import snapshots
from tests.support.simulation.disk import reporting_disk_steps
from tests.support.simulation.inspection import places_with, saved_model
from tests.support.simulation.process import SESSION_TIMEOUT
from tests.support.simulation.storm import Killed
from tests.support.simulation.world import TICK, World

PERSON = "quixotl"
PHASES = ("LEARNING", "REWRITING", "TAKING_OVER", "snapshot")


class Erasing(World):
    """Strikes the learner once, when it reaches `target`: a phase, a step, and which time."""

    def __init__(self, root, target=None, blow=None):
        super().__init__(root, partitions=2, max_features=500)
        self.reached, self.sent = Counter(), 0
        self._target, self._blow = target, blow
        self._victim = self._stepping = None
        self.cluster.fault = self._reach

    def play(self):
        with reporting_disk_steps(self._reach, lambda directory: None):
            self.start(), self.start()
            self.run(5)
            self.message("theirs", f"I am {PERSON}", "a")
            self.message("waiting", "still here")
            self._traffic(3)
            self._victim = self.learner
            request = Request("r", erasure=Erasure(containing=(PERSON,)))
            requests.send(self.settings, self.client, [request])
            self._traffic(30)
            self._victim = None
            self.run(20)
            self.restart(self.learner, lose_state=True)
            self.feedback("waiting", "a")
            self.run(5)
            for process in self.processes:
                process.stop()
        return self

    def _traffic(self, ticks):
        for _ in range(ticks):
            self.sent += 1
            self.message(f"m{self.sent}", f"word{self.sent}", partition=self.sent % 2)
            self.feedback(f"m{self.sent}", "ab"[self.sent % 2])
            self.tick()

    def tick(self):
        self.now += TICK
        for process in self.processes:
            self._stepping = process
            try:
                process.step()
            except Killed as death:
                self._stepping = None
                gc.collect(0)
                process.kill(death.files)
                process.start()
        self._stepping = None

    def _reach(self, step):
        victim = self._victim
        if victim is None or self._stepping is not victim or not (phase := victim.phase):
            return
        self.reached[phase, step] += 1
        if (phase, step, self.reached[phase, step]) != self._target:
            return
        self._victim = None
        if self._blow == "kill":
            raise Killed(victim.files())
        [other] = set(self.processes) - {victim}
        for _ in range(round(6 * SESSION_TIMEOUT / TICK)):
            self.now += TICK
            other.step()


@pytest.fixture(autouse=True)
def _many_transactions(monkeypatch):
    monkeypatch.setattr(base, "BYTES_A_STEP", 1_000)
    monkeypatch.setattr(snapshots, "SNAPSHOT_CHUNK_BYTES", 4_000)


def targets(tmp_path, phase):
    """The first and the last time that the learner reaches each step in this phase."""
    reached = Erasing(tmp_path / "calm").play().reached
    found = {(*at, time) for at, times in reached.items() if at[0] == phase for time in (1, times)}
    assert {"before_commit", "after_commit"} <= {step for _, step, _ in found}
    return sorted(found)


def strike(tmp_path, target, blow):
    world = Erasing(tmp_path / "-".join(map(str, target)), target, blow).play()
    ids = ["waiting", *(f"m{number}" for number in range(1, world.sent + 1))]
    assert world.reached[target[:2]] == target[2], f"{target} was not reached"
    assert Counter(each["id"] for each in world.predictions()) == Counter([*ids, "theirs"]), target
    assert Counter(each.id for each in world.log() if hasattr(each, "id")) == Counter(ids), target
    assert world.history().spec.erasures == 1 and world.reasons() == [], target
    assert places_with(world, PERSON) == set(), target
    assert world.standings()["waiting"].text == "still here", target
    assert saved_model(world.processes[0]) == saved_model(world.processes[1]), target


@pytest.mark.parametrize("blow", ["kill", "freeze"])
def test_at_the_end_marker(tmp_path, blow):
    last = max(each for each in targets(tmp_path, "REWRITING") if each[1] == "before_commit")
    strike(tmp_path, last, blow)


@pytest.mark.slow
@pytest.mark.parametrize("blow", ["kill", "freeze"])
@pytest.mark.parametrize("phase", PHASES)
def test_at_each_step(tmp_path, phase, blow):
    for target in targets(tmp_path, phase):
        strike(tmp_path, target, blow)
