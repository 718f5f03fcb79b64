"""One term as the learner: from being elected, until the assignment or the spec changes.

    TAKING_OVER ──► LEARNING ◄──► REWRITING

A term can end in any state. After a new spec the same worker starts another, as it must replay the
log before it learns again.
"""

import enum
import logging
from contextlib import ExitStack

from streamnb.engine.join.learner import Learner
from streamnb.engine.log.seen import Request
from streamnb.engine.output import Output
from streamnb.service.context import WorkerContext
from streamnb.service.io.offsets import Input, Offsets, inputs_of
from streamnb.service.io.outbox import Outbox
from streamnb.service.io.positions import progress_record
from streamnb.service.leader.rewriting.base import Rewrite
from streamnb.service.leader.role import LearnerRole
from streamnb.service.leader.takeover import Takeover
from streamnb.service.state.follower import Follower

log = logging.getLogger(__name__)


class TermState(enum.Enum):
    TAKING_OVER = enum.auto()  # reading all that earlier learners wrote
    LEARNING = enum.auto()  # reading feedback, and appending lessons
    REWRITING = enum.auto()  # writing the lessons or the seen topic again, while feedback waits


class Term:
    def __init__(
        self,
        context: WorkerContext,
        follower: Follower,
        offsets: Offsets,
        outbox: Outbox,
        epoch: int,
    ) -> None:
        self.epoch = epoch
        self.state = TermState.TAKING_OVER
        self.role: LearnerRole | None = None  # set by the end of TAKING_OVER
        self._context, self._follower = context, follower
        self._offsets, self._outbox = offsets, outbox
        self._inputs = inputs_of(context.settings)
        self._resources = ExitStack()
        self._takeover = Takeover(context, follower, offsets, self._resources)
        self._rewrite: Rewrite | None = None

    @property
    def has_more(self) -> bool:
        """Work is at hand, so the worker should not wait for messages."""
        if self.state is TermState.LEARNING:
            return bool(self.role and self.role.has_more)
        return self.state is TermState.REWRITING or self._takeover.seen.held > 0

    def advance(self, output: Output) -> None:
        """Do a step of whatever keeps this worker from learning, if anything does."""
        if self.state is TermState.TAKING_OVER:
            self._take_over(output)
        elif self._rewrite and not self._rewrite.step(output):
            self._rewrite = None
            if not output.specs:
                self.state = TermState.LEARNING

    def after_commit(self, now: float) -> None:
        """All that was taken must be committed."""
        if self.state is TermState.LEARNING and (role := self.role):
            role.after_commit(now)
            if rewrite := role.rewrite_due(now):
                position = role.seen.positions()[0]
                self._rewrite = rewrite(self._context, role.learner, self._outbox, position)
                self._resources.callback(self._rewrite.close)
                self.state = TermState.REWRITING

    def positions(self) -> dict[Input, dict[int, int]]:
        inputs, resume_at = self._inputs, self._takeover.resume_at
        if self.state is not TermState.TAKING_OVER and (role := self.role):
            return {inputs.seen: role.seen.positions(), inputs.feedback: role.feedback.positions()}
        return {} if resume_at is None else {inputs.seen: {0: resume_at}}

    def close(self) -> None:
        self._resources.close()

    def _take_over(self, output: Output) -> None:
        context, takeover, state = self._context, self._takeover, self._follower.state
        notes = self._outbox.queued[context.settings.topics.positions]
        if not takeover.advance():
            notes += takeover.progress()
            output.specs += takeover.opening_spec()
            if output.specs and output.specs[0].erasures:  # older releases left the text there
                output.seen.append(Request(rewrites_seen=True))
            return
        assert state and takeover.index and takeover.resume_at is not None
        if self.role is None:
            encode = context.encoders.encode(state.spec.encoder)
            learner = Learner(
                state,
                takeover.index,
                context.settings.engine,
                context.limits,
                encode,
                context.codecs.encode_prediction,
            )
            self.role = LearnerRole(context, learner, takeover.seen, self._offsets, self._resources)
        if self.role.add_feedback_partitions():
            takeover.seen.assign({0: takeover.resume_at})
            self.state = TermState.LEARNING
            log.info("this worker is the learner")
            if state.spec.request_id:
                notes.append(progress_record(state.spec.sequence, state.spec.sequence))
