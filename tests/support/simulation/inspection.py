"""Looks into everything that a world has stored."""

import re
from contextlib import closing, suppress

import zstandard

from streamnb.engine.state.ledger import Ledger
from streamnb.engine.state.model_state import ModelState
from streamnb.service.state.checkpoint_files import latest_checkpoint


def places_with(world, text):
    """The roles of the internal topics, and the files of the workers, that hold the text."""
    wanted, found = text.encode(), set()
    for role in ("lessons", "seen", "positions", "snapshots"):
        topic = getattr(world.topics, role)
        records = world.records(topic) if world.client.describe(topic) else []
        if wanted in b"".join(opened(record.value) for record in records):
            found.add(role)
    for process in world.processes:
        files = process.files().items()
        found |= {f"{process.path.name}/{n}" for n, body in files if wanted in with_blocks(body)}
    return found


def with_blocks(content):
    """A file's bytes, and what each compressed block in it holds, be it in use or left over.

    It fails at a block that may be spread over two of SQLite's pages, which it could not open.
    """
    parts = [content]
    for found in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
        with suppress(zstandard.ZstdError):
            block = content[found.start() : found.start() + 4_096]
            size = int.from_bytes(block[zstandard.frame_header_size(block) :][:3], "little") >> 3
            assert size < 4_000, "send shorter texts, or fewer at once"
            parts.append(zstandard.ZstdDecompressor().decompressobj().decompress(block))
    return b"".join(parts)


def opened(value):
    value = value[4:] if value.startswith(b"SNB") else value
    return zstandard.decompress(value) if value.startswith(zstandard.FRAME_HEADER) else value


def saved_model(process):
    return {name: array.tobytes() for name, array in latest_checkpoint(process.path).arrays.items()}


def model_after(spec, lessons):
    """The arrays of a model that learnt just these lessons."""
    with closing(Ledger(None)) as ledger:
        state = ModelState(spec, ledger, 10)
        state.follow(lessons)
        return {name: array.tobytes() for name, array in state.snapshot()[1].items()}


def lessons_of(world):
    return list(world.history().lessons())
