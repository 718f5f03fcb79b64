"""Choose a Kafka client and connect with it."""

import re
from importlib.util import find_spec

from streamnb.errors import StreamnbError, needs_extra
from streamnb.transport.base import Connection, Transport
from streamnb.transport.security import check_security
from streamnb.transport.tokens import token_source

_ADDRESS = re.compile(
    r"(\w+://)?(\[[0-9A-Fa-f:.]+\]|[\w-]{1,63}(\.[\w-]{1,63})*\.?)(:(?P<port>\d+))?"
)


def connect(connection: Connection) -> Transport:
    """A transport whose broker has answered, so that a wrong setting shows here and not later."""
    _check_addresses(connection.bootstrap_servers)
    check_security(connection)
    if tokens := token_source(connection):
        tokens.current()  # a client would hide why it has no token
    transport = _open(connection)
    try:
        transport.cluster_id()
    except BaseException:
        transport.close()
        raise
    return transport


def _open(connection: Connection) -> Transport:
    if connection.client == "kafka-python":
        from streamnb.transport.kafka_python.transport import KafkaPythonTransport

        return KafkaPythonTransport(connection)
    if find_spec("confluent_kafka") is None:
        raise StreamnbError(needs_extra("the confluent client", "fast"))
    from streamnb.transport.confluent.transport import ConfluentTransport

    return ConfluentTransport(connection)


def _check_addresses(servers: str) -> None:
    for address in servers.split(","):
        match = _ADDRESS.fullmatch(address.strip())
        if not match or not 0 < int(match["port"] or 9092) < 65536:
            # The address is not repeated: a URL pasted here may hold a password.
            raise StreamnbError(
                "--bootstrap-servers is not a list of addresses; "
                "write HOST:PORT, with commas between several"
            )
