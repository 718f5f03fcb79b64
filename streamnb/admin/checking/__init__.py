"""Whether a service with these settings could do its job. Nothing is joined or written."""

import time
from collections.abc import Iterator
from contextlib import closing

import msgspec

from streamnb.admin.checking.suggestions import suggest
from streamnb.admin.checking.trial import Sample, Trial, try_settings
from streamnb.engine.records.unpacking import SchemaReaders
from streamnb.errors import StreamnbError, TransientError
from streamnb.service.io.fitness import Finding, cluster_findings
from streamnb.service.io.reading import read_visible
from streamnb.service.observe.other_writers import other_names, shared_predictions
from streamnb.service.schemas.opening import open_registry, schema_readers, shares_topic
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport
from streamnb.wire import Record

# More messages than labels are read, because a label comes after its message.
_MESSAGES, _LABELS, _PREDICTIONS = 5_000, 200, 200
_MAX_BYTES = 64 * 1024 * 1024
_READ_SECONDS = 15.0


class Report(msgspec.Struct):
    trial: Trial
    findings: list[Finding]
    suggested: list[str]  # flags and their values, to add to the settings

    @property
    def is_fit(self) -> bool:
        return not any(finding.is_fatal for finding in self.findings)


def check(settings: Settings, transport: Transport) -> Report:
    """Raises `StreamnbError` if Kafka or the registry cannot be asked at all."""
    findings = cluster_findings(settings, transport)
    topics = settings.topics

    def sample(topic: str, size: int) -> Sample:
        try:
            return _latest(transport, topic, size)
        except TransientError:
            raise
        except StreamnbError as error:
            if not any(topic in finding.message for finding in findings if finding.is_fatal):
                findings.append(Finding(True, str(error)))
            return Sample(topic, [], False)

    messages = sample(topics.messages, _MESSAGES)
    feedback = messages if shares_topic(settings) else sample(topics.feedback, _LABELS)
    registry = open_registry(settings)
    try:
        if registry:
            registry.latest(f"{topics.messages}-value")  # tests the login, even with no records
        readers = schema_readers(settings, registry)
        found = try_settings(settings, readers, messages, feedback)
        findings += found.findings
        findings += _other_writers(settings, transport, readers)
        return Report(found, findings, suggest(settings, readers, messages, feedback, found))
    finally:
        if registry:
            registry.close()


def _other_writers(
    settings: Settings, transport: Transport, readers: SchemaReaders
) -> Iterator[Finding]:
    topic = settings.topics.predictions
    try:
        records = _latest(transport, topic, _PREDICTIONS).records
    except StreamnbError:
        return  # a worker needs no right to read them
    for name in sorted(other_names(records, settings.name, time.time(), readers.framed)):
        yield Finding(False, shared_predictions(name, topic))


def _latest(transport: Transport, topic: str, size: int) -> Sample:
    """About `size` of the topic's last records, oldest first."""
    if transport.describe(topic) is None:
        return Sample(topic, [], True)
    ranges = {
        at: span for at, span in transport.offset_ranges(topic).items() if span.end > span.start
    }
    if not ranges:
        return Sample(topic, [], True)
    each = max(size // len(ranges), 10)
    starts = {at: max(span.start, span.end - each) for at, span in ranges.items()}
    is_whole = all(starts[at] == span.start for at, span in ranges.items())
    records: list[Record] = []
    room, give_up = _MAX_BYTES, time.monotonic() + _READ_SECONDS
    with closing(read_visible(transport, topic, starts)) as found:
        for record in found:
            if room <= 0 or time.monotonic() > give_up:
                is_whole = False
                break
            records.append(record)
            room -= len(record.value or b"")
    return Sample(topic, sorted(records, key=lambda record: record.timestamp), is_whole)
