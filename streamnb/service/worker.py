"""The worker's loop, and its one way to recover: drop everything, and restore as at the start."""

import dataclasses
import logging
import sqlite3
import threading
from concurrent.futures import Executor, ThreadPoolExecutor

from streamnb.engine.output import Output
from streamnb.engine.state.model_state import ModelState
from streamnb.errors import NoAnswerError, StreamnbError, TransientError
from streamnb.service.clock import Clock
from streamnb.service.context import WorkerContext
from streamnb.service.io.codecs import open_codecs
from streamnb.service.io.groups import Groups
from streamnb.service.io.topics import check_topics, prepare_topics
from streamnb.service.observe.monitor import Monitor
from streamnb.service.observe.other_writers import OtherWriters
from streamnb.service.pace import Pace
from streamnb.service.session import Session
from streamnb.service.settings import Settings
from streamnb.service.state.checkpointer import Checkpointer
from streamnb.service.state.compiling import compile_model
from streamnb.service.state.directory import StateDirectory
from streamnb.service.state.encoders import Encoders
from streamnb.service.state.snapshots import SnapshotTopic
from streamnb.service.timers import Every, FailureLimit
from streamnb.storage.database import DamagedError, delete_database
from streamnb.transport.base import IdentityTakenError, OffsetGoneError, Transport

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0
# A failure this soon after the last one doubles the pause.
_REPEAT_WITHIN_SECONDS = 10.0
_SETTLING_SECONDS = 60.0
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

log = logging.getLogger(__name__)


class Worker:
    """Raises `StreamnbError` for what no retry can mend. Use it from one thread."""

    def __init__(
        self,
        settings: Settings,
        transport: Transport,
        directory: StateDirectory,
        monitor: Monitor,
        clock: Clock | None = None,
        executor: Executor | None = None,
    ) -> None:
        clock, cluster_id = clock or Clock(), transport.cluster_id()
        executor = executor or ThreadPoolExecutor(2, "background")
        self._context = WorkerContext(
            settings=settings,
            transport=transport,
            directory=directory,
            cluster_id=cluster_id,
            limits=prepare_topics(settings, transport),
            clock=clock,
            pace=Pace(),
            codecs=open_codecs(settings),
            encoders=Encoders(settings.encoder, executor),
            checkpointer=Checkpointer(settings, cluster_id, clock, executor),
            snapshots=SnapshotTopic(settings, transport),
        )
        compile_model(settings, explains=settings.explain > 0)
        self._other_writers = OtherWriters(settings, transport)
        self.session: Session | None = None
        self._stand_in: ModelState | None = None
        self._monitor, self._checkpointer = monitor, self._context.checkpointer
        self._groups: Groups | None = None
        self._topics_timer = Every(60.0)
        self._topics_timer.due(clock())
        self._pause, self._failed_at = 0.0, float("-inf")
        self._outage_at = float("-inf")
        self._fencings, self._damages = FailureLimit(3, 120.0), FailureLimit(3, 120.0)

    def run(self, stop: threading.Event) -> None:
        """Work until `stop` is set, and then take a last checkpoint."""
        while not stop.is_set():
            if pause := self.step():
                stop.wait(pause)
        if self.session:
            try:
                self.session.follower.save()
                self._checkpointer.wait()
            except sqlite3.OperationalError as error:
                log.error("cannot take a last checkpoint: %s. Nothing is lost", error)

    def step(self) -> float:
        """One turn of the loop. Returns how long to pause before the next."""
        try:
            return self._work()
        except (TransientError, OffsetGoneError) as error:
            # Restoring finds out whether deleted offsets lost anything, and stops if so.
            log.warning("restoring from the last commit: %s", error)
            if isinstance(error, NoAnswerError):
                self._outage_at = self._context.clock()
            return self._drop_session()
        except IdentityTakenError as error:
            return self._after_fencing(error)
        except sqlite3.DatabaseError as error:
            return self._after_storage_fault(error)

    def close(self) -> None:
        self._checkpointer.wait()
        self._end_session()
        self._leave_groups()

    def _count(self, output: Output) -> None:
        drifts = self._monitor.count(output, self._context.clock())
        if drifts and self.session:
            self.session.note_drifts(drifts)

    def _work(self) -> float:
        context = self._context
        if self._groups is None:
            if context.directory.is_full():
                raise sqlite3.OperationalError("the disk is full")
            self._groups = Groups(context)
        try:
            self._groups.poll(context.clock())
        except TransientError:
            self._leave_groups()
            raise
        if self._topics_timer.due(context.clock()):
            limits = check_topics(context.settings, context.transport)
            if limits != context.limits:
                context = self._context = dataclasses.replace(context, limits=limits)
                self._end_session()
        if self.session is None:
            self._checkpointer.wait()
            self.session = Session(context, self._groups, self._count, self._stand_in)
            self._stand_in = None
        self.session.step()
        self.session.tidy()
        if self.session.role:
            self._other_writers.check(context.clock())
        self._monitor.look_at(self.session, self._checkpointer, context.clock.wall())
        return self.session.pause

    def _after_fencing(self, error: IdentityTakenError) -> float:
        """If it keeps happening while Kafka answers, another process has this worker's identity.

        After a failover the new coordinator may know a member by another id, or get its request to
        join twice, which fences it just as a twin would. The member's client knows of a connection
        that was lost, but only the worker knows of a broker that froze.
        """
        now = self._context.clock()
        self._outage_at = max(self._outage_at, now - error.seconds_since_outage)
        if now - self._outage_at >= _SETTLING_SECONDS and self._fencings.add_failure(now):
            raise error
        log.warning("a group has replaced this worker's membership; joining again")
        self._leave_groups()
        return self._drop_session()

    def _after_storage_fault(self, error: sqlite3.DatabaseError) -> float:
        directory = self._context.directory
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        is_damaged = code in _DAMAGED or isinstance(error, DamagedError)
        if not is_damaged and not isinstance(error, sqlite3.OperationalError):
            raise error
        if is_damaged and self._damages.add_failure(self._context.clock()):
            raise StreamnbError(
                f"the indexes in {directory.path} fail each time that they are rebuilt ({error}); "
                "check the disk, or choose another --state-dir"
            ) from error
        pause = self._drop_session()
        if is_damaged:
            log.warning("an index in %s is damaged (%s); rebuilding it", directory.path, error)
            delete_database(directory.ledger)
            delete_database(directory.seen_index)
        else:
            log.error(
                "cannot write in %s: %s. Nothing is lost; work goes on once it has free space",
                directory.path,
                error,
            )
            self._leave_groups()  # so that a worker with a sound disk takes over
        return pause

    def _drop_session(self) -> float:
        self._end_session()
        now = self._context.clock()
        self._monitor.note_recovery(self._context.clock.wall())
        is_repeat = now - self._failed_at < _REPEAT_WITHIN_SECONDS
        self._pause = min(2 * self._pause, _LONGEST_PAUSE) if is_repeat else _FIRST_PAUSE
        self._failed_at = now
        if self._groups:
            self._groups.forget()
        return self._pause

    def _end_session(self) -> None:
        session, self.session = self.session, None
        self._other_writers.close()
        if session:
            self._stand_in = session.stand_in
            session.close()

    def _leave_groups(self) -> None:
        groups, self._groups = self._groups, None
        if groups:
            groups.close()
