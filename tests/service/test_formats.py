"""What any release stored opens whole in this one."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from streamnb.service.state.snapshot_follower import SnapshotFollower

from streamnb.engine.log.spec import NEWEST_FORMAT, id_hash
from streamnb.engine.state.model_state import restore_model
from streamnb.model.settings import NEWEST_RULE
from streamnb.service.io import positions
from streamnb.service.state import checkpoint_files
from tests.service.formats.sample import PROBES, load, new_world, probe
from tests.support.synonyms import SynonymEncoder, synonym_encoders

pytestmark = pytest.mark.usefixtures(synonym_encoders.__name__)

SAMPLES = sorted(Path(__file__).parent.glob("formats/v*"))
LABELS = {
    "trained": "billing",
    "carried": "shipping",
    "early": "greeting",
    "corrected": "billing",
    "last": "shipping",
}


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request):
    return request.param


def answers(sample):
    return json.loads((sample / "answers.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("keeps_state", [True, False], ids=["with state", "topics alone"])
def test_a_worker_goes_on_from_it(sample, keeps_state, tmp_path):
    if keeps_state:
        shutil.copytree(sample / "state", tmp_path / "worker-0")
    with closing(new_world(tmp_path)) as world:
        load(world, sample)
        worker = world.start()
        world.run(12)
        assert world.labels() == LABELS
        assert world.predictions() == [] and worker.outcomes == {}  # nothing is read again
        assert worker.metric("scored_labels") == 3
        for served, expected in zip(probe(world), answers(sample), strict=True):
            assert served["model_version"] == expected["model_version"]
            assert served["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-9)

        world.message("waiting", "a second invoice")
        world.feedback("served", "shipping")
        world.feedback("trained", None)
        world.run()
        assert worker.examples == {"billing": 2, "shipping": 3, "greeting": 1}
        assert world.standings()["served"].text == "late box"


def require_its_answers(sample, spec, model):
    for text, expected in zip(PROBES, answers(sample), strict=True):
        [vector] = SynonymEncoder(spec.encoder.name).encode([text]) if spec.encoder else [None]
        probabilities = model.predict(text, None, 5, vector)[0]
        assert probabilities == pytest.approx(expected["probabilities"], abs=1e-9)


def test_its_checkpoint_answers_alone(sample):
    header, arrays = checkpoint_files.latest_checkpoint(sample / "state")
    require_its_answers(sample, header.state.spec, restore_model(header.state, arrays))


@pytest.mark.parametrize("sample", SAMPLES[1:], ids=lambda path: path.name)
def test_its_snapshot_and_later_lessons_answer_with_no_worker(sample, tmp_path):
    world = new_world(tmp_path)
    load(world, sample)
    with closing(SnapshotFollower(world.settings, world.client, world.clock)) as follower:
        while follower.follow():
            pass
        state = follower.serving
    require_its_answers(sample, state.spec, state.model)
    assert state.erased == {id_hash("erased")} and state.thresholds.target == 0.9


def test_the_present_formats_have_a_sample():
    versions = (
        NEWEST_FORMAT,
        positions.FORMAT_VERSION,
        NEWEST_RULE,
    )
    assert len(SAMPLES) >= max(versions), "add one with tests/service/formats/sample.py"
