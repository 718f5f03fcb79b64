"""Writing to a terminal or a pipe. Users' text is shown, never interpreted."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from streamnb.errors import StreamnbError

# Control characters, line separators, and the marks that reorder a line. Joiners and other
# invisible characters are left alone: Persian, Indic scripts and emoji need them.
_STEERING = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPE_WIDTH = 400  # wide enough that a table in a file is not folded


class _Utf8Text(click.types.StringParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            # Under an ASCII locale, UTF-8 arguments arrive as escaped bytes.
            return value.encode(errors="surrogateescape").decode()
        except UnicodeError:
            self.fail("it is not UTF-8; set the terminal to that encoding.", param, ctx)


UTF8_TEXT = _Utf8Text()


def plain(text: str) -> str:
    return _STEERING.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def say(line: str = "") -> None:
    _write(plain(line), err=False)


def warn(line: str) -> None:
    _write(f"Note: {plain(line)}", err=True)


def say_json(document: bytes) -> None:
    """One line of UTF-8 JSON, whatever the locale, with every control character escaped."""
    text = document.decode(errors="replace").strip()
    with _writing():
        click.echo(_STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def _write(text: str, *, err: bool) -> None:
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"  # a progress bar's stand-in for the stream has none
    with _writing():
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly on this
    except OSError as error:
        # Or Python would try the buffered output again on exit, and report that too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise StreamnbError(
            f"cannot write the output ({error.strerror}); it is incomplete"
        ) from None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else noun + 's'}"


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A heading that starts with > marks a column of figures, which is aligned right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for heading in headings:
        figures = heading.startswith(">")
        grid.add_column(
            heading.removeprefix(">"),
            justify="right" if figures else "left",
            no_wrap=figures,
            overflow="fold",
        )
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(grid)
    _write("\n".join(line.rstrip() for line in captured.get().splitlines()), err=False)


@contextmanager
def progress(task: str) -> Iterator[Callable[..., None]]:
    """Yields `show(done, total=1)`. The bar is on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total=1: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    with Progress(
        task,
        BarColumn(),
        TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        handle = bar.add_task(task, total=None)
        yield lambda done, total=1: bar.update(handle, completed=done, total=total)
