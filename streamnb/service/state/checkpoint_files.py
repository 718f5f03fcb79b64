"""Checkpoints on disk: atomic, checksummed and versioned, with no pickle.

A file is the magic, the format version and the header's length (both 32-bit little-endian), the
header (JSON), each array's bytes, and a SHA-256 of all that. The magic, the version's place and
the checksum never change, so a damaged file cannot pass for one from a newer release.
"""

import hashlib
import logging
import math
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from streamnb.engine.log.spec import FORMAT
from streamnb.engine.state.ledger import Ledger
from streamnb.engine.state.model_state import Arrays, ModelState, SavedState
from streamnb.errors import StreamnbError
from streamnb.migrations.checkpoints import migrate_state

KEPT = 3
MAGIC = b"streamnb"
_PREAMBLE = struct.Struct("<8sII")
_DIGEST_BYTES = 32
# Half a model, saved during a long replay. It has a name of its own, so that it pushes out no whole
# checkpoint and no command reads it.
_REPLAY_FILE = "replay.snb"

# Each array's type and shape, in the file's order.
_Layout = dict[str, tuple[str, tuple[int, ...]]]

log = logging.getLogger(__name__)


class Header(msgspec.Struct, kw_only=True):
    cluster_id: str
    name: str
    time: float
    lessons_offset: int  # of a record at or before the last lesson applied
    state: SavedState
    # An older release wrote it. It can answer, but a replay of the log would give other counts.
    is_migrated: bool = False
    arrays: _Layout = {}


class Checkpoint(NamedTuple):
    header: Header
    arrays: Arrays

    def restore(self, ledger: Ledger | None = None, quality_window: int = 1) -> ModelState:
        return ModelState.restore(self.header.state, self.arrays, ledger, quality_window)


def write_checkpoint(directory: Path, checkpoint: Checkpoint, *, is_whole: bool = True) -> Path:
    earlier = _newest_first(directory)
    number = int(earlier[0].stem.partition("-")[2]) + 1 if earlier else 1
    path = directory / (f"checkpoint-{number:012}.snb" if is_whole else _REPLAY_FILE)
    draft = directory / "checkpoint.tmp"
    try:
        with draft.open("wb") as file:
            file.writelines(checkpoint_bytes(checkpoint))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    for old in [*earlier[KEPT - 1 :], directory / _REPLAY_FILE] if is_whole else []:
        old.unlink(missing_ok=True)
    return path


def checkpoint_bytes(checkpoint: Checkpoint) -> Iterator[bytes | memoryview]:
    arrays = {name: np.ascontiguousarray(array) for name, array in checkpoint.arrays.items()}
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = msgspec.json.encode(msgspec.structs.replace(checkpoint.header, arrays=layout))
    preamble = _PREAMBLE.pack(MAGIC, FORMAT, len(header))
    digest = hashlib.sha256()
    parts: list[bytes | memoryview] = [preamble, header]
    for part in parts + [array.data for array in arrays.values()]:
        digest.update(part)
        yield part
    yield digest.digest()


def read_checkpoints(directory: Path) -> Iterator[Checkpoint]:
    """Those that are not damaged, newest first."""
    return filter(None, map(_read, _newest_first(directory)))


def read_replay_checkpoint(directory: Path) -> Checkpoint | None:
    return _read(directory / _REPLAY_FILE)


def delete_checkpoints(directory: Path) -> None:
    for path in (*_newest_first(directory), directory / _REPLAY_FILE, directory / "checkpoint.tmp"):
        path.unlink(missing_ok=True)


def parse_checkpoint(where: object, content: bytes) -> Checkpoint | None:
    """None, with a warning, if it is damaged."""
    body, digest = memoryview(content)[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
    if len(body) >= _PREAMBLE.size and hashlib.sha256(body).digest() == digest:
        return _parse(where, body)
    log.warning("%s is damaged (its checksum fails), and is skipped", where)
    return None


def latest_checkpoint(directory: Path) -> Checkpoint:
    for checkpoint in read_checkpoints(directory):
        return checkpoint
    raise StreamnbError(
        f"there is no checkpoint in {directory}; start `streamnb run` and wait until it is ready, "
        "or give its state directory: .streamnb/NAME, unless --state-dir names another"
    )


def _newest_first(directory: Path) -> list[Path]:
    return sorted(directory.glob(f"checkpoint-{'[0-9]' * 12}.snb"), reverse=True)


def _read(path: Path) -> Checkpoint | None:
    try:
        return parse_checkpoint(path, path.read_bytes())
    except FileNotFoundError:  # a running worker may have just replaced it
        return None
    except OSError as error:
        raise StreamnbError(f"cannot read {path}: {error.strerror}; check its owner") from error


def _parse(path: object, body: memoryview) -> Checkpoint:
    _, version, length = _PREAMBLE.unpack_from(body)
    if version > FORMAT:
        raise StreamnbError(
            f"{path} has checkpoint format {version}, and this release reads up to "
            f"{FORMAT}; upgrade streamnb, or use an empty --state-dir"
        )
    at = _PREAMBLE.size + length
    try:
        fields = msgspec.json.decode(body[_PREAMBLE.size : at])
        arrays = _arrays(fields["arrays"], body[at:])
        if version < FORMAT:
            state, arrays = migrate_state(fields["state"], arrays)
            return Checkpoint(Header(**fields | {"state": state, "is_migrated": True}), arrays)
        return Checkpoint(msgspec.json.decode(body[_PREAMBLE.size : at], type=Header), arrays)
    except msgspec.DecodeError as error:
        raise StreamnbError(f"a newer release wrote {path} ({error}); upgrade streamnb") from error


def _arrays(layout: _Layout, body: memoryview) -> Arrays:
    arrays, at = {}, 0
    for name, (dtype, shape) in layout.items():
        arrays[name] = np.frombuffer(body, dtype, math.prod(shape), at).reshape(shape)
        at += arrays[name].nbytes
    return arrays
