"""How the service creates its topics, and what it says of those that exist."""

import pytest

from streamnb.errors import StreamnbError
from streamnb.service.io.fitness import cluster_findings
from streamnb.service.io.topic_specs import SNAPSHOT_CHUNK_BYTES
from streamnb.service.io.topics import (
    prepare_input,
    prepare_log,
    prepare_snapshots,
    prepare_topics,
)
from streamnb.service.settings import Settings
from tests.support.simulated_kafka import SimulatedCluster

SETTINGS = Settings(name="m")
KEEP_ALL = {"retention.ms": "-1", "max.message.bytes": "5000000"}


def prepared(settings=SETTINGS, **cluster):
    transport = SimulatedCluster(**cluster).connect()
    prepare_topics(settings, transport)
    return transport


@pytest.mark.parametrize(
    ("brokers", "default", "chosen", "replicas"),
    [
        (1, 1, None, 1),
        (2, 1, None, 2),
        (3, 1, None, 3),
        (9, 2, None, 3),
        (9, 5, None, 5),
        (9, 1, 4, 4),
    ],
)
def test_topics_are_replicated_and_never_less_than_by_default(
    brokers, default, chosen, replicas, caplog
):
    settings = Settings(name="m", replication_factor=chosen)

    transport = prepared(settings, brokers=brokers, default_replicas=default)

    for topic in ("lessons", "seen", "positions", "messages", "predictions"):
        info = transport.describe(f"m.{topic}")
        assert info.replicas == replicas
        assert info.config["min.insync.replicas"] == ("2" if replicas >= 3 else "1")
    assert caplog.text == ""


def test_a_replication_factor_that_the_cluster_cannot_keep_is_refused():
    with pytest.raises(StreamnbError, match="set a --replication-factor that it can"):
        prepared(Settings(name="m", replication_factor=3), brokers=2)


@pytest.mark.parametrize(
    ("replicas", "in_sync", "chosen", "warning"),
    [
        (1, "1", None, "replication factor of 1 on 3 brokers"),
        (3, "1", None, "set min.insync.replicas=2"),
        (3, "2", 2, "--replication-factor does not change a topic that exists"),
    ],
)
def test_a_weak_topic_is_used_with_a_warning(replicas, in_sync, chosen, warning, caplog):
    settings = Settings(name="m", replication_factor=chosen)
    transport = SimulatedCluster(brokers=3).connect()
    transport.create("m.lessons", 1, KEEP_ALL | {"min.insync.replicas": in_sync}, replicas)

    prepare_topics(settings, transport)

    assert "m.lessons" in caplog.text and warning in caplog.text
    findings = cluster_findings(settings, transport)
    assert any(warning in each.message for each in findings)
    assert not any(each.is_fatal for each in findings)


def test_only_the_optional_settings_that_a_cluster_refuses_are_left_out():
    transport = prepared(refused_settings={"segment.bytes", "unclean.leader.election.enable"})

    for topic in ("m.lessons", "m.seen"):
        config = transport.describe(topic).config
        assert config["retention.ms"] == "-1" and int(config["segment.ms"]) <= 86_400_000
        assert "segment.bytes" not in config
    assert transport.describe("m.positions").config["cleanup.policy"] == "compact"


def test_a_required_setting_that_is_refused_stops_with_the_brokers_reason():
    with pytest.raises(StreamnbError, match=r"m\.lessons.*says: retention\.ms cannot be set"):
        prepared(refused_settings={"retention.ms"})


def test_a_command_creates_only_the_topic_that_it_needs():
    transport = SimulatedCluster(brokers=3).connect()

    assert prepare_log(SETTINGS, transport) >= 4 * 2**20
    prepare_input(SETTINGS, transport, "m.feedback")

    made = {
        topic: info.replicas for topic in SETTINGS.topics if (info := transport.describe(topic))
    }
    assert made == {"m.lessons": 3, "m.feedback": 3}


def test_a_fit_cluster_has_no_findings_and_is_left_as_it_was():
    transport = SimulatedCluster().connect()

    assert cluster_findings(SETTINGS, transport) == []
    assert not any(transport.describe(topic) for topic in SETTINGS.topics)
    assert cluster_findings(SETTINGS, prepared()) == []


@pytest.mark.parametrize(
    ("operation", "topic", "is_fatal", "acl"),
    [
        ("read", "m.messages", True, "Read"),
        ("write", "m.predictions", True, "Write"),
        ("write", "m.lessons", True, "Write"),
        ("describe", "m.feedback", True, "DescribeConfigs"),
        ("trim", "m.seen", False, "Delete"),
        ("trim", "m.lessons", False, "Delete"),
        ("create", "m.snapshots", False, "Create"),
    ],
)
def test_each_missing_right_is_a_finding(operation, topic, is_fatal, acl):
    cluster = SimulatedCluster()
    prepare_topics(SETTINGS, cluster.connect())
    cluster.deny(operation, topic)

    (finding,) = cluster_findings(SETTINGS, cluster.connect())

    assert finding.is_fatal == is_fatal
    assert topic in finding.message and f"grant this user {acl} " in finding.message


def test_an_unsafe_topic_is_fatal_and_a_missing_input_that_was_named_is_noted():
    transport = SimulatedCluster().connect()
    transport.create("m.seen", 1, KEEP_ALL | {"retention.ms": "1000"})

    unsafe, missing = cluster_findings(Settings(name="m", messages_topic="tikcets"), transport)

    assert unsafe.is_fatal and "set retention.ms=-1" in unsafe.message
    assert not missing.is_fatal and "tikcets does not exist" in missing.message


def test_the_snapshots_topic_keeps_whole_chunks_for_good():
    transport = SimulatedCluster().connect()

    assert prepare_snapshots(SETTINGS, transport)

    info = transport.describe("m.snapshots")
    assert (info.partitions, info.config["retention.ms"]) == (1, "-1")
    publisher = transport.publisher()
    publisher.send("m.snapshots", bytes(1000), bytes(SNAPSHOT_CHUNK_BYTES))
    publisher.flush()


@pytest.mark.parametrize("operation", ["create", "describe"])
def test_a_snapshots_topic_that_cannot_be_had_is_only_a_warning(operation, caplog):
    cluster = SimulatedCluster()
    cluster.deny(operation, "m.snapshots")

    assert not prepare_snapshots(SETTINGS, cluster.connect())
    assert "m.snapshots: not authorised" in caplog.text
