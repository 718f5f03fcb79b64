"""`streamnb run`."""

import threading

import click

from streamnb.cli.options import WORKER_GROUPS, with_settings
from streamnb.cli.running import collect_garbage_seldom, run_until_stopped
from streamnb.service.settings import Settings


@click.command()
@with_settings("state", *WORKER_GROUPS)
def command(settings: Settings) -> None:
    """Classify messages, learn from feedback, and export metrics.

    Start it again, with another --state-dir, to add a worker. Each flag can also be a STREAMNB_*
    variable or a key in a TOML file.
    """
    run_until_stopped(_serve, settings)


def _serve(settings: Settings, stop: threading.Event) -> None:
    from streamnb.service.server import serve

    collect_garbage_seldom()
    serve(settings, stop)
