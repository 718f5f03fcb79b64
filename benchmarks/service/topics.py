"""One run's topics, as the measuring process sees them. It uses none of streamnb's transports."""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.service.bench import BenchmarkError
from benchmarks.service.traffic import Input

PATIENCE = 120  # seconds


class Topics:
    def __init__(self, bootstrap_servers: str, replicas: int):
        self.name = f"bench-{uuid.uuid4().hex[:8]}"
        self._common = {"bootstrap.servers": bootstrap_servers, "log_level": 3}
        self._admin = AdminClient(self._common)
        self._observers: dict[str, Consumer] = {}
        roles = "messages", "feedback", "predictions"
        wanted = [NewTopic(self[role], 1, replicas) for role in roles]
        for created in self._admin.create_topics(wanted).values():
            created.result(PATIENCE)

    def __getitem__(self, role: str) -> str:
        return f"{self.name}.{role}"

    def producer(self, options: dict[str, object]) -> Producer:
        return Producer(self._common | {"enable.idempotence": True} | options)

    def end(self, role: str) -> int:
        """The high watermark."""
        partition = TopicPartition(self[role], 0)
        give_up = time.monotonic() + PATIENCE
        while True:
            try:
                return self._observer(self.name).get_watermark_offsets(partition, PATIENCE)[1]
            except KafkaException:  # a topic that was just created has no leader yet
                if time.monotonic() > give_up:
                    raise
                time.sleep(0.1)

    def committed(self, group: str, role: str) -> int:
        (found,) = self._observer(group).committed([TopicPartition(self[role], 0)], PATIENCE)
        return max(0, found.offset)

    def prediction_reader(self, offset: int) -> Consumer:
        options = {
            "group.id": self["reader"],
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
        }
        reader = Consumer(self._common | options)
        reader.assign([TopicPartition(self["predictions"], 0, offset)])
        return reader

    def predictions(self) -> Iterator[bytes]:
        """Every committed one."""
        with closing(self.prediction_reader(0)) as reader:
            while True:
                for record in reader.consume(10_000, 0.1):
                    if is_end(record):
                        return
                    yield record.value()

    def close(self) -> None:
        for observer in self._observers.values():
            observer.close()
        ours = [t for t in self._admin.list_topics(timeout=PATIENCE).topics if self.name in t]
        for deleted in self._admin.delete_topics(ours).values():
            deleted.result(PATIENCE)

    def _observer(self, group: str) -> Consumer:
        """Never joins the group. A read_committed one would wait for open transactions."""
        if group not in self._observers:
            options = {"isolation.level": "read_uncommitted", "enable.auto.commit": False}
            self._observers[group] = Consumer(self._common | options | {"group.id": group})
        return self._observers[group]


def is_end(record: Message) -> bool:
    if (error := record.error()) and error.code() != KafkaError._PARTITION_EOF:
        raise BenchmarkError(f"cannot read the predictions: {error.str()}")
    return error is not None


class Backlog:
    """Records in open transactions: on the broker already, and unreadable until `release`."""

    def __init__(self, topics: Topics, inputs: Iterable[Input]):
        self._topics = topics
        self._producers: dict[str, Producer] = {}
        self.starts: dict[str, int] = {}
        for role, key, value in inputs:
            producer = self._producers.get(role) or self._begin(role)
            try:
                producer.produce(topics[role], value, key)
            except BufferError:
                producer.flush(PATIENCE)
                producer.produce(topics[role], value, key)
        for producer in self._producers.values():
            producer.flush(PATIENCE)
        self.ends = {role: topics.end(role) for role in self._producers}

    def release(self) -> None:
        """Topic by topic, in the order of their first records: messages before their labels."""
        for producer in self._producers.values():
            producer.commit_transaction(PATIENCE)

    def _begin(self, role: str) -> Producer:
        self._producers[role] = producer = self._topics.producer(
            {
                "transactional.id": f"{self._topics[role]}.backlog",
                "transaction.timeout.ms": 900_000,
                "batch.size": 256 * 1024,
                "linger.ms": 50,
                "delivery.report.only.error": True,
            }
        )
        producer.init_transactions(PATIENCE)
        producer.begin_transaction()
        self.starts[role] = self._topics.end(role)
        return producer
