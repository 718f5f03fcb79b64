"""`streamnb suspects`: the labels that are likeliest to be wrong."""

import click
import msgspec

from streamnb.cli.files.source import Source, with_source
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import count, progress, say, say_json, say_table
from streamnb.engine.records.examples import Example
from streamnb.model.settings import ModelSettings
from streamnb.service.settings import Settings

_SHOWN_CHARACTERS = 100


@click.command()
@click.argument("file", required=False)
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    metavar="N",
    help="How many to list.",
)
@click.option("--json", "as_json", is_flag=True, help="Print them as one JSON list.")
@with_settings("name", "kafka", "fields", without=("message_format",))
@with_source
def command(settings: Settings, file: Source | None, limit: int, as_json: bool) -> None:
    """List the labels that are likeliest to be wrong.

    They are those of FILE, or else of the name. Each is judged by models that have not learnt it.
    Nothing is changed, and no worker need be running.
    """
    from streamnb.admin.suspects import find_suspects

    examples, model = (_of_file(file), ModelSettings()) if file else _of_name(settings)
    with progress("Judging the labels") as show:
        suspects = find_suspects(examples, model, show)
    if as_json:
        say_json(msgspec.json.encode(suspects[:limit]))
        return
    if suspects:
        say_table(
            ("id", "label", "suggested", "source", "text"),
            [
                (each.id, each.label, each.suggested, each.source or "-", _start_of(each.text))
                for each in suspects[:limit]
            ],
        )
    say(f"The other labels speak against {len(suspects):,} of {count(len(examples), 'label')}.")


def _of_file(file: Source) -> list[Example]:
    """Of the rows with one id, the last stands, as it would after `train`."""
    rows, _ = file.checked_rows(need_labels=True)
    return list({row.id: row.example for row in rows if row.label is not None}.values())


def _of_name(settings: Settings) -> tuple[list[Example], ModelSettings]:
    from streamnb.admin.history import History

    with connected(settings) as transport, progress("Reading the labels"):
        history = History(settings, transport)
        examples = [
            Example(id, held.text, held.attributes, held.label, held.source, vector=held.vector)
            for id, outputs in history.standing_labels()
            if (held := outputs.get("")) and isinstance(held.label, str)
        ]
    return examples, history.spec.settings


def _start_of(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _SHOWN_CHARACTERS else f"{line[:_SHOWN_CHARACTERS]}..."
