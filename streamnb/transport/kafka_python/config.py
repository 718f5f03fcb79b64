"""kafka-python's options: ours, and the user's where they cannot harm a guarantee."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamnb.errors import StreamnbError
from streamnb.transport.base import MAX_POLL_INTERVAL, MAX_RECORD_BYTES, Connection
from streamnb.transport.deadlines import (
    CALL_SECONDS,
    METADATA_AGE_SECONDS,
    heartbeat_interval,
    milliseconds,
)
from streamnb.transport.options import reserved_option, unknown_option, unusable_options
from streamnb.transport.security import protocol_mechanism
from streamnb.transport.tokens import TokenSource, token_source

Options = dict[str, Any]

_DEFAULTS: Options = {
    **KafkaAdminClient.DEFAULT_CONFIG,
    **KafkaProducer.DEFAULT_CONFIG,
    **KafkaConsumer.DEFAULT_CONFIG,
}
# What a user may set, and how it is read. The rest carry a guarantee, have a setting of ours, or
# need a Python object.
_OPEN: dict[str, Callable[[str], object]] = {
    "client_dns_lookup": str,
    "client_id": str,
    "client_rack": str,
    "compression_type": {codec: codec for codec in ("gzip", "snappy", "lz4", "zstd")}.__getitem__,
    "connections_max_idle_ms": int,
    "fetch_max_bytes": int,
    "fetch_max_wait_ms": int,
    "fetch_min_bytes": int,
    "heartbeat_interval_ms": int,
    "max_partition_fetch_bytes": int,
    "max_poll_interval_ms": int,
    "metadata_max_age_ms": int,
    "proxy_url": str,
    "receive_buffer_bytes": int,
    "receive_message_max_bytes": int,
    "reconnect_backoff_max_ms": int,
    "reconnect_backoff_ms": int,
    "request_timeout_ms": int,
    "retry_backoff_ms": int,
    "send_buffer_bytes": int,
    "ssl_check_hostname": lambda text: {"true": True, "false": False}[text.lower()],
    "ssl_ciphers": str,
}
_CLIENT = "kafka-python"
# Back to back, a transaction finds the last one still closing, and waits this long to ask again.
_TRANSACTION_BACKOFF_MS = 2


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: TokenSource, extensions: Mapping[str, str]) -> None:
        self._tokens, self._extensions = tokens, extensions

    def token(self) -> str:
        try:
            return self._tokens.current().value
        except StreamnbError as error:
            # The client survives only its own exceptions. `Connections` finds ours as the cause.
            raise errors.KafkaConnectionError from error

    def extensions(self) -> Mapping[str, str]:
        return self._extensions


class Config:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        tokens = token_source(connection)
        self._tokens = _TokenProvider(tokens, connection.sasl_extensions) if tokens else None
        self._users = {
            name: _parse(name, str(text)) for name, text in connection.client_options.items()
        }
        # Its DEBUG lines hold message values, and it logs an ERROR for every reconnection.
        logging.getLogger("kafka").setLevel(logging.CRITICAL)

    def admin(self) -> Options:
        return self._options(KafkaAdminClient)

    def reader(self) -> Options:
        return self._options(
            KafkaConsumer,
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            # A session leaves out partitions with no news, so the backlog of one that is assigned
            # again at its end would stay unknown.
            enable_incremental_fetch_sessions=False,
            fetch_max_wait_ms=1000,  # empty fetches are most of an idle worker's cost
            fetch_max_bytes=8 * 1024 * 1024,
        )

    def member(self, group: str, instance_id: str) -> Options:
        session_timeout = self.connection.session_timeout
        return self._options(
            KafkaConsumer,
            group_id=group,
            group_instance_id=instance_id,
            enable_auto_commit=False,
            session_timeout_ms=milliseconds(session_timeout),
            heartbeat_interval_ms=milliseconds(heartbeat_interval(session_timeout)),
            max_poll_interval_ms=milliseconds(MAX_POLL_INTERVAL),
            metadata_max_age_ms=milliseconds(METADATA_AGE_SECONDS),
        )

    def writer(self, transactional_id: str, batch_bytes: int) -> Options:
        return self._producer(
            transactional_id=transactional_id,
            transaction_timeout_ms=milliseconds(self.connection.transaction_timeout),
            retry_backoff_ms=_TRANSACTION_BACKOFF_MS,
            batch_size=batch_bytes,
            linger_ms=0,
        )

    def publisher(self) -> Options:
        return self._producer(batch_size=256 * 1024, linger_ms=5)

    def _producer(self, **own: Any) -> Options:
        return self._options(
            KafkaProducer,
            enable_idempotence=True,
            max_request_size=MAX_RECORD_BYTES,
            max_block_ms=milliseconds(CALL_SECONDS),
            metadata_max_age_ms=milliseconds(METADATA_AGE_SECONDS),
            **own,
        )

    def _options(self, client: Any, **own: Any) -> Options:
        connection = self.connection
        options = {
            "bootstrap_servers": connection.bootstrap_servers,
            "client_id": "streamnb",
            "security_protocol": connection.security_protocol,
            "ssl_cafile": connection.ssl_ca_file,
            "ssl_certfile": connection.ssl_cert_file,
            "ssl_keyfile": connection.ssl_key_file,
            "ssl_password": connection.ssl_key_password,
            "sasl_mechanism": protocol_mechanism(connection),
            "sasl_oauth_token_provider": self._tokens,
            "sasl_plain_username": connection.sasl_username,
            "sasl_plain_password": connection.sasl_password,
            "bootstrap_timeout_ms": milliseconds(CALL_SECONDS),
            "request_timeout_ms": milliseconds(CALL_SECONDS),
            "reconnect_backoff_max_ms": 1000,
            "metrics_enabled": False,
            **own,
            **self._users,
        }
        return {name: value for name, value in options.items() if name in client.DEFAULT_CONFIG}


def _parse(name: str, text: str) -> object:
    if name not in _OPEN:
        if name in _DEFAULTS:
            raise reserved_option(name)
        raise unknown_option(name, _CLIENT, _OPEN)
    try:
        return _OPEN[name](text)
    except (KeyError, ValueError):
        raise unusable_options([name], _CLIENT) from None
