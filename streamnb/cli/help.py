"""A command's `--help`, with its flags under one heading for each job."""

import click

from streamnb.service.settings import SETTINGS

COMMON = "Options"
# The settings that a newcomer needs. They are listed first, in this order, whatever their group.
FIRST_SETTINGS = (
    "name",
    "bootstrap_servers",
    "messages_topic",
    "feedback_topic",
    "id_field",
    "text_field",
    "label_field",
    "target_precision",
    "state_dir",
    "metrics_port",
)
# The heading of each group of settings. Those that most people need come first.
HEADINGS = {
    "name": COMMON,
    "state": COMMON,
    "http": "The page and the API",
    "teacher": "The teacher",
    "topics": "Topics",
    "fields": "Fields of records and files",
    "predictions": "Predictions",
    "labels": "Labels, and how long they are kept",
    "model": "The model",
    "meaning": "The model",
    "service": "The service",
    "wire": "Schemas and envelopes",
    "kafka": "Reaching Kafka",
}


def group_of(name: str) -> str:
    return str(SETTINGS[name].metadata["group"])


def show_help(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if not is_asked:
        return
    command, formatter = context.command, context.make_formatter()
    command.format_usage(context, formatter)
    command.format_help_text(context, formatter)
    sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in HEADINGS.values()}
    for parameter in command.get_params(context):
        if isinstance(parameter, click.Option) and (row := parameter.get_help_record(context)):
            is_common = parameter.name not in SETTINGS or parameter.name in FIRST_SETTINGS
            sections[COMMON if is_common else HEADINGS[group_of(parameter.name)]].append(row)
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)
    click.echo(formatter.getvalue(), nl=False)
    context.exit()
