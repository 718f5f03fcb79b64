"""The embedded broker, with real Java and real Kafka."""

import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import TopicAuthorizationFailedError

from streamnb.broker import Broker
from streamnb.broker.ports import free_port
from streamnb.broker.properties import render
from streamnb.errors import StreamnbError
from tests.support.custom_broker import CustomBroker
from tests.support.kafka import start_broker


def send(address, topic, value, **options):
    producer = KafkaProducer(bootstrap_servers=address, **options)
    try:
        producer.send(topic, value).get(30)
    finally:
        producer.close()


def read(address, topic, count):
    consumer = KafkaConsumer(
        bootstrap_servers=address, auto_offset_reset="earliest", consumer_timeout_ms=30_000
    )
    try:
        consumer.assign([TopicPartition(topic, 0)])
        return [next(consumer).value for _ in range(count)]
    finally:
        consumer.close()


def still_running(processes, seconds=10):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + seconds
    while any(map(running, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return [process for process in processes if running(process)]


@pytest.mark.slow
def test_records_survive_a_crash_and_a_restart_on_the_same_port(tmp_path):
    with start_broker(tmp_path / "数据 folder") as broker:
        address, java = broker.bootstrap_servers, psutil.Process(broker.pid)
        listening = [c.laddr for c in java.net_connections() if c.status == psutil.CONN_LISTEN]
        assert [end.ip.removeprefix("::ffff:") for end in listening] == ["127.0.0.1"] * 2
        with pytest.raises(StreamnbError, match="another broker is using"):
            Broker(broker.directory).start()
        send(address, "kept", b"before")

        broker.kill()
        assert broker.pid is None
        assert not java.is_running()

        broker.start()
        send(address, "kept", b"after")
        assert read(address, "kept", 2) == [b"before", b"after"]
        java = psutil.Process(broker.pid)
        family = [java, *java.children()]
    assert still_running(family) == []


@pytest.mark.slow
def test_extra_listener_with_scram_users_and_an_authorizer(private_broker):
    secure = f"127.0.0.1:{free_port()}"
    broker = private_broker(
        {
            "listeners": f"SECURE://{secure}",
            "advertised.listeners": f"SECURE://{secure}",
            "listener.security.protocol.map": "SECURE:SASL_PLAINTEXT",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.secure.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:writer",
        },
        scram_users={"writer": "first-secret", "guest": "second-secret"},
    )

    def send_as(user, password):
        send(
            secure,
            "guarded",
            user.encode(),
            security_protocol="SASL_PLAINTEXT",
            sasl_mechanism="SCRAM-SHA-512",
            sasl_plain_username=user,
            sasl_plain_password=password,
            enable_idempotence=False,
        )

    send_as("writer", "first-secret")
    with pytest.raises(TopicAuthorizationFailedError):
        send_as("guest", "second-secret")
    assert read(broker.bootstrap_servers, "guarded", 1) == [b"writer"]


@pytest.mark.usefixtures("kafka_download")
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
@pytest.mark.slow
def test_java_ends_with_the_command(tmp_path, ending, status):
    port = free_port()
    program = "from streamnb.cli.commands.start.broker import command; command()"
    arguments = [sys.executable, "-c", program, "--port", str(port), "--dir", tmp_path]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as parent:
        try:
            assert f"ready on 127.0.0.1:{port}" in parent.stdout.readline()
            family = psutil.Process(parent.pid).children(recursive=True)
            assert "java" in [process.name() for process in family]
            parent.send_signal(ending)
            assert parent.wait(30) == status
        finally:
            parent.kill()
    assert still_running(family) == []


@pytest.mark.usefixtures("kafka_download")
@pytest.mark.slow
def test_a_property_that_kafka_refuses_is_named(tmp_path):
    broker = Broker(tmp_path, properties={"num.partitions": "many"})
    with pytest.raises(StreamnbError, match=r"num\.partitions.*kafka\.log"):
        broker.start()
    assert broker.pid is None


def test_a_port_in_use_is_refused_and_leaves_the_directory_free(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for broker in [Broker(tmp_path, port), Broker(tmp_path, port)]:
            with pytest.raises(StreamnbError, match=f"cannot listen on 127.0.0.1:{port}"):
                broker.start()


@pytest.mark.slow
def test_a_users_own_files_in_the_directory_are_left_alone(tmp_path):
    own = [tmp_path / "server.properties", tmp_path / "data"]
    for file in own:
        file.write_text("mine")
    start_broker(tmp_path).kill()
    assert [file.read_text() for file in own] == ["mine", "mine"]


def test_a_listener_with_no_loopback_host_is_refused(tmp_path):
    with pytest.raises(AssertionError, match="loopback only"):
        CustomBroker(tmp_path, {"listeners": "OPEN://:9093"})


def test_a_directory_that_kafka_cannot_use_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StreamnbError, match="cannot write to"):
        Broker(tmp_path / "file").start()
    with pytest.raises(StreamnbError, match="comma"):
        Broker(tmp_path / "a,b").start()


def test_properties_are_escaped_as_java_reads_them():
    assert render({"path": "a\\é\n😀"}) == "path=a\\\\\\u00e9\\n\\ud83d\\ude00\n"
