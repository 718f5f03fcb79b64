"""Whether workers run, and how many messages wait for them."""

from streamnb.errors import TransientError
from streamnb.service.settings import Settings
from streamnb.transport.base import NotAllowedError, Transport


def workers(settings: Settings, transport: Transport) -> dict[str, int | None]:
    """A figure is None if Kafka does not tell, as under the fewest ACLs that `serve` needs."""
    found: dict[str, int | None] = {"workers": None, "backlog": None}
    name, topic = settings.name, settings.topics.messages
    try:
        found["workers"] = len(transport.members(name))
        # A process that was not told of the workers' own topic cannot know their backlog.
        if transport.describe(topic):
            ranges = transport.offset_ranges(topic)
            if (read := transport.committed(name, topic, ranges)) is not None:
                found["backlog"] = sum(
                    held.end - max(held.start, read.get(partition, 0))
                    for partition, held in ranges.items()
                )
    except (NotAllowedError, TransientError):
        pass
    return found
