"""What the simulated broker holds, behind one lock."""

import itertools
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from streamnb.transport.failures import Code, failure
from tests.support.simulated_kafka.group import Group
from tests.support.simulated_kafka.log import Topic, Transaction

# Every point at which a process may die, freeze or lose an answer.
STEPS = (
    "before_join",
    "after_join",
    "before_group_poll",
    "after_group_poll",
    "before_fetch",
    "after_fetch",
    "before_writer",
    "after_writer",
    "before_records",
    "between_records",
    "after_records",
    "before_offsets",
    "after_offsets",
    "before_commit",
    "after_commit",
    "before_trim",
    "after_trim",
)


class State:
    def __init__(self, cluster_id: str, clock: Callable[[], float] | None) -> None:
        self.cluster_id = cluster_id
        self.is_simulated = clock is not None
        self.now = clock or time.time
        self.changed = threading.Condition()
        self.topics: dict[str, Topic] = {}
        self.groups: dict[str, Group] = {}
        self.offsets: dict[tuple[str, str, int], int] = {}  # group, topic, partition
        self.epochs: dict[str, int] = {}  # by transactional id
        self.transactions: dict[str, Transaction] = {}  # the open ones, by transactional id
        self.denied: set[tuple[str, str]] = set()  # operation, topic
        self.brokers = self.default_replicas = 1
        self.refused_settings: Collection[str] = ()
        self.topic_ids = itertools.count(1)
        self.assignment_epochs = itertools.count(1)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Take the lock and apply the timeouts that have passed, so that no thread need tick."""
        with self.changed:
            now = self.now()
            for transactional_id, transaction in list(self.transactions.items()):
                if transaction.expires <= now:
                    self.fence(transactional_id)
            for group in self.groups.values():
                group.expire(now)
            yield

    def authorise(self, name: str, verb: str) -> None:
        if (verb.split()[0], name) in self.denied:
            raise failure(f"{verb} topic {name}", Code.TOPIC_AUTHORIZATION_FAILED)

    def topic(self, name: str, verb: str) -> Topic:
        self.authorise(name, verb)
        if name not in self.topics:
            raise failure(f"{verb} topic {name}", Code.UNKNOWN_TOPIC_OR_PARTITION)
        return self.topics[name]

    def fence(self, transactional_id: str) -> int:
        """Abort the id's open transaction, and start an epoch that its writer does not have."""
        if transactional_id in self.transactions:
            self.end_transaction(transactional_id, commit=False)
        self.epochs[transactional_id] = self.epochs.get(transactional_id, 0) + 1
        return self.epochs[transactional_id]

    def end_transaction(self, transactional_id: str, *, commit: bool) -> None:
        transaction = self.transactions.pop(transactional_id)
        transaction.aborted = not commit
        for log in transaction.logs:
            log.mark_end_of(transaction)
        if commit:
            self.offsets.update(transaction.offsets)
        self.changed.notify_all()
