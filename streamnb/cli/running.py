"""Runs a loop until a signal stops it."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from streamnb.cli.logs import start_logging
from streamnb.errors import TransientError
from streamnb.service.settings import Settings

_SECONDS_TO_STOP = 7.0

log = logging.getLogger(__name__)


def run_until_stopped(
    loop: Callable[[Settings, threading.Event], None], settings: Settings
) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    start_logging(settings.log_level)
    ended: Future[None] = Future()

    def run() -> None:
        try:
            loop(settings, stop)
        except BaseException as error:
            ended.set_exception(error)
        else:
            ended.set_result(None)

    # The loop has a thread of its own, so that a call that waits on a dead broker cannot keep
    # the process from ending.
    threading.Thread(target=run, name="worker", daemon=True).start()
    while not ended.done() and not stop.is_set():
        wait([ended], 0.5)
    if not wait([ended], _SECONDS_TO_STOP).done:
        log.warning("stopped without waiting for Kafka; all that was committed is kept")
        os._exit(0)
    if not (stop.is_set() and isinstance(ended.exception(), TransientError)):
        ended.result()
