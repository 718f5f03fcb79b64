"""How a worker reads users' records and writes its predictions."""

from collections.abc import Callable

import msgspec

from streamnb.engine.pipeline import Codecs
from streamnb.engine.records.decoding import Decoder, Message, Skip
from streamnb.engine.records.unpacking import SchemaReaders
from streamnb.service.schemas.opening import (
    open_decoder,
    open_registry,
    schema_readers,
    shares_topic,
)
from streamnb.service.settings import Settings
from streamnb.wire import Record


def open_codecs(settings: Settings) -> Codecs:
    """Makes no request: the registry is first asked when a record needs it."""
    registry = open_registry(settings)
    readers = schema_readers(settings, registry)
    if registry is None or settings.prediction_format == "json":
        return Codecs(open_decoder(settings, readers), msgspec.json.Encoder().encode)
    from streamnb.service.schemas.predictions import AvroPredictions

    predictions = AvroPredictions(registry, settings.topics.predictions)
    return Codecs(_RegisteringDecoder(settings, readers, predictions.register), predictions.encode)


class _RegisteringDecoder(Decoder):
    """Registers the predictions' schema while a worker can still leave its input unread."""

    def __init__(
        self, settings: Settings, readers: SchemaReaders, register: Callable[[], object]
    ) -> None:
        shared, decides = shares_topic(settings), bool(settings.decisions_topic)
        super().__init__(settings.record_format, readers, is_shared=shared, decides=decides)
        self._register = register

    def message(self, record: Record, now: int) -> Message | Skip:
        self._register()
        return super().message(record, now)
