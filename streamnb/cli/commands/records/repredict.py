"""`streamnb repredict`: answer waiting messages again with today's model."""

import click

from streamnb.admin.repredicting import repredict
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import count, progress, say
from streamnb.cli.times import moment
from streamnb.service.settings import Settings

_END_OF_TIME = 2**63


@click.command()
@click.option(
    "--since",
    callback=moment,
    metavar="TIME",
    help="Messages of this time or later: ISO 8601 (UTC by default), or how long ago, like 2h.",
)
@click.option("--until", callback=moment, metavar="TIME", help="Messages from before this time.")
@click.option("--dry-run", is_flag=True, help="Count the answers that would change, and stop.")
@with_settings("name", "kafka")
def command(settings: Settings, since: int | None, until: int | None, dry_run: bool) -> None:
    """Predict the unlabelled messages again, as far back as the feedback window.

    Where the label or `uncertain` has changed, a running worker writes a prediction marked
    `revised`, and a decision if that is certain.
    """
    if not (times := range(since or 0, _END_OF_TIME if until is None else until)):
        raise click.UsageError("--since must be earlier than --until.")
    with connected(settings) as transport, progress("Predicting") as show:
        done = repredict(settings, transport, times, dry_run, show)
    which = f"{done.revised:,} of {count(done.unlabelled, 'unlabelled message')}"
    certain = f", of which {done.now_certain:,} certain" if done.revised else ""
    say(
        f"Would revise {which}{certain}. Nothing was changed."
        if dry_run
        else f"Revised {which}{certain}."
    )
