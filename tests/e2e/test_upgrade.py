"""The first release and this one on the same name: side by side, back and forth, then upgraded."""

import hashlib
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.support.released import unpack_first_release

from tests.support.judge import exported, faults, gather, settle
from tests.support.traffic import WORDS, Traffic
from tests.support.waiting import PATIENCE, until
from tests.support.workers import STREAMNB, Service

pytestmark = pytest.mark.slow

PROBES = [" ".join(words[n:] + WORDS["access"][:n]) for words in WORDS.values() for n in (1, 3)]


@pytest.fixture
def timings():
    return "--checkpoint-interval", "500ms", "--session-timeout", "6s"


@pytest.fixture
def released(service, kafka_client, tmp_path, timings, cache):
    """The same name, run by the first release."""
    old = Service(service.cluster, service.name, kafka_client, tmp_path, timings)
    old.environment["PYTHONPATH"] = str(unpack_first_release(cache.mkdir("first-release")))
    old.environment.pop("STREAMNB_TEST_BOOTSTRAP_SERVERS", None)  # it would warn of a misspelling
    old.workers = service.workers
    return old


def arrays_of(worker):
    content = worker.checkpoints()[-1].read_bytes()
    return hashlib.sha256(content[16 + int.from_bytes(content[12:16], "little") : -32]).hexdigest()


def answers(service, traffic, tag):
    """To each probe on each partition, and so from each worker. They must all be the same."""
    traffic.finish()
    evidence = gather(service)
    # This release's checkpoints hold further fields, so only the models' arrays can be compared.
    evidence.models = [arrays_of(worker) for worker in service.running]
    assert faults(evidence, traffic.account) == []
    for number, text in enumerate(PROBES):
        for partition in range(2):
            id = f"{tag}-{number}-{partition}"
            value = json.dumps({"id": id, "text": text})
            traffic.producer.produce(service.topic("messages"), value, partition=partition)
            traffic.account.add_message(id, text)
    traffic.flush()
    settle(service)
    records = service.cluster.read(service.topic("predictions"))
    served = {each["id"]: each for each in (json.loads(record.value()) for record in records)}
    pairs = [[served[f"{tag}-{n}-{p}"] for p in range(2)] for n in range(len(PROBES))]
    for first, second in pairs:
        assert first["model_version"] == second["model_version"]
        assert first["probabilities"] == pytest.approx(second["probabilities"], abs=1e-9)
    releases = {"new" if "model" in each else "old" for pair in pairs for each in pair}
    return [first["probabilities"] for first, _ in pairs], releases


def until_all_predict(service, traffic):
    for worker in service.running:
        worker.ready()
    before = {worker: worker.metric("messages_total") for worker in service.running}
    until(
        lambda: all(worker.metric("messages_total") > count for worker, count in before.items()),
        "every worker to predict",
        meanwhile=traffic.trickle,
    )


def roll(worker, release):
    worker.stop()
    return release.start(directory=worker.directory)


def test_rolling_forward_back_and_forward_and_then_upgrading(service, released, tmp_path):
    traffic = Traffic(service, partitions=2)
    first = released.start().ready()
    second = service.start()
    until_all_predict(service, traffic)
    traffic.send(600)
    assert answers(service, traffic, "old-learner")[1] == {"old", "new"}
    assert service.learner() is first
    options = {"cwd": tmp_path, "env": service.environment, "timeout": PATIENCE}
    refused = subprocess.run([*STREAMNB, "upgrade"], capture_output=True, text=True, **options)
    assert refused.returncode == 1 and "may be of an older release" in refused.stderr

    # Each worker opens what the other release left on its disk, and the learner changes release.
    second.stop()
    first = roll(first, service)
    assert service.learner() is first
    second = released.start(directory=second.directory)
    until_all_predict(service, traffic)
    assert all("from a checkpoint" in worker.log for worker in service.running)
    traffic.send(600)
    service.command("rebuild", "--alpha", "0.4")
    assert answers(service, traffic, "new-learner")[1] == {"old", "new"}
    assert service.learner() is first

    first = roll(first, released)
    until_all_predict(service, traffic)
    traffic.send(300)
    before, releases = answers(service, traffic, "back")
    assert releases == {"old"}
    first, second = roll(first, service), roll(second, service)
    after, releases = answers(service, traffic, "forward")
    assert releases == {"new"} and after == [pytest.approx(each, abs=1e-9) for each in before]

    # A worker's arrival may have made the other restore. The upgrade itself must not.
    recoveries = [worker.metric("recoveries_total") for worker in (first, second)]
    assert "Would upgrade" in service.command("upgrade", "--dry-run")
    with ThreadPoolExecutor(1) as pool:
        upgrading = pool.submit(service.command, "upgrade")
        until(upgrading.done, "the upgrade", meanwhile=traffic.trickle)
    assert "to format 2 and rule 2" in upgrading.result()
    traffic.send(300)
    answers(service, traffic, "upgraded")
    assert [worker.metric("recoveries_total") for worker in (first, second)] == recoveries

    (tmp_path / "rows.csv").write_text("id,text,label\nrow,an older release's row,billing\n")
    released.command("train", "rows.csv")
    assert exported(service)["row"] == "billing"
    assert "upgrade streamnb" in released.start().refusal()
