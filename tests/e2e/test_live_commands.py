"""retract, rebuild and export, on a service with two workers and input that does not stop."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.judge import exported, judge, settle
from tests.support.traffic import Traffic
from tests.support.waiting import until


@pytest.mark.slow
def test_retract_rebuild_and_export(service):
    traffic = Traffic(service, partitions=4)
    workers = [service.start() for _ in range(2)]
    until(lambda: all(w.metric("messages_total") for w in workers), "both", traffic.trickle)
    for number in range(50):
        traffic.message(f"overruled{number}", "refund my card", "billing")
        traffic.message(f"unlabelled{number}", "where is my parcel")
        traffic.label(f"overruled{number}", "junk", source="vandal")
        traffic.label(f"unlabelled{number}", "junk", source="vandal")
    traffic.flush()
    settle(service)

    def under_load(*arguments):
        with ThreadPoolExecutor(1) as executor:
            command = executor.submit(service.command, *arguments)
            until(command.done, arguments[0], meanwhile=traffic.trickle)
        traffic.finish()
        return command.result()

    assert "Would retract 100 labels" in under_load("retract", "--source", "vandal", "--dry-run")
    assert judge(service, traffic.account).totals[0]["junk"] == 100

    assert "Retracted 100 labels" in under_load("retract", "--source", "vandal")
    traffic.account.retract("vandal")
    assert "junk" not in judge(service, traffic.account, exported(service)).totals[0]

    assert "model textbook" in under_load("rebuild", "--model", "textbook")
    judge(service, traffic.account, exported(service))
    follower = next(worker for worker in workers if worker is not service.learner())
    inspected = service.command("inspect", "--json", "--state-dir", follower.directory)
    assert json.loads(inspected)["settings"]["model"] == "textbook"
