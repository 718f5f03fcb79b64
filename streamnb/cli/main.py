"""The `streamnb` command: finds a subcommand, and turns its errors into one line."""

import importlib
import sys
from typing import NoReturn

import click

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.errors import StreamnbError

# Each job is a folder of cli/commands, with one module for each of its commands.
_JOBS = {
    "start": ("demo", "check", "run", "serve", "teach", "broker"),
    "records": ("send", "label", "repredict", "tail", "train", "export"),
    "model": ("evaluate", "predict", "inspect", "diagnose", "suspects"),
    "history": ("retract", "rebuild", "classes", "erase", "backup", "restore"),
}
_HEADINGS = {
    "start": "Start",
    "records": "Send and read records",
    "model": "Look at the model",
    "history": "Change or keep what was learnt",
}
COMMANDS = {
    name: f"streamnb.cli.commands.{job}.{name}" for job, names in _JOBS.items() for name in names
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(COMMANDS[cmd_name]).command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, names in _JOBS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(_HEADINGS[job]):
                formatter.write_dl(
                    [(f"{each.name:{width}}", each.get_short_help_str(100)) for each in commands]
                )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="streamnb")
def cli() -> None:
    """Classify Kafka messages with naive Bayes, and learn from feedback."""


def main() -> None:
    try:
        sys.exit(cli.main(prog_name="streamnb", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "streamnb"
        _fail(f"{error.format_message()} See `{command} --help`.", error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (StreamnbError, UnusableError) as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, status: int) -> NoReturn:
    # An error may quote users' text, which must not steer the terminal or break the line.
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
    click.echo(f"Error: {line}", err=True)
    sys.exit(status)
