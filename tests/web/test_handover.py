"""Requests share their writes to the seen topic, and each hears how its own write ended."""

import asyncio

import pytest

from streamnb.engine.log import batches
from streamnb.engine.log.seen import Seen
from streamnb.errors import TransientError
from streamnb.web.live import handover
from streamnb.web.live.handover import Handover
from streamnb.wire import Record
from tests.support.waiting import PATIENCE


class Kafka:
    """A transport and its publisher. It notes the ids in each write."""

    def __init__(self):
        self.writes, self.failures = [], []

    def publisher(self):
        return self

    def send(self, topic, key, value, partition):
        entries = batches.unpack_seen(Record(topic, partition, 0, 0, key, value))
        self.writes.append([entry.id for entry in entries])

    def flush(self):
        if self.failures:
            raise self.failures.pop()

    def close(self):
        pass


class Requests:
    def __init__(self):
        self.kafka = Kafka()
        self.handover = Handover("seen", self.kafka)

    async def send(self, id, seconds=PATIENCE, turns=10):
        task = asyncio.create_task(self.handover.store([Seen(id, 0, "text")], seconds))
        for _ in range(turns):
            await asyncio.sleep(0)
        return task

    async def write(self):
        await asyncio.to_thread(self.handover.step)


def test_those_that_come_during_a_write_share_the_next_even_if_one_leaves():
    async def play(requests):
        first = await requests.send("a")
        leaving, staying = await requests.send("b"), await requests.send("c")
        leaving.cancel()
        await requests.write()
        await first
        assert not staying.done()
        await requests.write()
        await staying

    asyncio.run(play(requests := Requests()))

    assert requests.kafka.writes == [["a"], ["b", "c"]]


def test_those_that_follow_one_another_with_no_lull_share_a_write(monkeypatch):
    monkeypatch.setattr(handover, "_GATHERING_SECONDS", PATIENCE)

    async def play(requests):
        sent = [await requests.send(id, turns=2) for id in "abcdef"]
        await requests.write()
        await sent[0]

    asyncio.run(play(requests := Requests()))

    assert requests.kafka.writes == [list("abcdef")]


def test_requests_that_never_pause_do_not_put_a_write_off():
    async def play(requests):
        first, writing = await requests.send("a", turns=1), asyncio.create_task(requests.write())
        while not first.done():
            await requests.send("b", turns=1)
            if writing.done():
                writing = asyncio.create_task(requests.write())
        await first

    asyncio.run(play(requests := Requests()))

    assert requests.kafka.writes[0][0] == "a"


def test_a_failure_reaches_only_the_requests_of_that_write():
    async def play(requests):
        requests.kafka.failures.append(TransientError("no leader"))
        first, second = await requests.send("a"), await requests.send("b")
        await requests.write()
        with pytest.raises(TransientError, match="no leader"):
            await first
        await requests.write()
        await second

    asyncio.run(play(Requests()))


def test_a_request_that_times_out_before_its_write_begins_is_not_written():
    async def play(requests):
        first, late = await requests.send("a"), await requests.send("b", seconds=0)
        with pytest.raises(TimeoutError):
            await late
        await requests.write()
        await first
        last = await requests.send("c")
        await requests.write()
        await last

    asyncio.run(play(requests := Requests()))

    assert requests.kafka.writes == [["a"], ["c"]]
