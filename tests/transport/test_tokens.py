"""Logging in with OAuth or AWS IAM. Nothing here reaches beyond loopback."""

import base64
import os
import time
from contextlib import closing
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest

from streamnb.errors import StreamnbError, TransientError
from streamnb.service.settings import Settings
from streamnb.transport import tokens
from streamnb.transport.base import Connection, GroupOffsets, OAuth
from streamnb.transport.clients import connect
from tests.contract.rig import CLIENTS, Rig, read, unkeyed, until, values
from tests.transport.sts import Sts
from tests.transport.token_endpoint import SECRET, TokenEndpoint, unsigned_token

OAUTH = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "OAUTHBEARER"}
IAM = OAUTH | {"sasl_mechanism": "AWS_MSK_IAM", "aws_region": "eu-west-1"}
SIGNER = (
    "aws_msk_iam_sasl_signer.MSKAuthTokenProvider.generate_auth_token_from_credentials_provider"
)
NOWHERE = "127.0.0.1:1"  # for logins that fail before any broker is called

on_a_broker = pytest.mark.slow
on_each_client = pytest.mark.parametrize("client", CLIENTS)


@pytest.fixture(autouse=True)
def _made_up_aws_credentials(monkeypatch):
    """So that boto never looks for real ones, on this machine or at a metadata address."""
    for variable in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUPKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    tokens._source.cache_clear()
    tokens._aws_credentials.cache_clear()


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(TokenEndpoint()) as endpoint:
        yield endpoint


class Work:
    """Every kind of connection that a worker keeps open."""

    def __init__(self, rig):
        self.rig, self.topic, self.done = rig, rig.topic(), 0
        self.member, self.reader = rig.join(self.topic), rig.reader(self.topic)
        self.writer, self.publisher = rig.writer(), rig.own(rig.transport.publisher())

    def turn(self):
        self.done += 1
        offsets = [GroupOffsets(until(self.member.poll), self.topic, {0: self.done})]
        self.writer.commit({self.topic: unkeyed(b"written")}, offsets)
        self.publisher.send(self.topic, None, b"published")
        self.publisher.flush()
        assert values(read(self.reader, 2)) == [b"written", b"published"]
        assert self.rig.committed(self.topic) == {0: self.done}
        assert self.rig.transport.offset_ranges(self.topic)[0].end == 3 * self.done

    def idle(self, seconds):
        """As a worker with no input: only its readers and its membership are polled."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.member.poll()
            assert self.reader.poll(0.1, 10) == []


@on_a_broker
@on_each_client
def test_every_connection_outlives_its_first_token(client, name, secure_addresses, endpoint):
    endpoint.lifetime = 4
    login = {"oauth": endpoint.client(), "sasl_extensions": {"logicalCluster": "lkc-1"}, **OAUTH}
    with Rig(client, name, secure_addresses["OAUTH"], **login) as rig:
        work = Work(rig)
        work.turn()
        work.idle(1.5 * endpoint.lifetime)
        work.turn()

    assert endpoint.issued >= 2


@on_a_broker
@on_each_client
def test_an_endpoint_that_is_down_for_a_while_is_waited_out(
    client, name, secure_addresses, endpoint
):
    endpoint.lifetime = 3
    with Rig(client, name, secure_addresses["OAUTH"], oauth=endpoint.client(), **OAUTH) as rig:
        work = Work(rig)
        work.turn()
        endpoint.answer = 503, {}
        work.idle(1.5 * endpoint.lifetime)
        with pytest.raises(TransientError, match="answers 503"):
            rig.writer(suffix="-new")

        endpoint.answer = None
        rig.writer().commit({work.topic: unkeyed(b"again")}, [])
        assert values(read(work.reader, 1)) == [b"again"]
        until(work.member.poll)


@on_a_broker
@on_each_client
def test_a_token_that_the_broker_refuses_is_named(client, secure_addresses, endpoint):
    login = OAUTH | {"oauth": endpoint.client(scope="other")}

    with pytest.raises(StreamnbError, match=r"refused our token.*insufficient_scope"):
        connect(Connection(secure_addresses["OAUTH"], client, **login))


@on_a_broker
@on_each_client
def test_the_aws_signers_token_is_sent_as_oauthbearer(client, name, secure_addresses, monkeypatch):
    # Only MSK can verify a real signature, so the signer is made to give a token that ours takes.
    monkeypatch.setattr(SIGNER, lambda *_: (unsigned_token(900), (time.time() + 900) * 1000))

    with Rig(client, name, secure_addresses["OAUTH"], **IAM) as rig:
        Work(rig).turn()


def test_the_aws_token_is_signed_for_the_region_and_lasts_a_quarter_of_an_hour():
    token = tokens.token_source(Connection(NOWHERE, **IAM)).current()

    query = parse_qs(urlsplit(base64.urlsafe_b64decode(token.value + "==").decode()).query)
    key, _, region, service, _ = query["X-Amz-Credential"][0].split("/")
    assert (key, region, service) == ("MADEUPKEY", "eu-west-1", "kafka-cluster")
    assert token.expires - time.time() == pytest.approx(900, abs=60)


def signing_key():
    token = tokens._sign_for_msk("eu-west-1").value
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query)
    return query["X-Amz-Credential"][0].split("/")[0]


@pytest.fixture
def aws_profile(monkeypatch, tmp_path):
    """The made-up keys move to a file, as keys in the environment would come before any role."""
    path = tmp_path / "credentials"

    def write(key, more=""):
        keys = f"aws_access_key_id={key}\naws_secret_access_key=made-up\n"
        path.write_text(f"[keys]\n{keys}[default]\n{keys}{more}")

    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(path))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    return write


@pytest.mark.parametrize("way", ["source_profile=keys", "web_identity_token_file={}"])
def test_an_assumed_role_keeps_its_session_name_when_renewed(
    way, aws_profile, monkeypatch, tmp_path
):
    (tmp_path / "token").write_text("made-up")
    role = "role_arn=arn:aws:iam::123456789012:role/worker"
    aws_profile("MADEUPKEY", f"{role}\n{way.format(tmp_path / 'token')}")
    with closing(Sts()) as sts:
        monkeypatch.setenv("AWS_ENDPOINT_URL", sts.url)
        monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        first, now = signing_key(), time.time
        monkeypatch.setattr(time, "time", lambda: now() + 60)  # boto names a session by the time
        second = signing_key()
    assert first.startswith("ASSUMED") and second.startswith("ASSUMED") and first != second
    assert len(set(sts.session_names)) == 1


def test_aws_keys_that_are_replaced_in_their_file_are_taken_up(aws_profile):
    for key in ("FIRSTKEY", "SECONDKEY"):
        aws_profile(key)
        assert signing_key() == key


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        ((400, {"error": "invalid_scope", "echo": SECRET}), StreamnbError, "400 .*invalid_scope"),
        ((302, {}), StreamnbError, "answers 302"),
        ((200, "<html>"), StreamnbError, "holds no token"),
        ((429, {}), TransientError, "answers 429"),
        ((503, {}), TransientError, "answers 503"),
    ],
)
def test_an_endpoints_refusal_is_one_line_with_no_secret(endpoint, answer, kind, cause):
    endpoint.answer = answer
    connection = Connection(NOWHERE, oauth=endpoint.client(), **OAUTH)

    with pytest.raises(StreamnbError, match=cause) as caught:
        connect(connection)

    assert type(caught.value) is kind
    assert SECRET not in f"{caught.value} {connection!r}"


def test_a_token_is_shared_then_renewed_and_kept_while_the_endpoint_is_down(endpoint, monkeypatch):
    now, start = time.time, time.time()
    connection = Connection(NOWHERE, oauth=endpoint.client(), **OAUTH)

    def token_after(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)
        try:
            return tokens.token_source(connection).current()
        finally:
            monkeypatch.setattr(time, "time", now)

    assert token_after(0) == token_after(1000) != token_after(2000)
    endpoint.answer = 503, {}
    assert token_after(5000).expires == start + 5600
    with pytest.raises(TransientError):
        token_after(5601)


CLIENT = OAuth("https://login.example.com/token", "id", "secret")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (OAUTH, "set --oauth-token-url"),
        (OAUTH | {"oauth": replace(CLIENT, client_secret="")}, "--oauth-client-secret"),
        (OAUTH | {"oauth": replace(CLIENT, token_url="login.example.com")}, "not a URL"),
        (OAUTH | {"oauth": CLIENT, "sasl_extensions": {"a_b": "c"}}, "only letters"),
        (OAUTH | {"oauth": CLIENT, "sasl_username": "app"}, "OAUTHBEARER would not use it"),
        ({"oauth": CLIENT}, "PLAINTEXT would not log in"),
        ({"sasl_mechanism": "AWS_MSK_IAM"}, "PLAINTEXT would not log in"),
        ({"security_protocol": "SASL_SSL", "oauth": CLIENT}, "mechanism to OAUTHBEARER"),
        (IAM | {"aws_region": None}, "set --aws-region"),
    ],
)
def test_settings_that_are_missing_or_would_do_nothing_are_refused(settings, cause):
    with pytest.raises(StreamnbError, match=cause):
        connect(Connection(NOWHERE, **settings))


def test_the_settings_reach_the_connection_and_hide_the_secret():
    settings = Settings(
        oauth_token_url=CLIENT.token_url,
        oauth_client_id="id",
        oauth_client_secret="hush",
        oauth_extension=("identityPoolId=pool-1",),
    )

    assert settings.connection.oauth == replace(CLIENT, client_secret="hush")
    assert settings.connection.sasl_extensions == {"identityPoolId": "pool-1"}
    assert "hush" not in repr(settings)
