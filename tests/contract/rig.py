"""One way to drive every transport, for the contract suite and the clients' own tests."""

import time
from contextlib import ExitStack, closing

from kafka import KafkaAdminClient

from streamnb.transport.base import Connection, GroupOffsets
from streamnb.transport.clients import connect
from tests.support.simulated_kafka import SimulatedCluster

CLIENTS = ["kafka-python", "confluent"]
BATCH_BYTES = 500_000
# So that tests hear of a rebalance, a new partition or the end of one sooner than a worker does.
PROMPT = {
    "kafka-python": {
        "heartbeat_interval_ms": "100",
        "metadata_max_age_ms": "1000",
        "fetch_max_wait_ms": "50",
    },
    "confluent": {
        "heartbeat.interval.ms": "100",
        "topic.metadata.refresh.interval.ms": "1000",
        "fetch.wait.max.ms": "50",
    },
}


def until(attempt, seconds=20):
    """The attempt's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.01)
    return result


def read(reader, count):
    records = []

    def has_enough():
        records.extend(reader.poll(0.05, 1000))
        return len(records) >= count

    until(has_enough)
    return records


def read_to(reader, ends):
    """Everything before these offsets."""
    records = []

    def has_arrived():
        records.extend(reader.poll(0.05, 1000))
        return reader.positions() == ends

    until(has_arrived)
    return records


def settle(members, partitions):
    """Each member's assignment, once all are in one generation and share out the partitions."""
    last = None

    def attempt():
        nonlocal last
        before, last = last, [member.poll() for member in members]
        if None in last or before != last:
            return None
        held = sorted(partition for assignment in last for partition in assignment.partitions)
        return last if held == list(range(partitions)) else None

    return until(attempt)


def values(records):
    return [record.value for record in records]


def unkeyed(*contents):
    return [(None, content, None) for content in contents]


class Rig(ExitStack):
    """A transport, with a group called `name`. Closes whatever it has opened."""

    def __init__(self, client, name, bootstrap_servers=None, **settings):
        super().__init__()
        self.client = client
        self.name = name
        self.bootstrap_servers = bootstrap_servers
        self.cluster = SimulatedCluster() if client == "simulated" else None
        self.transport = self.connect(**settings)

    def own(self, closable):
        return self.enter_context(closing(closable))

    def connect(self, **settings):
        if self.cluster:
            return self.own(self.cluster.connect(**settings))
        settings.setdefault("client_options", PROMPT[self.client])
        return self.own(connect(Connection(self.bootstrap_servers, self.client, **settings)))

    def topic(self, suffix="in", partitions=1, config=None):
        self.transport.create(f"{self.name}.{suffix}", partitions, config or {})
        return f"{self.name}.{suffix}"

    def add_partitions(self, topic, total):
        if self.cluster:
            self.cluster.add_partitions(topic, total)
        else:
            with KafkaAdminClient(bootstrap_servers=self.bootstrap_servers) as admin:
                admin.create_partitions({topic: total})

    def publish(self, topic, *contents, **options):
        with closing(self.transport.publisher()) as publisher:
            for content in contents:
                publisher.send(topic, None, content, **options)
            publisher.flush()

    def reader(self, topic, next_offsets=None):
        reader = self.own(self.transport.reader(topic))
        reader.assign({0: 0} if next_offsets is None else next_offsets)
        return reader

    def read_all(self, topic):
        offset_ranges = self.transport.offset_ranges(topic)
        reader = self.reader(
            topic, {partition: span.start for partition, span in offset_ranges.items()}
        )
        records = []

        def has_arrived():
            records.extend(reader.poll(0.05, 1000))
            positions = reader.positions()
            return all(
                positions[partition] >= span.end for partition, span in offset_ranges.items()
            )

        until(has_arrived)
        return records

    def join(self, topic, instance="a", *, sticky=False, group=None, transport=None):
        transport = transport or self.transport
        return self.own(transport.join(group or self.name, topic, instance, sticky=sticky))

    def offsets(self, topic, next_offsets, group=None):
        """Offsets to commit as the only member of the group."""
        return [GroupOffsets(until(self.join(topic, group=group).poll), topic, next_offsets)]

    def writer(self, transport=None, batch_bytes=BATCH_BYTES, suffix="", **options):
        transport = transport or self.transport
        return self.own(transport.writer(self.name + suffix, batch_bytes, **options))

    def committed(self, topic, partitions=(0,), group=None):
        """The group's offsets, once no transaction holds them."""

        def attempt():
            offsets = self.transport.committed(group or self.name, topic, partitions)
            return None if offsets is None else [offsets]

        return until(attempt)[0]
