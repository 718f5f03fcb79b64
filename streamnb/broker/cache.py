"""The per-user folder that holds Kafka's jars and, where the machine has none, a Java."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from streamnb.errors import StreamnbError, needs_extra


class BrokerUnavailableError(StreamnbError):
    """Kafka or Java cannot be had on this machine."""


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"


@contextmanager
def downloading(what: str, remedy: str) -> Iterator[Path]:
    """Hold the cache alone, give an empty scratch folder, and turn any failure into one line."""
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
    scratch = directory / "downloading"
    try:
        shutil.rmtree(scratch, ignore_errors=True)  # left by a process that was killed
        scratch.mkdir()
        yield scratch
    except StreamnbError:
        raise
    except ImportError as error:
        raise BrokerUnavailableError(needs_extra("the embedded Kafka", "broker")) from error
    except Exception as error:  # jgo and py-rattler raise errors with no common base
        raise BrokerUnavailableError(
            f"cannot download {what} ({_root_cause(error)}): {remedy}"
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        lock.release()


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return " ".join(str(error).split()) or type(error).__name__
