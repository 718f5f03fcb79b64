"""A rolling restart under traffic, from the last release to this one."""

import subprocess

import pytest

from benchmarks.releases import check_out
from tests.support.judge import exported, judge
from tests.support.traffic import Traffic
from tests.support.waiting import PATIENCE, until
from tests.support.workers import STREAMNB, Service

pytestmark = pytest.mark.slow

LAST_RELEASE = "abb8858"


@pytest.fixture
def timings():
    return "--checkpoint-interval", "500ms", "--session-timeout", "6s"


@pytest.fixture
def released(service, kafka_client, tmp_path, timings, cache):
    """The same name, run by the last release."""
    try:
        code = check_out(LAST_RELEASE, cache.mkdir("last-release"))
    except LookupError as error:
        pytest.skip(str(error))
    old = Service(service.cluster, service.name, kafka_client, tmp_path, timings)
    old.environment["PYTHONPATH"] = str(code)
    old.environment.pop("STREAMNB_TEST_BOOTSTRAP_SERVERS", None)  # it would warn of a misspelling
    old.workers = service.workers
    return old


def test_a_rolling_restart_loses_and_doubles_nothing(service, released, tmp_path):
    traffic = Traffic(service, partitions=2)
    learner = released.start().ready()
    other = released.start().ready()
    traffic.send(600)
    assert service.learner() is learner
    options = {"cwd": tmp_path, "env": service.environment, "timeout": PATIENCE}
    refused = subprocess.run([*STREAMNB, "rebuild"], capture_output=True, text=True, **options)
    assert refused.returncode == 1 and "restart the workers on this release" in refused.stderr

    other.stop()
    new = service.start(directory=other.directory)
    until(lambda: learner.process.poll(), "the old learner to stop", meanwhile=traffic.trickle)
    assert "holds format 3" in learner.refusal()
    until(lambda: new.metric("learner"), "the new worker to take over", meanwhile=traffic.trickle)
    service.start(directory=learner.directory)
    traffic.send(600)
    traffic.finish()

    judge(service, traffic.account)
    assert exported(service) == traffic.account.standing()
