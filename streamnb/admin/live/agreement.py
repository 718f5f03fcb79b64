"""Warns, once, of settings on which this process should agree with the workers, and does not."""

import logging
import time
from collections.abc import Collection

from streamnb.service.io import positions
from streamnb.service.io.peers import differing_flags
from streamnb.service.io.reading import read_visible
from streamnb.service.settings import Settings
from streamnb.transport.base import NotAllowedError, Transport

_SECONDS_BETWEEN_TRIES, _TRIES = 10.0, 3

log = logging.getLogger(__name__)


class Agreement:
    """Workers that start with it take a moment to announce themselves."""

    def __init__(self, settings: Settings, transport: Transport, compared: Collection[str]) -> None:
        self._compared = compared
        self._settings, self._transport = settings, transport
        self._tries_left, self._next_try = _TRIES, 0.0

    def step(self) -> bool:
        if self._tries_left and time.monotonic() >= self._next_try:
            self._next_try = time.monotonic() + _SECONDS_BETWEEN_TRIES
            try:
                self._compare()
            except NotAllowedError as error:
                log.info("the workers' settings cannot be compared with these: %s", error)
                self._tries_left = 0
        return True

    def close(self) -> None:
        pass

    def _compare(self) -> None:
        settings, workers = self._settings, {}
        members = {member.member_id for member in self._transport.members(settings.name)}
        if not members:
            return
        for record in read_visible(self._transport, settings.topics.positions):
            if (found := positions.read_announcement(record)) and found.member_id in members:
                workers[found.member_id] = found.settings
        self._tries_left = 0 if workers else self._tries_left - 1
        ours = {
            name: digest
            for name, digest in settings.shared_digests.items()
            if name in self._compared
        }
        if flags := differing_flags(ours, *workers.values()):
            log.warning("the workers have other values for %s; give this process the same", flags)
