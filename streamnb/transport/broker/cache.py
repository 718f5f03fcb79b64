"""The per-user folder that holds Kafka's jars and, where the machine has none, a Java."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from streamnb.errors import StreamnbError


class BrokerUnavailableError(StreamnbError):
    """Kafka or Java cannot be had on this machine."""


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"


@contextmanager
def downloading(what: str, remedy: str) -> Iterator[None]:
    """Hold the cache alone, and turn any failure to fill it into one line."""
    directory = cache_directory()
    lock = FileLock(directory / "download.lock")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            print(f"Waiting for another process that is downloading {what}", file=sys.stderr)
            lock.acquire()
    except OSError as error:
        raise BrokerUnavailableError(
            f"cannot keep {what} in {directory} ({error.strerror}): "
            "set XDG_CACHE_HOME to a folder that you can write to"
        ) from error
    try:
        yield
    except StreamnbError:
        raise
    except ImportError as error:
        raise BrokerUnavailableError(
            "the embedded Kafka needs streamnb's broker extra: "
            "in a clone of streamnb, run pip install '.[broker]'"
        ) from error
    except Exception as error:  # jgo and py-rattler raise errors with no common base
        raise BrokerUnavailableError(
            f"cannot download {what} ({_root_cause(error)}): {remedy}"
        ) from error
    finally:
        lock.release()


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return " ".join(str(error).split()) or type(error).__name__
