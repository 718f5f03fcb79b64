"""Steady traffic, with each prediction timed from `produce` to a read_committed reader."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer

from benchmarks.service.contenders import Contender
from benchmarks.service.topics import PATIENCE, is_end
from benchmarks.service.traffic import Input

RATE = 500  # messages a second
# Sent before and after those that count, which thus meet a stream in full flow.
_LEAD_IN, _LEAD_OUT = 2 * RATE, RATE // 2


class Timings(NamedTuple):
    sent: np.ndarray
    received: np.ndarray

    def latency_ms(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.received - self.sent, percentile))

    def longest_gap_ms(self) -> float:
        return 1000 * float(np.diff(np.sort(self.received)).max())


def messages_for(seconds: float) -> int:
    return _LEAD_IN + round(seconds) * RATE + _LEAD_OUT


def play(contender: Contender, inputs: Iterable[Input]) -> Timings:
    topics, records = contender.topics, list(inputs)
    count = sum(record.role == "messages" for record in records)
    producer = topics.producer({"linger.ms": 0, "socket.nagle.disable": True})
    for role in {record.role for record in records}:
        producer.list_topics(topics[role], PATIENCE)
    sent: dict[bytes, float] = {}
    with (
        closing(topics.prediction_reader(topics.end("predictions"))) as reader,
        ThreadPoolExecutor(1) as thread,
    ):
        receiving = thread.submit(_receive, reader, count)
        start = time.perf_counter()
        for role, key, value in records:
            if role == "messages":
                time.sleep(max(0, start + len(sent) / RATE - time.perf_counter()))
                sent[key] = time.perf_counter()
            producer.produce(topics[role], value, key)
            producer.poll(0)  # or its reports would fill its queue in a long run
        producer.flush(PATIENCE)
        received = receiving.result()
    if received.keys() != sent.keys():
        raise contender.failure(f"predicted {len(received)} of {count} messages")
    end = topics.end("feedback") if any(record.role == "feedback" for record in records) else 0
    group = contender.group("feedback")
    contender.wait_until(lambda: topics.committed(group, "feedback") >= end, "read its feedback")
    counted = list(sent)[_LEAD_IN:-_LEAD_OUT]
    return Timings(*(np.array([times[key] for key in counted]) for times in (sent, received)))


def _receive(reader: Consumer, count: int) -> dict[bytes, float]:
    received: dict[bytes, float] = {}
    while len(received) < count and (record := reader.poll(PATIENCE / 4)) is not None:
        if not is_end(record):
            received[record.key()] = time.perf_counter()
    return received
