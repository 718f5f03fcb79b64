"""Kafka as another application sees it: through a client of its own, with none of our code."""

from contextlib import closing

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from tests.support.waiting import PATIENCE, until


class Cluster:
    def __init__(self, address, replicas=-1):
        self.address = address
        self._replicas = replicas  # of the topics that it creates; -1 is the broker's default
        self._config = {
            "bootstrap.servers": address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 500,
            "topic.metadata.refresh.interval.ms": 1000,
        }
        self._admin = AdminClient(self._config)

    def producer(self, settings=None):
        return Producer(self._config | {"enable.idempotence": True} | (settings or {}))

    def consumer(self, topic, isolation="read_committed"):
        """It reads the topic from its start, and reports the end of each partition."""
        settings = {
            "group.id": "never-joined",
            "isolation.level": isolation,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
        partitions = until(lambda: self.ends(topic), f"topic {topic}")
        consumer = Consumer(self._config | settings)
        consumer.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in partitions])
        return consumer

    def id(self):
        return self._admin.list_topics(timeout=PATIENCE).cluster_id

    def topics(self):
        return self._admin.list_topics(timeout=PATIENCE).topics

    def is_in_sync(self):
        """Whether every replica of every partition has caught up with its leader."""
        partitions = [
            each for topic in self.topics().values() for each in topic.partitions.values()
        ]
        return all(len(each.isrs) == len(each.replicas) for each in partitions)

    def create(self, topic, partitions=1, config=None):
        wanted = NewTopic(topic, partitions, self._replicas, config=config or {})
        _results(self._admin.create_topics([wanted]))
        until(lambda: len(self.ends(topic)) == partitions, f"topic {topic}")

    def make_again(self, topic):
        _results(self._admin.delete_topics([topic]))
        until(lambda: topic not in self.topics(), f"topic {topic} to go")
        try:
            self.create(topic)
        except KafkaException as error:
            # The broker makes it first if one of the test's own producers asks about it just then.
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
            until(lambda: len(self.ends(topic)) == 1, f"topic {topic}")

    def add_partitions(self, topic, total):
        _results(self._admin.create_partitions([NewPartitions(topic, total)]))
        until(lambda: len(self.ends(topic)) == total, f"the new partitions of {topic}")

    def configure(self, topic, key, value):
        entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
        change = ConfigResource("topic", topic, incremental_configs=[entry])
        _results(self._admin.incremental_alter_configs([change]))

        def has_changed():
            (config,) = _results(self._admin.describe_configs([ConfigResource("topic", topic)]))
            return config[key].value == value

        until(has_changed, f"{key} of {topic}")

    def delete_records(self, topic, partition, before):
        """What retention does, at a moment of the test's choosing."""
        _results(self._admin.delete_records([TopicPartition(topic, partition, before)]))

    def delete_group(self, group):
        """What Kafka does to a group that stays empty. Waits for its members to time out."""

        def is_deleted():
            try:
                return _results(self._admin.delete_consumer_groups([group]))
            except KafkaException as error:
                if error.args[0].code() != KafkaError.NON_EMPTY_GROUP:
                    raise
                return False

        until(is_deleted, f"group {group} to be empty")

    def ends(self, topic):
        """Each partition's high watermark, or nothing while the topic is not yet served."""
        known = self.topics().get(topic)
        if not known or not known.partitions:
            return {}
        wanted = {TopicPartition(topic, each): OffsetSpec.latest() for each in known.partitions}
        answers = self._admin.list_offsets(wanted, request_timeout=PATIENCE)
        try:
            return {place.partition: answer.result().offset for place, answer in answers.items()}
        except KafkaException:
            return {}

    def committed(self, group, topic):
        request = [ConsumerGroupTopicPartitions(group)]
        (answer,) = _results(self._admin.list_consumer_group_offsets(request))
        return {p.partition: p.offset for p in answer.topic_partitions if p.topic == topic}

    def read(self, topic, isolation="read_committed"):
        """Every record now in the topic. Waits for the transactions that are open to end."""
        unread = until(lambda: self.ends(topic), f"topic {topic}")
        records = []

        def read_on():
            for record in consumer.consume(10_000, 0.02):
                if not record.error():
                    records.append(record)
                elif record.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(record.error())
                elif record.offset() >= unread.get(record.partition(), 0):
                    unread.pop(record.partition(), None)

        with closing(self.consumer(topic, isolation)) as consumer:
            until(lambda: not unread, f"the end of {topic}", meanwhile=read_on)
        return records


def _results(futures):
    return [future.result() for future in futures.values()]
