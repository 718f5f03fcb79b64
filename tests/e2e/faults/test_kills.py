"""kill -9 at random moments, under load."""

import json
import statistics
import threading
import time

import pytest

from tests.support import form
from tests.support.judge import exported, judge, last_decisions
from tests.support.traffic import Traffic
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3_600 if form.IS_LONG else 600)]

_SECONDS_OF_FLOW = 2.0 if form.IS_LONG else 0.8


@pytest.fixture
def timings(timings):
    """The long form measures recovery, so it keeps the defaults."""
    return () if form.IS_LONG else timings


def test_one_worker(service, report):
    traffic = Traffic(service)
    service.start().ready()

    report(_kill_repeatedly(service, traffic))

    service.start()  # never killed, so its model is a plain replay of the lessons
    traffic.finish()
    judge(service, traffic.account)
    assert exported(service) == traffic.account.standing()


def test_three_workers_on_six_partitions_and_a_learner_that_never_returns(service, report):
    traffic = Traffic(service, partitions=6, feedback_partitions=3)
    for worker in [service.start("--partitions", "6") for _ in range(3)]:
        worker.ready()

    report(_kill_repeatedly(service, traffic))

    service.learner().kill()
    killed_at = time.monotonic()
    taught = {worker: worker.metric("lessons_total") for worker in service.running}
    until(
        lambda: any(worker.metric("lessons_total") > count for worker, count in taught.items()),
        "another worker to learn",
        meanwhile=traffic.trickle,
    )
    report(f"another worker was learning {time.monotonic() - killed_at:.1f} s after the kill")
    traffic.finish()
    assert len(judge(service, traffic.account).models) == 2


class TrafficOfTenants(Traffic):
    """Each message has a tenant, and each label comes with tags."""

    def raw(self, role, value, reason=None, **options):
        if not reason:
            fields = json.loads(value)
            if "label" in fields:
                fields["outputs"] = {"tags": fields["label"] and [fields["label"], "any"]}
            value = json.dumps(fields | {"shop": fields["id"][-1]}).encode()
        super().raw(role, value, reason, **options)


def test_three_workers_with_outputs_tenants_and_decisions(service, report):
    traffic = TrafficOfTenants(service, partitions=6, feedback_partitions=3)
    flags = ["--label-field", "label", "--tags-field", "tags", "--tenant-field", "shop"]
    flags += ["--copy-field", "shop", "--decisions-topic", service.topic("decisions")]
    for worker in [service.start(*flags) for _ in range(3)]:
        worker.ready()

    report(_kill_repeatedly(service, traffic))

    traffic.finish()
    evidence = judge(service, traffic.account)
    assert [(x["id"], x["label"] and sorted([x["label"], "any"])) for x in evidence.lessons] == [
        (x["id"], x["label"]) for x in evidence.lessons_of("tags")
    ]
    assert all(x["tenant"] == x["id"][-1] for x in evidence.lessons)
    predictions, decisions = (
        [json.loads(record.value()) for record in service.cluster.read(service.topic(role))]
        for role in ("predictions", "decisions")
    )
    last, standing = last_decisions(decisions), traffic.account.standing()
    labelled = {id for id, _, _ in traffic.account.labels}
    by_model = {x["id"]: x["label"] for x in predictions if not x["uncertain"]}
    expected = {id: label for id, label in by_model.items() if id not in labelled} | standing
    taken_back = labelled - standing.keys()
    assert {id: x["label"] for id, x in last.items() if id not in taken_back} == expected
    assert all(x["fields"] == {"shop": id[-1]} for id, x in last.items())


def test_in_a_backlog_while_one_transaction_commits_and_the_next_is_computed(service):
    traffic = Traffic(service)
    worker = service.start()
    worker.ready()
    for _ in range(6 if form.IS_LONG else 2):
        worker.kill()
        traffic.flow(30_000, 0)
        traffic.flush()
        worker.start()
        until(lambda: worker.metric("messages_total"), "a first commit")
        time.sleep(traffic.random.uniform(0, 0.3))
    worker.kill()

    service.start()
    traffic.finish()
    judge(service, traffic.account)


def _kill_repeatedly(service, traffic):
    """Every fourth kill hits a worker that is still starting, restoring or joining."""
    random, waits = traffic.random, []
    share = -(-form.MESSAGES // (form.KILLS - form.KILLS // 4))
    kills = 0
    while kills < form.KILLS:
        # The learner has the most to lose.
        victim = service.learner() if kills % 2 == 0 else random.choice(service.running)
        killer = threading.Timer(random.uniform(0, 0.9 * _SECONDS_OF_FLOW), victim.kill)
        victim.require_alive()
        killer.start()
        traffic.flow(share, _SECONDS_OF_FLOW)
        killer.join()
        kills += 1
        if kills % 4 == 3 and kills < form.KILLS:
            victim.start().logs("metrics at")
            time.sleep(random.uniform(0, 1))
            victim.require_alive()
            victim.kill()
            kills += 1
        waits.append(_restart(victim, traffic))
    return (
        f"{kills} kills over {traffic.account.predictions.total():,} messages; a restarted worker "
        f"was predicting after {statistics.median(waits):.1f} s (median), at most {max(waits):.1f}"
    )


def _restart(worker, traffic):
    began = time.monotonic()
    worker.start()
    until(lambda: worker.metric("messages_total"), "a prediction", meanwhile=traffic.trickle)
    return time.monotonic() - began
