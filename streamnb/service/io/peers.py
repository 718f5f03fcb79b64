"""What a worker tells the others of itself, and its check that their settings are the same."""

import logging
from collections.abc import Mapping

from streamnb.service.context import WorkerContext
from streamnb.service.io import positions
from streamnb.service.io.feeds import RECORDS_A_POLL
from streamnb.transport.base import Reader
from streamnb.wire import Outgoing

log = logging.getLogger(__name__)


class Peers:
    """Of two workers, the one that announces itself later finds the other's announcement."""

    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._settings = context.settings.shared_digests
        self._announced: positions.Announcement | None = None
        self._has_compared = False
        self._reader: Reader | None = None
        self._end = 0
        self._found: dict[str, Mapping[str, str]] = {}

    def announce(self, member_id: str, spec: int) -> list[Outgoing]:
        """The record to commit, if there is anything new to say."""
        announcement = positions.Announcement(
            positions.FORMAT_VERSION, member_id, self._settings, spec
        )
        if announcement == self._announced:
            return []
        self._announced = announcement
        return [positions.announcement_record(self._context.directory.worker_id, announcement)]

    def compare(self) -> None:
        """Call after each commit. It reads a little at a time, as the topic may be long."""
        if self._has_compared or self._announced is None:
            return
        transport, settings = self._context.transport, self._context.settings
        if self._reader is None:
            if len(transport.members(settings.name)) < 2:
                self._has_compared = True
                return
            held = transport.offset_ranges(settings.topics.positions)[0]
            self._reader, self._end = transport.reader(settings.topics.positions), held.end
            self._reader.assign({0: held.start})
        for found in map(positions.read_announcement, self._reader.poll(0, RECORDS_A_POLL)):
            if found:
                self._found[found.member_id] = found.settings
        if self._reader.positions()[0] >= self._end:
            self._has_compared = True
            self.close()
            for member in transport.members(settings.name):
                if flags := differing_flags(self._settings, self._found.get(member.member_id, {})):
                    log.warning(
                        "the worker at %s has other values for %s; "
                        "give every worker of a name the same",
                        member.host,
                        flags,
                    )

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            reader.close()


def differing_flags(ours: Mapping[str, str], *others: Mapping[str, str]) -> str:
    """The flags for which another worker has announced another digest, as a list to print."""
    return ", ".join(
        f"--{name.replace('_', '-')}"
        for name, digest in ours.items()
        if any(theirs.get(name, digest) != digest for theirs in others)
    )
