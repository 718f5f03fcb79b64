"""SIGTERM ends a worker with status 0. `test_broker_down` has the case with no broker."""

from tests.support.judge import judge
from tests.support.traffic import Traffic
from tests.support.waiting import until


def test_sigterm_when_busy_and_when_idle(service, report):
    traffic = Traffic(service)
    traffic.send(20_000)
    traffic.finish()
    worker = service.start()
    until(lambda: worker.metric("messages_total"), "a prediction", meanwhile=traffic.trickle)
    traffic.send(2_000)

    report(f"stopped in {worker.stop():.1f} s when busy")

    assert worker.checkpoints()
    worker.start().logs("from a checkpoint")
    traffic.finish()
    judge(service, traffic.account)

    report(f"stopped in {worker.stop():.1f} s when idle")

    assert "stopped" in worker.runs[-1][-1]
