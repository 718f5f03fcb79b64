from hypothesis import given
from hypothesis import strategies as st
from kafka.partitioner.default import murmur2 as reference

from streamnb.transport.partitioning import by_partition, murmur2


@given(st.binary())
def test_murmur2_agrees_with_kafka_pythons(key):
    assert murmur2(key) == reference(key)


def test_records_with_no_key_take_the_partitions_in_turn():
    records = [(None, b"a", None), (None, b"b", None)]

    shares = [dict(by_partition(records, 2, turn)) for turn in range(3)]

    assert shares == [{0: records}, {1: records}, {0: records}]
