"""`streamnb run`."""

import gc
import threading

import click

from streamnb.cli.options import with_settings
from streamnb.cli.running import run_until_stopped
from streamnb.service.settings import Settings


@click.command()
@with_settings(
    "name",
    "state",
    "kafka",
    "topics",
    "fields",
    "wire",
    "predictions",
    "labels",
    "model",
    "meaning",
    "service",
)
def command(settings: Settings) -> None:
    """Classify messages, learn from feedback, and export metrics.

    Start it again, with another --state-dir, to add a worker. Each flag can also be a STREAMNB_*
    variable or a key in a TOML file.
    """
    run_until_stopped(_serve, settings)


def _serve(settings: Settings, stop: threading.Event) -> None:
    from streamnb.service.server import serve

    # A batch makes many small objects and no cycles. Collecting as often as usual, over all that
    # the libraries have loaded, is wasted work.
    gc.freeze()
    gc.set_threshold(100_000)
    serve(settings, stop)
