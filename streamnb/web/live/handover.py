"""Writes messages and labels to the seen topic, for the learner, and the pages' claims.

Requests that arrive while one write is awaited share the next, so a round trip serves many.
"""

import queue
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

from streamnb.engine.log import batches
from streamnb.engine.log.seen import Entry
from streamnb.errors import StreamnbError
from streamnb.transport.base import Publisher, Transport

_BATCH_BYTES = 256 * 1024
_IDLE_SECONDS = 0.2


class _Waiting(NamedTuple):
    entries: list[Entry]
    stored: Future[None]
    note: bytes | None = None  # its key


class Handover:
    def __init__(self, topic: str, transport: Transport) -> None:
        self._topic, self._transport = topic, transport
        self._waiting: queue.SimpleQueue[_Waiting] = queue.SimpleQueue()
        self._publisher: Publisher | None = None

    def submit(self, entries: list[Entry]) -> Future[None]:
        """Done once Kafka has them all. If it is cancelled in time, none is written."""
        waiting = _Waiting(entries, Future())
        self._waiting.put(waiting)
        return waiting.stored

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

    def _write(self, taken: list[_Waiting]) -> None:
        publisher = self._publisher = self._publisher or self._transport.publisher()
        entries = [entry for each in taken for entry in each.entries]
        notes = [batches.pack_note(each.note) for each in taken if each.note]
        for key, value, _ in batches.pack_seen(batches.TO_LEARNER, entries, _BATCH_BYTES) + notes:
            publisher.send(self._topic, key, value, partition=0)
        publisher.flush()
