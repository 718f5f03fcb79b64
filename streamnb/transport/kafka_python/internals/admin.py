"""The admin requests whose public forms fail, hide an error, or cannot ask what we need."""

from collections.abc import Collection, Mapping
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResourceType
from kafka.protocol.admin import DescribeConfigsRequest, DescribeGroupsRequest
from kafka.protocol.consumer import OffsetFetchRequest
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from streamnb.transport.base import Member
from streamnb.transport.deadlines import Deadline, milliseconds
from streamnb.transport.kafka_python.errors import check
from streamnb.transport.remote import ClusterInfo


class Admin(KafkaAdminClient):  # type: ignore[misc]
    def limit_to(self, deadline: Deadline) -> None:
        """Make every request give up at the deadline: the public calls take no timeout."""
        manager = self._manager

        def send(request: Any, node_id: object = None) -> Any:
            return type(manager).send(manager, request, node_id, milliseconds(deadline.left))

        manager.send = send

    def cluster(self) -> ClusterInfo:
        """Asks a broker at the address that it advertises, which proves that we can reach it.

        The public `describe_cluster` raises KeyError on the answer of Kafka 3.6 and earlier.
        """
        found = self._ask(MetadataRequest(topics=[], allow_auto_topic_creation=False))
        return ClusterInfo(str(found.cluster_id), len(found.brokers))

    def create_topic(self, topic: str, wanted: Mapping[str, Any], **options: bool) -> Any:
        (result,) = self.create_topics({topic: wanted}, raise_errors=False, **options)["topics"]
        check(result["error_code"], result.get("error_message"))
        return result

    def find_transaction_coordinator(self, transactional_id: str) -> None:
        request = FindCoordinatorRequest(key=transactional_id, key_type=1, max_version=3)
        found = self._ask(request)
        check(found.error_code, found.error_message)

    def topic_config(self, topic: str) -> dict[str, str]:
        request = DescribeConfigsRequest(resources=[(ConfigResourceType.TOPIC, topic, None)])
        (result,) = self._ask(request).results
        check(result.error_code, result.error_message)
        return {entry.name: entry.value for entry in result.configs if entry.value is not None}

    def stable_offsets(self, group: str, topic: str, partitions: Collection[int]) -> dict[int, int]:
        wanted = OffsetFetchRequest.OffsetFetchRequestTopic(
            name=topic, partition_indexes=list(partitions)
        )
        request = OffsetFetchRequest(
            group_id=group, topics=[wanted], require_stable=True, version=7
        )
        response = self._ask(request, group)
        check(response.error_code)
        offsets = {}
        for entry in response.topics[0].partitions:
            check(entry.error_code)
            if entry.committed_offset >= 0:
                offsets[entry.partition_index] = entry.committed_offset
        return offsets

    def members(self, group: str) -> list[Member]:
        return [
            Member(member.member_id, member.client_host.lstrip("/"))
            for member in self._describe_group(group).members
        ]

    def stable_assignment(self, group: str, topic: str) -> set[int] | None:
        found = self._describe_group(group)
        if found.group_state != "Stable":
            return None
        return {
            held.partition
            for member in found.members
            if member.member_assignment
            for held in ConsumerProtocolAssignment.decode(member.member_assignment).partitions()
            if held.topic == topic
        }

    def _describe_group(self, group: str) -> Any:
        # Later versions of the request fail for a group that does not exist.
        (found,) = self._ask(DescribeGroupsRequest(groups=[group], max_version=5), group).groups
        check(found.error_code)
        return found

    def _ask(self, request: Any, group: str | None = None) -> Any:
        async def exchange() -> Any:
            node_id = None if group is None else await self._find_coordinator_id(group)
            return await self._manager.send(request, node_id=node_id)

        return self._manager.run(exchange)
