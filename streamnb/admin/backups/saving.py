"""`backup`: copies the lessons log into a file. No worker need be running."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from streamnb.admin.backups.contents import Contents, read_contents
from streamnb.admin.backups.file import Backup, Header, write_backup
from streamnb.admin.history import History
from streamnb.admin.requests import OnProgress
from streamnb.engine.log import batches
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from streamnb.wire import Record


def back_up(settings: Settings, history: History, path: Path, on_progress: OnProgress) -> Contents:
    with _replacing(path) as draft:
        if not history.has_spec:
            raise StreamnbError(
                f"{settings.topics.lessons} holds no model: no worker has run yet, a `restore` has"
                " not finished, or its start was deleted; `export` prints any labels that it has"
            )

        def records() -> Iterator[Record]:
            for record in history.records():
                on_progress(batches.log_key(record).last_sequence / max(history.sequence, 1))
                yield record

        header = Header(name=settings.name, time=round(time.time() * 1000), spec=history.spec)
        write_backup(draft, header, records())
        # It is read back as `restore` would, so a bad backup never replaces a good one.
        contents = read_contents(Backup(draft, path))
        if contents.sequence != history.sequence:
            raise StreamnbError(f"{settings.topics.lessons} was not read to its end; try again")
    return contents


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, which takes the path's place once it is whole."""
    try:
        if path.exists() and not path.is_file():
            raise StreamnbError(f"{path} is not a regular file; give the name of one")
        target = path.resolve()
        handle, name = tempfile.mkstemp(".tmp", ".streamnb-backup-", target.parent)
        try:
            with open(handle, "w+b") as draft:
                yield draft
                draft.flush()
                os.fsync(handle)
            os.replace(name, target)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise StreamnbError(f"cannot write {path} ({error.strerror}); choose another") from None
    with suppress(OSError):  # some file systems cannot sync a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
