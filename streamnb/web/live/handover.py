"""Writes messages and labels to the seen topic, for the learner, and the pages' claims.

Requests that arrive while one write is awaited share the next, so a round trip serves many. They
are gathered on the event loop, as waking another thread costs more than a prediction does.
"""

import asyncio
import queue
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from streamnb.engine.log import batches
from streamnb.engine.log.seen import Entry
from streamnb.errors import StreamnbError
from streamnb.transport.base import Publisher, Transport

_BATCH_BYTES = 256 * 1024
_IDLE_SECONDS = 0.2
_GATHERING_SECONDS = 0.01
_TURNS_A_REQUEST = 3  # of the event loop, from a request's arrival until its entries are added


class _Waiting(NamedTuple):
    entries: list[Entry]
    stored: Future[None]
    note: bytes | None = None  # its key


class Handover:
    def __init__(self, topic: str, transport: Transport) -> None:
        self._topic, self._transport = topic, transport
        self._waiting: queue.SimpleQueue[_Waiting] = queue.SimpleQueue()
        self._publisher: Publisher | None = None
        self._gathered: list[Entry] | None = None  # for the next write, while more may join it
        self._storing: asyncio.Task[None] | None = None  # the latest write

    async def store(self, entries: list[Entry], seconds: float) -> None:
        """Returns once Kafka has them. Raises `TimeoutError` if it has not after about so long."""
        if self._gathered is None or self._storing is None:
            self._gathered = []
            self._storing = asyncio.create_task(self._store(self._gathered, self._storing, seconds))
            # If every caller has left, asyncio would log an error that nobody took.
            self._storing.add_done_callback(lambda task: task.cancelled() or task.exception())
        self._gathered += entries
        await asyncio.shield(self._storing)  # so that a caller who leaves cancels nobody else's

    def submit_note(self, key: bytes) -> None:
        self._waiting.put(_Waiting([], Future(), key))

    def step(self) -> bool:
        taken = []
        with suppress(queue.Empty):
            taken.append(self._waiting.get(timeout=_IDLE_SECONDS))
            taken += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
        if taken := [each for each in taken if each.stored.set_running_or_notify_cancel()]:
            try:
                self._write(taken)
            except StreamnbError as error:
                for each in taken:
                    each.stored.set_exception(error)
                self.close()
            else:
                for each in taken:
                    each.stored.set_result(None)
        return False

    def close(self) -> None:
        publisher, self._publisher = self._publisher, None
        if publisher:
            publisher.close()

    async def _store(
        self, entries: list[Entry], before: asyncio.Task[None] | None, seconds: float
    ) -> None:
        """If its time runs out before the writing thread comes to it, nothing is written."""
        async with asyncio.timeout(seconds):
            try:
                if before and not before.done():
                    await asyncio.wait([before])
                await _lull(entries)
            finally:
                self._gathered = None
            self._waiting.put(waiting := _Waiting(entries, Future()))
            await asyncio.wrap_future(waiting.stored)

    def _write(self, taken: list[_Waiting]) -> None:
        publisher = self._publisher = self._publisher or self._transport.publisher()
        entries = [entry for each in taken for entry in each.entries]
        notes = [batches.pack_note(each.note) for each in taken if each.note]
        for key, value, _ in batches.pack_seen(batches.TO_LEARNER, entries, _BATCH_BYTES) + notes:
            publisher.send(self._topic, key, value, partition=0)
        publisher.flush()


async def _lull(entries: list[Entry]) -> None:
    """Returns once no more requests are at hand to add to the entries.

    A write costs as much as ten predictions, and far more while it competes with them for the GIL.
    """
    latest, size = time.monotonic() + _GATHERING_SECONDS, 0
    while len(entries) > size and time.monotonic() < latest:
        size = len(entries)
        for _ in range(_TURNS_A_REQUEST):
            await asyncio.sleep(0)
