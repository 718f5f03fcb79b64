"""`streamnb send`: a file's rows, as messages."""

import click

from streamnb.cli.files.source import Source, with_source
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected, open_sender, paced, send_rows
from streamnb.cli.terminal import count, say, warn
from streamnb.engine.records.paths import HEADER, KEY
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings


@click.command()
@click.argument("file")
@click.option(
    "--feedback-delay",
    type=click.IntRange(0),
    metavar="N",
    help="Send each label as feedback, N messages after its own.",
)
@click.option("--no-labels", is_flag=True, help="Leave the labels out, so that nothing is learnt.")
@click.option(
    "--rate",
    type=click.FloatRange(0.001),
    metavar="N",
    help="Messages a second.  [default: as fast as possible]",
)
@with_settings("name", "kafka", "topics", "fields", "wire")
@with_source
def command(
    settings: Settings,
    file: Source,
    feedback_delay: int | None,
    no_labels: bool,
    rate: float | None,
) -> None:
    """Publish a file's rows as messages.

    FILE is any that `streamnb evaluate` reads, or - for standard input. A row's label travels in
    its message, which is predicted first and learnt after.
    """
    if no_labels and feedback_delay is not None:
        raise click.UsageError("--no-labels leaves nothing for --feedback-delay to send.")
    if settings.envelope != "none":
        raise StreamnbError(
            f"only Debezium should write messages to {settings.topics.messages}; insert a row into"
            " its table, or teach the model with `streamnb train`"
        )
    if settings.message_format == "text" and not no_labels:
        if settings.id_field.startswith((KEY, HEADER)):
            feedback_delay = feedback_delay or 0
        elif feedback_delay is None:
            warn(f"plain-text messages carry no label; --id-field {KEY} sends it as feedback")
            no_labels = True
        else:
            raise StreamnbError(
                "feedback cannot find a plain-text message with no id; give this command and the"
                f" service --id-field {KEY}"
            )
    file = file.labelled("" if no_labels else None)
    rows, total = file.checked_rows(need_labels=False, as_written=True)
    messages, feedback = settings.topics.messages, settings.topics.feedback
    topics = [messages] if feedback_delay is None else [messages, feedback]
    with connected(settings) as transport, open_sender(transport, settings, *topics) as sender:
        sent = send_rows(sender, paced(rows, rate), total, feedback_delay)
    labels = (
        f", {sender.labels:,} of them with a label"
        if feedback_delay is None
        else f", and {count(sender.labels, 'label')} to {feedback}"
    )
    say(f"Sent {count(sent, 'message')} to {messages}{labels}.")
    if not sender.labels and feedback_delay:
        warn("no row has a label; name the field that holds them with --label-field")
