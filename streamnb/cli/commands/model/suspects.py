"""`streamnb suspects`: the labels that are likeliest to be wrong."""

import click
import msgspec

from streamnb.admin.history import History
from streamnb.cli.files.source import Source, with_source
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import (
    UTF8_TEXT,
    count,
    progress,
    say,
    say_json,
    say_table,
    shortened,
    warn,
)
from streamnb.engine.log.lessons import Answer
from streamnb.engine.records.examples import Example
from streamnb.errors import StreamnbError
from streamnb.model.settings import ModelSettings
from streamnb.service.settings import Settings

_SHOWN_CHARACTERS = 100

_Labelled = tuple[list[Example], ModelSettings]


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
@click.option("--output", "output_name", type=UTF8_TEXT, help="The output, if it is not the first.")
@click.option("--json", "as_json", is_flag=True, help="Print them as one JSON list.")
@with_settings("name", "kafka", "fields", without=("message_format",))
@with_source
def command(
    settings: Settings, file: Source | None, limit: int, output_name: str | None, as_json: bool
) -> None:
    """List the labels that are likeliest to be wrong.

    They are those of FILE, or else of the name. Each is judged by models that have not learnt it.
    Nothing is changed, and no worker need be running.
    """
    from streamnb.admin.suspects import find_suspects

    examples, model = (
        _of_file(file, settings, output_name) if file else _of_name(settings, output_name)
    )
    if not examples:
        warn("there is no class label to judge, and tags are not judged; see --output")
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


def _of_file(file: Source, settings: Settings, output_name: str | None) -> _Labelled:
    """Of the rows with one id, the last stands, as it would after `train`."""
    if (output := settings.record_format.output_named(output_name) if output_name else "") is None:
        raise click.UsageError(f"No output is named {output_name!r}; give it as a --label-field.")
    rows, _ = file.checked_rows(need_labels=True)
    by_id = {}
    for example in (row.example for row in rows):
        answer = (example.outputs or {}).get(output) if output else example.label
        if answer is not None:
            by_id[example.id] = msgspec.structs.replace(example, label=_as_class(answer))
    return list(by_id.values()), ModelSettings()


def _of_name(settings: Settings, output_name: str | None) -> _Labelled:
    with connected(settings) as transport, progress("Reading the labels"):
        history = History(settings, transport)
        output, examples = history.output_named(output_name), []
        for id, outputs in history.standing_labels():
            if held := outputs.get(output):
                example = Example(
                    id, held.text, held.attributes, _as_class(held.label), held.source
                )
                example.vector, example.tenant = held.vector, held.tenant
                examples.append(example)
    return examples, history.spec.settings


def _as_class(answer: Answer | None) -> str | None:
    if isinstance(answer, tuple):
        raise StreamnbError("tags cannot be judged; give --output an output of classes")
    return answer


def _start_of(text: str) -> str:
    return shortened(" ".join(text.split()), _SHOWN_CHARACTERS)
