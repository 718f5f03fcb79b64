"""`streamnb restore`: a backup, into an empty name or in place of a running one's history."""

import time
from pathlib import Path

import click

from streamnb.admin.backups.contents import Contents, read_contents
from streamnb.admin.backups.file import Backup, open_backup
from streamnb.admin.backups.replacing import labels_lost, replace_history, require_replaceable
from streamnb.admin.backups.restoring import restore
from streamnb.admin.backups.saving import back_up
from streamnb.admin.history import History
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import count, progress, say
from streamnb.cli.times import format_time
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@click.option(
    "--replace",
    is_flag=True,
    help="Put it in place of what a running name has learnt, which is backed up first.",
)
@click.option("--dry-run", is_flag=True, help="With --replace: count what would go, and stop.")
@with_settings("name", "kafka")
def command(settings: Settings, file: Path, replace: bool, dry_run: bool) -> None:
    """Fill an empty name from a backup, or go back to one.

    Without --replace, start the name's workers afterwards. With it, they go on predicting. A
    restore that is cut short changes nothing, and can be run again.
    """
    if dry_run and not replace:
        raise click.UsageError("--dry-run goes only with --replace.")
    with open_backup(file) as backup:
        with progress("Reading the backup"):
            contents = read_contents(backup)
        with connected(settings) as transport:
            if replace:
                _replace(settings, transport, backup, contents, dry_run)
                return
            with progress("Restoring") as show:
                restore(settings, transport, backup, contents, show)
    say(f"Restored {_describe(settings, backup, contents)}.")
    say(f"Start its workers with `streamnb run --name {settings.name}`.")
    say("Add --start-from latest if its topics hold records that were already handled.")


def _replace(
    settings: Settings, transport: Transport, backup: Backup, contents: Contents, dry_run: bool
) -> None:
    with progress("Reading the lessons"):
        history = History(settings, transport)
        require_replaceable(settings, history.require_spec(), backup.header.spec)
        lost = count(labels_lost(history, backup), "later label")
    what = _describe(settings, backup, contents)
    if dry_run:
        say(f"Would restore {what}, and drop {lost}. Nothing was changed.")
        return
    moment = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    path = Path(f"{settings.name}-replaced-{moment}-{history.sequence}.snb").absolute()
    with progress("Backing up") as show:
        back_up(settings, history, path, show)
    say(f"Backed up what {settings.name} has now, with the {lost} that will go, to {path}")
    with progress("Restoring") as show:
        spec = replace_history(settings, transport, history, backup, contents, show)
    say(f"Restored {what}. The model version is {spec.version}.")


def _describe(settings: Settings, backup: Backup, contents: Contents) -> str:
    header = backup.header
    return (
        f"{count(contents.lessons, 'lesson')} to {settings.name}, as {header.name} held"
        f" them at {format_time(header.time // 1000 * 1000)}"
    )
