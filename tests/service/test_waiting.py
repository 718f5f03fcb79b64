"""A worker that cannot get on says so."""

from tests.support.simulated_kafka.transport import SimulatedTransport


def test_a_transaction_that_never_ends_is_named(world, monkeypatch, caplog):
    world.run(70)
    assert "find-hanging" not in caplog.text
    worker = world.learner
    worker.kill()
    monkeypatch.setattr(SimulatedTransport, "committed", lambda *arguments: None)

    worker.start()
    world.run(130)

    assert caplog.text.count("find-hanging") == 2
