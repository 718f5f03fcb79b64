"""Group membership through confluent-kafka.

The rebalance callbacks record which partitions are ours, but assign none to the client, so it never
fetches. The client cannot rejoin while a callback runs. So the group metadata that is read there
belongs to the same generation as the partitions.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat

from confluent_kafka import Consumer, KafkaError, TopicPartition

from streamnb.errors import StreamnbError, TransientError
from streamnb.transport.base import Assignment, IdentityTakenError, new_assignment_epoch
from streamnb.transport.confluent.config import Config
from streamnb.transport.confluent.errors import ConnectionWatch, translate, translated
from streamnb.transport.deadlines import close_promptly
from streamnb.transport.failures import Code, failure

_GROUP_ENDING_SECONDS = 0.5


class ConfluentMembership:
    def __init__(
        self, config: Config, group: str, topic: str, instance_id: str, sticky: bool
    ) -> None:
        self._action = f"join group {group} for topic {topic}"
        self._topic = topic
        self._sticky = sticky
        self._held: frozenset[int] = frozenset()
        self._assignment_epoch = new_assignment_epoch()
        self._assignment: Assignment | None = None
        self._pauses: Iterator[float] = repeat(0.0)  # before each callback's answer
        self._watch = ConnectionWatch(config.connection)
        options = {**config.member(group, instance_id, sticky), "error_cb": self._watch}
        self._consumer = config.open(Consumer, options)
        self._subscribe()

    def poll(self) -> Assignment | None:
        try:
            with translated(self._action):
                while (event := self._consumer.poll(0)) is not None:
                    if error := event.error():
                        self._raise_if_lasting(error)
        except IdentityTakenError as taken:
            taken.seconds_since_outage = time.monotonic() - self._watch.last_outage
            raise
        self._watch.raise_refusal()
        return self._assignment

    def rejoin(self) -> None:
        self._assignment = None
        with translated(self._action):
            self._consumer.unsubscribe()
        self._subscribe()

    def close(self) -> None:
        close_promptly(self._close)

    def _close(self) -> None:
        """Closing in mid-rebalance makes two callbacks, and the first one's answer ends the group.

        An answer that is sent just as the group ends waits for ever, and holds the GIL, so the
        whole process would freeze. One that is sent afterwards is refused, which does no harm.
        """
        with suppress(StreamnbError):
            self.poll()  # so that a second callback is rare
        self._pauses = chain([0.0], repeat(_GROUP_ENDING_SECONDS))
        self._consumer.close()

    def _subscribe(self) -> None:
        with translated(self._action):
            self._consumer.subscribe(
                [self._topic], on_assign=self._gain, on_revoke=self._lose, on_lost=self._lose
            )

    def _raise_if_lasting(self, error: KafkaError) -> None:
        if error.code() == KafkaError._FATAL and "fenced" in error.str():
            raise failure(self._action, Code.FENCED_INSTANCE_ID)
        cause = translate(self._action, error)
        # The client rejoins by itself after any other error.
        if error.code() == KafkaError._FATAL or not isinstance(cause, TransientError):
            raise cause

    def _gain(self, consumer: Consumer, sources: list[TopicPartition]) -> None:
        if sources or not self._sticky:
            self._assignment_epoch = new_assignment_epoch()
        self._held |= {source.partition for source in sources}
        self._assignment = Assignment(
            self._held,
            self._assignment_epoch,
            consumer.consumer_group_metadata(),
            consumer.memberid() or "",
        )
        time.sleep(next(self._pauses))
        if self._sticky:
            consumer.incremental_assign([])
        else:
            consumer.assign([])

    def _lose(self, consumer: Consumer, sources: list[TopicPartition]) -> None:
        self._assignment_epoch = new_assignment_epoch()
        self._held -= {source.partition for source in sources}
        self._assignment = None
        time.sleep(next(self._pauses))
        if self._sticky:
            consumer.incremental_unassign([])
        else:
            consumer.unassign()
