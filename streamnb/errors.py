"""Errors, typed by what happens next."""


class StreamnbError(Exception):
    """Stop. The message is one line for the user, with the cause and the remedy."""


class TransientError(StreamnbError):
    """The outcome is in doubt and a retry may work: a worker restores, a command stops."""


class NoAnswerError(TransientError):
    """Kafka did not answer in time, so a broker may be down or frozen."""


class InputUnavailableError(TransientError):
    """Records cannot be decoded just now, through no fault of theirs. A worker waits."""


def needs_extra(what: str, extra: str) -> str:
    """The message for a library that is not installed."""
    return f"{what} needs the {extra} extra; in streamnb's folder, run pip install '.[{extra}]'"
