"""`streamnb label`: feedback on one message."""

import click

from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected, open_sender
from streamnb.cli.terminal import UTF8_TEXT, say
from streamnb.service.settings import Settings


@click.command()
@click.argument("message_id", metavar="ID", type=UTF8_TEXT)
@click.argument("label", required=False, type=UTF8_TEXT)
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
    settings: Settings, message_id: str, label: str | None, take_back: bool, source: str | None
) -> None:
    """Give a message its label, or take it back.

    A new label for the same ID replaces the old one. For a feedback topic with a schema, it also
    takes the field and registry settings of `streamnb run`.
    """
    if take_back == (label is not None):
        raise click.UsageError("Give either a LABEL or --take-back.")
    if label is not None and not label.strip():
        raise click.UsageError("LABEL is empty; to remove a label, give --take-back.")
    topic = settings.topics.feedback
    with connected(settings) as transport, open_sender(transport, settings, topic) as sender:
        sender.feedback(message_id, label, source)
        sender.flush()
    what = "a request to take back the label" if take_back else f"the label {label}"
    say(f"Sent {what} for {message_id} to {topic}.")
