"""Durations as users write them: 30s, 10m, 7d."""

import re
from datetime import timedelta

_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)", text.strip().lower())
    if match is None or not (span := round(float(match[1]) * _MILLISECONDS[match[2]])):
        raise ValueError(f"{text!r} is not a duration; write one above zero, like 30s, 10m or 7d")
    if span > 36_500 * _MILLISECONDS["d"]:
        raise ValueError(f"{text!r} is over 100 years; write a shorter duration")
    return timedelta(milliseconds=span)


def format_duration(duration: timedelta) -> str:
    span = milliseconds(duration)
    return next(f"{span // size}{unit}" for unit, size in _MILLISECONDS.items() if span % size == 0)


def milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)
