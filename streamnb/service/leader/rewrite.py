"""A new generation: the learner writes the kept history again, to erase, trim or add an encoder.

It reads the log twice: once to choose the ids that go, and once to copy the lessons of the others.
Then a new spec names the copies, and only that makes them count. So an attempt that is cut short
leaves nothing but records that every reader ignores, and the next learner starts again.
"""

import logging
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import TypeVar

from msgspec.structs import replace

from streamnb.engine.join.learner import Encode, Learner
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Lesson
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import EncoderSpec, Generation, id_hash
from streamnb.engine.output import Output
from streamnb.engine.state.selection import Matcher, Selection
from streamnb.engine.state.specs import next_specs
from streamnb.errors import StreamnbError
from streamnb.service.context import WorkerContext
from streamnb.service.io.feeds import Feed
from streamnb.service.io.outbox import Outbox
from streamnb.service.io.positions import progress_record
from streamnb.service.timing import Every
from streamnb.wire import Record

T = TypeVar("T")

# Predictions wait for each step, so a step is short.
_BYTES_A_STEP = 2 * 1024 * 1024
_ENCODINGS_A_STEP = 32

log = logging.getLogger(__name__)


class Rewrite:
    """The learner learns nothing meanwhile, so the log that is being copied does not grow."""

    def __init__(
        self, context: WorkerContext, learner: Learner, outbox: Outbox, seen_position: int
    ) -> None:
        self._context, self._outbox = context, outbox
        self._state, self._spec = learner.state, learner.state.spec
        self._requests, self._seen_position = list(learner.index.requests.values()), seen_position
        self._topic = context.settings.topics.lessons
        self._end = context.transport.offset_ranges(self._topic)[0].end
        self._id = uuid.uuid4().hex[:12]
        self._copied = 0
        self._output = Output()
        self._steps = self._work()
        self._progress_timer = Every(1.0)

    def step(self, output: Output) -> bool:
        """Queue a little more for the next commit. False at the end, which may be a new spec."""
        self._output = output
        if self._requests and self._progress_timer.due(self._context.clock()):
            notes = self._outbox.queued[self._context.settings.topics.positions]
            notes.append(progress_record(self._state.sequence + 1, 0))
        return next(self._steps, False) is None

    def close(self) -> None:
        self._steps.close()

    def _work(self) -> Generator[None, None, None]:
        now = round(self._context.clock() * 1000)
        erasures = [request.erasure for request in self._requests if request.erasure]
        matcher = Matcher(erasures)
        selection = Selection(matcher, self._context.settings.retention)
        if matcher.reads_content:
            # The topic and not the index, which holds only the first message of each id.
            seen = self._context.settings.topics.seen
            held = self._context.transport.offset_ranges(seen)[0]
            for entries in self._read(seen, held.start, held.end, batches.unpack_seen):
                selection.note_seen(entries)
                yield
        for lessons in self._history():
            selection.note_lessons(lessons)
            yield
        trimmed, trimmed_until = selection.trimmed(now)
        dropped = trimmed | selection.erased
        if not dropped and not self._requests:
            return
        encoder = yield from self._new_encoder()
        log.info(
            "writing %s again, less %d erased ids and %d past --max-lessons or --keep-labels-for",
            *(self._topic, len(selection.erased), len(trimmed)),
        )
        encode = self._context.encoders.encode(encoder)
        for lessons in self._history():
            yield from self._copy([x for x in lessons if id_hash(x.id) not in dropped], encode)
        hashes = sorted(self._state.erased | selection.erased)
        self._outbox.queued[self._topic] += batches.pack_erased(self._spec, hashes, self._id)
        self._finish(now, bool(erasures), trimmed_until, encoder)

    def _history(self) -> Iterator[list[Lesson]]:
        def unpack(record: Record) -> list[Lesson]:
            is_wanted = batches.log_key(record).is_part_of(self._spec)
            return batches.unpack_lessons(record) if is_wanted else []

        return self._read(self._topic, self._spec.first_offset, self._end, unpack)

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
                for record in feed.take_stored(_BYTES_A_STEP):
                    if size >= _BYTES_A_STEP:
                        yield entries
                        entries, size = [], 0
                    if record.offset < end:
                        entries += unpack(record)
                        size += batches.unpacked_size(record)
                yield entries

    def _new_encoder(self) -> Generator[None, None, EncoderSpec | None]:
        wanted = next((request.encoder for request in self._requests if request.encoder), None)
        if self._spec.encoder:
            return None
        if wanted and self._context.settings.vector_field:  # every such worker would stop
            log.error("the encoder is not added: the workers take vectors from --vector-field")
            return None
        try:
            while not self._context.encoders.is_ready(wanted):
                yield
        except StreamnbError as error:  # to stop would stop every later learner too
            log.error("the encoder is not added: %s", error)
            return None
        return wanted

    def _copy(self, lessons: list[Lesson], encode: Encode | None) -> Iterator[None]:
        for number, lesson in enumerate(lessons, 1):
            lesson.effect = None  # it held for another spec, and may quote a text that was replaced
            if encode and not lesson.same_content:
                lesson.vector = encode(lesson.text or "")
                if number % _ENCODINGS_A_STEP == 0:
                    yield
        limit = self._outbox.packed_bytes
        self._outbox.queued[self._topic] += batches.pack_log(self._spec, lessons, limit, self._id)
        self._copied += len(lessons)
        yield

    def _finish(
        self, now: int, has_erased: bool, trimmed_until: int, encoder: EncoderSpec | None
    ) -> None:
        state, requests = self._state, self._requests
        choices = {name: value for each in requests for name, value in each.model_choices.items()}
        request = Request(requests[-1].id if requests else "", model_choices=choices)
        [spec] = next_specs(self._spec, state.sequence, state.version, [request], now)
        generation = Generation(
            id=self._id,
            first_offset=self._end,
            sequence=spec.sequence,
            lessons=self._copied,
            time=now,
            erasures=spec.erasures + has_erased,
            trimmed_until=max(trimmed_until, spec.trimmed_until),
            requests_before=self._seen_position,
            request_ids=tuple(each.id for each in requests),
        )
        self._output.specs.append(
            replace(spec, generation=generation, encoder=encoder or spec.encoder)
        )
        if state.thresholds:
            self._output.thresholds.append(replace(state.thresholds, sequence=spec.sequence + 1))
