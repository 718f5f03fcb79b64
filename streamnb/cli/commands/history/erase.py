"""`streamnb erase`: remove someone's messages, and all that was learnt from them."""

import time
from typing import TYPE_CHECKING

import click

from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import UTF8_TEXT, count, progress, say, say_table
from streamnb.cli.times import format_time
from streamnb.engine.log.seen import Erasure
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport

if TYPE_CHECKING:
    from streamnb.admin.erasing import Matches

_Texts = tuple[str, ...]
_MOST_CHARACTERS = 100_000


@click.command()
@click.option("--id", "ids", multiple=True, type=UTF8_TEXT, help="A message's id. Repeatable.")
@click.option(
    "--author",
    "authors",
    multiple=True,
    type=UTF8_TEXT,
    help="Messages whose --author-field was exactly this. Repeatable.",
)
@click.option(
    "--containing",
    multiple=True,
    type=UTF8_TEXT,
    help="Messages with this in their text or attributes, in any letter case. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Show what matches, and change nothing.")
@with_settings("name", "kafka", unused=("topics",))
def command(
    settings: Settings, ids: _Texts, authors: _Texts, containing: _Texts, dry_run: bool
) -> None:
    """Erase messages, and all that was learnt from them.

    A message goes if it meets any one condition. The service goes on predicting meanwhile. This
    cannot be undone, and later labels for those ids are refused.
    """
    from streamnb.admin.erasing import erase, find_matches, require_right_to_erase
    from streamnb.admin.history import History

    _check((*ids, *authors, *containing))
    erasure = Erasure(ids, authors, containing)
    with connected(settings) as transport:
        history = History(settings, transport)
        history.require_spec()
        require_right_to_erase(settings, transport)
        with progress("Searching"):
            matches = find_matches(settings, transport, history, erasure)
        found = (
            f"{count(len(matches.labelled), 'labelled message')} and "
            f"{len(matches.unlabelled):,} with no label"
        )
        if matches.is_partial:
            found += ", or more: an open transaction hid the latest messages from the count"
        if not matches.samples:
            hint = " Authors are stored only with --author-field." if authors else ""
            say(f"No message matches.{hint}")
        # Even with no match there may be work: an id's message may be on the way, a former
        # learner's disk may hold older messages, or an earlier erasure may have been cut short.
        if dry_run:
            _show(matches)
            say(f"Would erase {found}. Nothing was changed.")
        else:
            with progress("Erasing") as show:
                spec = erase(settings, transport, erasure, lambda share: show(share, 1))
            say(f"Erased {found}. The model version is {spec.version}.")
            _say_what_remains(settings, transport)


def _check(conditions: _Texts) -> None:
    if not conditions:
        raise click.UsageError("Say which messages, with --id, --author or --containing.")
    if not all(condition.strip() for condition in conditions):
        raise click.UsageError("A condition is empty, and could match every message.")
    if sum(map(len, conditions)) > _MOST_CHARACTERS:
        raise click.UsageError(
            f"Give at most {_MOST_CHARACTERS:,} characters of conditions at once."
        )


def _show(matches: "Matches") -> None:
    rows = [
        (id, entry.author or "", " ".join((entry.text or "")[:70].split()))
        for id, entry in matches.samples.items()
    ]
    if rows:
        say_table(("id", "author", "text"), rows)
    if more := len(matches.labelled) + len(matches.unlabelled) - len(rows):
        say(f"and {more:,} more")


def _say_what_remains(settings: Settings, transport: Transport) -> None:
    from streamnb.admin.erasing import feedback_window_ms

    seen, until = settings.topics.seen, "the workers' --feedback-window has passed from now"
    if not transport.may_trim(seen):
        until += f", and only if they have the ACL for Delete on {seen}, which this user lacks"
    elif window := feedback_window_ms(settings, transport):
        until = f"{format_time(round(time.time()) * 1000 + window)}, when --feedback-window ends"
    say("The text may remain in:")
    for place in (
        f"{seen}, until {until}",
        "the dead letters and your own topics, until their retention ends",
        "Kafka's segment files, unreadable, until the brokers delete them",
        "the disk of a worker that is down, until it returns or you delete its state directory",
        "backups and exports, until you delete them",
    ):
        say(f"  - {place}")
