"""What `connect` refuses, and says, with no broker to talk to."""

import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress

import pytest

from streamnb.errors import StreamnbError, TransientError
from streamnb.transport.base import Connection
from streamnb.transport.clients import connect
from streamnb.transport.confluent.config import Config as ConfluentConfig
from streamnb.transport.diagnosis import diagnose
from streamnb.transport.kafka_python.config import Config as KafkaPythonConfig
from tests.contract.rig import CLIENTS, until

SECRET = "hunter2"


@pytest.fixture
def refusing():
    """An address of ours on which nothing listens."""
    with closing(socket.socket()) as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def lasting_error(connection):
    with pytest.raises(StreamnbError) as caught:
        connect(connection)
    assert not isinstance(caught.value, TransientError), caught.value
    assert SECRET not in f"{caught.value} {connection!r}".replace(connection.bootstrap_servers, "")
    return str(caught.value)


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
@pytest.mark.parametrize("client", CLIENTS)
def test_an_unreachable_broker_is_transient_and_leaves_no_thread(client, protocol, refusing, capfd):
    before = set(threading.enumerate())

    with pytest.raises(TransientError, match=f"{refusing}: no broker answers"):
        connect(Connection(refusing, client, protocol))

    until(lambda: set(threading.enumerate()) <= before, 5)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("client", CLIENTS)
def test_one_address_that_answers_is_enough(client, refusing, bootstrap_servers):
    for _ in range(4):  # the clients try addresses in a random order
        with closing(connect(Connection(f"{refusing}, {bootstrap_servers}", client))) as transport:
            assert transport.cluster_id()


@pytest.mark.parametrize(
    "complaint",
    ["KafkaConnectionError: DNS Resolution failure", "Failed to resolve 'ssl.invalid:9092'"],
)
def test_an_unknown_host_is_named_as_the_cause(complaint):
    assert "host name is unknown" in str(diagnose(Connection("ssl.invalid:9092"), complaint))


@pytest.mark.parametrize("servers", ["", "a:b", "a:70000", "a:1;b:2", f"kafka://me:{SECRET}@a:1"])
def test_a_malformed_address_is_refused_and_not_repeated(servers):
    message = lasting_error(Connection(servers))

    assert "HOST:PORT" in message
    assert SECRET not in message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"security_protocol": "SSL", "ssl_ca_file": "absent.pem"}, "CA file absent.pem: No such"),
        ({"security_protocol": "SSL", "ssl_ca_file": __file__}, "holds no certificate"),
        ({"security_protocol": "SSL", "ssl_cert_file": __file__}, "cannot load the TLS cert"),
        ({"security_protocol": "SSL", "ssl_key_file": __file__}, "set the certificate file"),
        ({"ssl_ca_file": __file__}, "would not encrypt"),
        ({"sasl_username": "me", "sasl_password": SECRET}, "would not log in"),
        ({"security_protocol": "SASL_SSL", "sasl_username": "me"}, "needs credentials"),
        (
            {"client": "confluent", "security_protocol": "SASL_SSL", "sasl_mechanism": "MD5"},
            "the SASL mechanism",
        ),
    ],
)
def test_a_setting_that_cannot_work_is_refused_before_connecting(refusing, settings, cause):
    assert cause in lasting_error(Connection(refusing, **settings))


@pytest.mark.parametrize(
    ("client", "option", "cause"),
    [
        ("kafka-python", "isolation_level", "guarantees rest on it"),
        ("kafka-python", "acks", "guarantees rest on it"),
        ("kafka-python", "enable_auto_commit", "guarantees rest on it"),
        ("kafka-python", "client.rack", "did you mean client_rack?"),
        ("kafka-python", "fetch_max_bytes", "refuses the value of fetch_max_bytes"),
        ("kafka-python", "ssl_check_hostname", "refuses the value of ssl_check_hostname"),
        ("kafka-python", "client_dns_lookup", "refuses the value of client_dns_lookup"),
        ("kafka-python", "compression_type", "refuses the value of compression_type"),
        ("confluent", "isolation.level", "guarantees rest on it"),
        ("confluent", "request.required.acks", "guarantees rest on it"),
        ("confluent", "topic.auto.offset.reset", "guarantees rest on it"),
        ("confluent", "group.protocol", "guarantees rest on it"),
        ("confluent", "api.version.request", "guarantees rest on it"),
        ("confluent", "client_rack", "has no option 'client_rack'"),
        ("confluent", "fetch.max.bytes", "refuses the value of fetch.max.bytes"),
    ],
)
def test_a_bad_option_is_named_without_its_value(refusing, client, option, cause):
    assert cause in lasting_error(Connection(refusing, client, client_options={option: SECRET}))


# Of the options that streamnb sets, those that change only speed and patience.
TUNING = {
    "kafka-python": """client_id fetch_max_bytes heartbeat_interval_ms max_poll_interval_ms
        metadata_max_age_ms reconnect_backoff_max_ms request_timeout_ms retry_backoff_ms
        fetch_max_wait_ms""",
    "confluent": """client.id fetch.error.backoff.ms fetch.queue.backoff.ms fetch.wait.max.ms
        heartbeat.interval.ms linger.ms max.poll.interval.ms queued.max.messages.kbytes
        queued.min.messages reconnect.backoff.max.ms retry.backoff.ms
        topic.metadata.propagation.max.ms topic.metadata.refresh.interval.ms
        coordinator.query.interval.ms fetch.max.bytes max.partition.fetch.bytes
        receive.message.max.bytes socket.connection.setup.timeout.ms socket.timeout.ms""",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_no_option_of_ours_can_be_overridden_but_for_tuning(client):
    connection = Connection("127.0.0.1:1", client)
    if client == "confluent":
        kind, config = ConfluentConfig, ConfluentConfig(connection)
        ours = {*config.open(dict, config.member("g", "i", True)), *config.publisher(1)}
    else:
        kind, config = KafkaPythonConfig, KafkaPythonConfig(connection)
        ours = {*config.admin(), *config.member("g", "i"), *config.publisher()}
    ours |= {*config.reader(), *config.writer("t", 1)}

    allowed = set()
    for option in ours:
        with suppress(StreamnbError):
            kind(Connection("127.0.0.1:1", client, client_options={option: "1"}))
            allowed.add(option)

    assert allowed == set(TUNING[client].split())


def test_a_missing_confluent_client_names_the_extra(refusing, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)

    assert "pip install '.[fast]'" in lasting_error(Connection(refusing, "confluent"))


def test_no_client_is_imported_until_one_is_chosen():
    program = (
        "import sys, streamnb.transport.clients, streamnb.transport.memory;"
        "print({'kafka', 'confluent_kafka'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
