"""Gives a command the options that describe a file, and that file as a `Source`."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import click

from streamnb.cli.files.layout import DEFAULT, OPTIONS, STANDARD_INPUT, Layout
from streamnb.cli.files.reader import read_rows
from streamnb.cli.files.row import Row
from streamnb.cli.options import Command
from streamnb.cli.terminal import warn
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.records.paths import HEADER, KEY
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings


@dataclass(frozen=True)
class Source:
    path: str
    layout: Layout

    def labelled(self, label: str | None) -> "Source":
        """With this label in the place of every row's own. An empty one leaves labels unread."""
        return replace(self, layout=replace(self.layout, label=label))

    def checked_rows(
        self, *, need_labels: bool, as_written: bool = False
    ) -> tuple[Iterator[Row], int | None]:
        """The rows, and how many there are if that can be known.

        A file is read through once first, so a fault in it stops a command before it has done
        anything. A pipe can be read only once, and its faults come when their rows do. With
        `as_written`, --text-format is left for the service to apply.
        """
        rows = functools.partial(read_rows, self.path, self.layout, as_written=as_written)
        checked = rows(need_labels=need_labels, warn=warn)
        # On some systems, opening /dev/stdin again continues from where the last reader stopped.
        is_stored = Path(self.path).is_file() or Path(self.path).is_dir()
        if self.path in (STANDARD_INPUT, "/dev/stdin") or not is_stored:
            return checked, None
        return rows(), sum(1 for _ in checked)

    def check_vectors(self, spec: ModelSpec) -> None:
        if self.layout.vector_field and spec.encoder:
            raise StreamnbError(
                f"the model takes its vectors from the encoder {spec.encoder.name}; leave out"
                " --vector-field"
            )

    def is_at(self, path: Path) -> bool:
        with suppress(OSError):
            own = os.stat(sys.stdin.fileno() if self.path == STANDARD_INPUT else self.path)
            return os.path.samestat(own, path.stat())
        return False


def _separator(context: click.Context, _: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", "\\t") else value
    if value is not None and (len(value) != 1 or value in '"\r\n '):
        raise click.BadParameter("give one character, such as ';', or the word tab.")
    return value


_OPTIONS = (
    click.option("--encoding", default="utf-8", help="The file's encoding.  [default: utf-8]"),
    click.option(
        "--file-format",
        type=click.Choice(["json", "jsonl", "csv", "tsv", "fasttext", "mail", "text"]),
        help="With text, each line is one message.  [default: from the file]",
    ),
    click.option(
        "--separator",
        callback=_separator,
        help="A table's separator: one character, or tab.  [default: from the file]",
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether a table names its columns. Without names they are 1, 2 and so on.",
    ),
    click.option(
        "--quotes/--no-quotes",
        default=None,
        help="Whether a table's quotation marks enclose fields, or are plain text.",
    ),
    click.option(
        "--sheet",
        metavar="NAME",
        help="An Excel workbook's sheet.  [default: the first that has the named columns]",
    ),
)


def with_source(command: Command) -> Command:
    """Turn the command's `file` argument into a `Source`. Goes below `with_settings`."""

    @functools.wraps(command)
    def run(settings: Settings, file: str | None, **arguments: Any) -> None:
        given = asdict(settings.record_format) | {name: arguments.pop(name) for name in OPTIONS}
        if settings.id_field.startswith((KEY, HEADER)):
            # A file has no key or headers, so its id column holds what they would.
            given["id_field"] = DEFAULT.id_field
        source = None if file is None else Source(file, Layout(**given))
        command(settings=settings, file=source, **arguments)

    for option in reversed(_OPTIONS):
        option(run)
    return run
