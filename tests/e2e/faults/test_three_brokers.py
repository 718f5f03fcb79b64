"""One of three brokers dies, freezes or restarts, under a service on each client at once."""

import json
import time
from contextlib import ExitStack, closing

import pytest

from streamnb.errors import TransientError
from tests.contract.rig import Rig
from tests.e2e.conftest import CLIENTS
from tests.support.cluster import Cluster
from tests.support.form import IS_LONG
from tests.support.judge import judge
from tests.support.kafka import require_kafka
from tests.support.three_brokers import ThreeBrokers
from tests.support.traffic import Traffic
from tests.support.waiting import until
from tests.support.workers import Service

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1_800)]

RESUME_SECONDS = 30
# A coordinator that has sent a frozen broker the end of a transaction waits for its own
# request.timeout.ms of 30 s, and lets the worker begin no other until then.
RESUME_SECONDS_IF_FROZEN = 45
# The short form shares its cores with other tests, and there a kill has led to such a wait too.
RESUME_SECONDS_IF_KILLED = RESUME_SECONDS if IS_LONG else RESUME_SECONDS_IF_FROZEN
PARTITIONS = 3  # so that every broker leads one
# So that the test's own producer gives up on a frozen broker long before a worker must.
IMPATIENT = {"socket.timeout.ms": 3000, "request.timeout.ms": 3000, "retry.backoff.max.ms": 200}


class Site:
    """A service with its traffic, and an application that reads its predictions."""

    def __init__(self, stack, cluster, name, client, folder, timings):
        folder.mkdir()
        self.client = client
        self.service = stack.enter_context(closing(Service(cluster, name, client, folder, timings)))
        self.traffic = Traffic(self.service, PARTITIONS, producer=IMPATIENT)
        for _ in range(2 if IS_LONG else 1):
            self.service.start("--partitions", str(PARTITIONS)).ready()
        self._predictions = stack.enter_context(
            closing(cluster.consumer(self.service.topic("predictions")))
        )
        self._predicted = set()
        self._rig = stack.enter_context(Rig(client, name, cluster.address, client_options={}))

    def send_probes(self):
        """Returns the ids of messages that reach every partition."""
        before = set(self.traffic.account.texts)
        self.traffic.send(30)
        return set(self.traffic.account.texts) - before

    def has_predicted(self, ids):
        for worker in self.service.running:
            worker.require_alive()
        for record in self._predictions.consume(10_000, 0):
            if not record.error():
                self._predicted.add(json.loads(record.value())["id"])
        return ids <= self._predicted

    def can_ask_every_leader(self):
        """Through a connection that is as old as the workers', as they do when they restore."""
        try:
            return bool(self._rig.transport.offset_ranges(self.service.topic("messages")))
        except TransientError:
            return False


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    require_kafka()
    with closing(ThreeBrokers(tmp_path_factory.mktemp("brokers"))) as brokers:
        brokers.start()
        yield brokers


@pytest.fixture
def cluster(brokers):
    return Cluster(brokers.bootstrap_servers, replicas=3)


@pytest.fixture
def sites(cluster, name, tmp_path, timings):
    with ExitStack() as stack:
        yield [
            Site(stack, cluster, f"{name}-{client}", client, tmp_path / client, timings)
            for client in CLIENTS
        ]


def test_nothing_is_lost_or_doubled_and_predictions_soon_resume(brokers, cluster, sites, report):
    # The brokers' own default is one replica, with which no topic would outlast the first kill.
    for role in ("lessons", "seen", "positions", "predictions", "dead-letters"):
        for site in sites:
            assert len(cluster.topics()[site.service.topic(role)].partitions[0].replicas) == 3
    nodes = list(brokers.nodes)

    def disturb(what, cause, node, cure, limit=RESUME_SECONDS):
        seconds_to_resume(sites)
        assert all(site.can_ask_every_leader() for site in sites)
        for site in sites:
            site.traffic.send(500)
        cause(node)
        waits = seconds_to_resume(sites)
        report(f"{what} broker {node}: predictions resumed after {waits}")
        assert max(waits.values()) < limit, (what, waits)
        for site in sites:
            until(site.can_ask_every_leader, "offsets", patience=RESUME_SECONDS)
        cure(node)
        until(cluster.is_in_sync, "the broker to catch up")

    for node in nodes if IS_LONG else nodes[:1]:
        disturb("killed", brokers.kill, node, brokers.restart, RESUME_SECONDS_IF_KILLED)
    for node in nodes if IS_LONG else nodes[1:2]:
        disturb("froze", brokers.freeze, node, brokers.thaw, RESUME_SECONDS_IF_FROZEN)
    for node in nodes:
        disturb("stopped", brokers.stop, node, brokers.restart)

    for site in sites:
        site.traffic.finish()
        judge(site.service, site.traffic.account)


def seconds_to_resume(sites):
    """For each client, how long it takes until messages that are sent now have predictions."""
    began, waits = time.monotonic(), {}
    probes = {site: site.send_probes() for site in sites}

    def have_all_resumed():
        for site in sites:
            site.traffic.flow(10, 0.1)
            if site.has_predicted(probes[site]):
                waits.setdefault(site.client, round(time.monotonic() - began, 1))
        return len(waits) == len(sites)

    until(have_all_resumed, "predictions")
    return waits
