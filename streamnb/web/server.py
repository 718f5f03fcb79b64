"""All of `streamnb serve` in one call."""

import dataclasses
import ipaddress
import logging
import secrets
import socket
import sys
import threading
from contextlib import ExitStack, closing

import uvicorn
from starlette.types import ASGIApp

from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport
from streamnb.transport.clients import connect
from streamnb.web.api.app import build_app
from streamnb.web.live.backend import Backend
from streamnb.web.protocol import DecliningUpgrades

log = logging.getLogger(__name__)


def serve(settings: Settings, stop: threading.Event, transport: Transport | None = None) -> None:
    """Answer until `stop` is set. With no transport, connects to Kafka as the settings say."""
    with ExitStack() as resources:
        enter = resources.enter_context
        family, host, is_loopback = _address(settings)
        settings = _with_token(settings)
        listener = enter(_listen(family, host, settings.http_port))
        transport = transport or enter(closing(connect(settings.connection)))
        backend = Backend(settings, transport)
        backend.start()
        enter(closing(backend))
        server = new_server(build_app(backend, is_loopback))

        def stop_server() -> None:
            while not stop.wait(0.2) and not backend.failure.done():
                pass
            server.should_exit = True

        threading.Thread(target=stop_server, name="stopper", daemon=True).start()
        shown = f"[{host}]" if family == socket.AF_INET6 else host
        log.info("the page is at http://%s:%d/", shown, listener.getsockname()[1])
        server.run([listener])
        if backend.failure.done():
            backend.failure.result()
    log.info("stopped")


def new_server(app: ASGIApp) -> uvicorn.Server:
    # There is no access log, because a careless client may put its token in a URL.
    config = uvicorn.Config(
        app,
        lifespan="off",
        http=DecliningUpgrades,
        ws="none",
        interface="asgi3",
        access_log=False,
        log_config=None,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # longer than a proxy keeps an idle connection
        timeout_graceful_shutdown=4,
    )
    return uvicorn.Server(config)


def _with_token(settings: Settings) -> Settings:
    """Any user of the machine can reach loopback, and must not get past Kafka's login that way."""
    needs_login = settings.security_protocol.startswith("SASL") or settings.ssl_cert_file
    if settings.http_token or not needs_login:
        return settings
    token = secrets.token_hex(24)
    # Not through the log, which a quiet --log-level would silence.
    notice = f"Kafka needs a login, so the API needs a token: {token} (--http-token sets your own)"
    print(notice, file=sys.stderr, flush=True)
    return dataclasses.replace(settings, http_token=token)


def _address(settings: Settings) -> tuple[socket.AddressFamily, str, bool]:
    """The family and address to listen on, and whether only this machine can reach it."""
    try:
        found = socket.getaddrinfo(settings.http_host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise StreamnbError(
            f"--http-host {settings.http_host!r} is not an address of this machine; give one"
        ) from error
    family, *_, (host, *_) = min(found, key=lambda each: each[0])
    is_loopback = ipaddress.ip_address(host).is_loopback
    if not is_loopback and not settings.http_token:
        raise StreamnbError(
            f"--http-host {settings.http_host} would let other machines read messages and give "
            "labels; set --http-token, or STREAMNB_HTTP_TOKEN"
        )
    return family, str(host), is_loopback


def _listen(family: socket.AddressFamily, host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise StreamnbError(
            f"cannot listen on {host} port {port}: {error.strerror}; "
            "choose another --http-port or --http-host"
        ) from error
