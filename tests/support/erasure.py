"""What must hold of real workers after an erasure."""

import json
from collections import Counter
from contextlib import closing, suppress

from streamnb.admin.history import History
from streamnb.service.settings import Settings
from streamnb.service.state.checkpoint_files import read_checkpoints
from streamnb.transport.clients import connect
from tests.support.judge import settle
from tests.support.simulation.inspection import model_after, opened, with_blocks
from tests.support.waiting import until


def places_with(service, text):
    """The roles of the internal topics, and the files of the workers, that hold the text."""
    contents = {
        role: b"".join(opened(each.value()) for each in service.cluster.read(service.topic(role)))
        for role in ("lessons", "seen", "positions", "snapshots")
    }
    for worker in service.workers:
        for file in worker.directory.iterdir():
            with suppress(FileNotFoundError):  # a newer checkpoint has replaced it
                contents[f"{worker.directory.name}/{file.name}"] = with_blocks(file.read_bytes())
    return {place for place, content in contents.items() if text.encode() in content.lower()}


def settings_of(service):
    return Settings(name=service.name, bootstrap_servers=service.cluster.address)


def require_only_these_are_gone(service, traffic, erased_ids):
    """No prediction or other label is lost or doubled, and each model is a replay of the rest."""
    traffic.finish()
    settle(service)
    served = service.cluster.read(service.topic("predictions"))
    ids = Counter(json.loads(record.value())["id"] for record in served)
    assert ids == Counter(id for id, _, _ in traffic.account.predictions.elements())

    settings = settings_of(service)
    with closing(connect(settings.connection)) as transport:
        history = History(settings, transport)
        lessons = list(history.lessons())
    given = Counter(each for each in traffic.account.labels.elements() if each[0] not in erased_ids)
    assert Counter((each.id, each.label, each.origin) for each in lessons) == given

    replayed = model_after(history.spec, lessons)
    for worker in service.running:
        arrays = _arrays_at(worker, history.sequence)
        assert {name: arrays[name].tobytes() for name in replayed} == replayed


def _arrays_at(worker, sequence):
    def checkpoint():
        latest = next(read_checkpoints(worker.directory), None)
        return latest and latest.header.state.sequence == sequence and latest.arrays

    return until(checkpoint, f"{worker.directory.name} to save entry {sequence}")
