import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from streamnb.broker.ports import free_port
from streamnb.service import server as worker
from streamnb.service.settings import Settings
from streamnb.transport.memory import MemoryTransport
from streamnb.web import server
from tests.support.site import Api
from tests.support.waiting import until


@pytest.fixture
def in_memory(tmp_path):
    """A function that starts a worker and the API in this process, with these settings."""
    transport, stop, running = MemoryTransport(), threading.Event(), []

    def start(*, with_worker=True, **given):
        settings = Settings(
            state_dir=tmp_path, http_port=free_port(), **{"metrics_port": 0} | given
        )
        for serve in (worker.serve, server.serve)[not with_worker :]:
            running.append(threads.submit(serve, settings, stop, transport))
        api = Api(f"http://127.0.0.1:{settings.http_port}", settings.http_token)
        clients.enter_context(closing(api.http))

        def is_ready():
            for ended in (each for each in running if each.done()):
                ended.result()
            return api.is_ready()

        until(is_ready, "serve to be ready")
        return api

    with ThreadPoolExecutor(4) as threads, ExitStack() as clients:
        yield start
        stop.set()
    for each in running:
        each.result()
