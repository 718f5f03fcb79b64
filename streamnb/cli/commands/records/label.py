"""`streamnb label`: feedback on one message."""

import click

from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected, open_sender
from streamnb.cli.terminal import UTF8_TEXT, say
from streamnb.engine.records.decoding import unknown_output
from streamnb.engine.records.values import as_tags
from streamnb.service.settings import Settings


@click.command()
@click.argument("message_id", metavar="ID", type=UTF8_TEXT)
@click.argument("label", required=False, type=UTF8_TEXT)
@click.option(
    "--output",
    type=UTF8_TEXT,
    metavar="NAME",
    help="Which output it is for. Write tags as a,b or as [] for none.  [default: the first]",
)
@click.option("--take-back", is_flag=True, help="Remove the message's label, and unlearn it.")
@click.option("--source", type=UTF8_TEXT, help="Who gave the label, for `streamnb retract`.")
@with_settings(
    "name",
    "kafka",
    "topics",
    hidden=("fields", "wire"),
    without=("predictions_topic", "dead_letters_topic"),
)
def command(
    settings: Settings,
    message_id: str,
    label: str | None,
    output: str | None,
    take_back: bool,
    source: str | None,
) -> None:
    """Give a message its label, or take it back.

    A new label for the same ID replaces the old one. For a feedback topic with a schema, it also
    takes the field and registry settings of `streamnb run`.
    """
    if take_back == (label is not None):
        raise click.UsageError("Give either a LABEL or --take-back.")
    if label is not None and not label.strip():
        raise click.UsageError("LABEL is empty; to remove a label, give --take-back.")
    form = settings.record_format
    name = next(iter(form.outputs)) if output is None else form.output_named(output)
    if name is None and form.others:
        raise click.UsageError(f"{unknown_output(output or '', form).detail}.")
    # The service knows its outputs, and reads a text as tags where it has to. A schema does not.
    name = output or "" if name is None else name
    answer = as_tags(label, name) if label and form.outputs.get(name) else label
    topic = settings.topics.feedback
    with connected(settings) as transport, open_sender(transport, settings, topic) as sender:
        sender.answers(message_id, {name: answer}, source)
        sender.flush()
    what = "a request to take back the label" if take_back else f"the label {label}"
    say(f"Sent {what} for {message_id} to {topic}.")
