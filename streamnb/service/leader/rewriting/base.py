"""Long work of the learner's, done a step at a time so that predictions go on between steps."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import TypeVar

from streamnb.engine.join.learner import Learner
from streamnb.engine.log import batches
from streamnb.engine.output import Output
from streamnb.service.context import WorkerContext
from streamnb.service.io.feeds import Feed
from streamnb.service.io.outbox import Outbox
from streamnb.wire import Record

T = TypeVar("T")
Steps = Generator[None, None, None]

BYTES_A_STEP = 2 * 1024 * 1024


class Rewrite:
    """The learner learns nothing meanwhile, so what is being copied does not change."""

    def __init__(
        self, context: WorkerContext, learner: Learner, outbox: Outbox, seen_position: int
    ) -> None:
        self._context, self._topics, self._outbox = context, context.settings.topics, outbox
        self._learner, self._seen_position = learner, seen_position
        self._output = Output()
        self._steps = self._work()

    def step(self, output: Output) -> bool:
        """Queue a little more for the next commit. False at the end, which may be a new spec."""
        self._output = output
        return next(self._steps, False) is None

    def close(self) -> None:
        self._steps.close()

    def _work(self) -> Steps:
        """What it has queued is committed by the time that a `yield` returns."""
        raise NotImplementedError

    def _read(
        self, topic: str, start: int, end: int, unpack: Callable[[Record], list[T]]
    ) -> Iterator[list[T]]:
        """An internal topic's entries, a step's worth at a time. A step may have none."""
        context = self._context
        with closing(Feed(context.transport.reader(topic))) as feed:
            feed.assign({0: start})
            while feed.positions()[0] < end:
                feed.fill(0.02, context.clock())
                entries: list[T] = []
                size = 0
                for record in feed.take_stored(BYTES_A_STEP):
                    if size >= BYTES_A_STEP:
                        yield entries
                        entries, size = [], 0
                    if record.offset < end:
                        entries += unpack(record)
                        size += batches.unpacked_size(record)
                yield entries
