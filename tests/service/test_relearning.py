"""Retractions and rebuilds, on running workers."""

import numpy as np
import pytest

from streamnb.engine.log.spec import Retraction


@pytest.mark.parametrize("later", [{}, {"text": "garbage"}], ids=["plain", "with text"])
def test_a_retracted_labellers_text_goes_with_its_labels(world, later):
    world.message("m", "the real text")
    world.feedback("m", "wrong", text="garbage", source="careless")
    world.feedback("m", "worse", source="careless", **later)
    world.run()

    world.relearn(retraction=Retraction("careless"))
    world.feedback("m", "right")
    world.run()

    standing = world.standings()["m"]
    assert (standing.text, standing.label) == ("the real text", "right")


def test_every_worker_follows_a_rebuild_and_one_with_other_flags_warns(new_world, caplog):
    world = new_world(workers=2)
    world.message("a", "refund", label="billing")
    world.message("b", "parcel", label="delivery")
    world.run()

    plan = world.relearn(model_choices={"model": "textbook"})
    world.start(model="adaptive")
    world.run(15)
    world.message("c", "refund")
    world.run()

    assert [worker.metric("model_version") for worker in world.running] == [plan.version] * 3
    assert world.predictions()[-1]["confidence"] == pytest.approx(2 / 3)
    assert "--model adaptive is ignored: the lessons log has textbook" in caplog.text


def test_a_high_bound_on_features_reserves_no_memory(world, monkeypatch):
    def zeros(shape, *arguments, real=np.zeros, **options):
        if np.prod(shape) > 10_000_000:
            raise MemoryError
        return real(shape, *arguments, **options)

    monkeypatch.setattr(np, "zeros", zeros)
    world.message("m", label="billing")

    world.relearn(model_choices={"max_features": 50_000_000})

    assert world.learner.examples == {"billing": 1}
    assert world.labels() == {"m": "billing"}
