"""What both real clients must be kept from doing, beyond the contract."""

import logging
import multiprocessing
import resource
import threading
import time

import pytest
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import MemberToRemove

from streamnb.errors import StreamnbError, TransientError
from streamnb.transport.base import RefusedError
from streamnb.transport.confluent import producers as confluent_producers
from streamnb.transport.deadlines import Deadline
from tests.contract.rig import CLIENTS, Rig, read, settle, unkeyed, until, values
from tests.support.waiting import PATIENCE


@pytest.fixture(params=CLIENTS)
def rig(request, name, bootstrap_servers):
    with Rig(request.param, name, bootstrap_servers, session_timeout=3) as rig:
        yield rig


def evict(rig, instance):
    """What the broker does to a member whose session has timed out."""
    with KafkaAdminClient(bootstrap_servers=rig.bootstrap_servers) as admin:
        admin.remove_group_members(rig.name, [MemberToRemove(group_instance_id=instance)])


def test_an_evicted_member_has_a_new_assignment_epoch_even_with_the_same_partition(rig):
    member = rig.join(rig.topic(), "a", sticky=True)
    (before,) = settle([member], 1)

    evict(rig, "a")

    until(lambda: member.poll() is None)
    (after,) = settle([member], 1)
    assert after.epoch != before.epoch


def test_an_evicted_member_does_not_take_a_sticky_partition_back(rig):
    topic = rig.topic()
    former = rig.join(topic, "a", sticky=True)
    settle([former], 1)
    evict(rig, "a")
    heir = rig.join(topic, "b", sticky=True)
    (inherited,) = settle([heir], 1)

    until(lambda: former.poll() is None)
    _, kept = settle([former, heir], 1)

    assert (kept.partitions, kept.epoch) == ({0}, inherited.epoch)


def close_in_mid_rebalance(name, bootstrap_servers):
    # The race needs a crowd of clients, and they need more open files than most shells allow.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4096, most), most))
    with Rig("confluent", name, bootstrap_servers) as rig:
        topic, groups = rig.topic(), [f"{name}-{number}" for number in range(100)]
        members = [rig.join(topic, "a", sticky=True, group=group) for group in groups]
        for member in members:
            until(member.poll)
        # Once the newcomer has its assignment, the first member has one that it has not polled for.
        for newcomer in [rig.join(topic, "b", sticky=True, group=group) for group in groups]:
            until(newcomer.poll)
        for member in members:
            member.close()


@pytest.mark.slow
def test_closing_a_member_in_mid_rebalance_does_not_freeze_the_process(name, bootstrap_servers):
    """The race shows on a busy machine, so it is run in several processes, which can be killed."""
    spawn = multiprocessing.get_context("spawn").Process
    processes = [
        spawn(target=close_in_mid_rebalance, args=(f"{name}-{number}", bootstrap_servers))
        for number in range(4)
    ]
    for process in processes:
        process.start()
    deadline = Deadline(PATIENCE)
    for process in processes:
        process.join(deadline.left)
        process.kill()
    assert [process.exitcode for process in processes] == [0] * 4


def test_a_member_neither_reads_nor_commits(rig):
    topic = rig.topic()
    rig.publish(topic, b"unread")
    member = rig.join(topic)
    settle([member], 1)

    if rig.client == "confluent":
        assert member._consumer.assignment() == []
    else:
        assert not any(
            state.position for state in member._consumer._subscription.assignment.values()
        )
    member.close()
    assert rig.committed(topic) == {}


def test_a_session_timeout_that_the_broker_refuses_is_named(rig):
    member = rig.join(rig.topic(), transport=rig.connect(session_timeout=3000))

    with pytest.raises(StreamnbError, match="refuses the session timeout"):
        until(member.poll)


def test_a_transaction_timeout_that_the_broker_refuses_is_named(rig):
    with pytest.raises(StreamnbError, match="refuses the transaction timeout"):
        rig.writer(rig.connect(transaction_timeout=3000))


def test_a_topic_deleted_under_a_reader_is_reported_and_not_created_again(rig):
    topic = rig.topic()
    rig.publish(topic, b"last")
    reader = rig.reader(topic)
    read(reader, 1)
    with KafkaAdminClient(bootstrap_servers=rig.bootstrap_servers) as admin:
        admin.delete_topics([topic])

    with pytest.raises(StreamnbError, match="no such topic") as caught:
        read(reader, 1)

    assert not isinstance(caught.value, TransientError)
    assert rig.transport.describe(topic) is None


def test_a_header_name_that_is_not_utf8_does_not_stop_the_stream(rig):
    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    topic = rig.topic()
    with KafkaProducer(bootstrap_servers=rig.bootstrap_servers) as producer:
        for _ in range(100):  # after which CPython has optimised the reader's calls
            producer.send(topic, b"usual")
        producer.send(topic, b"odd", headers=[("ok", b"1"), (Latin1("café"), b"2")])
        producer.send(topic, b"next", headers=[("ok", b"3")])

    *_, odd, following = read(rig.reader(topic), 102)
    rig.writer().commit({topic: [(None, odd.value, odd.headers)]}, [])

    readable = {"kafka-python": [("ok", b"1"), ("caf\ufffd", b"2")], "confluent": None}
    assert (odd.value, odd.headers) == (b"odd", readable[rig.client])
    assert (following.value, following.headers) == (b"next", [("ok", b"3")])


def test_nothing_is_logged_or_printed_even_at_debug(rig, caplog, capfd):
    logging.getLogger("kafka").setLevel(logging.NOTSET)
    caplog.set_level(logging.DEBUG)
    transport = rig.connect()
    caplog.clear()
    topic = rig.topic()

    rig.writer(transport).commit({topic: unkeyed(b"private")}, rig.offsets(topic, {0: 0}))

    assert values(rig.read_all(topic)) == [b"private"]
    rig.close()
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")


def test_an_option_passed_through_reaches_the_client(rig):
    option = {"kafka-python": "compression_type", "confluent": "compression.type"}[rig.client]
    topic = rig.topic(config={"max.message.bytes": "2000"})
    fits_only_compressed = bytes(100_000)

    writer = rig.writer(rig.connect(client_options={option: "zstd"}))
    writer.commit({topic: unkeyed(fits_only_compressed)}, [])

    assert values(rig.read_all(topic)) == [fits_only_compressed]


def test_both_clients_give_a_topic_the_same_id(name, bootstrap_servers):
    with (
        Rig("kafka-python", name, bootstrap_servers) as one,
        Rig("confluent", name, bootstrap_servers) as other,
    ):
        topics = [one.topic(str(n)) for n in range(8)]  # an id may have either sign bit set
        ids = [[rig.transport.topic_id(topic) for topic in topics] for rig in (one, other)]
    assert ids[0] == ids[1]


def test_the_brokers_own_reason_for_refusing_a_topic_is_passed_on(rig):
    with pytest.raises(RefusedError, match=r"the broker says: .*no\.such\.setting"):
        rig.topic(config={"no.such.setting": "1"})


def test_a_clock_that_the_broker_disbelieves_is_a_transient_error(rig):
    topic = rig.topic(config={"message.timestamp.after.max.ms": "3600000"})
    writer, next_week = rig.writer(), round((time.time() + 7 * 86_400) * 1000)
    producer = writer._producer

    class WithTheWrongTime:
        def __getattr__(self, name):
            return getattr(producer, name)

        def produce(self, *arguments):  # confluent's
            producer.produce(*arguments, timestamp=next_week)

        def append(self, target, records, _timestamp):  # kafka-python's
            producer.append(target, records, next_week)

    writer._producer = WithTheWrongTime()
    with pytest.raises(TransientError, match="check this machine's clock"):
        writer.commit({topic: unkeyed(b"early", b"early too")}, [])
    with pytest.raises(StreamnbError, match="check this machine's clock"):
        rig.publish(topic, b"early", timestamp=next_week)

    rig.writer().commit({topic: unkeyed(b"on time")}, [])
    assert values(rig.read_all(topic)) == [b"on time"]


def test_offsets_that_the_confluent_client_never_sends_fail_the_commit(
    name, bootstrap_servers, monkeypatch
):
    """It can wait for ever for a group's coordinator that has been stopped."""
    may_return = threading.Event()

    class Stuck(confluent_producers.Producer):
        def send_offsets_to_transaction(self, *arguments):
            may_return.wait(PATIENCE)
            return super().send_offsets_to_transaction(*arguments)

    with Rig("confluent", name, bootstrap_servers) as rig:
        source, out = rig.topic(), rig.topic("out")
        offsets = rig.offsets(source, {0: 5})
        with monkeypatch.context() as patch:
            patch.setattr(confluent_producers, "Producer", Stuck)
            old = rig.writer()
            patch.setattr(confluent_producers, "CALL_SECONDS", 2)
            with pytest.raises(TransientError, match="did not answer in time"):
                old.commit({out: unkeyed(b"stuck")}, offsets)
        old.close()
        new = rig.writer()
        may_return.set()
        new.commit({out: unkeyed(b"again")}, [offsets[0]._replace(next_offsets={0: 3})])

        assert values(rig.read_all(out)) == [b"again"]
        assert rig.committed(source) == {0: 3}
