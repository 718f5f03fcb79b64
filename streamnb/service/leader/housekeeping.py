"""The learner's work that falls due with time: assuming, expiring, forgetting and trimming.

None of it can be undone, so each waits until the clock can be trusted.
"""

import logging

from streamnb.engine.join.learner import Learner
from streamnb.engine.output import Output
from streamnb.service.context import WorkerContext
from streamnb.service.io.feeds import Feed
from streamnb.service.io.offsets import Offsets
from streamnb.service.leader.watermark import Watermark
from streamnb.service.timers import Every
from streamnb.transport.base import NotAllowedError

# Messages are kept this much past the window, for feedback that is written out of order.
_GRACE_MS = 60_000
# The log may pass its bounds by these shares, because trimming it costs a replay each time.
_SPARE_LESSONS, _SPARE_AGE = 0.25, 0.1

log = logging.getLogger(__name__)


class Housekeeping:
    def __init__(
        self, context: WorkerContext, learner: Learner, offsets: Offsets, seen: Feed, feedback: Feed
    ) -> None:
        self.has_more = False  # work is at hand, so the worker should not wait for messages
        self.refused_trims: set[str] = set()  # the topics whose old records Kafka would not delete
        self._context, self._learner, self._offsets = context, learner, offsets
        self._seen, self._feedback, self._index = seen, feedback, learner.index
        self._window = learner.settings.feedback_window_ms
        self._assume_after = learner.settings.assume_right_after_ms
        self._topics = context.settings.topics
        self._watermark: Watermark | None = None
        self._expire_by: int | None = None
        self._is_forgetting = self._has_trimmed_log = False
        generation = learner.state.spec.generation
        self._checked_age_at = generation.time if generation else 0
        self._watermark_timer, self._retention_timer = Every(1.0), Every(1.0)
        # Under load a save rewrites every page of a large index, however soon it comes.
        self._save_timer, self._trim_timer = Every(5.0), Every(10.0)
        self._log_trim_timer, self._copy_trim_timer = Every(60.0), Every(10.0)
        self._warning_timer = Every(3600.0)

    def before_commit(self, output: Output, now: float) -> None:
        """Dead-letter labels whose message never came.

        Under --assume-right-after, also learn the predictions that nobody corrected.
        """
        now_ms, clock, learner = round(now * 1000), self._context.clock, self._learner
        if self._expire_by is None and self._watermark_timer.due(now):
            self._advance_watermark(now_ms)
        if self._expire_by is not None and not learner.expire(self._expire_by, output, now_ms):
            self._expire_by = None
        self.has_more = self._expire_by is not None
        wait = self._assume_after
        if wait and clock.is_trusted(wait) and (heard := self._feedback.taken_until(now_ms)):
            self.has_more |= learner.assume_right(heard - wait, output, now_ms)

    def after_commit(self, now: float) -> None:
        """Save the index, and trim behind the window. All that was taken must be committed."""
        spec = self._learner.state.spec
        if spec.generation and not self._has_trimmed_log and self._log_trim_timer.due(now):
            self._trim(self._topics.lessons, spec.first_offset)
            self._has_trimmed_log = self._topics.lessons not in self.refused_trims
        if self._index.copied_before and self._copy_trim_timer.due(now):
            self._trim(self._topics.seen, self._index.copied_before)
            if self._topics.seen not in self.refused_trims:
                self._index.copied_before = 0
        is_due = self._save_timer.due(now)
        if not is_due and not self._is_forgetting:
            return
        trim_at, heard = None, self._feedback.taken_until(round(now * 1000))
        if heard is not None and self._context.clock.is_trusted(self._window):
            before = heard - self._window - min(self._window, _GRACE_MS)
            self._is_forgetting = self._index.forget(before, bool(self._assume_after))
            if is_due and self._trim_timer.due(now):
                trim_at = self._index.take_trim_offset(before)
        if is_due:
            self._index.save(spec, self._seen.positions()[0])
        if trim_at is not None:
            self._trim(self._topics.seen, trim_at)

    def is_log_past_its_bounds(self, now: float) -> bool:
        keep_ms, max_lessons = self._context.settings.retention
        if not (keep_ms or max_lessons) or not self._retention_timer.due(now):
            return False
        state, now_ms = self._learner.state, round(now * 1000)
        if keep_ms and not self._context.clock.is_trusted(keep_ms):
            return False
        is_past = bool(max_lessons and state.lessons > max_lessons * (1 + _SPARE_LESSONS))
        if keep_ms and state.oldest_time is not None:
            # An id that was labelled again keeps its old lessons, so age alone would never rest.
            since = max(state.oldest_time + keep_ms, self._checked_age_at)
            is_past |= now_ms > since + keep_ms * _SPARE_AGE
        if not is_past:
            return False
        self._checked_age_at = now_ms
        if not self._context.transport.may_trim(self._topics.lessons):
            self._retention_timer = Every(60.0)
            self._retention_timer.due(now)
            cause = f"the ACL for Delete on topic {self._topics.lessons} is missing"
            self._note_refusal(self._topics.lessons, cause)
            return False
        self.refused_trims.discard(self._topics.lessons)
        return True

    def _advance_watermark(self, now: int) -> None:
        if self._watermark is None and self._index.overdue(now - self._window, now, 1):
            if not self._context.clock.is_trusted(self._window):
                return
            self._watermark = Watermark(self._context, self._offsets, now)
        if self._watermark and self._watermark.is_reached(self._seen.positions()[0]):
            self._expire_by, self._watermark = self._watermark.time, None

    def _trim(self, topic: str, before: int) -> None:
        try:
            self._context.transport.trim(topic, 0, before)
        except NotAllowedError as error:
            self._note_refusal(topic, error)
        else:
            self.refused_trims.discard(topic)

    def _note_refusal(self, topic: str, cause: object) -> None:
        self.refused_trims.add(topic)
        if self._warning_timer.due(self._context.clock()):
            log.warning("%s. Work goes on, but the topic keeps its old text and grows", cause)
