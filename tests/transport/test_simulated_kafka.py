"""The simulated cluster's own controls. Its Kafka semantics are in the contract suite."""

import threading

import pytest

from streamnb.errors import TransientError
from streamnb.transport.base import GroupOffsets, NotAllowedError
from tests.contract.interruption import Killed
from tests.contract.rig import unkeyed, values
from tests.support.simulated_kafka import STEPS, SimulatedCluster

COMMIT_STEPS = STEPS[STEPS.index("before_records") : STEPS.index("after_commit") + 1]


class Simulation:
    def __init__(self):
        self.now = 1000.0
        self.cluster = SimulatedCluster(clock=lambda: self.now)
        self.transport = self.cluster.connect(session_timeout=10, transaction_timeout=20)
        for topic in ("in", "out", "log"):
            self.transport.create(topic, 1, {})

    def join(self, instance):
        return self.transport.join("group", "in", instance, sticky=True)

    def commit(self, assignment):
        records = {"out": unkeyed(b"out"), "log": unkeyed(b"log")}
        offsets = [GroupOffsets(assignment, "in", {0: 1})]
        self.transport.writer("id", 1000).commit(records, offsets)

    def read(self, topic):
        reader = self.transport.reader(topic)
        reader.assign({0: 0})
        return reader.poll(3600, 10)

    def committed(self):
        return self.transport.committed("group", "in", [0])

    def at(self, step, action):
        def fault(reached):
            if reached == step:
                self.cluster.fault = None
                action()

        self.cluster.fault = fault


@pytest.fixture
def sim():
    return Simulation()


def test_the_hook_is_called_at_every_listed_step(sim):
    reached = []
    sim.cluster.fault = reached.append

    sim.commit(sim.join("a").poll())
    sim.read("out")
    sim.transport.trim("out", 0, 1)

    assert sorted(reached) == sorted(STEPS)


@pytest.mark.parametrize("step", COMMIT_STEPS)
def test_a_death_at_any_step_leaves_all_or_nothing(sim, step):
    def kill():
        raise Killed

    sim.at(step, kill)
    with pytest.raises(Killed):
        sim.commit(sim.join("a").poll())
    assert (sim.committed() is None) == (step in ("after_offsets", "before_commit"))

    sim.now += 20

    outcome = (values(sim.read("out")), values(sim.read("log")), sim.committed())
    assert outcome == (([b"out"], [b"log"], {0: 1}) if step == "after_commit" else ([], [], {}))


def test_a_frozen_member_loses_its_partition_and_its_commit(sim):
    frozen, heir = sim.join("a"), sim.join("b")
    heir.poll()
    assignment = frozen.poll()

    def freeze():
        for _ in range(2):
            sim.now += 6
            heir.poll()
        assert heir.poll().partitions == {0}

    sim.at("before_offsets", freeze)
    with pytest.raises(TransientError):
        sim.commit(assignment)

    assert frozen.poll() is None
    assert heir.poll().partitions == {0}
    assert frozen.poll().partitions == set()


def test_records_carry_the_injected_time(sim):
    sim.commit(sim.join("a").poll())

    assert sim.read("out")[0].timestamp == 1_000_000


def test_a_groups_offsets_can_expire(sim):
    sim.commit(sim.join("a").poll())

    sim.cluster.expire_offsets("group")

    assert sim.committed() == {}


def test_a_blocked_poll_wakes_for_another_threads_record():
    transport = SimulatedCluster().connect()
    transport.create("in", 1, {})
    reader = transport.reader("in")
    reader.assign({0: 0})
    threading.Timer(0.05, transport.publisher().send, ("in", None, b"woken")).start()

    assert values(reader.poll(3600, 10)) == [b"woken"]


@pytest.mark.parametrize(
    ("operation", "topic", "acl", "use"),
    [
        ("create", "new", "Create", lambda world: world.transport.create("new", 1, {})),
        ("describe", "in", "DescribeConfigs", lambda world: world.transport.describe("in")),
        ("read", "out", "Read", lambda world: world.read("out")),
        ("trim", "in", "Delete", lambda world: world.transport.trim("in", 0, 0)),
        ("write", "log", "Write", lambda world: world.commit(world.join("a").poll())),
    ],
)
def test_a_denied_operation_names_its_acl_until_it_is_allowed(operation, topic, acl, use):
    world = Simulation()
    world.cluster.deny(operation, topic)

    with pytest.raises(NotAllowedError, match=f"grant this user {acl} "):
        use(world)
    assert world.transport.may_trim("in") == (operation != "trim")

    world.cluster.allow(operation, topic)
    use(world)
