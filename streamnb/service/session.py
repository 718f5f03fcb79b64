"""A worker between two recoveries: all the state that is dropped when a commit is in doubt.

Each step reads, computes, and then commits one short transaction. Under a backlog it makes several,
and a second thread commits each while the next is computed. Between steps, everything in memory
reflects only what Kafka has committed.

    RESTORING ──► AWAITING_LEARNER ──► SERVING

Beside these, the one worker that is elected has a term as the learner, with states of its own.
"""

import enum
import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial

from streamnb.background import in_background
from streamnb.engine.log import batches
from streamnb.engine.output import Output
from streamnb.engine.pipeline import Pipeline
from streamnb.engine.state.model_state import ModelState
from streamnb.errors import InputUnavailableError, TransientError
from streamnb.service.context import WorkerContext
from streamnb.service.io.feeds import Feed, give_back, take_in_time_order
from streamnb.service.io.groups import Groups
from streamnb.service.io.offsets import Offsets, inputs_of
from streamnb.service.io.outbox import Outbox, Read
from streamnb.service.io.peers import Peers
from streamnb.service.leader.role import LearnerRole
from streamnb.service.leader.term import Term, TermState
from streamnb.service.state.follower import Follower
from streamnb.service.timers import Every
from streamnb.transport.base import Assignment, NotAllowedError
from streamnb.wire import Record

_IDLE_WAIT, _SHORT_WAIT, _OUTAGE_WAIT = 0.1, 0.02, 1.0
# Under a backlog a transaction grows up to these, so that its fixed cost is shared. Only a step's
# last commit is waited for, so a step grows too.
RECORDS_A_TRANSACTION, _SECONDS_A_TRANSACTION = 6_000, 0.3
_SECONDS_A_STEP = 1.0
_WAIT_FOR_LEARNER = 5.0

log = logging.getLogger(__name__)


class SessionState(enum.Enum):
    RESTORING = enum.auto()  # it has no model yet, or none that has learnt the first rows
    # A lone worker should learn from its very first message, but not stall behind a long takeover.
    AWAITING_LEARNER = enum.auto()
    SERVING = enum.auto()


class Session:
    def __init__(
        self,
        context: WorkerContext,
        groups: Groups,
        on_commit: Callable[[Output], None],
        stand_in: ModelState | None = None,
    ) -> None:
        self.state = SessionState.RESTORING
        self.term: Term | None = None
        self.pause = 0.0  # before the next step, when this one had no input to wait on
        self._context, self._groups, self._on_commit = context, groups, on_commit
        settings = context.settings
        self._topics, self._input = settings.topics, inputs_of(settings).messages
        self._pipeline = Pipeline(settings.engine, context.limits, context.codecs)
        self._offsets, self._pace = Offsets(settings, context.transport), context.pace
        self._epoch: int | None = None  # of the assignment that `messages` reads for
        self._restored_at = 0.0
        self._is_committed = False
        self._in_flight: tuple[Future[bool], Output] | None = None
        self._outage_timer = Every(30.0)
        with ExitStack() as resources:
            enter = resources.enter_context
            # First, because it ends whatever transaction this worker left open.
            self._outbox = enter(closing(Outbox(context)))
            self.follower = Follower(context, resources, stand_in)
            self.messages = enter(closing(Feed(context.transport.reader(self._input.topic))))
            self._peers = enter(closing(Peers(context)))
            resources.callback(self._resign)
            self.close = resources.pop_all().close

    @property
    def is_serving(self) -> bool:
        return self.state is SessionState.SERVING and self._messages_assignment() is not None

    @property
    def role(self) -> LearnerRole | None:
        """The learner's parts, once this worker has taken over."""
        term = self.term
        return term.role if term and term.state is not TermState.TAKING_OVER else None

    @property
    def stand_in(self) -> ModelState | None:
        """The model that the next session may serve at once, as all that it holds is committed."""
        is_learning = self.term and self.term.state is TermState.LEARNING
        return None if is_learning else self.follower.serving

    def step(self) -> None:
        """Call `tidy` next."""
        output, self.pause = Output(), 0.0
        is_behind = self._follow_lessons()
        self._follow_groups()
        if term := self._held_term():
            term.advance(output)
        self._start_serving()
        if term and term.role and term.state is TermState.LEARNING:
            self._serve_and_learn(term.role, output)
        elif is_behind or (term and term.has_more):
            self._serve(output, 0)
        else:
            self._serve(output, _SHORT_WAIT if term or self.follower.lag() else _IDLE_WAIT)
        self._commit(output)

    def tidy(self) -> None:
        """Apart from `step`, so that a failure here leaves nothing that was committed uncounted."""
        if self._is_committed and (term := self._held_term()):
            term.after_commit(self._context.clock())
        self.follower.save_if_due()
        self._peers.compare()

    def _follow_lessons(self) -> bool:
        """True if there are more to read."""
        spec = self.follower.spec
        is_behind = self.follower.step(is_learner=self.role is not None)
        if spec and self.follower.spec is not spec:
            self._resign()  # a takeover that has begun is for the old spec
        return is_behind

    def _follow_groups(self) -> None:
        if assignment := self._groups.learner.assignment:
            is_elected = 0 in assignment.partitions
            if self.term and (self.term.epoch != assignment.epoch or not is_elected):
                log.info("this worker's term as the learner has ended")
                self._resign()
            if is_elected and not self.term:
                parts = self._context, self.follower, self._offsets, self._outbox
                self.term = Term(*parts, assignment.epoch)
        assignment, serving = self._groups.messages.assignment, self.follower.serving
        spec = self.follower.spec or (serving and serving.spec)
        if spec and assignment and assignment.epoch != self._epoch:
            offsets = self._offsets.resume(self._input, assignment.partitions, spec)
            if offsets is not None:
                self.messages.assign(offsets)
                self._epoch = assignment.epoch
                held = sorted(offsets) or "none, as there are more workers than partitions"
                log.info("partitions of %s: %s", self._input.topic, held)

    def _start_serving(self) -> None:
        now, serving = self._context.clock(), self.follower.serving
        if self.state is SessionState.RESTORING and serving and not serving.spec.first_rows_end:
            self.state, self._restored_at = SessionState.AWAITING_LEARNER, now
        if self.state is SessionState.AWAITING_LEARNER and self._groups.learner.assignment:
            is_taking_over = self.term is not None and self.role is None
            is_soon = not self.follower.is_replaying and now - self._restored_at < _WAIT_FOR_LEARNER
            if not (is_taking_over and is_soon):
                self.state = SessionState.SERVING

    def _serve(self, output: Output, wait: float) -> None:
        state, encoders = self.follower.serving, self._context.encoders
        if not state or not self.is_serving or not encoders.is_ready(state.spec.encoder):
            self.pause = min(wait, _SHORT_WAIT)
            return
        encode = encoders.encode(state.spec.encoder)

        def serve(records: list[Record], now: float) -> int:
            return self._pipeline.serve(records, state, output, round(now * 1000), encode)

        self._process([self.messages], wait, output, serve)

    def _serve_and_learn(self, role: LearnerRole, output: Output) -> None:
        def serve_and_learn(records: list[Record], now: float) -> int:
            role.take_handed_over(output, now)
            if not records:
                return 0
            return self._pipeline.serve_and_learn(records, role.learner, output, round(now * 1000))

        feeds = [self.messages, role.feedback] if self.is_serving else [role.feedback]
        wait = 0 if role.has_more else _SHORT_WAIT if role.seen.lag() else _IDLE_WAIT
        if role.learner.state.spec.first_rows_end:  # feedback may be about those rows, so it waits
            role.take_handed_over(output, self._context.clock())
            self.pause = min(wait, _SHORT_WAIT)
        else:
            self._process(feeds, wait, output, serve_and_learn)
        role.before_commit(output, self._outbox, self._context.clock())

    def _process(
        self,
        feeds: list[Feed],
        wait: float,
        output: Output,
        take: Callable[[list[Record], float], int],
    ) -> None:
        """Hand over the records of one step, a slice at a time. `take` may leave some.

        What is left in `output` is the step's last transaction. Any before it are committed.
        """
        clock, total = self._context.clock, 0
        records = take_in_time_order(feeds, wait, clock())
        now = clock()
        ends_at, step_ends_at = now + _SECONDS_A_TRANSACTION, now + _SECONDS_A_STEP
        try:
            while taken := self._take_slice(records, take, feeds, now):
                started, now, total = now, clock(), total + taken
                self._pace.note(taken, now - started)
                if now >= ends_at or output.is_full or not any(feed.lag() for feed in feeds):
                    return
                if total >= RECORDS_A_TRANSACTION:
                    # With no wait, other work is at hand. A request is answered at a step's end.
                    if not wait or output.requests or output.specs or now >= step_ends_at:
                        return
                    self._await_commit()
                    done = output.hand_over()
                    self._in_flight = in_background(self._transaction(done)), done
                    total, ends_at = 0, clock() + _SECONDS_A_TRANSACTION
                records = take_in_time_order(feeds, 0, now)
        finally:
            self._await_commit()

    def _take_slice(
        self,
        records: list[Record],
        take: Callable[[list[Record], float], int],
        feeds: list[Feed],
        now: float,
    ) -> int:
        try:
            taken = take(records[: self._pace.records], now)
        except InputUnavailableError as error:
            taken, self.pause = 0, _OUTAGE_WAIT
            if self._outage_timer.due(now):
                log.warning("%s. Nothing is lost; the records wait", error)
        give_back(feeds, records[taken:])
        return taken

    def note_drifts(self, kinds: list[str]) -> None:
        """For the page. The notes go out with the next commit."""
        notes = (batches.pack_note(batches.DRIFT + kind.encode()) for kind in kinds)
        self._outbox.queued[self._topics.seen] += notes

    def _await_commit(self) -> None:
        """Raises if it failed, so that no later transaction is sent."""
        if self._in_flight:
            (committing, output), self._in_flight = self._in_flight, None
            committing.result()
            self._on_commit(output)

    def _commit(self, output: Output) -> None:
        has_snapshot = bool(self._outbox.queued[self._topics.snapshots])
        try:
            self._is_committed = self._transaction(output)()
        except NotAllowedError as error:
            if not has_snapshot:
                raise
            self._context.snapshots.give_up(error)
            raise TransientError("a snapshot was refused") from error
        self._on_commit(output)
        if output.specs:
            self._resign()  # and take over again, once the model follows the new spec

    def _transaction(self, output: Output) -> Callable[[], bool]:
        """A call that commits the output, with the offsets as they are now."""
        follower, outbox, term, reads = self.follower, self._outbox, self._held_term(), []
        notes = outbox.queued[self._topics.positions]
        notes += self._offsets.notes
        self._offsets.notes.clear()
        if assignment := self._messages_assignment():
            reads.append(Read(self._input, assignment, self.messages.positions()))
            if follower.spec and follower.serving:
                served = min(follower.spec.sequence, follower.serving.spec.sequence)
                notes += self._peers.announce(assignment.member_id, served)
        # Whatever only the learner may write goes with its offsets, by which Kafka fences it.
        is_learner = term and (term.state is not TermState.TAKING_OVER or output.specs)
        if term and is_learner and (assignment := self._groups.learner.assignment):
            reads += [Read(input, assignment, at) for input, at in term.positions().items()]
        # A stand-in's spec may be the later one, while the log is still being scanned.
        specs = (follower.spec, follower.serving.spec if follower.serving else None)
        spec = max(filter(None, specs), key=lambda each: each.sequence, default=None)
        as_learner, now = bool(term and term.state is TermState.LEARNING), self._context.clock()
        return partial(outbox.commit, output, reads, spec, as_learner=as_learner, now=now)

    def _held_term(self) -> Term | None:
        """In mid-rebalance the term may still be ours, but we cannot commit for it."""
        return self.term if self._groups.learner.assignment else None

    def _messages_assignment(self) -> Assignment | None:
        assignment = self._groups.messages.assignment
        return assignment if assignment and assignment.epoch == self._epoch else None

    def _resign(self) -> None:
        term, self.term = self.term, None
        if term:
            term.close()
