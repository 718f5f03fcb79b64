"""/metrics, /healthz and /readyz."""

import io
import logging
import socket
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from typing import Any, Protocol
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, make_wsgi_app

from streamnb.errors import StreamnbError

# Longer than all the deadlines that one turn of the loop can meet while the broker is down.
_STALLED_AFTER = 120.0

log = logging.getLogger(__name__)


class Metrics(Protocol):
    @property
    def last_turn(self) -> float | None:
        """When the loop last went round, if it has begun."""

    def is_ready(self, now: float) -> bool: ...

    def collect(self) -> Iterable[Metric]: ...


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client that stalls or hangs up is no fault of ours, and any port scanner does both.
        if not isinstance(sys.exception(), OSError):
            log.exception("cannot answer an HTTP request")


class _IPv6Server(_Server):
    address_family = socket.AF_INET6


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def get_stderr(self) -> io.StringIO:
        """wsgiref prints a traceback here if a client stops reading. Ours are logged in `route`."""
        return io.StringIO()


@contextmanager
def serving_http(metrics: Metrics, host: str, port: int) -> Iterator[int]:
    """Gives the port that was bound."""
    kind = _IPv6Server if ":" in host else _Server
    try:
        server = make_server(host, port, _application(metrics), kind, _QuietHandler)
    except OSError as error:
        raise StreamnbError(
            f"cannot serve metrics on {host} port {port}: {error.strerror}; "
            "choose another --metrics-port or --metrics-host"
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _application(metrics: Metrics) -> WSGIApplication:
    registry = CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)
    scrape: WSGIApplication = make_wsgi_app(registry)

    def route(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path, now = environ["PATH_INFO"], time.time()
        if path == "/metrics":
            try:
                return scrape(environ, start_response)
            except Exception:
                log.exception("cannot collect the metrics")
                raise
        checks = {
            "/healthz": now - (metrics.last_turn or now) < _STALLED_AFTER,
            "/readyz": metrics.is_ready(now),
        }
        answers = {True: "200 OK", False: "503 Service Unavailable", None: "404 Not Found"}
        status = answers[checks.get(path)]
        start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{status}\n".encode()]

    return route
