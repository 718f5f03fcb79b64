"""The transport's entry point, and its questions to the cluster, through confluent-kafka."""

import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from streamnb.errors import StreamnbError
from streamnb.transport.base import Connection, Membership, Publisher, Reader, Span, Writer
from streamnb.transport.confluent.config import Config
from streamnb.transport.confluent.errors import ConnectionWatch, translate
from streamnb.transport.confluent.membership import ConfluentMembership
from streamnb.transport.confluent.producers import ConfluentPublisher, ConfluentWriter
from streamnb.transport.confluent.reader import ConfluentReader
from streamnb.transport.deadlines import CALL_SECONDS, Deadline, close_promptly
from streamnb.transport.failures import Code, timed_out
from streamnb.transport.remote import RemoteCluster, still_spreading

_WATCH_SECONDS = 0.05
# For a user who may write to a topic but not see its limit: Java's default.
_CAUTIOUS_BATCH_BYTES = 16 * 1024


class ConfluentTransport(RemoteCluster):
    def __init__(self, connection: Connection) -> None:
        self._settings = Config(connection)
        self._lock = threading.Lock()
        self._watch = ConnectionWatch(connection)
        self._client: AdminClient | None = None

    def cluster_id(self) -> str:
        (cluster,) = self._ask(
            "reach the broker at the address it advertises",
            Deadline(CALL_SECONDS),
            AdminClient.describe_cluster,
        )
        return str(cluster.cluster_id)

    def reader(self, topic: str) -> Reader:
        return ConfluentReader(self._settings, topic)

    def join(self, group: str, topic: str, instance_id: str, *, sticky: bool) -> Membership:
        self.require(topic, "read")
        return ConfluentMembership(self._settings, group, topic, instance_id, sticky)

    def writer(self, transactional_id: str, batch_bytes: int) -> Writer:
        return ConfluentWriter(self._settings, self.require, transactional_id, batch_bytes)

    def publisher(self) -> Publisher:
        return ConfluentPublisher(self._settings, self._batch_bytes)

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            close_promptly(lambda: client.__exit__(None, None, None))

    def _batch_bytes(self, topic: str) -> int:
        self.require(topic)
        with suppress(StreamnbError):
            if info := self.describe(topic):
                return int(info.config["max.message.bytes"])
        return _CAUTIOUS_BATCH_BYTES

    def _ask(
        self,
        action: str,
        deadline: Deadline,
        request: Callable[..., Any],
        *arguments: Any,
        absent_on: Code | None = None,
        **options: Any,
    ) -> list[Any]:
        """The answers to a request, in the order asked, or none if it ends with `absent_on`."""
        with self._lock:
            if self._client is None:
                self._watch = ConnectionWatch(self._settings.connection)
                self._client = self._settings.open(AdminClient, {"error_cb": self._watch})
            try:
                asked = request(self._client, *arguments, request_timeout=deadline.left, **options)
                futures = list(asked.values()) if isinstance(asked, dict) else [asked]
                self._await(self._client, futures, action, deadline)
                return [future.result() for future in futures]
            except KafkaException as error:
                if error.args[0].code() == absent_on:
                    return []
                raise translate(action, error.args[0]) from None

    def _await(
        self, client: AdminClient, futures: list[Future[Any]], action: str, deadline: Deadline
    ) -> None:
        try:
            while wait(futures, _WATCH_SECONDS).not_done:
                client.poll(0)
                self._watch.raise_any_failure()
                if not deadline.left:
                    raise timed_out(action)
        except StreamnbError:
            # The next attempt starts with a client that has no old complaints.
            self.close()
            raise

    def _partitions(self, topic: str, deadline: Deadline) -> int | None:
        found = self._ask(
            f"find topic {topic}",
            deadline,
            AdminClient.describe_topics,
            TopicCollection([topic]),
            absent_on=Code.UNKNOWN_TOPIC_OR_PARTITION,
        )
        return len(found[0].partitions) if found else None

    def _config(self, topic: str, deadline: Deadline) -> dict[str, str]:
        found = self._ask(
            f"describe topic {topic}",
            deadline,
            AdminClient.describe_configs,
            [ConfigResource(ResourceType.TOPIC, topic)],
            absent_on=Code.UNKNOWN_TOPIC_OR_PARTITION,
        )
        if not found:
            raise still_spreading(topic)
        return {name: entry.value for name, entry in found[0].items() if entry.value is not None}

    def _create(
        self, topic: str, partitions: int, config: Mapping[str, str], deadline: Deadline
    ) -> None:
        self._ask(
            f"create topic {topic}",
            deadline,
            AdminClient.create_topics,
            [NewTopic(topic, partitions, config=dict(config))],
            absent_on=Code.TOPIC_ALREADY_EXISTS,
        )

    def _spans(self, topic: str, partitions: int, deadline: Deadline) -> dict[int, Span]:
        starts, ends = (
            self._ask(
                f"read topic {topic}",
                deadline,
                AdminClient.list_offsets,
                {TopicPartition(topic, partition): edge for partition in range(partitions)},
                isolation_level=IsolationLevel.READ_UNCOMMITTED,
                absent_on=Code.UNKNOWN_TOPIC_OR_PARTITION,
            )
            for edge in (OffsetSpec.earliest(), OffsetSpec.latest())  # type: ignore[no-untyped-call]
        )
        if not (starts and ends):
            raise still_spreading(topic)
        return {
            partition: Span(starts[partition].offset, ends[partition].offset)
            for partition in range(partitions)
        }

    def _committed(
        self, group: str, topic: str, partitions: Collection[int], deadline: Deadline
    ) -> dict[int, int] | None:
        action = f"read the offsets of group {group} in topic {topic}"
        sources = [TopicPartition(topic, partition) for partition in partitions]
        found = self._ask(
            action,
            deadline,
            AdminClient.list_consumer_group_offsets,
            [ConsumerGroupTopicPartitions(group, sources)],
            require_stable=True,
            absent_on=Code.UNSTABLE_OFFSET_COMMIT,
        )
        if not found:
            return None
        offsets = {}
        for source in found[0].topic_partitions:
            if source.error and source.error.code() == Code.UNSTABLE_OFFSET_COMMIT:
                return None
            if source.error:
                raise translate(action, source.error)
            if source.offset >= 0:
                offsets[source.partition] = source.offset
        return offsets

    def _trim(self, topic: str, partition: int, before: int, deadline: Deadline) -> None:
        cut = [TopicPartition(topic, partition, before)]
        self._ask(f"trim topic {topic}", deadline, AdminClient.delete_records, cut)

    def _owned(self, group: str, topic: str, deadline: Deadline) -> set[int] | None:
        found = self._ask(
            f"describe group {group}",
            deadline,
            AdminClient.describe_consumer_groups,
            [group],
            absent_on=Code.GROUP_ID_NOT_FOUND,
        )
        if not found or found[0].state != ConsumerGroupState.STABLE:
            return None
        return {
            held.partition
            for member in found[0].members
            for held in member.assignment.topic_partitions
            if held.topic == topic
        }
