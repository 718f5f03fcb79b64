"""A copy of the model that follows the lessons log, with a ledger or without one.

    with a ledger:  SCANNING ──────────► CATCHING_UP ──► FOLLOWING
    with none:      AWAITING_SNAPSHOT ─► CATCHING_UP ──► FOLLOWING

A new spec sends it back to the left, and its last whole model goes on serving. With a ledger it
then replays the log. With none it relies on the effect that is logged with each lesson. Those hold
for one spec, so it must wait for the learner's snapshot of the new one.
"""

import enum
import logging
from contextlib import AbstractContextManager, closing, nullcontext

from streamnb.engine.log import batches
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.state.ledger import Ledger
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.replay import apply_record
from streamnb.errors import StreamnbError
from streamnb.service.clock import Clock
from streamnb.service.io.feeds import Feed
from streamnb.service.settings import Settings
from streamnb.service.state.snapshots import SnapshotReader
from streamnb.transport.base import OffsetGoneError, Transport
from streamnb.wire import Record

_BYTES_A_STEP = 4 * 1024 * 1024
# After a snapshot, a model that is still behind after this long is better than none.
_SECONDS_TO_CATCH_UP = 2.0

log = logging.getLogger(__name__)


class Phase(enum.Enum):
    SCANNING = enum.auto()  # reading the log to its end, for the latest spec
    AWAITING_SNAPSHOT = enum.auto()
    CATCHING_UP = enum.auto()  # `state` is being built, and is not served yet
    FOLLOWING = enum.auto()  # `state` is served


class Replica:
    def __init__(
        self,
        settings: Settings,
        transport: Transport,
        clock: Clock,
        ledger: Ledger | None = None,
        lock: AbstractContextManager[object] | None = None,
    ) -> None:
        """`lock` is held while the model changes, and never while Kafka is awaited."""
        self.phase = Phase.SCANNING if ledger else Phase.AWAITING_SNAPSHOT
        self.spec: ModelSpec | None = None  # the latest read
        self.state: ModelState | None = None  # for that spec
        self.serving: ModelState | None = None
        self._settings, self._clock, self._ledger = settings, clock, ledger
        self._lock, self._topic = lock or nullcontext(), settings.topics.lessons
        # A replay must read at least as far as `_goal`.
        self._first_offset, self._goal = transport.offset_ranges(self._topic)[0]
        self._last_offset: int | None = None  # of the last record read into `state`
        self._last_sequence_read = -1
        self._catching_up_since = clock()
        self._snapshots = SnapshotReader(settings.topics.snapshots, transport, clock)
        self._feed = Feed(transport.reader(self._topic))
        if ledger:
            self._feed.assign({0: self._first_offset})

    def lag(self) -> int:
        return self._feed.lag()

    def has_read(self, offset: int) -> bool:
        return self._feed.positions()[0] >= offset

    def resume(self, state: ModelState, offset: int) -> None:
        """Go on from a state that has applied the log up to the record at this offset."""
        self._snapshots.close()
        self.phase, self.spec, self.state = Phase.CATCHING_UP, state.spec, state
        self._last_offset, self._catching_up_since = offset, self._clock()
        self._feed.assign({0: offset})

    def follow(self, timeout: float = 0) -> bool:
        """Read on a little. True if there is more to read at once."""
        if self.phase is Phase.AWAITING_SNAPSHOT:
            return self._look_for_snapshot(timeout)
        try:
            has_read = self._read_some(timeout)
        except OffsetGoneError:  # a generation has replaced this part of the log
            if self._ledger:
                raise
            self._drop_state()
        if self.state is None and not self._ledger:
            return True
        if self.phase is not Phase.FOLLOWING:
            self._advance()
        return has_read and self.lag() > 0

    def close(self) -> None:
        with closing(self._feed):
            self._snapshots.close()

    def _look_for_snapshot(self, timeout: float) -> bool:
        if self._snapshots.read(timeout):
            return True
        snapshot, served = (
            self._snapshots.take(),
            self.serving.spec.sequence if self.serving else -1,
        )
        if not snapshot or snapshot.header.is_migrated:
            return False
        if is_newer := snapshot.header.state.spec.sequence > served:
            state = snapshot.restore(None, self._settings.quality_window)
            self.resume(state, snapshot.header.lessons_offset)
        return is_newer

    def _read_some(self, timeout: float) -> bool:
        self._feed.fill(timeout, self._clock())
        has_read = False
        for record in self._feed.take_stored(self._bytes_a_step()):
            has_read = True
            if self.phase is not Phase.AWAITING_SNAPSHOT:
                self._read(record)
        return has_read

    def _bytes_a_step(self) -> float:
        return _BYTES_A_STEP

    def _read(self, record: Record) -> None:
        key = batches.log_key(record)
        if self.spec and key.log_id != self.spec.log_id and key.generation is None:
            self._meet_another_log()
            return
        self._last_sequence_read = max(self._last_sequence_read, key.last_sequence)
        if key.kind == "plan" and (self.spec is None or key.last_sequence > self.spec.sequence):
            self._change_spec(batches.unpack_spec(record))
            self._goal = max(self._goal, record.offset + 1)
        if key.kind == "erased" and self.serving and not self._ledger:
            # It serves until the next snapshot, and must not store these ids' messages meanwhile.
            with self._lock:
                self.serving.erased.update(batches.unpack_erased(record))
        if self.state and key.is_part_of(self.state.spec):
            with self._lock:
                apply_record(self.state, record)
            self._last_offset = record.offset

    def _meet_another_log(self) -> None:
        """The snapshot was left from a log that has since been deleted."""
        self._drop_state()
        self.serving = None

    def _change_spec(self, spec: ModelSpec) -> None:
        self._drop_state()
        self.spec = spec

    def _drop_state(self) -> None:
        if self._is_fit_to_serve():
            self.serving = self.state
        self.state = None
        self.phase = Phase.SCANNING if self._ledger else Phase.AWAITING_SNAPSHOT

    def _is_fit_to_serve(self) -> bool:
        """A model never gives way to an earlier one."""
        state, served = self.state, self.serving.sequence if self.serving else 0
        return state is not None and state.is_complete and state.sequence >= served

    def _advance(self) -> None:
        if self.lag() and not self._has_read_enough():
            return
        spec = self.spec
        if self._ledger and self._first_offset > (spec.first_offset if spec else 0):
            raise StreamnbError(
                f"the first {self._first_offset} offsets of {self._topic} were deleted, by "
                "retention or by hand, so the model cannot be replayed; `export` the rest and "
                "train a new --name"
            )
        if spec is None:
            return
        is_ready = self._prepare_for(spec)
        if self.phase is Phase.SCANNING:
            self._replay(spec)
        elif is_ready and self._is_fit_to_serve():
            self.phase, self.serving = Phase.FOLLOWING, self.state

    def _has_read_enough(self) -> bool:
        """The log may grow as fast as it is read."""
        if self._ledger:
            return self.has_read(self._goal)
        return self._clock() - self._catching_up_since >= _SECONDS_TO_CATCH_UP

    def _prepare_for(self, spec: ModelSpec) -> bool:
        """True once the process has all else that it needs to serve under this spec."""
        return True

    def _replay(self, spec: ModelSpec) -> None:
        assert self._ledger is not None
        if self._last_sequence_read:
            log.info("learning %s again, up to entry %d", self._topic, self._last_sequence_read)
        self._ledger.clear()
        self.resume(
            ModelState(spec, self._ledger, self._settings.quality_window), spec.first_offset
        )
        self._last_offset = None
