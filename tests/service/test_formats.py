"""What any release stored opens whole in this one, with no command."""

import gc
import json
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

import streamnb
from streamnb.engine.log.spec import FORMAT, id_hash
from streamnb.service.state.replica import Replica
from tests.service.formats.sample import PROBES, WITH_OUTPUTS, command, load, new_world, probe
from tests.support.simulation.disk import reporting_disk_steps
from tests.support.simulation.storm import Killed
from tests.support.synonyms import synonym_encoders

pytestmark = pytest.mark.usefixtures(synonym_encoders.__name__)

SAMPLES = sorted(Path(__file__).parent.glob("formats/v*"))
OLDER = SAMPLES[: FORMAT - 1]
EXAMPLES = {"billing": 2, "shipping": 2, "greeting": 1}


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request):
    return request.param


def answers(sample):
    return json.loads((sample / "answers.json").read_text(encoding="utf-8"))


def exported(sample):
    return (sample / "export.jsonl").read_text(encoding="utf-8")


def opened(sample, root, *, keeps_state=False):
    if keeps_state:
        shutil.copytree(sample / "state", root / "worker-0")
    world = new_world(root)
    load(world, sample)
    return closing(world)


def require_all_to_carry_over(world, worker, sample):
    assert command(world, "export") == exported(sample)
    assert world.history().spec.format == FORMAT and world.history().spec.settings.half_life
    assert world.predictions() == [] and worker.outcomes == {}  # nothing is read again
    assert worker.examples == EXAMPLES

    world.message("waiting", "a second invoice")
    world.feedback("served", "shipping")
    world.feedback("trained", None)
    world.run()
    assert worker.examples == {"billing": 2, "shipping": 3, "greeting": 1}
    assert world.standings()["served"].text == "late box"
    assert world.standings()["waiting"].text == "a second invoice"


@pytest.mark.parametrize("keeps_state", [True, False], ids=["with state", "topics alone"])
def test_a_worker_goes_on_from_it(sample, keeps_state, tmp_path):
    with opened(sample, tmp_path, keeps_state=keeps_state) as world:
        assert command(world, "export") == exported(sample)
        worker = world.start()
        world.run(12)
        require_all_to_carry_over(world, worker, sample)
        assert probe(world)[0]["model_version"] > answers(sample)[0]["model_version"]


def test_erasures_renames_and_blocks_still_hold(tmp_path):
    with opened(SAMPLES[1], tmp_path) as world:
        world.start()
        world.feedback("erased", "billing", text="back again")
        world.feedback("blocked", "spam", text="buy now", source="night-shift")
        world.feedback("renamed", "delivery", text="no box")
        world.run(12)
        assert world.reasons() == ["erased"]
        assert "blocked" not in world.labels() and world.labels()["renamed"] == "shipping"


def take_over(sample, root, kill_at=None):
    """Starts a worker on an older name, and kills it once. Returns the steps that it reached."""
    reached = Counter()
    with opened(sample, root, keeps_state=True) as world:
        is_stepping = False

        def reach(step):
            reached[step] += is_stepping
            if is_stepping and (step, reached[step]) == kill_at:
                raise Killed(worker.files())

        world.cluster.fault = reach
        with reporting_disk_steps(reach, lambda directory: None):
            worker = world.start()
            for _ in range(40):
                is_stepping = True
                try:
                    world.tick()
                except Killed as death:
                    is_stepping = False
                    gc.collect(0)
                    worker.kill(death.files)
                    worker.start()
            is_stepping = False
            require_all_to_carry_over(world, worker, sample)
    return reached


@pytest.mark.slow
@pytest.mark.parametrize("sample", OLDER, ids=lambda path: path.name)
def test_a_kill_at_any_step_of_taking_over_loses_nothing(sample, tmp_path):
    reached = take_over(sample, tmp_path / "calm")
    assert reached["before_commit"] and reached["before_checkpoint_rename"]
    for step, times in reached.items():
        for time in range(1, min(times, 6) + 1):
            assert take_over(sample, tmp_path / f"{step}-{time}", (step, time))[step] >= time


@pytest.mark.parametrize("sample", OLDER, ids=lambda path: path.name)
def test_commands_do_not_write_to_it_before_a_worker_has_taken_it_over(sample, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("text,label\nhello,greeting\n")
    with opened(sample, tmp_path) as world:
        before = world.records(world.topics.seen)
        for arguments in (
            ("train", rows),
            ("rebuild", "--alpha", 0.4),
            ("retract", "--source", "day-shift"),
            ("classes", "rename", "greeting", "hello"),
            ("erase", "--id", "last"),
        ):
            with pytest.raises(streamnb.StreamnbError, match="restart the workers on this release"):
                command(world, *arguments)
        assert world.records(world.topics.seen) == before


def test_its_backup_is_restored(sample, tmp_path):
    with closing(new_world(tmp_path)) as world:
        command(world, "restore", sample / "backup.snb")
        worker = world.start()
        world.run(12)
        assert command(world, "export") == exported(sample) and worker.examples == EXAMPLES


@pytest.mark.parametrize("stored", ["state", "backup.snb"])
def test_its_checkpoint_and_its_backup_answer_alone(sample, stored):
    model = streamnb.load(sample / stored)
    assert set(model.predict_proba_one("refund")) == set(EXAMPLES)
    assert list(map(model.predict_one, PROBES[:3])) == [x["label"] for x in answers(sample)[:3]]


def test_a_snapshot_and_later_lessons_answer_with_no_worker(tmp_path):
    with (
        opened(SAMPLES[-1], tmp_path) as world,
        closing(Replica(world.settings, world.client, world.clock)) as replica,
    ):
        while replica.follow():
            pass
    state = replica.serving
    assert state.model.examples == EXAMPLES
    assert state.erased == {id_hash("erased")} and state.thresholds[""].target == 0.9


@pytest.mark.parametrize("sample", OLDER, ids=lambda path: path.name)
def test_an_older_snapshot_is_not_followed(sample, tmp_path):
    """The effects that were logged after it are another rule's."""
    with (
        opened(sample, tmp_path) as world,
        closing(Replica(world.settings, world.client, world.clock)) as replica,
    ):
        while replica.follow():
            pass
    assert replica.serving is None


@pytest.mark.parametrize("keeps_state", [True, False], ids=["with state", "topics alone"])
def test_outputs_tenants_keys_and_decisions_carry_over(keeps_state, tmp_path):
    sample = SAMPLES[0].with_name("outputs-v3")
    if keeps_state:
        shutil.unpack_archive(sample / "state.zip", tmp_path / "worker-0")
    with closing(new_world(tmp_path, **WITH_OUTPUTS)) as world:
        load(world, sample)
        world.start()
        world.run(12)
        assert command(world, "export") == exported(sample)
        assert world.predictions() == [] == world.decisions()

        world.feedback("certain", "shipping")
        world.feedback("taught", "billing")
        world.send(world.topics.feedback, {"id": "b1", "outputs": {"tags": ["card"]}})
        world.run()

        assert [each.key for each in world.records("decided")] == [b"customer-7", b"taught", b"b1"]
        certain, taught, tagged = world.decisions()
        assert (certain["replaces"], taught["replaces"]) == ("billing", "shipping")
        assert (certain["tenant"], certain["fields"]) == ("acme", {"mail": "certain@example.com"})
        assert tagged["outputs"] == {"urgency": "low", "tags": ["card"]}


def test_a_backup_with_outputs_is_restored(tmp_path):
    sample = SAMPLES[0].with_name("outputs-v3")
    with closing(new_world(tmp_path, **WITH_OUTPUTS)) as world:
        command(world, "restore", sample / "backup.snb")
        world.start()
        world.run(12)
        assert command(world, "export") == exported(sample)


def test_the_present_format_has_a_sample():
    assert len(SAMPLES) == FORMAT, "add one with tests/service/formats/sample.py"
