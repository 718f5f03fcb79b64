"""Looks into everything that a world has stored."""

from contextlib import closing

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
        found |= {
            f"{process.path.name}/{n}" for n, body in process.files().items() if wanted in body
        }
    return found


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
