"""The learner's work around the engine: taking over, its two inputs, and what falls due in time."""

import logging
from contextlib import ExitStack, closing

from streamnb.engine.batches import FROM_LEARNER
from streamnb.engine.learner import Learner
from streamnb.engine.output import Output
from streamnb.engine.seen_index import SeenIndex
from streamnb.service.feeds import Feed
from streamnb.service.horizon import Horizon
from streamnb.service.positions import progress_record
from streamnb.service.replica import Replica
from streamnb.service.resume import resume_offsets
from streamnb.service.site import Site
from streamnb.service.takeover import Takeover
from streamnb.service.timing import Every
from streamnb.wire import Outgoing, Record

_SEEN_BYTES_A_STEP = 256 * 1024
# Messages are kept this much past the window, for feedback that is written out of order.
_GRACE_MS = 60_000

log = logging.getLogger(__name__)


class LearnerRole:
    """Lasts for one tenure and one plan."""

    def __init__(self, site: Site, replica: Replica, tenure: int) -> None:
        self.tenure = tenure
        self.learner: Learner | None = None  # None while taking over
        self.has_more = False  # work is at hand, so the worker should not wait for messages
        self._site, self._settings, self._replica = site, site.settings, replica
        self._engine, self._topics = site.settings.engine, site.settings.topics
        with ExitStack() as resources:
            enter, reader = resources.enter_context, site.transport.reader
            self.index = enter(closing(SeenIndex(site.directory.seen_index)))
            self.seen = enter(closing(Feed(reader(self._topics.seen))))
            self.feedback = enter(closing(Feed(reader(self._topics.feedback))))
            self.close = resources.pop_all().close
        self._takeover = Takeover(site, replica, self.index, self.seen)
        self._horizon: Horizon | None = None
        self._expire_by: int | None = None
        self._forgetting = False
        self._partitions_timer, self._horizon_timer = Every(5.0), Every(1.0)
        # Under load a save rewrites every page of a large index, however soon it comes.
        self._tidy_timer, self._trim_timer = Every(5.0), Every(10.0)
        self._progress_timer = Every(0.5)

    def take_over(self, output: Output) -> list[Outgoing]:
        """Get a little further. Returns records that tell `rebuild` and `retract` how far."""
        if self._takeover.advance() and self._add_feedback_partitions():
            knowledge, resume_at = self._replica.knowledge, self._takeover.resume_at
            assert knowledge is not None and resume_at is not None
            self.seen.assign({0: resume_at})
            self.learner = Learner(knowledge, self.index, self._engine, self._site.limits)
            log.info("this worker is the learner")
        elif self._takeover.finds_no_log:
            output.plans += self._takeover.first_plan()
        self.has_more = self.seen.held > 0
        return self._progress()

    def positions(self) -> dict[str, dict[int, int]]:
        if self.learner:
            topics = self._topics
            return {topics.seen: self.seen.positions(), topics.feedback: self.feedback.positions()}
        resume_at = self._takeover.resume_at
        return {} if resume_at is None else {self._topics.seen: {0: resume_at}}

    def take_handed_over(self, now: float) -> list[Record]:
        if self._partitions_timer.due(now):
            self._add_feedback_partitions()
        self.seen.fill(0, now)
        records = self.seen.take_bytes(_SEEN_BYTES_A_STEP, unopened_key=FROM_LEARNER)
        if records:
            self.index.mark(round(now * 1000), records[-1].offset + 1)
        return records

    def do_what_is_due(self, learner: Learner, output: Output, now: float) -> None:
        """Learn silence as right, and give up on labels whose window has ended."""
        now_ms = round(now * 1000)
        if self._expire_by is None and self._horizon_timer.due(now):
            self._advance_horizon(now_ms)
        learner.begin((), (), output, now_ms)
        if self._expire_by is not None and not learner.expire(self._expire_by):
            self._expire_by = None
        self.has_more = self._expire_by is not None or self.seen.held > 0
        wait = self._engine.assume_right_after_ms
        if wait and (heard_until := self.feedback.taken_until(now_ms)) is not None:
            self.has_more |= learner.assume_right(heard_until - wait)
        learner.finish()

    def tidy(self, learner: Learner, now: float) -> None:
        """Save the index, and trim behind the window. All that was taken must be committed."""
        is_due = self._tidy_timer.due(now)
        if not is_due and not self._forgetting:
            return
        trim_at = None
        if (heard_until := self.feedback.taken_until(round(now * 1000))) is not None:
            window = self._engine.feedback_window_ms
            before = heard_until - window - min(window, _GRACE_MS)
            self._forgetting = self.index.forget(before, bool(self._engine.assume_right_after_ms))
            if is_due and self._trim_timer.due(now):
                trim_at = self.index.take_trim_offset(before)
        if is_due:
            self.index.save(learner.knowledge.plan.log_id, self.seen.positions()[0])
        if trim_at is not None:
            self._site.transport.trim(self._topics.seen, 0, trim_at)

    def _progress(self) -> list[Outgoing]:
        plan, knowledge = self._replica.plan, self._replica.knowledge
        if not plan or not plan.request_id:
            return []
        if self.learner:
            return [progress_record(plan.sequence, plan.sequence)]
        if self._replica.is_replaying and self._progress_timer.due(self._site.clock()):
            learnt = min(knowledge.sequence, plan.sequence - 1) if knowledge else 0
            return [progress_record(plan.sequence, learnt)]
        return []

    def _advance_horizon(self, now: int) -> None:
        if self._horizon is None and self.index.overdue(
            now - self._engine.feedback_window_ms, now, 1
        ):
            self._horizon = Horizon(self._site, now)
        if self._horizon and self._horizon.is_reached(self.seen.positions()[0]):
            self._expire_by, self._horizon = self._horizon.time, None

    def _add_feedback_partitions(self) -> bool:
        settings, transport, topic = self._settings, self._site.transport, self._topics.feedback
        if new := set(transport.spans(topic)) - self.feedback.partitions:
            group, plan = settings.learner_group, self._replica.plan
            if (offsets := resume_offsets(settings, transport, group, topic, new, plan)) is None:
                return False
            self.feedback.assign(self.feedback.positions() | offsets)
        return True
