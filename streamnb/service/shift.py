"""A worker between two recoveries: all the state that is dropped when a commit is in doubt.

Each step reads, computes, and then commits one short transaction. Between steps, everything in
memory reflects only what Kafka has committed.
"""

import logging
from contextlib import ExitStack, closing

from streamnb.engine.learner import Learner
from streamnb.engine.output import Output
from streamnb.engine.pipeline import Pipeline, next_plans
from streamnb.errors import TransientError
from streamnb.service.feeds import Feed, take_in_time_order
from streamnb.service.groups import Groups
from streamnb.service.learner_role import LearnerRole
from streamnb.service.outbox import Outbox
from streamnb.service.positions import progress_record, resume_offsets
from streamnb.service.replica import Replica
from streamnb.service.site import Site
from streamnb.service.timing import Every
from streamnb.transport.base import Assignment, GroupOffsets
from streamnb.wire import Outgoing

_IDLE_WAIT, _CATCH_UP_WAIT = 0.1, 0.02
# Under a backlog a transaction grows up to these, so that its fixed cost is shared.
_RECORDS_A_TRANSACTION, _SECONDS_A_TRANSACTION = 12_000, 0.3
# A lone worker should learn from its very first message, but not stall behind a long takeover.
_WAIT_FOR_LEARNER = 5.0

log = logging.getLogger(__name__)


class Shift:
    def __init__(self, site: Site, groups: Groups) -> None:
        self.role: LearnerRole | None = None
        self._site, self._groups = site, groups
        self._topics = topics = site.settings.topics
        self._pipeline = Pipeline(
            site.settings.engine, site.limits, topics.messages, topics.feedback
        )
        self._tenure: int | None = None  # the one that `messages` reads for
        self._model_ready_at: float | None = None
        self._has_started = False
        self._progress_timer = Every(0.5)
        with ExitStack() as resources:
            # First, because it ends whatever transaction this worker left open.
            self._outbox = resources.enter_context(closing(Outbox(site)))
            self.replica = Replica(site, resources)
            self.messages = Feed(site.transport.reader(topics.messages))
            resources.callback(self.messages.close)
            resources.callback(self._resign)
            self.close = resources.pop_all().close

    @property
    def is_serving(self) -> bool:
        return self._has_started and self._messages_assignment() is not None

    def step(self) -> Output:
        """Returns what was committed."""
        output = Output()
        self._follow_lessons()
        self._follow_groups()
        role = self.role if self._groups.learner.assignment else None
        was_learning = bool(role and role.learner)
        if role and not was_learning:
            role.take_over(0 if self._is_busy() else _CATCH_UP_WAIT, output)
        now = self._site.clock()
        self._has_started = self._has_started or self._may_start(now)
        learner = role.learner if role else None
        notes = (
            self._progress(now, just_took_over=bool(learner) and not was_learning) if role else []
        )
        self._work(role, learner, output, now)
        log_id = self.replica.plan.log_id if self.replica.plan else ""
        offsets = self._offsets(role if learner or output.plans else None)
        committed = self._outbox.commit(
            output, offsets, log_id, as_learner=bool(learner), notes=notes, now=now
        )
        if output.plans:
            self._resign()  # and take over again, once the model follows the new plan
        elif committed and role and learner:
            role.tidy(learner, now)
        return output

    def _follow_lessons(self) -> None:
        replica = self.replica
        learner = self.role.learner if self.role else None
        written = learner.knowledge.sequence if learner else None
        must_wait = not self._has_started or (not self.is_serving and not learner)
        replica.follow(
            _CATCH_UP_WAIT if must_wait or (replica.is_replaying and not self._is_busy()) else 0
        )
        if learner and (replica.is_replaying or learner.knowledge.sequence != written):
            raise TransientError("another worker has become the learner")

    def _follow_groups(self) -> None:
        settings, plan = self._site.settings, self.replica.plan
        if assignment := self._groups.learner.assignment:
            if self.role and (self.role.tenure != assignment.tenure or not assignment.partitions):
                log.info("this worker's term as the learner has ended")
                self._resign()
            if assignment.partitions and not self.role:
                self.role = LearnerRole(self._site, self.replica, assignment.tenure)
        assignment = self._groups.messages.assignment
        if plan and assignment and assignment.tenure != self._tenure:
            topic, partitions = self._topics.messages, assignment.partitions
            transport = self._site.transport
            offsets = resume_offsets(settings, transport, settings.name, topic, partitions, plan)
            if offsets is not None:
                self.messages.assign(offsets)
                self._tenure = assignment.tenure
                held = sorted(partitions) or "none, as there are more workers than partitions"
                log.info("partitions of %s: %s", topic, held)

    def _may_start(self, now: float) -> bool:
        if self.replica.serving is None:
            return False
        self._model_ready_at = self._model_ready_at or now
        if self._groups.learner.assignment is None:
            return False
        is_settled = self.role is None or self.role.learner is not None
        return is_settled or abs(now - self._model_ready_at) > _WAIT_FOR_LEARNER

    def _work(
        self, role: LearnerRole | None, learner: Learner | None, output: Output, began: float
    ) -> None:
        feeds = [self.messages] if self.is_serving else []
        catching_up = self.replica.is_replaying or self.replica.lag() or (role and not learner)
        if role and learner:
            feeds.append(role.feedback)
            catching_up = role.has_more or role.seen.lag()
        if not feeds:
            return
        timeout, taken, requests = 0 if catching_up else _IDLE_WAIT, 0, []
        while True:
            records = take_in_time_order(feeds, timeout, self._site.clock())
            now = self._site.clock()
            began = began if taken else now
            if role and learner:
                records = role.take_handed_over(now) + records
                if records:
                    requests += self._pipeline.serve_and_learn(
                        records, learner, output, round(now * 1000)
                    )
            elif records and self.replica.serving:
                self._pipeline.serve(records, self.replica.serving, output, round(now * 1000))
            timeout, taken = 0, taken + len(records)
            is_full = taken >= _RECORDS_A_TRANSACTION or now - began >= _SECONDS_A_TRANSACTION
            if is_full or not records or not any(feed.lag() for feed in feeds):
                break
        if role and learner:
            role.do_what_is_due(learner, output, now)
            output.plans += next_plans(learner.knowledge, requests, round(now * 1000))

    def _progress(self, now: float, just_took_over: bool) -> list[Outgoing]:
        plan, knowledge = self.replica.plan, self.replica.knowledge
        if not plan or not plan.request_id:
            return []
        if just_took_over:
            return [progress_record(plan.sequence, plan.sequence)]
        if self.replica.is_replaying and self._progress_timer.due(now):
            learnt = min(knowledge.sequence, plan.sequence - 1) if knowledge else 0
            return [progress_record(plan.sequence, learnt)]
        return []

    def _offsets(self, role: LearnerRole | None) -> list[GroupOffsets]:
        offsets = []
        if assignment := self._messages_assignment():
            offsets.append(
                GroupOffsets(assignment, self._topics.messages, self.messages.positions())
            )
        if role and self._groups.learner.assignment:
            for topic, next_offsets in role.positions().items():
                offsets.append(GroupOffsets(self._groups.learner.assignment, topic, next_offsets))
        return offsets

    def _messages_assignment(self) -> Assignment | None:
        assignment = self._groups.messages.assignment
        return assignment if assignment and assignment.tenure == self._tenure else None

    def _is_busy(self) -> bool:
        return self.is_serving and self.messages.lag() > 0

    def _resign(self) -> None:
        role, self.role = self.role, None
        if role:
            role.close()
