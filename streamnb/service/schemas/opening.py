"""What the settings ask for, with no schema library imported unless one is needed."""

from typing import TYPE_CHECKING

from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.unpacking import SchemaReaders
from streamnb.errors import StreamnbError
from streamnb.service.schemas import Schema, require_extra
from streamnb.service.settings import Settings

if TYPE_CHECKING:
    from streamnb.service.schemas.registry import Registry


def open_registry(settings: Settings) -> "Registry | None":
    if not settings.schema_registry_url:
        return None
    require_extra("--schema-registry-url")
    from streamnb.service.schemas.registry import Registry

    return Registry(settings)


def protobuf_type(settings: Settings, name: str | None) -> Schema | None:
    if not (settings.protobuf_descriptor and name):
        return None
    require_extra("--protobuf-descriptor")
    from streamnb.service.schemas.protobuf import type_from_file

    return type_from_file(settings.protobuf_descriptor, name)


def schema_readers(settings: Settings, registry: "Registry | None") -> SchemaReaders:
    if settings.protobuf_feedback_message and shares_topic(settings):
        raise StreamnbError(
            "two types of Protobuf on one topic cannot be told apart without a registry; leave out"
            " --protobuf-feedback-message, or give feedback its own topic"
        )
    message = protobuf_type(settings, settings.protobuf_message)
    feedback = protobuf_type(settings, settings.protobuf_feedback_message) or message
    return SchemaReaders(
        registry.read if registry else None,
        message.read if message else None,
        feedback.read if feedback else None,
    )


def open_decoder(
    settings: Settings, readers: SchemaReaders, kind: type[Decoder] = Decoder
) -> Decoder:
    shared, decides = shares_topic(settings), bool(settings.decisions_topic)
    return kind(settings.record_format, readers, is_shared=shared, decides=decides)


def shares_topic(settings: Settings) -> bool:
    return settings.topics.messages == settings.topics.feedback
