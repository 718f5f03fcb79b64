"""A real cluster of three, for the fault suite and the benchmarks."""

import base64
import os
import shutil
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

from streamnb.broker.ports import free_port
from tests.support.custom_broker import CustomBroker


class ThreeBrokers:
    """A cluster whose nodes are each a broker and a controller, with Kafka's own timeouts."""

    def __init__(self, directory, properties=None):
        controllers = {node: free_port() for node in (1, 2, 3)}
        voters = ",".join(f"{node}@127.0.0.1:{port}" for node, port in controllers.items())
        shared = {
            "controller.quorum.voters": voters,
            "broker.session.timeout.ms": 9000,
            "broker.heartbeat.interval.ms": 2000,
            # Several partitions, so that groups and transactions have different coordinators.
            "offsets.topic.num.partitions": 3,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.num.partitions": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.min.isr": 2,
            "min.insync.replicas": 2,
        } | (properties or {})
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self.directory = directory
        self.nodes = {
            node: CustomBroker(
                directory / str(node),
                properties=shared | {"node.id": node},
                cluster_id=cluster_id,
                controller_port=port,
            )
            for node, port in controllers.items()
        }
        self.bootstrap_servers = ",".join(each.bootstrap_servers for each in self.nodes.values())

    def start(self):
        """All at once, because a node is not ready until it has a quorum."""
        with ThreadPoolExecutor(len(self.nodes)) as pool:
            list(pool.map(CustomBroker.start, self.nodes.values()))

    def kill(self, node):
        self.nodes[node].kill()

    def stop(self, node):
        self.nodes[node].stop()

    def restart(self, node):
        self.nodes[node].start()

    def freeze(self, node):
        os.kill(self.nodes[node].pid, signal.SIGSTOP)

    def thaw(self, node):
        os.kill(self.nodes[node].pid, signal.SIGCONT)

    def close(self):
        for broker in self.nodes.values():
            broker.kill()
        shutil.rmtree(self.directory)
