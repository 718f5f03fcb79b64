"""Writes a sample of all that a release stores: python -m tests.service.formats.sample FOLDER

Add a folder whenever a format's version rises. Never write an existing one again: it stands for
what users have stored. One whose name starts with `outputs` gets the settings `WITH_OUTPUTS`.
"""

import base64
import io
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing, redirect_stdout
from pathlib import Path
from unittest import mock

from streamnb.admin import training
from streamnb.cli.main import cli
from streamnb.engine.log.seen import Erasure
from streamnb.engine.log.spec import EncoderSpec, Rename, Retraction
from streamnb.engine.records.examples import Example
from streamnb.model.encoder import Encoder
from streamnb.service.io.positions import start_record
from streamnb.service.io.topics import prepare_snapshots
from tests.support.simulation.world import World
from tests.support.synonyms import SynonymEncoder

CLUSTER_ID = "sample"
ROLES = ("messages", "feedback", "lessons", "seen", "positions", "snapshots")
PROBES = ("please refund the lamp", "包裹还没到", "नमस्ते 👋", "never seen")
WITH_OUTPUTS = {
    "label_field": ("label", "urgency"),
    "tags_field": ("tags",),
    "tenant_field": "shop",
    "copy_field": ("mail",),
    "decisions_topic": "decided",
    "warm_up": 4,
}


def new_world(root, **settings):
    world = World(root, half_life=1000, **settings)
    world.client.state.cluster_id = CLUSTER_ID
    return world


def probe(world):
    """The answers to `PROBES`, as they are served."""
    before = len(world.predictions())
    for number, text in enumerate(PROBES):
        world.message(f"probe-{number}", text)
    world.run()
    return world.predictions()[before:]


def command(world, *arguments):
    """What a command prints, on the world's cluster."""
    with (
        mock.patch("streamnb.transport.clients.connect", lambda _: world.cluster.connect()),
        redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as printed,
    ):
        world.command(lambda *_: cli.main(list(map(str, arguments)), standalone_mode=False))
    return printed.buffer.getvalue().decode()


def load(world, folder):
    """Put the sample's records into empty topics, each at its own offset."""
    stored = json.loads((folder / "topics.json").read_text())
    world.now = stored["now"]
    if "snapshots" in stored["records"]:
        prepare_snapshots(world.settings, world.client)
    for role, records in stored["records"].items():
        topic = getattr(world.topics, role)
        for offset, timestamp, key, value in records:
            _pad(world, topic, offset)
            key, value = (None if part is None else base64.b64decode(part) for part in (key, value))
            world.send(topic, value, key=key, at=timestamp / 1000)
        _pad(world, topic, stored["ends"][role])


def _pad(world, topic, end):
    """Records that a worker passes over, in the places of transactions' markers."""
    while world.client.offset_ranges(topic)[0].end < end:
        world.send(topic, b"-", key=b"marker")


def _live_a_little(world):
    """Leaves an entry of every kind in the internal topics."""
    workers = [world.start()]
    world.run()
    row = Example("trained", "I want a refund", {"tags": ["pro", "7"]}, "billing", author="u1")
    rows = [training.TrainingRow(1, row, time=1_700_000_000_000)]
    world.command(training.train, world.command(training.target_of), rows, lambda share: None)
    world.message("carried", "我的包裹还没有到", "delivery")
    world.message("erased", "my name is Quixotl", "billing")
    world.run()
    world.relearn(encoder=EncoderSpec("hub/synonyms", "synonyms"))
    world.relearn(erasure=Erasure(ids=("erased",)))
    world.relearn(rename=Rename("delivery", "shipping"))
    world.feedback("early", "greeting")
    world.feedback("waiting", "billing")
    world.run()
    for id, text in (("early", "नमस्ते 👋"), ("corrected", "refund my lamp"), ("served", "late box")):
        world.message(id, text)
    world.feedback("corrected", "shipping")
    world.feedback("corrected", "billing", source="day-shift")
    world.feedback("taken-back", "billing", text="wrong invoice")
    world.feedback("taken-back", None)
    world.feedback("retracted", "spam", text="please refund the lamp", source="night-shift")
    world.run()
    world.relearn(retraction=Retraction(source="night-shift", blocks=True))
    world.run()
    # These come after the last snapshot, so its follower needs their effects.
    world.feedback("last", "billing", text="charged twice")
    world.feedback("last", "shipping", text="where is my parcel")
    world.feedback("last", "shipping")
    key, value, _ = start_record("another", {0: 3})
    world.send(world.topics.positions, value, key=key)
    world.run()
    return workers[0]


def _encoded(data):
    return None if data is None else base64.b64encode(data).decode()


def _live_with_outputs(world):
    """Leaves tags, a second output, tenants, keys, copied fields and decisions of each kind."""
    worker = world.start()
    world.run()

    def ticket(id, text, key=None, **fields):
        value = {"id": id, "text": text, "shop": "acme", "mail": f"{id}@example.com"} | fields
        world.send(world.topics.messages, value, key=(key or id).encode())
        world.run(1)

    for n in range(6):
        ticket(f"b{n}", "refund my invoice", label="billing", urgency="low", tags=["fee", "card"])
        ticket(f"s{n}", "parcel is late", label="shipping", urgency="high", tags=[], shop="zeta")
    ticket("certain", "refund my invoice", key="customer-7")
    ticket("taught", "zebra xylophone")
    world.feedback("taught", "shipping", source="llm:one")
    world.send(world.topics.feedback, {"id": "b0", "outputs": {"tags": ["fee"]}})
    world.run()
    return worker


def write(folder, with_outputs):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as root:
        if with_outputs:
            worker = _live_with_outputs(world := new_world(Path(root), **WITH_OUTPUTS))
        else:
            world = new_world(Path(root), trusted_source=("day-shift",), target_precision=("0.9",))
            worker = _live_a_little(world)
        worker.stop()
        (folder / "state").mkdir()
        for path in (worker.checkpoints()[-1], *worker.path.glob("*.db*")):
            shutil.copy(path, folder / "state")
        for path in (folder / "state").glob("*.db"):
            with closing(sqlite3.connect(path)) as database:
                database.execute("PRAGMA wal_checkpoint")
        if with_outputs:  # the tenants' tables take megabytes, and are nearly empty
            shutil.make_archive(folder / "state", "zip", folder / "state")
            shutil.rmtree(folder / "state")
        topics = {role: getattr(world.topics, role) for role in ROLES}
        topics = {role: topic for role, topic in topics.items() if world.client.describe(topic)}
        stored = {
            "now": world.now,
            "ends": {
                role: world.client.offset_ranges(topic)[0].end for role, topic in topics.items()
            },
            "records": {
                role: [
                    (each.offset, each.timestamp, _encoded(each.key), _encoded(each.value))
                    for each in world.records(topic)
                ]
                for role, topic in topics.items()
            },
        }
        (folder / "topics.json").write_text(json.dumps(stored) + "\n")
        (folder / "export.jsonl").write_text(command(world, "export"), encoding="utf-8")
        command(world, "backup", folder / "backup.snb")
        worker.start()
        world.run(12)
        answers = json.dumps(probe(world), ensure_ascii=False, indent=1)
        (folder / "answers.json").write_text(answers + "\n", encoding="utf-8")
        world.close()


if __name__ == "__main__":
    with mock.patch.object(Encoder, "open", lambda name, _: SynonymEncoder(name)):
        write(folder := Path(sys.argv[1]), folder.name.startswith("outputs"))
