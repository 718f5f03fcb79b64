"""`streamnb tail`: predictions or dead letters, as they come."""

import signal
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import islice

import click
import msgspec

from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import say, say_json, warn
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.unpacking import SchemaReaders, Unpacker, is_framed
from streamnb.errors import StreamnbError
from streamnb.service.schemas.opening import open_registry
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport
from streamnb.wire import Record

_RECENT_OFFSETS = 20  # of each partition; transaction markers take up to half
_SHOWN_BYTES = 200


class _Answer(msgspec.Struct):
    label: str | None = None
    labels: list[str] | None = None
    confidence: float | None = None
    uncertain: bool = False

    def __str__(self) -> str:
        doubt = "  uncertain" if self.uncertain else ""
        if self.labels is not None:
            return f"{', '.join(self.labels) or '(none)'}{doubt}"
        if self.label is None:
            return "(nothing learnt yet)"
        return f"{self.label}  {self.confidence or 0:.1%}{doubt}"


class _Prediction(_Answer, kw_only=True):
    id: str
    label: str | None
    outputs: dict[str, _Answer] | None = None
    revised: bool = False


@click.command()
@click.option("--from-beginning", is_flag=True, help="Start at the oldest record.")
@click.option("--follow/--no-follow", default=True, help="Wait for more at the end, or stop.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after N records.")
@click.option("--dead-letters", is_flag=True, help="Show the unusable records instead, and why.")
@click.option("--json", "as_json", is_flag=True, help="Print each whole record as JSON.")
@with_settings(
    "name",
    "kafka",
    "topics",
    hidden=("wire",),
    without=("messages_topic", "feedback_topic", "partitions", "replication_factor"),
)
def command(
    settings: Settings,
    from_beginning: bool,
    follow: bool,
    limit: int | None,
    dead_letters: bool,
    as_json: bool,
) -> None:
    """Watch predictions, starting with the last few.

    For predictions in Avro, it also takes the registry settings of `streamnb run`.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    topic = settings.topics.dead_letters if dead_letters else settings.topics.predictions
    registry = open_registry(settings)
    unpacker = Unpacker(RecordFormat(), SchemaReaders(registry.read if registry else None))
    show = _show_dead_letter if dead_letters else _show_prediction
    with (
        suppress(KeyboardInterrupt),
        connected(settings) as transport,
        closing(_records(transport, topic, from_beginning, follow)) as records,
    ):
        for record in islice(records, limit):
            show(record, unpacker, as_json)


def _records(
    transport: Transport, topic: str, from_beginning: bool, follow: bool
) -> Generator[Record, None, None]:
    if transport.describe(topic) is None:
        raise StreamnbError(f"there is no topic {topic}; start `streamnb run`, or check --name")
    with closing(transport.reader(topic)) as reader:
        reader.assign(
            {
                partition: start if from_beginning else max(start, end - _RECENT_OFFSETS)
                for partition, (start, end) in transport.offset_ranges(topic).items()
            }
        )
        while follow or any(reader.backlog().values()):
            yield from reader.poll(0.2, 1000)


def _show_prediction(record: Record, unpacker: Unpacker, as_json: bool) -> None:
    try:
        fields = unpacker.fields(record, is_feedback=False)
        prediction = msgspec.convert(fields, _Prediction)
    except (UnusableError, ValueError):
        if is_framed(record) and not unpacker.has_schemas:
            raise StreamnbError(
                f"the predictions in {record.topic} have a schema; give --schema-registry-url"
            ) from None
        warn(f"offset {record.offset} of partition {record.partition} is not a prediction")
        return
    if as_json:
        say_json(msgspec.json.encode(fields))
        return
    others = [f"{name}: {answer}" for name, answer in (prediction.outputs or {}).items()]
    first = [] if others and prediction.label is None else [str(prediction)]
    revised = "  (revised)" if prediction.revised else ""
    say(f"{prediction.id}  {'  |  '.join(first + others)}{revised}")


def _show_dead_letter(record: Record, unpacker: Unpacker, as_json: bool) -> None:
    headers = {name: _text(value) for name, value in record.headers or ()}
    reason, detail, topic, partition, offset = (
        headers.get(f"streamnb.{name}", "?")
        for name in ("reason", "detail", "topic", "partition", "offset")
    )
    value = record.value
    if is_framed(record):
        # A dead letter is shown even if the registry is what is wrong.
        with suppress(UnusableError, StreamnbError):
            value = msgspec.json.encode(unpacker.fields(record, is_feedback=False))
    if as_json:
        whole = {"headers": headers, "key": _text(record.key), "value": _text(value)}
        say_json(msgspec.json.encode(whole))
    else:
        start = _text((value or b"")[:_SHOWN_BYTES])
        say(f"{topic}-{partition}-{offset}  {reason} ({detail})  {start}")


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="backslashreplace")
