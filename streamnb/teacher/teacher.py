"""The loop: follow the name, ask about what is uncertain, and send the answers as feedback.

The labels are its only record of what it has asked. "None of these" is sent too, as a null label,
so after a restart only the calls that were in flight are made again.
"""

import logging
from contextlib import ExitStack, closing
from itertools import islice

from streamnb.admin.live.agreement import Agreement
from streamnb.admin.live.state import LiveState
from streamnb.admin.live.tail import Tail
from streamnb.durations import milliseconds
from streamnb.engine.state.model_state import ModelState
from streamnb.errors import StreamnbError
from streamnb.service.clock import Clock
from streamnb.service.settings import Settings
from streamnb.service.timers import Every
from streamnb.teacher.budget import Budget
from streamnb.teacher.calls import Calls
from streamnb.teacher.feedback import Feedback
from streamnb.teacher.llm import TIMEOUT_SECONDS, Llm
from streamnb.teacher.metrics import TeacherMetrics
from streamnb.teacher.prompt import ChoicesByOutput, choices_of
from streamnb.teacher.waiting import Waiting
from streamnb.transport.base import Transport

_AS_WORKERS = ("label_field", "tags_field", "classes", "fold_label_case", "feedback_window")
_NEEDS_CLASSES = "the teacher needs classes to choose from; give --classes or --describe"

log = logging.getLogger(__name__)


class Teacher:
    """After a `TransientError` from any method, call it again: no answer is lost."""

    def __init__(
        self, settings: Settings, transport: Transport, llm: Llm, metrics: TeacherMetrics
    ) -> None:
        self._settings, self._transport, self._clock = settings, transport, Clock()
        self._engine, self._metrics = settings.engine, metrics
        self._waiting = waiting = Waiting()
        self._calls = Calls(llm, waiting, metrics)
        self._budget = Budget(settings.llm_calls_per_hour, settings.topics.positions, transport)
        self._agreement = Agreement(settings, transport, _AS_WORKERS)
        self._state: ModelState | None = None
        self._choices: ChoicesByOutput = {}
        self._upkeep, self._budget_warning = Every(1.0), Every(3_600.0)
        with ExitStack() as resources:
            enter = resources.enter_context
            self._feedback = enter(closing(Feedback(settings, transport)))
            # Before the log is read, so that a label that is learnt meanwhile is in one of the two.
            waiting.note_labels(self._feedback.unlearnt())
            self._live = enter(closing(LiveState(settings, transport, self._clock)))
            self._tail = enter(closing(Tail(settings, transport, self._clock, waiting)))
            self._resources = resources.pop_all()

    @property
    def is_following(self) -> bool:
        return self._state is not None and self._tail.has_caught_up

    def step(self) -> None:
        self._live.step(0)
        self._tail.step()
        self._agreement.step()
        # There is none from a new spec, which may have erased messages, until it has been learnt.
        state = self._live.current
        if state and (self._upkeep.due(self._clock()) or state is not self._state):
            self._follow(state)
        self.send_answers()
        if state and self._tail.has_caught_up and not self._tail.has_unread_lessons:
            self._ask(state)

    def send_answers(self) -> bool:
        """True if calls are still in flight."""
        calls, waiting = self._calls, self._waiting
        try:
            calls.collect(self._clock())
        finally:  # a call that stops the process must not lose the others' answers
            by_item = {
                item: {output: answers[output] for output in sorted(open)}
                for item, answers in calls.answered.items()
                if waiting.holds(item) and (open := item.outputs & answers.keys())
            }
            self._feedback.send(by_item)
            calls.answered.clear()
            for item, answers in by_item.items():
                waiting.settle(item.id, answers)
        return bool(calls.in_flight)

    def close(self) -> None:
        self._resources.close()

    def _follow(self, state: ModelState) -> None:
        source, form = self._settings.teacher_source, self._engine.records
        if source in state.spec.blocked_sources:
            raise StreamnbError(
                f"the labels of {source} are blocked; see `streamnb retract --undo`"
            )
        if not (choices := choices_of(state, self._engine)):
            raise StreamnbError(_NEEDS_CLASSES)
        if choices.keys() != self._choices.keys():
            for output in sorted(form.outputs.keys() - choices.keys()):
                log.warning("%s is not asked, as %s", form.path_of(output), _NEEDS_CLASSES)
        self._state, self._choices, self._waiting.is_erased = state, choices, state.is_erased
        # A label that came after the feedback window would be dead-lettered.
        now, window = self._clock(), milliseconds(self._settings.feedback_window)
        self._waiting.prune(round(now * 1000 - window + min(TIMEOUT_SECONDS * 1000, window / 10)))
        self._metrics.gauges = {
            "teacher_calls_left": self._budget.left(now),
            "teacher_waiting_messages": len(self._waiting.items),
            "teacher_unasked_ratio": self._waiting.unasked_share,
        }

    def _ask(self, state: ModelState) -> None:
        calls, choices, now = self._calls, self._choices, self._clock()
        items = (
            item
            for item in reversed(self._waiting.items.values())
            if calls.may_start(item, now) and not item.outputs.isdisjoint(choices)
        )
        if not (chosen := list(islice(items, calls.room(now)))):
            return
        if not (chosen := chosen[: self._budget.left(now)]):
            if self._budget_warning.due(now):
                log.warning(
                    "the hour's calls are spent, so messages wait; see --llm-calls-per-hour"
                )
            return
        if self._has_missed_an_erasure(state):
            return
        topics = self._settings.topics
        self._feedback.store((topics.positions, self._budget.record_for(len(chosen), now)))
        self._budget.spend(len(chosen), now)
        if self._has_missed_an_erasure(state):  # Kafka may have taken long to store that
            return
        for item in chosen:
            calls.start(
                item, {output: choices[output] for output in choices if output in item.outputs}
            )

    def _has_missed_an_erasure(self, state: ModelState) -> bool:
        """`erase` deletes the start of the log before it returns, which shows at any lag."""
        held = self._transport.offset_ranges(self._settings.topics.lessons)[0]
        return held.start > state.spec.first_offset
