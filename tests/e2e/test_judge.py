"""The judge can fail: it is shown a sound run, and then that run with one thing wrong."""

import copy
import json
import uuid

import pytest

from tests.support.cluster import Cluster
from tests.support.judge import faults, gather, judge
from tests.support.traffic import Traffic
from tests.support.waiting import PATIENCE
from tests.support.workers import Service


@pytest.fixture(scope="module")
def run(bootstrap_servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("judge")
    name = f"test-judge-{uuid.uuid4().hex[:12]}"
    service = Service(Cluster(bootstrap_servers), name, "confluent", folder)
    try:
        traffic = Traffic(service)
        service.start()
        traffic.send(500)
        traffic.finish()
        yield service, traffic.account, gather(service)
    finally:
        service.close()


def _forget_a_correction(evidence):
    corrections = [each for each in evidence.lessons if each["effect"]["outcome"] == "corrected"]
    corrections[-1]["effect"]["outcome"] = "stale"


SPOILERS = {
    "missing predictions": lambda e: e.predictions.pop(),
    "extra predictions": lambda e: e.predictions.append(e.predictions[0]),
    "missing dead letters": lambda e: e.dead_letters.pop(),
    "extra dead letters": lambda e: e.dead_letters.append(e.dead_letters[0]),
    "missing labels": lambda e: e.log.pop(),
    "extra labels": lambda e: e.log.append(e.log[-1] | {"sequence": len(e.log)}),
    "missing standing labels": _forget_a_correction,
    "sequence numbers": lambda e: e.log[-1].update(sequence=1),
    "wrong text": lambda e: e.log[-1].update(text="another message's"),
    "class totals": lambda e: e.totals[0].update(billing=e.totals[0]["billing"] + 1),
    "different models": lambda e: e.models.append("another"),
}


@pytest.mark.parametrize("fault", SPOILERS)
def test_it_finds(run, fault):
    _, account, evidence = run
    assert faults(evidence, account) == []
    spoilt = copy.deepcopy(evidence)

    SPOILERS[fault](spoilt)

    assert any(fault in found for found in faults(spoilt, account))


def test_a_second_prediction_in_kafka_counts_only_if_it_is_committed(run):
    service, account, _ = run
    producer = service.cluster.producer({"transactional.id": f"{service.name}-second"})
    producer.init_transactions(PATIENCE)

    def predict_again(end_transaction):
        producer.begin_transaction()
        producer.produce(service.topic("predictions"), json.dumps({"id": "m1"}))
        producer.flush(PATIENCE)
        end_transaction(PATIENCE)

    predict_again(producer.abort_transaction)
    judge(service, account)

    predict_again(producer.commit_transaction)
    with pytest.raises(AssertionError, match="extra predictions: 1,"):
        judge(service, account)
