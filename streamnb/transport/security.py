"""Checks of the connection settings that need no broker, the same for every client."""

import ssl
from pathlib import Path

from streamnb.errors import StreamnbError
from streamnb.transport.base import Connection

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
PASSWORD_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


def uses_tls(connection: Connection) -> bool:
    return connection.security_protocol.endswith("SSL")


def uses_sasl(connection: Connection) -> bool:
    return connection.security_protocol.startswith("SASL")


def check_security(connection: Connection) -> None:
    protocol = connection.security_protocol
    if protocol not in _PROTOCOLS:
        raise StreamnbError(
            f"unknown security protocol {protocol!r}; use one of {', '.join(_PROTOCOLS)}"
        )
    if uses_tls(connection):
        _check_tls_files(connection)
    elif connection.ssl_ca_file or connection.ssl_cert_file or connection.ssl_key_file:
        raise StreamnbError(
            f"TLS files are set, but {protocol} would not encrypt; "
            "set the security protocol to SSL or SASL_SSL"
        )
    if not uses_sasl(connection):
        if connection.sasl_username or connection.sasl_password:
            raise StreamnbError(
                f"a SASL user is set, but {protocol} would not log in; "
                "set the security protocol to SASL_SSL or SASL_PLAINTEXT"
            )
    elif connection.sasl_mechanism in PASSWORD_MECHANISMS and not (
        connection.sasl_username and connection.sasl_password
    ):
        raise StreamnbError(
            f"SASL {connection.sasl_mechanism} needs credentials; "
            "set the SASL user name and password"
        )


def _check_tls_files(connection: Connection) -> None:
    ca, certificate, key = connection.ssl_ca_file, connection.ssl_cert_file, connection.ssl_key_file
    for kind, path in (("CA", ca), ("certificate", certificate), ("key", key)):
        try:
            if path:
                Path(path).open("rb").close()
        except OSError as error:
            raise StreamnbError(
                f"cannot read the TLS {kind} file {path}: {error.strerror}; check the path"
            ) from None
    if key and not certificate:
        raise StreamnbError("a TLS key file is set with no certificate; set the certificate file")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if ca:
            context.load_verify_locations(ca)
    except ssl.SSLError:
        raise StreamnbError(
            f"the TLS CA file {ca} holds no certificate; give one in PEM format"
        ) from None
    try:
        if certificate:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(certificate, key, connection.ssl_key_password or "")
    except ssl.SSLError:
        raise StreamnbError(
            f"cannot load the TLS certificate {certificate} with its key; check that both are in "
            "PEM format, that they belong together, and the key's password"
        ) from None
