"""Checks of the connection settings that need no broker, the same for every client."""

import re
import ssl
from pathlib import Path

from streamnb.errors import StreamnbError
from streamnb.transport.base import Connection

_PASSWORD_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
TOKEN_MECHANISMS = ("OAUTHBEARER", "AWS_MSK_IAM")
_AWS_REGION = re.compile(r"[a-z]+(-[a-z]+)+-\d+")
_TOKEN_URL = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?(/[!-~]*)?", re.ASCII)
_EXTENSION = re.compile(r"[A-Za-z]+=[ -~]+")  # RFC 7628


def uses_tls(connection: Connection) -> bool:
    return connection.security_protocol.endswith("SSL")


def uses_sasl(connection: Connection) -> bool:
    return connection.security_protocol.startswith("SASL")


def check_security(connection: Connection) -> None:
    protocol = connection.security_protocol
    if uses_tls(connection):
        _check_tls_files(connection)
    elif connection.ssl_ca_file or connection.ssl_cert_file or connection.ssl_key_file:
        raise StreamnbError(
            f"TLS files are set, but {protocol} would not encrypt; "
            "set the security protocol to SSL or SASL_SSL"
        )
    _check_login(connection)


def protocol_mechanism(connection: Connection) -> str:
    """The name that the broker knows. To any client but Java's, MSK offers IAM as OAUTHBEARER."""
    mechanism = connection.sasl_mechanism
    return "OAUTHBEARER" if mechanism == "AWS_MSK_IAM" else mechanism


def _check_login(connection: Connection) -> None:
    protocol, mechanism = connection.security_protocol, connection.sasl_mechanism
    # Each credential, whether it is set, and the mechanisms that use it.
    credentials = [
        ("a SASL user", connection.sasl_username or connection.sasl_password, _PASSWORD_MECHANISMS),
        ("an OAuth client", connection.oauth or connection.sasl_extensions, ("OAUTHBEARER",)),
        ("--aws-region", connection.aws_region, ("AWS_MSK_IAM",)),
        (f"SASL {mechanism}", mechanism in TOKEN_MECHANISMS, (mechanism,)),
    ]
    for what, is_set, mechanisms in credentials:
        if is_set and not uses_sasl(connection):
            raise StreamnbError(
                f"{what} is set, but {protocol} would not log in; "
                "set the security protocol to SASL_SSL or SASL_PLAINTEXT"
            )
        if is_set and mechanism not in mechanisms:
            raise StreamnbError(
                f"{what} is set, but SASL {mechanism} would not use it; "
                f"set the SASL mechanism to {' or '.join(mechanisms)}"
            )
    if not uses_sasl(connection):
        return
    if mechanism in _PASSWORD_MECHANISMS and not (
        connection.sasl_username and connection.sasl_password
    ):
        raise StreamnbError(
            f"SASL {mechanism} needs credentials; set the SASL user name and password"
        )
    if mechanism == "OAUTHBEARER":
        _check_oauth(connection)
    if mechanism == "AWS_MSK_IAM" and not _AWS_REGION.fullmatch(connection.aws_region or ""):
        raise StreamnbError(
            "AWS_MSK_IAM needs the cluster's region; set --aws-region, as eu-west-1"
        )


def _check_oauth(connection: Connection) -> None:
    oauth = connection.oauth
    if not (oauth and oauth.token_url and oauth.client_id and oauth.client_secret):
        raise StreamnbError(
            "SASL OAUTHBEARER needs a client; "
            "set --oauth-token-url, --oauth-client-id and --oauth-client-secret"
        )
    if not _TOKEN_URL.fullmatch(oauth.token_url):
        # The URL is not repeated, because it may hold a secret.
        raise StreamnbError("--oauth-token-url is not a URL; write it as https://HOST/PATH")
    for name, value in connection.sasl_extensions.items():
        if name == "auth" or not _EXTENSION.fullmatch(f"{name}={value}"):
            raise StreamnbError(
                f"--oauth-extension {name!r} cannot be sent; use only letters in its name, "
                "and printable ASCII in its value"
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
