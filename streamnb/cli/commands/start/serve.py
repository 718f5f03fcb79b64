"""`streamnb serve`."""

import gc
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import click

from streamnb.cli.logs import start_logging
from streamnb.cli.options import flag_of, with_settings
from streamnb.service.settings import Settings
from streamnb.service.settings.http import READ_AS_WORKERS_DO

# Those of the workers' other settings that bear on it.
_USED = (*READ_AS_WORKERS_DO, "source_field", "quality_window", "messages_topic", "log_level")


@click.command(epilog=f"Also, as for `run`: {', '.join(map(flag_of, _USED))}.")
@with_settings("name", "http", "predictions", "meaning", "kafka", hidden=_USED)
def command(settings: Settings) -> None:
    """Serve the labelling page and the HTTP API, beside a running service.

    Give it the workers' settings, so that it predicts as they do. It needs no state directory.
    """
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    start_logging(settings.log_level)

    from streamnb.web.server import serve

    gc.freeze()
    gc.set_threshold(100_000)
    # A request waits this long at most while another thread reads Kafka. Python's own is 5 ms.
    sys.setswitchinterval(0.001)
    # On the main thread uvicorn would take over the signals, and end with their status.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(serve, settings, stop).result()
