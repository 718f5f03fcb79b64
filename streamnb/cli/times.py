"""Times as users write and read them. Inside, they are milliseconds since the epoch."""

import re
from datetime import UTC, datetime, timedelta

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
