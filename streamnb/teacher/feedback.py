"""Sends the answers as feedback, and finds those that were sent before a restart."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress

from streamnb.engine.log import batches
from streamnb.engine.log.lessons import FIRST, Label
from streamnb.engine.log.seen import ForwardedLabel
from streamnb.engine.output import SizeLimits
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.errors import StreamnbError, TransientError
from streamnb.service.io.reading import read_visible
from streamnb.service.schemas.writing import RecordWriter
from streamnb.service.settings import Settings
from streamnb.teacher.prompt import Answers
from streamnb.teacher.waiting import Item
from streamnb.transport.base import Publisher, Transport
from streamnb.wire import Outgoing


class Feedback:
    def __init__(self, settings: Settings, transport: Transport) -> None:
        self._settings, self._transport, self._topics = settings, transport, settings.topics
        self._writer = RecordWriter(settings)
        self._publisher: Publisher | None = None

    def unlearnt(self) -> Iterator[Label]:
        """The labels that the learner has yet to read, and so are not in the lessons log."""
        transport, topic = self._transport, self._topics.feedback
        ranges = transport.offset_ranges(topic)
        if (read := transport.committed(self._settings.learner_group, topic, ranges)) is None:
            raise TransientError("the learner is in the middle of a commit")
        starts = {number: max(held.start, read.get(number, 0)) for number, held in ranges.items()}
        for record in read_visible(transport, topic, starts):
            with suppress(UnusableError):
                label = record.value and self._writer.decoder.feedback(record, record.timestamp)
                if isinstance(label, Label):
                    yield label

    def send(self, by_item: Mapping[Item, Answers]) -> None:
        if by_item:
            self.store(*(self._record(item, answers) for item, answers in by_item.items()))

    def store(self, *records: tuple[str, Outgoing]) -> None:
        """Each with its topic. Returns once Kafka has them."""
        publisher = self._publisher = self._publisher or self._transport.publisher()
        try:
            for topic, (key, value, headers) in records:
                partition = None if topic == self._topics.feedback else 0
                publisher.send(topic, key, value, headers=headers, partition=partition)
            publisher.flush()
        except StreamnbError:
            self._publisher = None
            publisher.close()
            raise

    def close(self) -> None:
        with closing(self._writer):
            if self._publisher:
                self._publisher.close()

    def _record(self, item: Item, answers: Answers) -> tuple[str, Outgoing]:
        """It names the tenant, so that the learner refuses it if the id is another's."""
        id, source = item.id, self._settings.teacher_source
        try:
            return self._topics.feedback, self._writer.answers(id, answers, source, item.tenant)
        except TransientError:
            raise
        except StreamnbError:
            # The topic's schema has no room for some part of it, so it goes as `serve`'s do.
            microseconds = time.time_ns() // 1000
            label = Label(id, answers.get(FIRST), "feedback", microseconds // 1000, 0, microseconds)
            label.outputs = {name: each for name, each in answers.items() if name} or None
            label.source, label.tenant, label.skips_first = (
                source,
                item.tenant,
                FIRST not in answers,
            )
            entries, limit = [ForwardedLabel(label)], SizeLimits().internal
            return self._topics.seen, batches.pack_seen(batches.TO_LEARNER, entries, limit)[0]
