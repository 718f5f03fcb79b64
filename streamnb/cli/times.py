"""Times as users write and read them. Inside, they are milliseconds since the epoch."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import click

from streamnb.durations import milliseconds, parse_duration

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_time(text: str) -> int:
    """From ISO 8601 (UTC unless it has an offset), or Unix seconds or milliseconds."""
    if re.fullmatch(r"\d{9,13}(\.\d+)?", text):
        number = float(text)
        return round(number * 1000 if number < 1e11 else number)
    moment = datetime.fromisoformat(text.strip())
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def format_time(milliseconds: int) -> str:
    moment = _EPOCH + timedelta(milliseconds=milliseconds)
    text = moment.isoformat(timespec="milliseconds" if milliseconds % 1000 else "seconds")
    return text.replace("+00:00", "Z")


def moment(context: click.Context, _: click.Parameter, text: str | None) -> int | None:
    """For an option that takes a time, or how long ago."""
    if text is None:
        return None
    with suppress(ValueError, OverflowError):
        return max(round(time.time() * 1000) - milliseconds(parse_duration(text)), 0)
    with suppress(ValueError):
        return max(parse_time(text), 0)
    raise click.BadParameter("write a time like 2026-03-01T09:30Z, or how long ago, like 2h.")
