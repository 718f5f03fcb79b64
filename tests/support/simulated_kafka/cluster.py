"""The simulated cluster, and the few controls that tests have over it."""

import uuid
from collections.abc import Callable, Collection
from typing import Literal

from streamnb.transport.base import Connection, Transport
from tests.support.simulated_kafka.log import Log
from tests.support.simulated_kafka.state import State
from tests.support.simulated_kafka.transport import SimulatedTransport

Operation = Literal["create", "describe", "read", "trim", "write"]


class SimulatedCluster:
    """Safe to share between threads.

    Given a `clock` (seconds since the epoch) it is a deterministic simulation: no poll blocks,
    and a member that is not polled for its session timeout expires.

    `fault` is called with each of `STEPS` as a process reaches it, with no lock held. It may raise
    to kill that process, or move the clock and run other processes to freeze it.

    `brokers` and replicas are only numbers to report. A topic with one of `refused_settings` is
    refused, as by a managed service's policy.
    """

    def __init__(
        self,
        *,
        clock: Callable[[], float] | None = None,
        fault: Callable[[str], None] | None = None,
        cluster_id: str | None = None,
        brokers: int = 1,
        default_replicas: int = 1,
        refused_settings: Collection[str] = (),
    ) -> None:
        self.fault = fault
        self._state = State(cluster_id or f"memory-{uuid.uuid4().hex}", clock)
        self._state.brokers, self._state.default_replicas = brokers, default_replicas
        self._state.refused_settings = refused_settings

    def connect(
        self,
        *,
        session_timeout: float = Connection.session_timeout,
        transaction_timeout: float = Connection.transaction_timeout,
    ) -> Transport:
        return SimulatedTransport(self._state, self._step, session_timeout, transaction_timeout)

    def add_partitions(self, topic: str, total: int) -> None:
        with self._state.current():
            grown = self._state.topics[topic]
            grown.logs += [Log() for _ in range(total - len(grown.logs))]

    def deny(self, operation: Operation, topic: str) -> None:
        """Refuse this to every connection, as a missing ACL would, until `allow` is called."""
        self._state.denied.add((operation, topic))

    def allow(self, operation: Operation, topic: str) -> None:
        self._state.denied.remove((operation, topic))

    def expire_offsets(self, group: str) -> None:
        with self._state.current():
            for key in [key for key in self._state.offsets if key[0] == group]:
                del self._state.offsets[key]

    def _step(self, name: str) -> None:
        if self.fault:
            self.fault(name)
