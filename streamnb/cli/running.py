"""The log, the signals and the loop of a command that runs until it is stopped."""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from streamnb.errors import TransientError
from streamnb.service.settings import Settings

_SECONDS_TO_STOP = 7.0

log = logging.getLogger(__name__)


def start_process(settings: Settings) -> threading.Event:
    """Starts the log. Returns the event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    formatter = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    # Ours alone: at debug, a Kafka client's own log would print users' messages.
    ours = logging.getLogger("streamnb")
    ours.addHandler(handler)
    ours.setLevel(settings.log_level.upper())
    return stop


def collect_garbage_seldom() -> None:
    # A batch makes many small objects and no cycles. Collecting as often as usual, over all that
    # the libraries have loaded, is wasted work.
    gc.freeze()
    gc.set_threshold(100_000)


def run_until_stopped(
    loop: Callable[[Settings, threading.Event], None], settings: Settings
) -> None:
    stop = start_process(settings)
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
