import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from streamnb.broker.ports import free_port
from streamnb.service import server as worker
from streamnb.service.settings import Settings
from streamnb.transport.memory import MemoryTransport
from streamnb.web import server
from tests.support.browser import sign_in
from tests.support.kafka import unavailable
from tests.support.site import Api
from tests.support.waiting import PATIENCE, until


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


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or unavailable("no chromium: install Debian's chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as it:
        yield it


@pytest.fixture
def visit(browser):
    """A function that opens a site's page. No page may raise, or ask another address."""
    faults, contexts = [], []

    def open_page(site, name=None, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        allowed = re.compile(
            rf"{re.escape(site.address.rstrip('/'))}/[\w./]*(\?((since|from|output)=\w*&?)+)?"
        )
        page.on("request", lambda each: allowed.fullmatch(each.url) or faults.append(each.url))
        page.goto(site.address)
        if name:
            sign_in(page, name)
        return page

    yield open_page
    for context in contexts:
        context.pages[0].goto("about:blank")  # which gives up its message
        context.close()
    assert faults == []
