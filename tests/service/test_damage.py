"""State that a worker cannot trust is rebuilt from Kafka, or else stops it."""

import hashlib
import sqlite3
from contextlib import closing

import pytest
import zstandard

from streamnb.engine.log import batches
from streamnb.errors import StreamnbError
from streamnb.storage.block_store import BlockStore


@pytest.mark.parametrize("index", ["ledger.db", "seen.db"])
def test_one_changed_letter_in_an_index(world, index):
    worker = world.learner
    world.message("m", "refund please", label="billing" if index == "ledger.db" else None)
    world.run()
    worker.stop()
    worker.start()
    world.run(5)
    worker.release()  # which leaves nothing in SQLite's log
    with closing(sqlite3.connect(worker.path / index)) as database, database:
        [(block,)] = database.execute("SELECT body FROM blocks")
        entries = zstandard.decompress(block[:-4])
        assert b"refund please" in entries
        changed = zstandard.compress(entries.replace(b"refund please", b"refuse please"))
        database.execute("UPDATE blocks SET body = ?", (changed + block[-4:],))

    worker.start()
    world.feedback("m", "refunds")
    world.run(15)

    assert world.log()[-1].text == "refund please"
    assert worker.examples == {"refunds": 1}


def test_damage_that_comes_back_stops_the_worker(world, monkeypatch):
    def fail(*arguments):
        error = sqlite3.OperationalError("no such function: json_each")
        error.sqlite_errorcode = sqlite3.SQLITE_ERROR
        raise error

    monkeypatch.setattr(BlockStore, "look_up", fail)
    world.message("m", label="billing")

    with pytest.raises(StreamnbError, match=r"fail each time .*json_each.*--state-dir"):
        world.run(30)


@pytest.mark.parametrize("newer", [b'"model":"newmodel"', b'"other":"adaptive"'])
def test_a_checkpoint_with_a_later_releases_settings(world, newer):
    worker = world.learner
    world.message("m", label="billing")
    world.run()
    worker.stop()
    newest = worker.checkpoints()[-1]
    body = newest.read_bytes()[:-32].replace(b'"model":"adaptive"', newer)
    newest.write_bytes(body + hashlib.sha256(body).digest())

    worker.start()

    with pytest.raises(StreamnbError, match=r"a newer release wrote .*upgrade"):
        world.run()


def test_a_retraction_with_a_later_releases_condition_retracts_nothing(world):
    world.message("m", label="billing")
    request = {"type": "request", "id": "r", "retraction": {"label": "delivery"}}
    world.run()
    [(key, value, _)] = batches.pack_seen(batches.TO_LEARNER, [request], 1_000)
    world.send(world.topics.seen, value, key=key)

    with pytest.raises(StreamnbError, match="upgrade streamnb"):
        world.run()

    assert world.labels() == {"m": "billing"}
