"""Whether workers run, and how many messages wait for them."""

from contextlib import suppress

from streamnb.errors import TransientError
from streamnb.transport.base import NotAllowedError
from streamnb.web.live.backend import Backend


def workers(backend: Backend) -> dict[str, int | None]:
    """A figure is None if Kafka does not tell, as under the fewest ACLs that `serve` needs."""
    found: dict[str, int | None] = {"workers": None, "backlog": None}
    if not backend.is_kafka_up:
        return found
    transport, settings = backend.transport, backend.settings
    name, topic = settings.name, settings.topics.messages
    with suppress(NotAllowedError, TransientError):
        found["workers"] = len(transport.members(name))
        # A process that was not told of the workers' own topic cannot know their backlog.
        if transport.describe(topic):
            ranges = transport.offset_ranges(topic)
            if (read := transport.committed(name, topic, ranges)) is not None:
                found["backlog"] = sum(
                    held.end - max(held.start, read.get(partition, 0))
                    for partition, held in ranges.items()
                )
    return found
