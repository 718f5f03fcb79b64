"""Questions about a consumer group, asked without the admin client's calls for them.

Those (`list_consumer_group_offsets`, `describe_consumer_groups`) fail an assertion in librdkafka,
which aborts the process, if the coordinator goes away while they wait for it.
"""

import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment

from streamnb.errors import TransientError
from streamnb.transport.base import Member
from streamnb.transport.confluent.config import Config
from streamnb.transport.confluent.errors import translate, translated
from streamnb.transport.deadlines import close_promptly

_ANSWER_SECONDS = 1.0
_ABOUT_THE_TOPIC = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART)


class GroupOffsetsReader:
    """A consumer that never joins the group whose offsets it reads."""

    def __init__(self, config: Config, group: str) -> None:
        self._group = group
        self._consumer = config.open(Consumer, {**config.reader(), "group.id": group})

    def stable_offsets(self, topic: str, partitions: Collection[int]) -> dict[int, int] | None:
        """None if there is no answer in time: the client waits for open transactions to end."""
        action = f"read the offsets of group {self._group} in topic {topic}"
        sources = [TopicPartition(topic, partition) for partition in partitions]
        errors: list[KafkaError | None] = []
        try:
            sources = self._consumer.committed(sources, _ANSWER_SECONDS)
            errors += [source.error for source in sources]
        except KafkaException as error:
            errors.append(error.args[0])
        is_answered = not any(errors)
        with translated(action):
            errors += [event.error() for event in self._consumer.consume(100, 0)]
        if is_answered:
            return {source.partition: source.offset for source in sources if source.offset >= 0}
        for cause in (translate(action, error) for error in errors if error):
            if not isinstance(cause, TransientError):
                raise cause
        return None

    def reach_coordinator(self) -> None:
        """Raise unless the group's coordinator answers, and lets us describe the group."""
        action = f"describe group {self._group}"
        try:
            # Any topic will do, because only an error about the whole group counts.
            self._consumer.committed([TopicPartition(self._group, 0)], _ANSWER_SECONDS)
        except KafkaException as error:
            if error.args[0].code() not in _ABOUT_THE_TOPIC:
                with translated(action):
                    events = self._consumer.consume(100, 0)
                causes = [translate(action, cause) for event in events if (cause := event.error())]
                lasting = (cause for cause in causes if not isinstance(cause, TransientError))
                raise next(lasting, translate(action, error.args[0])) from None

    def close(self) -> None:
        close_promptly(self._consumer.close)


def listed_members(admin: AdminClient, group: str) -> list[Member]:
    """Also empty if the group is hidden from this user, or its coordinator is moving."""
    action = f"describe group {group}"
    with translated(action):
        groups = _list_groups(admin, group)
    members = []
    for found in groups:
        if found.error:
            raise translate(action, found.error)
        members += [Member(each.id, each.client_host.lstrip("/")) for each in found.members]
    return members


def stable_assignment(admin: AdminClient, group: str, topic: str) -> set[int] | None:
    # This asks every broker, and one that is down is no reason to disturb a worker.
    with suppress(KafkaException):
        for found in _list_groups(admin, group):
            if found.state == "Stable":
                return {
                    held.partition
                    for member in found.members
                    if member.assignment
                    for held in ConsumerProtocolAssignment.decode(member.assignment).partitions()
                    if held.topic == topic
                }
    return None


def _list_groups(admin: AdminClient, group: str) -> list[Any]:
    # The call is deprecated in favour of the one that can abort the process.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return admin.list_groups(group, _ANSWER_SECONDS)
