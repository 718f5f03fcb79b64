"""`streamnb backup`: the whole name, as one file."""

import signal
from pathlib import Path

import click

from streamnb.admin.backups.saving import back_up
from streamnb.admin.history import History
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import count, progress, say
from streamnb.service.settings import Settings


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@with_settings("name", "kafka")
def command(settings: Settings, file: Path) -> None:
    """Write everything that a name has learnt to a file.

    It reads the lessons log, so workers may be running or not. FILE holds users' texts, and only
    its owner can read it. `restore`, `predict --from` and `streamnb.load` read it.
    """
    if str(file) == "-":
        raise click.UsageError("A backup is checked after it is written, so give a file's name.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    with connected(settings) as transport, progress("Backing up") as show:
        contents = back_up(settings, History(settings, transport), file, show)
    say(f"Backed up {count(contents.lessons, 'lesson')} of {settings.name} to {file}.")
