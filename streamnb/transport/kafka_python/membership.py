"""Group membership through kafka-python.

A join starts only in `poll`. So between two polls the group cannot move on to a new generation
without us, and a commit is refused only if we were really gone.
"""

import time
from functools import partial
from typing import Any

from streamnb.errors import TransientError
from streamnb.transport.base import Assignment, IdentityTakenError, new_assignment_epoch
from streamnb.transport.deadlines import close_promptly
from streamnb.transport.kafka_python.config import Config
from streamnb.transport.kafka_python.errors import translate, translated
from streamnb.transport.kafka_python.internals.grouping import GroupConsumer, Joined
from streamnb.transport.kafka_python.internals.network import open_client


class KafkaPythonMembership:
    def __init__(
        self, config: Config, group: str, topic: str, instance_id: str, sticky: bool
    ) -> None:
        self._action = f"join group {group} for topic {topic}"
        self._sticky = sticky
        self._consumer = open_client(
            partial(GroupConsumer, topic, sticky),
            config.connection,
            config.member(group, instance_id),
        )
        self._assignment: Assignment | None = None
        self._must_leave = False
        self._joining: Any = self._consumer.start_joining(leave_first=False)

    def poll(self) -> Assignment | None:
        try:
            return self._poll()
        except IdentityTakenError as taken:
            taken.seconds_since_outage = time.monotonic() - self._consumer.last_outage
            raise

    def rejoin(self) -> None:
        self._must_leave = True

    def close(self) -> None:
        close_promptly(self._consumer.close)

    def _poll(self) -> Assignment | None:
        with translated(self._action):
            self._consumer.report_alive()
        if self._joining is not None:
            if not self._joining.is_done:
                return None
            self._finish_joining()
        if self._assignment is None or self._must_leave or self._consumer.must_join():
            self._joining = self._consumer.start_joining(leave_first=self._must_leave)
            self._must_leave = False
            return None
        return self._assignment if self._consumer.is_in_session() else None

    def _finish_joining(self) -> None:
        outcome, self._joining = self._joining, None
        before, self._assignment = self._assignment, None
        if outcome.failed():
            error = translate(self._action, outcome.exception)
            if isinstance(error, TransientError):
                return
            raise error
        joined: Joined = outcome.value
        assignment_epoch = (
            before.epoch if before and self._has_kept(before, joined) else new_assignment_epoch()
        )
        self._assignment = Assignment(
            joined.partitions, assignment_epoch, joined.metadata, joined.metadata.member_id
        )

    def _has_kept(self, before: Assignment, joined: Joined) -> bool:
        if joined.was_evicted or joined.partitions != before.partitions:
            return False
        # Cooperative members hold on through a rebalance; the others let go of everything.
        return self._sticky or joined.metadata == before.token
