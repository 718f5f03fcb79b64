"""TLS, SASL and ACLs, on both clients, against one broker with a listener for each."""

import logging

import pytest

from streamnb.errors import StreamnbError, TransientError
from streamnb.service.io.fitness import cluster_findings
from streamnb.service.io.topics import prepare_topics
from streamnb.service.settings import Settings
from streamnb.transport.base import Connection, NotAllowedError
from streamnb.transport.clients import connect
from tests.contract.rig import CLIENTS, Rig, read, unkeyed, until, values
from tests.transport.relay import SASL_AUTHENTICATE, SASL_HANDSHAKE, hanging_up_at
from tests.transport.secure import LISTENERS, PASSWORD, grant

WRONG = "battery-staple"

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("client", CLIENTS)]


@pytest.fixture
def settings(secure_addresses, tls_files):
    """The right settings for a listener, with changes; files go by their names in `tls_files`."""

    def build(listener, **changes):
        protocol = LISTENERS.get(listener, "PLAINTEXT")
        chosen = {"bootstrap_servers": secure_addresses[listener], "security_protocol": protocol}
        protocol = changes.get("security_protocol", protocol)
        if protocol.endswith("SSL"):
            chosen["ssl_ca_file"] = "ca"
        if listener == "MUTUAL":
            chosen |= {"ssl_cert_file": "app", "ssl_key_file": "app key"}
            chosen["ssl_key_password"] = PASSWORD
        if protocol.startswith("SASL"):
            chosen |= {"sasl_username": "app", "sasl_password": PASSWORD}
        chosen |= changes
        return chosen | {
            name: tls_files.get(chosen[name]) for name in chosen if name.endswith("_file")
        }

    return build


@pytest.mark.parametrize(
    ("listener", "mechanism"),
    [
        ("TLS", "PLAIN"),
        ("MUTUAL", "PLAIN"),
        ("SASL", "PLAIN"),
        ("SASL", "SCRAM-SHA-256"),
        ("BOTH", "SCRAM-SHA-512"),
    ],
)
def test_a_transaction_is_written_and_read(client, name, settings, listener, mechanism):
    with Rig(client, name, **settings(listener, sasl_mechanism=mechanism)) as rig:
        topic = rig.topic()
        rig.writer().commit({topic: unkeyed(b"secure")}, rig.offsets(topic, {0: 0}))

        assert values(read(rig.reader(topic), 1)) == [b"secure"]


WRONG_SETTINGS = {
    "password": ("SASL", {"sasl_password": WRONG}, "authentication failed"),
    "scram password": (
        "BOTH",
        {"sasl_mechanism": "SCRAM-SHA-512", "sasl_password": WRONG},
        "authentication failed",
    ),
    "mechanism": ("SASL", {"sasl_mechanism": "SCRAM-SHA-512"}, "does not offer that SASL"),
    "ca": ("TLS", {"ssl_ca_file": "stranger's ca"}, "certificate is not trusted"),
    "no ca": ("TLS", {"ssl_ca_file": None}, "certificate is not trusted"),
    "key password": ("MUTUAL", {"ssl_key_password": WRONG}, "key's password"),
    "no key password": ("MUTUAL", {"ssl_key_password": None}, "key's password"),
    "sasl on a plain port": ("PLAINTEXT", {"security_protocol": "SASL_PLAINTEXT"}, "not use SASL"),
}
# A broker that is stopping hangs up in the same way, so these may pass for transient.
HUNG_UP_ON = {
    "no certificate": ("MUTUAL", {"ssl_cert_file": None, "ssl_key_file": None}, "certificate"),
    "certificate": ("MUTUAL", {"ssl_cert_file": "stranger", "ssl_key_file": None}, "certificate"),
    "tls on a plain port": ("PLAINTEXT", {"security_protocol": "SSL"}, "does not use TLS"),
    "plain on a tls port": ("TLS", {"security_protocol": "PLAINTEXT"}, "needs TLS"),
    "plain on a sasl port": ("SASL", {"security_protocol": "PLAINTEXT"}, "needs SASL"),
}


@pytest.mark.parametrize("case", WRONG_SETTINGS | HUNG_UP_ON)
def test_a_wrong_setting_gives_one_line_and_no_secret(client, settings, case, capfd, caplog):
    listener, changes, cause = (WRONG_SETTINGS | HUNG_UP_ON)[case]
    connection = Connection(client=client, **settings(listener, **changes))
    caplog.set_level(logging.DEBUG)

    with pytest.raises(StreamnbError, match=cause) as caught:
        connect(connection)

    assert case in HUNG_UP_ON or not isinstance(caught.value, TransientError)
    shown = f"{caught.value} {connection!r}"
    assert not any(unwanted in shown for unwanted in ("\n", PASSWORD, WRONG))
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")


@pytest.mark.parametrize("request_key", [SASL_HANDSHAKE, SASL_AUTHENTICATE])
def test_a_connection_that_drops_during_the_login_is_no_wrong_password(
    client, settings, secure_addresses, request_key
):
    with (
        hanging_up_at(request_key, secure_addresses["SASL"]) as address,
        pytest.raises(TransientError) as caught,
    ):
        connect(Connection(client=client, **settings("SASL", bootstrap_servers=address)))

    assert "password" not in str(caught.value)


def test_a_certificate_for_another_host_name_is_refused(client, settings, secure_addresses):
    by_name = secure_addresses["TLS"].replace("127.0.0.1", "localhost")

    with pytest.raises(StreamnbError, match="host name"):
        connect(Connection(client=client, **settings("TLS", bootstrap_servers=by_name)))


class Guest:
    """A user who has only the ACLs that a test grants."""

    def __init__(self, owner, rig):
        self.owner = owner
        self.rig = rig

    def grant(self, kind, resource, *operations):
        grant(self.owner.bootstrap_servers, [(kind, resource, each) for each in operations])

    def is_refused(self, use, cause):
        """Allows for a grant that has not reached the broker yet."""

        def attempt():
            with pytest.raises(NotAllowedError) as caught:
                use()
            return cause in str(caught.value) or print(caught.value)

        return until(attempt, 5)


@pytest.fixture
def guest(client, name, settings):
    with (
        Rig(client, name, **settings("PLAINTEXT")) as owner,
        Rig(client, name, **settings("SASL", sasl_username="guest")) as rig,
    ):
        yield Guest(owner, rig)


def test_each_missing_topic_acl_is_named(guest, name):
    rig, topic, fresh = guest.rig, guest.owner.topic(), f"{name}.fresh"
    transport = rig.transport
    assert guest.is_refused(lambda: transport.describe(topic), "grant this user Describe,")
    guest.grant("TOPIC", topic, "DESCRIBE")
    guest.grant("TOPIC", fresh, "DESCRIBE")

    assert guest.is_refused(lambda: transport.create(fresh, 1, {}), "grant this user Create")
    assert guest.is_refused(lambda: transport.describe(topic), "grant this user DescribeConfigs")
    assert guest.is_refused(lambda: transport.trim(topic, 0, 0), "grant this user Delete")
    assert not transport.may_trim(topic)
    assert guest.is_refused(lambda: read(rig.reader(topic), 1), "grant this user Read")
    guest.grant("TOPIC", fresh, "WRITE")
    assert guest.is_refused(lambda: rig.publish(topic, b"x"), f"{topic}: not authorised")
    transport.create(topic, 1, {})


def test_each_missing_acl_of_a_transaction_is_named_until_it_works(guest, name):
    rig, source, out = guest.rig, guest.owner.topic(), guest.owner.topic("out")
    guest.grant("TOPIC", source, "READ", "WRITE")
    guest.grant("TOPIC", out, "READ")
    records = {source: unkeyed(b"allowed"), out: unkeyed(b"x")}

    assert guest.is_refused(rig.writer, "not authorised for the transactional id")
    assert guest.is_refused(lambda: rig.offsets(source, {}), "for the consumer group")
    assert guest.is_refused(lambda: rig.committed(source), "for the consumer group")
    assert guest.is_refused(lambda: rig.transport.members(name), "the Describe ACL on it")
    guest.grant("TRANSACTIONAL_ID", name, "WRITE")
    guest.grant("GROUP", name, "READ")
    assert guest.is_refused(
        lambda: rig.writer().commit(records, []), f"{out}: not authorised; grant this user Write"
    )

    guest.grant("TOPIC", out, "WRITE")
    rig.writer().commit(records, rig.offsets(source, {0: 1}))
    assert values(rig.read_all(out)) == [b"x"]
    assert rig.committed(source) == {0: 1}
    assert len(rig.transport.members(name)) == 1


def test_a_check_names_each_missing_right_until_the_cluster_is_fit(guest, name):
    settings = Settings(name=name)
    prepare_topics(settings, guest.owner.transport)

    def fatal():
        findings = cluster_findings(settings, guest.rig.transport)
        return [finding.message for finding in findings if finding.is_fatal]

    assert len(fatal()) == 2 + 1 + 7  # the groups, the transactional ids and the topics
    guest.grant("GROUP", f"{name}*", "READ")
    guest.grant("TRANSACTIONAL_ID", f"{name}.*", "WRITE")
    guest.grant("TOPIC", f"{name}.*", "READ", "DESCRIBE_CONFIGS")
    until(lambda: len(fatal()) == 5)
    assert all("grant this user Write" in message for message in fatal())
    guest.grant("TOPIC", f"{name}.*", "WRITE")
    until(lambda: not fatal())
