"""How a worker reads users' records and writes its predictions."""

import msgspec

from streamnb.engine.pipeline import Codecs
from streamnb.engine.records.decoding import Decoder, Message, Skip
from streamnb.service.schemas.opening import open_decoder, open_registry, schema_readers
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

    class RegisteringDecoder(Decoder):
        """Registers the predictions' schema while a worker can still leave its input unread."""

        def message(self, record: Record, now: int) -> Message | Skip:
            predictions.register()
            return super().message(record, now)

    return Codecs(open_decoder(settings, readers, RegisteringDecoder), predictions.encode)
