"""The simulated reader and group member."""

import time
from collections.abc import Callable, Mapping

from streamnb.transport.base import MAX_POLL_INTERVAL, POLL_BYTES, Assignment, OffsetGoneError
from streamnb.transport.failures import Code, failure
from streamnb.wire import Record
from tests.support.simulated_kafka.group import Group
from tests.support.simulated_kafka.log import Log
from tests.support.simulated_kafka.state import State


class SimulatedReader:
    def __init__(self, state: State, step: Callable[[str], None], topic: str) -> None:
        self._state = state
        self._step = step
        self._topic = topic
        self._positions: dict[int, int] = {}
        self._has_fetched = False
        self._turn = 0

    def assign(self, next_offsets: Mapping[int, int]) -> None:
        self._positions = dict(sorted(next_offsets.items()))
        self._has_fetched = False

    def poll(self, timeout: float, limit: int) -> list[Record]:
        self._step("before_fetch")
        deadline = time.monotonic() + timeout
        with self._state.current():
            records = self._fetch(limit)
            while not records and not self._state.is_simulated:
                if not self._state.changed.wait(deadline - time.monotonic()):
                    break
                records = self._fetch(limit)
        self._step("after_fetch")
        return records

    def positions(self) -> dict[int, int]:
        return dict(self._positions)

    def backlog(self) -> dict[int, int]:
        if not self._has_fetched:
            return dict.fromkeys(self._positions, 1)
        with self._state.current():
            return {
                partition: max(0, log.stable_end - self._positions[partition])
                for partition, log in self._logs()
            }

    def close(self) -> None:
        self._positions = {}

    def _logs(self) -> list[tuple[int, Log]]:
        if not self._positions:
            return []
        logs = self._state.topic(self._topic, "read").logs
        if max(self._positions) >= len(logs):
            raise failure(f"read topic {self._topic}", Code.UNKNOWN_TOPIC_OR_PARTITION)
        return [(partition, logs[partition]) for partition in self._positions]

    def _fetch(self, limit: int) -> list[Record]:
        logs = self._logs()
        for partition, log in logs:
            if not log.start <= self._positions[partition] <= log.end:
                raise OffsetGoneError(self._topic, partition)
        self._has_fetched = True
        # Partitions take turns at going first, so that a busy one starves no other.
        self._turn = (self._turn + 1) % max(1, len(logs))
        records: list[Record] = []
        room = POLL_BYTES
        for partition, log in logs[self._turn :] + logs[: self._turn]:
            read, self._positions[partition] = log.read(
                self._positions[partition], limit - len(records), room
            )
            records += read
            room -= sum(record.size() for record in read)
        return records


class SimulatedMembership:
    def __init__(
        self,
        state: State,
        step: Callable[[str], None],
        group: Group,
        instance_id: str,
        session_timeout: float,
    ) -> None:
        self._state = state
        self._step = step
        self._group = group
        self._session_timeout = session_timeout
        # A real client sends heartbeats between polls. In a simulation polls are the only sign of
        # life, so that a worker which is not stepped is a frozen one.
        self._patience = session_timeout if state.is_simulated else MAX_POLL_INTERVAL
        self._member = group.admit(instance_id, state.now() + self._patience)

    def poll(self) -> Assignment | None:
        self._step("before_group_poll")
        with self._state.current():
            if self._member.is_fenced:
                raise failure(f"stay in group {self._group.name}", Code.FENCED_INSTANCE_ID)
            expires = self._state.now() + self._patience
            if not self._group.holds(self._member):
                self._member = self._group.admit(self._member.instance_id, expires)
            self._member.expires = expires
            assignment = self._group.take_part(self._member)
        self._step("after_group_poll")
        return assignment

    def rejoin(self) -> None:
        with self._state.current():
            self._member.expires = self._state.now()

    def close(self) -> None:
        with self._state.current():
            session_end = self._state.now() + self._session_timeout
            self._member.expires = min(self._member.expires, session_end)
