"""`streamnb erase`: remove someone's messages, and all that was learnt from them."""

import sys

import click

from streamnb.admin.erasing import Matches, erase, find_matches, require_right_to_erase
from streamnb.admin.history import History
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import UTF8_TEXT, count, progress, say, say_table
from streamnb.engine.log.seen import Erasure
from streamnb.service.settings import Settings

_Texts = tuple[str, ...]
_MOST_CHARACTERS = 100_000
_OUT_OF_REACH = (
    "your input, predictions, decisions and dead-letter topics, until their retention ends",
    "Kafka's segment files, unreadable, until the brokers delete them",
    "the disk of a worker that is down, until it returns or you delete its state directory",
    "backups and exports, until you delete them",
)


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
    help="Messages with these words in their text or attributes, in any letter case. Repeatable.",
)
@click.option("--inside-words", is_flag=True, help="Let --containing match a part of a word too.")
@click.option(
    "--feature",
    "features",
    multiple=True,
    type=UTF8_TEXT,
    metavar="NAME=VALUE",
    help="Messages with exactly this value for an attribute. Repeatable.",
)
@click.option(
    "--tenant", "tenants", multiple=True, type=UTF8_TEXT, help="This tenant's messages. Repeatable."
)
@click.option("--yes", is_flag=True, help="On a terminal, do not ask first.")
@click.option("--dry-run", is_flag=True, help="Show what matches, and change nothing.")
@with_settings("name", "kafka")
def command(
    settings: Settings,
    ids: _Texts,
    authors: _Texts,
    containing: _Texts,
    inside_words: bool,
    features: _Texts,
    tenants: _Texts,
    yes: bool,
    dry_run: bool,
) -> None:
    """Erase messages, and all that was learnt from them.

    A message goes if it meets any one condition. The service goes on predicting meanwhile. This
    cannot be undone, and later labels for those ids are refused.
    """
    _check((*ids, *authors, *containing, *features, *tenants))
    if inside_words and not containing:
        raise click.UsageError("--inside-words does nothing without --containing.")
    attributes = tuple(map(_attribute, features))
    erasure = Erasure(ids, authors, containing, attributes, inside_words, tenants)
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
        if others := len(matches.inside_words):
            say(
                f"Not counting {count(others, 'message')} with that only inside a longer word; "
                "--inside-words would erase those too."
            )
        if dry_run:
            _show(matches)
            say(f"Would erase {found}. Nothing was changed.")
            return
        if not yes and sys.stdin.isatty() and sys.stdout.isatty():
            _show(matches)
            if not click.confirm(f"Erase {found}, for good?"):
                say("Nothing was changed.")
                raise click.exceptions.Exit(1)
        # Even with no match there may be work: an id's message may be on the way, a former
        # learner's disk may hold older messages, or an earlier erasure may have been cut short.
        with progress("Erasing") as show:
            spec = erase(settings, transport, erasure, show)
    say(f"Erased {found}. The model version is {spec.version}.")
    say("The text may remain in:")
    for place in _OUT_OF_REACH:
        say(f"  - {place}")


def _attribute(given: str) -> tuple[str, str]:
    name, _, value = given.partition("=")
    if not name or not value:
        raise click.UsageError("Write each --feature as NAME=VALUE.")
    return name, value


def _check(conditions: _Texts) -> None:
    if not conditions:
        raise click.UsageError(
            "Say which messages, with --id, --author, --tenant, --feature or --containing."
        )
    if not all(condition.strip() for condition in conditions):
        raise click.UsageError("A condition is empty, and could match every message.")
    if sum(map(len, conditions)) > _MOST_CHARACTERS:
        raise click.UsageError(
            f"Give at most {_MOST_CHARACTERS:,} characters of conditions at once."
        )


def _show(matches: Matches) -> None:
    rows = [
        (id, entry.author or "", " ".join((entry.text or "")[:70].split()))
        for id, entry in matches.samples.items()
    ]
    if rows:
        say_table(("id", "author", "text"), rows)
    if more := len(matches.labelled) + len(matches.unlabelled) - len(rows):
        say(f"and {more:,} more")
