"""How Kafka is reached."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from streamnb.errors import StreamnbError
from streamnb.service.settings.base import SettingsGroup, setting
from streamnb.transport.base import Connection, OAuth


@dataclass(frozen=True, kw_only=True)
class KafkaSettings(SettingsGroup):
    bootstrap_servers: str = setting(
        "kafka", "localhost:9092", "Kafka brokers, as HOST:PORT, separated by commas."
    )
    client: Literal["kafka-python", "confluent"] = setting(
        "kafka", "kafka-python", "The Kafka client. confluent is faster and needs the fast extra."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = setting(
        "kafka", "PLAINTEXT", "How the brokers are reached."
    )
    ssl_ca_file: str | None = setting(
        "kafka", None, "PEM file of the authority that signed the brokers' certificates."
    )
    ssl_cert_file: str | None = setting("kafka", None, "PEM client certificate, for mutual TLS.")
    ssl_key_file: str | None = setting("kafka", None, "PEM client key, for mutual TLS.")
    ssl_key_password: str | None = setting("kafka", None, "The client key's password.", secret=True)
    sasl_mechanism: Literal[
        "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"
    ] = setting("kafka", "PLAIN", "The SASL mechanism. AWS_MSK_IAM needs the aws extra.")
    sasl_username: str | None = setting("kafka", None, "The SASL user.")
    sasl_password: str | None = setting("kafka", None, "The SASL password.", secret=True)
    oauth_token_url: str | None = setting("kafka", None, "Where OAUTHBEARER gets its tokens.")
    oauth_client_id: str | None = setting("kafka", None, "The OAuth client.")
    oauth_client_secret: str | None = setting("kafka", None, "Its secret.", secret=True)
    oauth_scope: str | None = setting("kafka", None, "The scope to ask a token for.")
    oauth_extension: tuple[str, ...] = setting(
        "kafka", (), "KEY=VALUE to send to the broker with each token. Repeatable."
    )
    aws_region: str | None = setting("kafka", None, "The cluster's region, for AWS_MSK_IAM.")
    client_option: tuple[str, ...] = setting(
        "kafka", (), "KEY=VALUE for the Kafka client, under its own name. Repeatable.", secret=True
    )
    replication_factor: int | None = setting(
        "topics",
        None,
        "Replicas of each topic that is created.",
        shown="3 if there are three brokers, or the brokers' default if higher",
        min=1,
        max=32_767,
    )
    session_timeout: timedelta = setting(
        "service", timedelta(seconds=10), "How long a silent worker keeps its work."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all("=" in option for option in self.client_option):
            raise StreamnbError("a --client-option has no value; write it as KEY=VALUE")
        if not all("=" in extension for extension in self.oauth_extension):
            raise StreamnbError("an --oauth-extension has no value; write it as KEY=VALUE")

    @property
    def connection(self) -> Connection:
        return self.fill(
            Connection,
            session_timeout=self.session_timeout.total_seconds(),
            transaction_timeout=Connection.transaction_timeout,
            client_options=dict(option.split("=", 1) for option in self.client_option),
            oauth=self._oauth(),
            sasl_extensions=dict(extension.split("=", 1) for extension in self.oauth_extension),
        )

    def _oauth(self) -> OAuth | None:
        url, client, secret = self.oauth_token_url, self.oauth_client_id, self.oauth_client_secret
        if not (url or client or secret or self.oauth_scope):
            return None
        return OAuth(url or "", client or "", secret or "", self.oauth_scope)
