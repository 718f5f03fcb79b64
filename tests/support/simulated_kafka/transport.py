"""One simulated process's connection to the simulated cluster."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from streamnb.transport.base import (
    Member,
    Membership,
    NotAllowedError,
    OffsetRange,
    Publisher,
    Reader,
    Survey,
    TopicInfo,
    Writer,
)
from streamnb.transport.failures import Code, failure
from tests.support.simulated_kafka.consumers import SimulatedMembership, SimulatedReader
from tests.support.simulated_kafka.group import Group
from tests.support.simulated_kafka.log import Topic
from tests.support.simulated_kafka.producers import SimulatedPublisher, SimulatedWriter
from tests.support.simulated_kafka.state import State
from tests.support.simulated_kafka.survey import SimulatedSurvey

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


@dataclass
class SimulatedTransport:
    state: State
    step: Callable[[str], None]
    session_timeout: float
    transaction_timeout: float

    def cluster_id(self) -> str:
        return self.state.cluster_id

    def broker_count(self) -> int:
        return self.state.brokers

    def survey(self) -> Survey:
        return SimulatedSurvey(self.state)

    def describe(self, topic: str) -> TopicInfo | None:
        with self.state.current():
            self.state.authorise(topic, "describe")
            found = self.state.topics.get(topic)
            return TopicInfo(len(found.logs), dict(found.config), found.replicas) if found else None

    def create(
        self, topic: str, partitions: int, config: Mapping[str, str], replicas: int | None = None
    ) -> None:
        if not _TOPIC_NAME.fullmatch(topic):
            raise failure(f"create topic {topic}", Code.INVALID_TOPIC)
        with self.state.current():
            if topic not in self.state.topics:
                self.state.authorise(topic, "create")
                action, replicas = f"create topic {topic}", replicas or self.state.default_replicas
                if replicas > self.state.brokers:
                    raise failure(action, Code.INVALID_REPLICATION_FACTOR)
                for key in config:
                    if key in self.state.refused_settings:
                        raise failure(action, Code.POLICY_VIOLATION, reason=f"{key} cannot be set")
                topic_id = next(self.state.topic_ids)
                self.state.topics[topic] = Topic(topic, topic_id, partitions, config, replicas)

    def topic_id(self, topic: str) -> int:
        with self.state.current():
            return self.state.topic(topic, "read").id

    def offset_ranges(self, topic: str) -> dict[int, OffsetRange]:
        with self.state.current():
            logs = self.state.topic(topic, "read").logs
            return {
                partition: OffsetRange(log.start, log.end) for partition, log in enumerate(logs)
            }

    def committed(
        self, group: str, topic: str, partitions: Collection[int]
    ) -> dict[int, int] | None:
        keys = [(group, topic, partition) for partition in partitions]
        with self.state.current():
            for transaction in self.state.transactions.values():
                if any(key in transaction.offsets for key in keys):
                    return None
            return {key[2]: self.state.offsets[key] for key in keys if key in self.state.offsets}

    def trim(self, topic: str, partition: int, before: int) -> None:
        self.step("before_trim")
        with self.state.current():
            log = self.state.topic(topic, "trim").logs[partition]
            if before > log.end:
                raise failure(f"trim topic {topic}", Code.OFFSET_OUT_OF_RANGE, "past its end")
            log.trim(before)
        self.step("after_trim")

    def may_trim(self, topic: str) -> bool:
        try:
            self.state.topic(topic, "trim")
        except NotAllowedError:
            return False
        return True

    def members(self, group: str) -> list[Member]:
        with self.state.current():
            found = self.state.groups.get(group)
            members = found.members.values() if found else ()
            return [Member(each.member_id, "127.0.0.1") for each in members]

    def unowned(self, group: str, topic: str) -> set[int]:
        with self.state.current():
            found = self.state.groups.get(group)
            if found is None or found.is_rebalancing or not found.members:
                return set()
            partitions = set(range(len(self.state.topic(topic, "read").logs)))
            return partitions.difference(*(member.partitions for member in found.members.values()))

    def reader(self, topic: str) -> Reader:
        self.state.topic(topic, "read")
        return SimulatedReader(self.state, self.step, topic)

    def join(self, group: str, topic: str, instance_id: str, *, sticky: bool) -> Membership:
        self.step("before_join")
        with self.state.current():
            subscribed = self.state.topic(topic, "read")
            found = self.state.groups.get(group)
            if found is None or not found.members:
                found = found or Group(group, subscribed, sticky, self.state.assignment_epochs)
                found.topic, found.sticky = subscribed, sticky
                self.state.groups[group] = found
            elif found.sticky != sticky or found.topic is not subscribed:
                raise failure(f"join group {group}", Code.INCONSISTENT_GROUP_PROTOCOL)
            membership = SimulatedMembership(
                self.state, self.step, found, instance_id, self.session_timeout
            )
        self.step("after_join")
        return membership

    def writer(
        self, transactional_id: str, batch_bytes: int, *, single_partition: Collection[str] = ()
    ) -> Writer:
        self.step("before_writer")
        with self.state.current():
            writer = SimulatedWriter(
                self.state, self.step, transactional_id, self.transaction_timeout, single_partition
            )
        self.step("after_writer")
        return writer

    def publisher(self) -> Publisher:
        return SimulatedPublisher(self.state)

    def close(self) -> None:
        """There is no connection to drop."""
