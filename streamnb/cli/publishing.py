"""Writing messages and labels to a service's topics."""

import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

from streamnb.cli.files.row import Row
from streamnb.cli.terminal import count, progress
from streamnb.engine.log.lessons import Answer
from streamnb.errors import StreamnbError
from streamnb.service.io.topics import prepare_input
from streamnb.service.schemas.writing import RecordWriter
from streamnb.service.settings import Settings
from streamnb.transport.base import Publisher, Transport
from streamnb.wire import Outgoing

T = TypeVar("T")

_CONFIRM_EVERY = 5000  # rows


@contextmanager
def connected(settings: Settings) -> Iterator[Transport]:
    from streamnb.transport.clients import connect

    with closing(connect(settings.connection)) as transport:
        yield transport


class Sender:
    """Each record is keyed by its id, and stamped no earlier than the one before it."""

    def __init__(self, publisher: Publisher, settings: Settings) -> None:
        self.labels = 0
        self._publisher = publisher
        self._topics = settings.topics
        self.writer = RecordWriter(settings)
        self._stamp = 0
        self._messages = 0
        self._held: deque[tuple[int, Row]] = deque()

    def message(self, row: Row, feedback_delay: int | None) -> None:
        """The row's label goes in the message, or follows as feedback that many messages later."""
        self._messages += 1
        if row.answers and feedback_delay is not None:
            self._held.append((self._messages + feedback_delay, row))
            row = row._replace(label=None, outputs=None, source=None)
        self._send(self._topics.messages, self.writer.message(row.example))
        self.labels += bool(row.answers)
        while self._held and self._held[0][0] <= self._messages:
            self._release()

    def answers(self, id: str, answers: Mapping[str, Answer | None], source: str | None) -> None:
        """Feedback with labels for these outputs."""
        self._send(self._topics.feedback, self.writer.answers(id, answers, source))
        self.labels += 1

    def flush(self) -> None:
        self._publisher.flush()

    def finish(self) -> None:
        """Send the labels still held back, and wait until everything is stored."""
        while self._held:
            self._release()
        self.flush()

    def _release(self) -> None:
        row = self._held[0][1]
        self.answers(row.id, row.answers, row.source)
        self._held.popleft()

    def _send(self, topic: str, record: Outgoing) -> None:
        key, value, headers = record
        self._stamp = max(self._stamp, time.time_ns() // 1_000_000)
        self._publisher.send(topic, key, value, headers=headers, timestamp=self._stamp)


@contextmanager
def open_sender(transport: Transport, settings: Settings, *topics: str) -> Iterator[Sender]:
    """Creates the topics that are missing, as the service would."""
    for topic in topics:
        prepare_input(settings, transport, topic)
    with closing(transport.publisher()) as publisher:
        sender = Sender(publisher, settings)
        with closing(sender.writer):
            yield sender


def send_rows(
    sender: Sender, rows: Iterable[Row], total: int | None, feedback_delay: int | None
) -> int:
    """Send every row and return how many. If stopped short, the error says what was sent."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started = handed = stored = (0, 0)  # a count of rows, and the last one's line
    in_publisher = False
    try:
        with progress("Sending") as show:
            for number, row in enumerate(rows, 1):
                started, in_publisher = (number, row.line), True
                sender.message(row, feedback_delay)
                handed = started
                if number % _CONFIRM_EVERY == 0:
                    sender.flush()
                    stored = handed
                in_publisher = False
                show(number, total)
            in_publisher = True
            sender.finish()
    except (StreamnbError, KeyboardInterrupt) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        # After the publisher has failed once, a later flush does not vouch for what came before.
        if interrupted or not in_publisher:
            with suppress(StreamnbError, KeyboardInterrupt):
                sender.finish()
                stored = handed
        outcome = "Nothing was sent" if not started[0] else "No row is known to have been sent"
        if stored[0]:
            outcome = f"Sent {count(stored[0], 'row')}, up to line {stored[1]}, with any labels"
        if started != stored:
            outcome += f"; others, up to line {started[1]}, may have been"
        raise StreamnbError(f"{'interrupted' if interrupted else error}. {outcome}") from None
    return handed[0]


def paced(rows: Iterable[T], rate: float | None) -> Iterator[T]:
    """At most `rate` rows a second. A stall of over a second is not made up in a burst."""
    due = time.monotonic()
    for row in rows:
        if rate:
            now = time.monotonic()
            time.sleep(max(due - now, 0))
            due = max(due, now - 1) + 1 / rate
        yield row
