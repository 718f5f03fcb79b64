"""`backup` and `restore`, and what answers from a saved model: `streamnb.load` and `predict`."""

import hashlib
import io
import json
import random
from pathlib import Path

import pytest

from streamnb import StreamnbError, load
from streamnb.admin import erasing
from streamnb.admin.backups import restoring
from streamnb.engine.log.seen import Erasure
from streamnb.engine.log.spec import Rename, Retraction

PROBES = ("refund w1", "parcel w2 hello", "reimburse", "never seen")
WORDS = ("refund", "parcel", "hello")
CLASSES = ("billing", "delivery", "chat")


def play(world, count, shift=0, source=None):
    """Messages, and then their feedback. One label in ten is wrong; `shift` changes the concept."""
    labels = {}
    for _ in range(count):
        id = f"m{len(world.sent)}"
        chance = random.Random(id)
        topic = chance.randrange(3)
        world.sent.append(id)
        world.message(id, f"{WORDS[topic]} w{chance.randrange(40)}")
        labels[id] = CLASSES[(topic + shift + (chance.random() < 0.1)) % 3]
    world.run()
    for id, label in labels.items():
        world.feedback(id, label, source=source)
    world.run()


def answers(world):
    for number, text in enumerate(PROBES):
        world.message(f"probe{number}", text)
    world.run()
    return world.predictions()[-len(PROBES) :]


def assert_same(probabilities, served):
    assert list(probabilities) == [pytest.approx(x["probabilities"], abs=1e-9) for x in served]


@pytest.fixture
def taught(new_world, on):
    def make(**settings):
        world = new_world(**settings)
        world.sent = []
        play(world, 60)
        assert on(world, "backup", "b.snb").out == "Backed up 60 lessons of streamnb to b.snb.\n"
        return world

    return make


@pytest.fixture
def restored(new_world, on):
    """A new cluster with b.snb restored on it, and then a worker."""

    def make(after, **settings):
        world = new_world(workers=0, **settings)
        world.now = after.now
        result = on(world, "restore", "b.snb")
        assert result.status == 0, result.err
        world.start()
        world.run(10)
        return world

    return make


def test_a_restored_name_answers_as_the_first_did_and_goes_on(taught, restored, on):
    first = taught(half_life=500)
    play(first, 40, shift=1, source="careless")
    first.relearn(retraction=Retraction("careless"))
    for shift in (0, 0, 0, 0, 2, 2):
        play(first, 80, shift)
    assert first.learner.metric("last_drift_timestamp_seconds")  # so counts may have faded
    on(first, "backup", "b.snb")
    second = restored(first)

    expected = answers(first)
    assert answers(second) == expected
    assert_same(map(load("b.snb").predict_proba_one, PROBES), expected)
    for world in (first, second):
        world.feedback("m0", "other")
        world.feedback("m1", None)
        world.relearn(undoes_retraction=True)
    assert second.labels() == first.labels() and second.labels()["m0"] == "other"
    assert_same((x["probabilities"] for x in answers(second)), answers(first))


def test_erasures_blocks_renames_and_thresholds_hold_on(taught, restored, on, exported):
    settings = {"target_precision": ("0.7", "chat=0.8")}
    first = taught(**settings)
    first.command(erasing.erase, Erasure(ids=("m3",)), lambda share: None)
    first.relearn(retraction=Retraction("bot", blocks=True))
    play(first, 200, source="ann")
    first.relearn(rename=Rename("chat", "talk"))
    on(first, "backup", "b.snb")
    second = restored(first, **settings)

    assert exported(second) == exported(first) and answers(second) == answers(first)
    second.feedback("m3", "billing", text="back again")
    second.feedback("blocked", "billing", text="a", source="bot")
    second.feedback("renamed", "chat", text="b")
    second.run()
    assert second.reasons() == ["erased"]
    assert second.labels() == first.labels() | {"renamed": "talk"}
    on(second, "backup", "again.snb")
    assert_same(map(load("again.snb").predict_proba_one, PROBES), answers(second))


def test_the_encoder_goes_with_the_model(taught, restored, streamnb, synonym_encoders):
    first = taught(encoder="hub/one")
    expected = answers(first)
    assert answers(restored(first)) == expected and expected[2]["label"] == "billing"
    assert_same(map(load("b.snb", encoder="folder/one").predict_proba_one, PROBES), expected)
    predicted = json.loads(streamnb("predict", PROBES[2], "--from", "b.snb", "--json").out)
    assert predicted["probabilities"] == expected[2]["probabilities"]
    with pytest.raises(StreamnbError, match="gives other vectors"):
        load("b.snb", encoder="hub/two")


def test_a_cut_or_changed_backup_is_refused_before_anything_is_written(taught, streamnb, cluster):
    taught()
    whole = Path("b.snb").read_bytes()
    places = [*range(0, len(whole), len(whole) // 10), 9, len(whole) - 1]
    changed = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for content in (*changed, *(whole[:at] for at in places), whole + b"\n"):
        Path("bad.snb").write_bytes(content)
        result = streamnb("restore", "bad.snb")
        assert result.status == 1 and ("checksum" in result.err or "not a backup" in result.err)
        with pytest.raises(StreamnbError, match=r"checksum|neither a backup"):
            load("bad.snb")
    assert cluster.connect().describe("streamnb.lessons") is None


def test_a_backup_from_a_newer_release_says_so(taught):
    taught()
    body = Path("b.snb").read_bytes()[:-32]
    for newer in (body[:8] + b"\2" + body[9:], body.replace(b'"format":3', b'"format":9', 1)):
        Path("newer.snb").write_bytes(newer + hashlib.sha256(newer).digest())
        with pytest.raises(StreamnbError, match="a newer release wrote"):
            load("newer.snb")


def test_only_an_empty_name_with_no_running_worker_is_filled(taught, new_world, on):
    first, second = taught(), new_world()
    assert "has already learnt" in on(first, "restore", "b.snb").err
    assert "stop it, restore" in on(second, "restore", "b.snb").err

    worker = second.learner
    worker.stop()
    assert on(second, "restore", "b.snb").out.startswith("Restored 60 lessons to streamnb")
    assert "has already learnt" in on(second, "restore", "b.snb").err
    worker.start()
    second.run(15)
    assert answers(second) == answers(first)


def test_a_restore_that_was_cut_short_leaves_no_model_and_can_be_run_again(
    taught, restored, new_world, on, monkeypatch
):
    first, second = taught(), new_world(workers=0)

    def first_record_only(records, *_):
        yield [next(records)]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(restoring, "in_parts", first_record_only)
        assert on(second, "restore", "b.snb").status == 130
    worker = second.start()
    with pytest.raises(StreamnbError, match="`restore` that has not finished"):
        second.run(10)
    worker.kill()
    assert "holds no model" in on(second, "backup", "b.snb").err

    assert on(second, "restore", "b.snb").status == 0
    worker.start()
    second.run(15)
    assert answers(second) == answers(first)


def test_a_backup_that_fails_leaves_the_last_one_in_place(taught, on):
    world, before = taught(), Path("b.snb").read_bytes()
    assert Path("b.snb").stat().st_mode & 0o077 == 0
    world.client.trim(world.topics.lessons, 0, world.records(world.topics.lessons)[1].offset)
    assert on(world, "backup", "b.snb").status == 1
    assert Path("b.snb").read_bytes() == before and not list(Path().glob("*.tmp"))


def test_a_checkpoint_loads_as_a_classifier_that_can_go_on_learning(taught):
    world = taught()
    expected, worker = answers(world), world.learner
    worker.stop()
    for path in (worker.path, str(worker.checkpoints()[-1])):
        model = load(path)
        assert_same(map(model.predict_proba_one, PROBES), expected)
        model.learn_one("never seen", "new")
        assert model.predict_one("never seen") == "new"


def test_predict_gives_the_services_records_for_a_file_or_a_pipe(taught, streamnb, monkeypatch):
    expected = answers(taught())
    rows = "".join(f"probe{number};<b>{text}</b>\n" for number, text in enumerate(PROBES))
    Path("f.csv").write_text("id;Body\n" + rows)
    flags = "--from", "b.snb", "--text-format", "html"
    result = streamnb("predict", "--file", "f.csv", "--text-field", "body", *flags)
    assert list(map(json.loads, result.out.splitlines())) == expected

    piped = io.BytesIO(f"<p>{PROBES[0]}</p>\n".encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))
    record = json.loads(streamnb("predict", "-", "--json", *flags).out)
    assert record["probabilities"] == expected[0]["probabilities"]
    assert streamnb("predict", "text", "--file", "f.csv").status == 2
    assert "--sheet does nothing" in streamnb("predict", "text", "--sheet", "a", *flags).err
