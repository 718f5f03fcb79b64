"""Which open page has which message, on which all `serve` processes of a name agree.

A page's claim is a note in the seen topic, which every process reads. Of two claims to a message,
the one at the lower offset holds. A page has one message at most, so each claim ends its last.
"""

import math
import secrets
import threading
from collections.abc import Callable
from typing import NamedTuple

from streamnb.engine.log.batches import HOLD
from streamnb.engine.log.spec import id_hash
from streamnb.wire import Record

# A browser lets a tab in the background poll only once a minute.
HOLD_SECONDS, _RENEWAL_SECONDS = 120.0, 30.0
# An open transaction may hide the end of the topic. A claim then counts in this process alone.
_SECONDS_TO_READ_BACK = 2.0
_NOTHING = 0


class _Claim(NamedTuple):
    message: int  # its `id_hash`
    offset: float  # infinity until it has been read back
    time: float


class Holds:
    """Safe to share between threads."""

    def __init__(self, write: Callable[[bytes], object], clock: Callable[[], float]) -> None:
        """`write` sends a note with this key, and does not wait."""
        self._write, self._clock = write, clock
        self._changed = threading.Condition()
        self._claims: dict[int, _Claim] = {}  # by the page's hash
        self._unread: dict[int, bytes] = {}  # the key of each page's latest note

    def claim(self, page: str, id: str | None) -> None:
        """With no id, the page gives up what it has."""
        who, message = id_hash(page), _NOTHING if id is None else id_hash(id)
        with self._changed:
            held = self._live().get(who)
            if message != _NOTHING or held:
                self._send(who, message)

    def renew(self, page: str) -> None:
        who = id_hash(page)
        with self._changed:
            if (held := self._live().get(who)) and self._clock() - held.time >= _RENEWAL_SECONDS:
                self._send(who, held.message)

    def await_claim(self, page: str) -> None:
        """Until this process has read all that Kafka had before the page's latest claim."""
        who = id_hash(page)
        with self._changed:
            self._changed.wait_for(lambda: who not in self._unread, _SECONDS_TO_READ_BACK)

    def has(self, page: str, id: str) -> bool:
        return self._holders().get(id_hash(id)) == id_hash(page)

    def taken_from(self, page: str | None) -> Callable[[str], bool]:
        """A test of whether another page has the message with an id."""
        who = None if page is None else id_hash(page)
        taken = {message for message, holder in self._holders().items() if holder != who}
        return lambda id: bool(taken) and id_hash(id) in taken

    def note(self, record: Record) -> None:
        """A claim, from any process, in the topic's order."""
        key = record.key or b""
        who, message, _ = (int(part, 16) for part in key.removeprefix(HOLD).split(b"/"))
        with self._changed:
            if self._unread.get(who, key) == key:
                self._unread.pop(who, None)
                self._set(who, _Claim(message, record.offset, record.timestamp / 1000))
                self._changed.notify_all()

    def _send(self, who: int, message: int) -> None:
        self._set(who, _Claim(message, math.inf, self._clock()))
        self._unread[who] = key = HOLD + b"%x/%x/%x" % (who, message, secrets.randbits(32))
        self._write(key)

    def _set(self, who: int, claim: _Claim) -> None:
        """A claim that is renewed in time keeps its place."""
        held = self._claims.get(who)
        if held and held.message == claim.message and claim.time < held.time + HOLD_SECONDS:
            claim = claim._replace(offset=min(held.offset, claim.offset))
        self._claims[who] = claim

    def _live(self) -> dict[int, _Claim]:
        oldest = self._clock() - HOLD_SECONDS
        for who in [who for who, claim in self._claims.items() if claim.time <= oldest]:
            del self._claims[who]
            self._unread.pop(who, None)
        return {who: claim for who, claim in self._claims.items() if claim.message != _NOTHING}

    def _holders(self) -> dict[int, int]:
        with self._changed:
            latest_first = sorted(self._live().items(), key=lambda pair: -pair[1].offset)
        return {claim.message: who for who, claim in latest_first}
