"""`streamnb serve`."""

import sys
from concurrent.futures import ThreadPoolExecutor

import click

from streamnb.cli.options import with_settings
from streamnb.cli.running import collect_garbage_seldom, start_process
from streamnb.service.settings import Settings
from streamnb.service.settings.base import flag_of
from streamnb.service.settings.http import READ_AS_WORKERS_DO

# Those of the workers' other settings that bear on it.
_USED = (*READ_AS_WORKERS_DO, "source_field", "quality_window", "messages_topic", "log_level")


@click.command(epilog=f"Also, as for `run`: {', '.join(map(flag_of, _USED))}.")
@with_settings("name", "http", "predictions", "meaning", "kafka", hidden=_USED)
def command(settings: Settings) -> None:
    """Serve the labelling page and the HTTP API, beside a running service.

    Give it the workers' settings, so that it predicts as they do. It needs no state directory.
    """
    stop = start_process(settings)

    from streamnb.web.server import serve

    collect_garbage_seldom()
    # A request waits this long at most while another thread reads Kafka. Python's own is 5 ms.
    sys.setswitchinterval(0.001)
    # On the main thread uvicorn would take over the signals, and end with their status.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(serve, settings, stop).result()
