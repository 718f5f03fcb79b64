"""Tokens for SASL OAUTHBEARER: from an OAuth endpoint, or signed for Amazon MSK."""

import base64
import functools
import threading
import time
from collections.abc import Callable
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from streamnb.errors import StreamnbError, TransientError, needs_extra
from streamnb.transport.base import Connection, OAuth
from streamnb.transport.failures import one_line

# A client renews its login when four fifths of a token's life have passed, and must get a new one.
_REUSE_SHARE = 0.5
_TIMEOUT_SECONDS = 5.0
_LONGEST_ANSWER = 1024 * 1024
_WORTH_RETRYING = (408, 429)  # besides the server's own errors


class Token(NamedTuple):
    value: str
    expires: float  # seconds since the epoch


class _Answer(msgspec.Struct):
    access_token: str
    expires_in: float = 300.0  # the standard lets an endpoint leave this out


class TokenSource:
    """Shares one token between all of a process's connections. Safe to call from any thread."""

    def __init__(self, fetch: Callable[[], Token]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._token = Token("", 0.0)
        self._renew_at = 0.0

    def current(self) -> Token:
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._token = self._fetch()
                except TransientError:
                    # An endpoint that is down does no harm while the last token is still good.
                    if time.time() >= self._token.expires:
                        raise
                now = time.time()
                self._renew_at = now + _REUSE_SHARE * (self._token.expires - now)
            return self._token


def token_source(connection: Connection) -> TokenSource | None:
    """None unless this connection logs in with a token."""
    if connection.sasl_mechanism == "AWS_MSK_IAM":
        return _source(_sign_for_msk, connection.aws_region)
    if connection.sasl_mechanism == "OAUTHBEARER" and connection.oauth:
        return _source(_request_token, connection.oauth)
    return None


@functools.cache
def _source(fetch: Callable[..., Token], argument: object) -> TokenSource:
    return TokenSource(functools.partial(fetch, argument))


class _NoRedirects(HTTPRedirectHandler):
    """Following one would hand the client's secret to whichever host it names."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _request_token(oauth: OAuth) -> Token:
    """The client credentials grant of RFC 6749, section 4.4."""
    form = {"grant_type": "client_credentials"} | ({"scope": oauth.scope} if oauth.scope else {})
    login = f"{quote_plus(oauth.client_id)}:{quote_plus(oauth.client_secret)}".encode()
    headers = {
        "Accept": "application/json",
        "Authorization": f"Basic {base64.b64encode(login).decode()}",
    }
    request = Request(oauth.token_url, urlencode(form).encode(), headers)
    prefix, asked_at = "cannot get a token from --oauth-token-url", time.time()
    try:
        with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS) as response:
            answer = msgspec.json.decode(response.read(_LONGEST_ANSWER), type=_Answer, strict=False)
    except HTTPError as error:
        with error:
            if error.code >= 500 or error.code in _WORTH_RETRYING:
                raise TransientError(f"{prefix}: it answers {error.code}; try again") from None
            said = error.read(_LONGEST_ANSWER).decode(errors="replace")
        said = one_line(said.replace(oauth.client_secret, "..."))
        raise StreamnbError(
            f"{prefix}: it answers {error.code} {said}; "
            "check the URL, the client's id and secret, and --oauth-scope"
        ) from None
    except (OSError, HTTPException) as error:
        cause = one_line(str(getattr(error, "reason", error)))
        raise TransientError(f"{prefix}: {cause}; check the URL, and that it is up") from None
    except msgspec.DecodeError:
        raise StreamnbError(f"{prefix}: its answer holds no token; check the URL") from None
    return Token(answer.access_token, asked_at + answer.expires_in)


@functools.cache
def _aws_credentials() -> Any:
    """A provider that keeps credentials which renew themselves, and looks up any others afresh.

    The signer alone would assume a role again for each token, under a new session name. Kafka
    takes that for another user, and refuses to renew a connection's login.
    """
    from botocore import credentials, session  # type: ignore[import-untyped,unused-ignore]

    class Provider(credentials.CredentialProvider):  # type: ignore[misc]
        found: Any = None

        def load(self) -> Any:
            if not isinstance(self.found, credentials.RefreshableCredentials):
                self.found = session.Session().get_credentials()
            return self.found.get_frozen_credentials()

    return Provider()


def _sign_for_msk(region: str) -> Token:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider  # type: ignore[import-untyped,unused-ignore]
        from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped,unused-ignore]
    except ImportError:
        raise StreamnbError(needs_extra("AWS_MSK_IAM", "aws")) from None
    try:
        value, expires_ms = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(
            region, _aws_credentials()
        )
    except (AttributeError, ValueError):  # boto found no credentials
        # An instance's role can be out of reach for a moment, so a running worker should retry.
        raise TransientError(
            "cannot sign in to MSK: no AWS credentials were found; give this process a role, "
            "AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ) from None
    except (BotoCoreError, ClientError) as error:
        raise TransientError(
            f"cannot sign in to MSK: {one_line(str(error))}; check the AWS credentials"
        ) from None
    return Token(value, expires_ms / 1000)
