"""Warns, once, of settings that would make HTTP answer otherwise than the workers do."""

import logging
import time

from streamnb.service.io import positions
from streamnb.service.io.peers import differing_flags
from streamnb.service.io.reading import read_visible
from streamnb.service.settings import Settings
from streamnb.service.settings.http import READ_AS_WORKERS_DO
from streamnb.transport.base import NotAllowedError, Transport

# The targets and the audit share are not here, because they come from the log.
_COMPARED = ("top_classes", "min_confidence", "warm_up", "explain", "describe", *READ_AS_WORKERS_DO)
_SECONDS_BETWEEN_TRIES, _TRIES = 10.0, 3

log = logging.getLogger(__name__)


class Agreement:
    """Workers that start with it take a moment to announce themselves."""

    def __init__(self, settings: Settings, transport: Transport) -> None:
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
            name: digest for name, digest in settings.shared_digests.items() if name in _COMPARED
        }
        if flags := differing_flags(ours, *workers.values()):
            log.warning(
                "the workers have other values for %s; give `streamnb serve` the same", flags
            )
