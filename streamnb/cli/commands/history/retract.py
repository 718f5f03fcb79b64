"""`streamnb retract`: take labels back in bulk."""

import click

from streamnb.admin.history import History
from streamnb.admin.requests import relearn
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.report.challenger import print_challenge
from streamnb.cli.terminal import UTF8_TEXT, count, progress, say, say_table, warn
from streamnb.cli.times import format_time, moment
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import Retraction
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings


@click.command()
@click.option("--source", type=UTF8_TEXT, help="Labels whose source field is this.")
@click.option(
    "--since",
    callback=moment,
    metavar="TIME",
    help="Labels given at or after this time: ISO 8601 (UTC by default), or how long ago, like 2h.",
)
@click.option("--until", callback=moment, metavar="TIME", help="Labels given before this time.")
@click.option("--tenant", type=UTF8_TEXT, help="Labels of this tenant's messages.")
@click.option("--block", is_flag=True, help="Also ignore all that --source sends from now on.")
@click.option("--undo", is_flag=True, help="Bring back the last retraction, and end its block.")
@click.option(
    "--dry-run",
    is_flag=True,
    help="Count the labels, print the accuracy with and without them, and change nothing.",
)
@with_settings("name", "kafka")
def command(
    settings: Settings,
    source: str | None,
    since: int | None,
    until: int | None,
    tenant: str | None,
    block: bool,
    undo: bool,
    dry_run: bool,
) -> None:
    """Take back the labels of a source, a tenant or a time range.

    A label must meet every condition given. Each worker relearns as if those labels had never
    come, so a label that one of them replaced stands again.
    """
    retraction = Retraction(source, since, until, blocks=block, tenant=tenant)
    _check(retraction, undo)
    with connected(settings) as transport:
        with progress("Reading the lessons"):
            history = History(settings, transport)
            earlier = list(history.spec.retractions)
            if undo and not earlier:
                raise StreamnbError("there is no retraction to undo")
            retraction = earlier.pop() if undo else retraction
            labels = history.retractable(retraction, earlier)
        which = f"{count(labels.total(), 'label')} {_describe(retraction)}"
        if not labels and not block and not undo:
            say(f"Found {which}. Nothing was changed.")
            return
        if block and not labels:
            warn(f"no label has come from {source} yet; check its spelling in `streamnb diagnose`")
        if labels:
            rows = ((label, f"{n:,}") for label, n in labels.most_common())
            say_table(("label", ">times"), rows)
        request = Request(undoes_retraction=True) if undo else Request(retraction=retraction)
        if retraction.blocks:
            which += ", ending its block" if undo else ", and all that it sends later"
        if dry_run:
            print_challenge(history, request)
            say(f"Would {'bring back' if undo else 'retract'} {which}. Nothing was changed.")
            return
        with progress("Relearning") as show:
            spec = relearn(settings, transport, request, show)
    done = "Brought back" if undo else "Retracted"
    say(f"{done} {which}. The model version is {spec.version}.")


def _check(retraction: Retraction, undo: bool) -> None:
    since, until = retraction.since, retraction.until
    if undo and retraction != Retraction():
        raise click.UsageError("--undo brings back the whole last retraction; give no conditions.")
    if retraction.blocks and (retraction.source is None or until is not None):
        raise click.UsageError("--block needs --source, and cannot go with --until.")
    if not undo and retraction == Retraction():
        raise click.UsageError("Say which labels, with --source, --tenant, --since or --until.")
    if since is not None and until is not None and since >= until:
        raise click.UsageError("--since must be earlier than --until.")


def _describe(retraction: Retraction) -> str:
    conditions = []
    if retraction.source is not None:
        conditions.append(f"from {retraction.source}")
    if retraction.tenant is not None:
        conditions.append(f"of the tenant {retraction.tenant}")
    if retraction.since is not None:
        conditions.append(f"since {format_time(retraction.since)}")
    if retraction.until is not None:
        conditions.append(f"before {format_time(retraction.until)}")
    return ", ".join(conditions)
