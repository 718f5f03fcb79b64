"""The broker's server.properties."""

import json
from collections.abc import Mapping
from pathlib import Path

from streamnb.broker.ports import LOOPBACK


def server_properties(
    data: Path, port: int, controller_port: int, extra: Mapping[str, object]
) -> dict[str, str]:
    clients = f"PLAINTEXT://{LOOPBACK}:{port}"
    return {
        "process.roles": "broker,controller",
        "node.id": "1",
        "log.dirs": str(data),
        "listeners": f"{clients},CONTROLLER://{LOOPBACK}:{controller_port}",
        "advertised.listeners": clients,
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "PLAINTEXT",
        "controller.listener.names": "CONTROLLER",
        # A static quorum stores no address, so the controller's port may differ at each start.
        "controller.quorum.voters": f"1@{LOOPBACK}:{controller_port}",
        "offsets.topic.num.partitions": "1",
        "offsets.topic.replication.factor": "1",
        "transaction.state.log.num.partitions": "1",
        "transaction.state.log.replication.factor": "1",
        "transaction.state.log.min.isr": "1",
        "group.initial.rebalance.delay.ms": "0",
        # After a crash, a restart waits out the session that the last process held.
        "broker.session.timeout.ms": "4000",
        "broker.heartbeat.interval.ms": "500",
        # The default of 128 MiB is a quarter of the heap.
        "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    } | {key: str(value) for key, value in extra.items()}


def render(properties: Mapping[str, str]) -> str:
    """Java reads the file as Latin-1, with the backslash escapes that JSON has."""
    return "".join(f"{key}={json.dumps(value)[1:-1]}\n" for key, value in properties.items())
