"""librdkafka's options: ours, and the user's where they cannot harm a guarantee."""

import logging
import re
from collections.abc import Callable
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from streamnb.errors import StreamnbError, TransientError
from streamnb.transport.base import MAX_POLL_INTERVAL, MAX_RECORD_BYTES, Connection
from streamnb.transport.deadlines import (
    CALL_SECONDS,
    METADATA_AGE_SECONDS,
    heartbeat_interval,
    milliseconds,
)
from streamnb.transport.options import reserved_option, unknown_option, unusable_options
from streamnb.transport.security import protocol_mechanism
from streamnb.transport.tokens import token_source

Options = dict[str, Any]
Client = TypeVar("Client")

# Under every name that librdkafka knows them by.
_RESERVED = re.compile(
    r"""(topic\.)?(
        bootstrap\.servers | metadata\.broker\.list | security\.protocol
        | sasl\.(mechanisms?|username|password) | ssl\.(ca|certificate|key)\.location
        | ssl\.key\.password | allow\.auto\.create\.topics
        | group\..* | session\.timeout\.ms | partition\.assignment\.strategy
        | isolation\.level | check\.crcs | auto\.offset\.reset | auto\.commit\..*
        | enable\.(auto\..*|partition\.eof|idempotence|gapless\.guarantee)
        | transaction.* | (request\.required\.)?acks | partitioner | batch\.size
        | message\.max\.bytes | delivery\.report\.only\.error | default\.topic\.config
        | queue\.buffering\.max\.(messages|kbytes) | api\.version\.request | broker\.version\..*
        | debug | log.* | on_delivery | .*_cb | test\..*
    )""",
    re.VERBOSE,
)
_UNKNOWN = re.compile(r'No such configuration property: "(.*)"')
_CLIENT = "confluent"
_FETCH_BYTES = 32 * 1024
# Back to back, a transaction finds the last one still closing, and waits this long to ask again.
_TRANSACTION_BACKOFF_MS = 2

# Without a logger, librdkafka writes to the terminal.
_silent = logging.Logger("librdkafka")
_silent.disabled = True


class Config:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._tokens = token_source(connection)
        for name in connection.client_options:
            if _RESERVED.fullmatch(name):
                raise reserved_option(name)

    def open(self, kind: Callable[[Options], Client], own: Options) -> Client:
        connection = self.connection
        options = {
            "bootstrap.servers": connection.bootstrap_servers,
            "client.id": "streamnb",
            "security.protocol": connection.security_protocol,
            "ssl.ca.location": connection.ssl_ca_file,
            "ssl.certificate.location": connection.ssl_cert_file,
            "ssl.key.location": connection.ssl_key_file,
            "ssl.key.password": connection.ssl_key_password,
            "sasl.mechanism": protocol_mechanism(connection),
            "oauth_cb": self._token if self._tokens else None,
            "sasl.username": connection.sasl_username,
            "sasl.password": connection.sasl_password,
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 1000,
            # A frozen broker closes no connection. By default the client would wait a minute for
            # its answer, and five for news of the broker that has taken its place.
            "socket.timeout.ms": milliseconds(CALL_SECONDS),
            "socket.connection.setup.timeout.ms": milliseconds(CALL_SECONDS),
            "topic.metadata.refresh.interval.ms": milliseconds(METADATA_AGE_SECONDS),
            "logger": _silent,
            "log_level": 0,
            **own,
            **connection.client_options,
        }
        if self._tokens:
            self._tokens.current()  # with no token, the client would wait 10 s and not say why
        try:
            return kind({name: value for name, value in options.items() if value is not None})
        except KafkaException as error:
            if error.args[0].code() == KafkaError.SASL_AUTHENTICATION_FAILED:
                raise TransientError("cannot get a token for Kafka in time; try again") from None
            raise self._misconfigured(error.args[0].str()) from None

    def reader(self) -> Options:
        return {
            **_CONSUMER,
            "group.id": "streamnb-reader",  # required, but never joined
            "isolation.level": "read_committed",
            "auto.offset.reset": "error",
            "check.crcs": True,
            # How long a topic may be missing before the client says so, and we ask for ourselves.
            "topic.metadata.propagation.max.ms": 1000,
            # The end of a partition is only reported after a fetch has waited this long.
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 100,
            "fetch.error.backoff.ms": 100,
            # By default a full queue stops all fetching for a second.
            "fetch.queue.backoff.ms": 10,
            # The client decompresses all that a fetch brings, at once, and repetitive text grows
            # thousands of times over. Only a small fetch bounds that. A batch that is larger than
            # the limit still comes, alone.
            "fetch.max.bytes": _FETCH_BYTES,
            "max.partition.fetch.bytes": _FETCH_BYTES,
            "message.max.bytes": _FETCH_BYTES,  # which may not be above fetch.max.bytes
            "receive.message.max.bytes": 100_000_000,
            "queued.min.messages": 20_000,
            "queued.max.messages.kbytes": 8 * 1024,
        }

    def member(self, group: str, instance_id: str, sticky: bool) -> Options:
        session_timeout = self.connection.session_timeout
        return {
            **_CONSUMER,
            "group.id": group,
            "group.instance.id": instance_id,
            "partition.assignment.strategy": "cooperative-sticky" if sticky else "range",
            "session.timeout.ms": milliseconds(session_timeout),
            "heartbeat.interval.ms": milliseconds(heartbeat_interval(session_timeout)),
            "max.poll.interval.ms": milliseconds(max(MAX_POLL_INTERVAL, session_timeout)),
        }

    def writer(self, transactional_id: str, batch_bytes: int) -> Options:
        timeout = self.connection.transaction_timeout
        return {
            **_PRODUCER,
            "socket.timeout.ms": milliseconds(min(CALL_SECONDS, timeout)),  # it may be no longer
            "transactional.id": transactional_id,
            "transaction.timeout.ms": milliseconds(timeout),
            "retry.backoff.ms": _TRANSACTION_BACKOFF_MS,
            "batch.size": batch_bytes,
            "linger.ms": 2,  # so that the records are on their way while the offsets are sent
            # A commit's records are all in memory already.
            "queue.buffering.max.messages": 0,
            "queue.buffering.max.kbytes": 2**31 - 1,
        }

    def publisher(self, batch_bytes: int) -> Options:
        return {
            **_PRODUCER,
            "batch.size": batch_bytes,
            "linger.ms": 5,
            "queue.buffering.max.kbytes": 2 * MAX_RECORD_BYTES // 1024,
        }

    def _token(self, _config: str) -> tuple[str, float, str, dict[str, str]]:
        assert self._tokens
        token = self._tokens.current()
        return token.value, token.expires, "", dict(self.connection.sasl_extensions)

    def _misconfigured(self, complaint: str) -> StreamnbError:
        """The client's complaint is never shown, because it may quote a secret."""
        if unknown := _UNKNOWN.search(complaint):
            return unknown_option(unknown[1], _CLIENT)
        given = self.connection.client_options
        named = [name for name in given if name in complaint]
        if "SASL" in complaint:
            named.append("the SASL mechanism")
        return unusable_options(named or given or ["a timeout setting"], _CLIENT)


_CONSUMER: Options = {
    "group.protocol": "classic",
    "coordinator.query.interval.ms": milliseconds(METADATA_AGE_SECONDS),
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
}
_PRODUCER: Options = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "message.max.bytes": MAX_RECORD_BYTES,
    "delivery.report.only.error": True,
}
