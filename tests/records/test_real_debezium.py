"""What Debezium itself writes for decimals, a changed primary key and a flattened row."""

import uuid
from contextlib import closing

import pytest

from tests.support.cluster import Cluster
from tests.support.debezium import Connect, Postgres
from tests.support.waiting import until

TABLES = {"fixed": "numeric(12, 0)", "variable": "numeric", "flat": "numeric(12, 0)"}
FLATTENING = {
    "transforms": "flatten",
    "transforms.flatten.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.flatten.predicate": "is_flat",
    "transforms.flatten.add.fields": "op",
    "predicates": "is_flat",
    "predicates.is_flat.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
    "predicates.is_flat.pattern": ".*flat",
}
CHANGES = """
CREATE TABLE {0} (id {1} PRIMARY KEY, body text, price numeric(9, 2), team text);
INSERT INTO {0} VALUES (1001, 'refund please', 12.5, NULL);
UPDATE {0} SET team = 'billing';
UPDATE {0} SET id = 1002;
INSERT INTO {0} VALUES (3, 'the last row', 1, NULL);
"""


@pytest.mark.slow
def test_each_row_is_predicted_and_its_label_counts_once(new_world, bootstrap_servers, tmp_path):
    cluster, prefix = Cluster(bootstrap_servers), f"shop{uuid.uuid4().hex[:8]}"

    def whole(topic):
        records = cluster.read(topic) if topic in cluster.topics() else []
        return records and b"the last row" in (records[-1].value() or b"") and records

    with (
        closing(Postgres()) as postgres,
        closing(Connect(tmp_path, bootstrap_servers, postgres, prefix, FLATTENING)),
    ):
        for table, key_type in TABLES.items():
            postgres.execute(CHANGES.format(table, key_type))
        topics = [f"{prefix}.public.{table}" for table in TABLES]
        written = {topic: until(lambda topic=topic: whole(topic), topic) for topic in topics}

    for topic, records in written.items():
        fields = {"text_field": ("body",), "label_field": ("team",), "feature_field": ("price",)}
        world = new_world(envelope="debezium", messages_topic=topic, feedback_topic=topic, **fields)
        for record in records:
            world.send(topic, record.value(), key=record.key(), headers=record.headers())
        world.run()
        assert [each["id"] for each in world.predictions()] == ["1001", "1002", "3"], topic
        assert (world.labels(), world.reasons()) == ({"1002": "billing"}, []), topic
        assert world.standings()["1002"].attributes == {"price": "12.5"}
