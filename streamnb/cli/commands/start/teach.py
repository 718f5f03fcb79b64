"""`streamnb teach`."""

import dataclasses
import threading
from importlib.util import find_spec

import click
from click.core import ParameterSource

from streamnb.cli.options import with_settings
from streamnb.cli.running import run_until_stopped
from streamnb.errors import StreamnbError, needs_extra
from streamnb.service.settings import Settings

_SHOWN = ("classes", "describe", "metrics_host", "metrics_port", "log_level")
_AS_WORKERS = ("messages_topic", "feedback_topic", "fields", "wire", "feedback_window")


@click.command()
@with_settings("name", "teacher", "kafka", *_SHOWN, hidden=(*_AS_WORKERS, "quality_window"))
def command(settings: Settings) -> None:
    """Ask an LLM about uncertain messages, and send its answers as labels.

    Run one beside the workers, with their settings for topics, fields and schemas. It sends the
    text and attributes of those messages to --llm-url, and keeps nothing on disk.
    """
    if not (settings.llm_url and settings.llm_model):
        raise click.UsageError("Give --llm-url and --llm-model.")
    if find_spec("openai") is None:
        raise StreamnbError(needs_extra("`teach`", "llm"))
    # The default port, and one in the file that all commands share, is a worker's.
    source = click.get_current_context().get_parameter_source("metrics_port")
    if source in (ParameterSource.DEFAULT, ParameterSource.DEFAULT_MAP) and settings.metrics_port:
        settings = dataclasses.replace(settings, metrics_port=(settings.metrics_port + 1) % 65_536)
    run_until_stopped(_teach, settings)


def _teach(settings: Settings, stop: threading.Event) -> None:
    from streamnb.teacher.server import teach

    teach(settings, stop)
