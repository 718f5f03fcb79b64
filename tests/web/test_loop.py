"""The loop under the defaults: some labels, traffic, and a person at the review queue."""

from contextlib import closing

import httpx2
import pytest

from streamnb.broker.ports import free_port
from tests.support.desk import Desk
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def metrics(port):
    with closing(httpx2.Client(trust_env=False)) as http:
        lines = http.get(f"http://127.0.0.1:{port}/metrics").text.splitlines()
    pairs = (line.split('{name="streamnb"} ') for line in lines)
    return {pair[0].removeprefix("streamnb_"): float(pair[1]) for pair in pairs if len(pair) == 2}


def test_after_sixty_answers_the_page_and_the_metrics_give_one_true_accuracy(in_memory):
    port, desk = free_port(), Desk(None)
    api = in_memory(metrics_port=port)
    api.teach([desk.ticket() for _ in range(600)])
    tickets = {f"t{number}": desk.ticket() for number in range(1_000)}
    served = api.post("predict", [{"id": id, "text": text} for id, (text, _) in tickets.items()])
    truth = sum(each["label"] == tickets[each["id"]][1] for each in served) / len(served)
    until(lambda: api.post("status", {"page": "test"})["waiting"] == len(tickets), "the queue")
    assert api.get("overview")["accuracy"] is None
    assert all(each["uncertain"] for each in served if each["confidence"] < 0.8)

    agreed = 0
    for _ in range(6):
        offered = api.get("review", limit=10)
        answers = [{"id": each["id"], "label": tickets[each["id"]][1]} for each in offered]
        agreed += sum(served[int(each["id"][1:])]["label"] == each["label"] for each in answers)
        api.post("feedback", answers)
    until(lambda: api.get("overview")["scored_labels"] == 60, "the page to have the labels")
    until(lambda: metrics(port).get("scored_labels") == 60, "the metrics to have them")

    page, exported = api.get("overview"), metrics(port)
    assert agreed / 60 < truth - 0.1
    assert page["accuracy"] == pytest.approx(truth, abs=0.05)
    assert page["corrected"] == (60 - agreed) / len(tickets)
    for name in ("accuracy", "accuracy_margin", "coverage", "corrected", "unfamiliar"):
        assert exported[f"{name}_ratio"] == pytest.approx(page[name])

    [odd] = api.post("predict", [{"text": "my dog is sick"}])
    assert odd["unfamiliar"] and odd["uncertain"]
