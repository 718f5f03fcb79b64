"""The calls in flight: when one may start, and what is done when it ends."""

import logging
import queue
import threading
from typing import NamedTuple

from streamnb.service.timers import Every
from streamnb.teacher.llm import HARMLESS, Failure, Llm, Reply
from streamnb.teacher.metrics import TeacherMetrics
from streamnb.teacher.prompt import Answers, ChoicesByOutput, read_answers, request_for
from streamnb.teacher.waiting import Item, Waiting

AT_ONCE = 4
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
# A message whose call fails this often, with others answered in between, is left to a person.
_FAILURES_OF_A_MESSAGE = 3

log = logging.getLogger(__name__)


class _Ended(NamedTuple):
    item: Item
    asked: ChoicesByOutput
    result: Reply | Failure | Exception


class _BackOff:
    pause = until = 0.0

    def lengthen(self, now: float) -> None:
        self.pause = min(2 * self.pause or FIRST_PAUSE, LONGEST_PAUSE)
        self.until = max(self.until, now + self.pause)


class Calls:
    def __init__(self, llm: Llm, waiting: Waiting, metrics: TeacherMetrics) -> None:
        self.in_flight: set[Item] = set()
        self.answered: dict[Item, Answers] = {}  # until Kafka has them
        self._llm, self._waiting, self._metrics = llm, waiting, metrics
        self._ended: queue.SimpleQueue[_Ended] = queue.SimpleQueue()
        self._replies, self._needs_check = 0, False
        # A message that fails again may itself be the cause, and so holds up only others like it.
        self._all, self._retries = _BackOff(), _BackOff()
        self._unusable_warning = Every(600.0)

    def room(self, now: float) -> int:
        """One call at a time finds out whether the server works."""
        most = AT_ONCE if self._replies and not self._is_failing else 1
        return 0 if now < self._all.until else max(0, most - len(self.in_flight))

    def may_start(self, item: Item, now: float) -> bool:
        return item not in self.in_flight and (not item.failures or now >= self._retries.until)

    def start(self, item: Item, asked: ChoicesByOutput) -> None:
        if self._needs_check:  # it takes this message's turn, and its answer labels nothing
            item, self._needs_check = Item("", 0, HARMLESS, set()), False
        self.in_flight.add(item)
        # A daemon, so that a server that hangs cannot keep the process from ending.
        threading.Thread(target=self._call, args=(item, asked), daemon=True).start()

    def collect(self, now: float) -> None:
        """Raises what a call raised."""
        while not self._ended.empty():
            item, asked, result = self._ended.get()
            self.in_flight.remove(item)
            if isinstance(result, Exception):
                raise result
            if isinstance(result, Failure):
                self._take_failure(item, asked, result, now)
            else:
                self._take_reply(item, asked, result, now)

    @property
    def _is_failing(self) -> bool:
        return bool(self._all.pause or self._retries.pause)

    def _call(self, item: Item, asked: ChoicesByOutput) -> None:
        result: Reply | Failure | Exception
        try:
            result = self._llm.ask(request_for(asked, item.shown))
        except Exception as error:
            result = error
        self._ended.put(_Ended(item, asked, result))

    def _take_reply(self, item: Item, asked: ChoicesByOutput, reply: Reply, now: float) -> None:
        if self._is_failing:
            log.info("the LLM answers again")
        self._replies += 1
        # `_all.until` stays, as it may come from another call's Retry-After.
        self._all.pause, self._retries = 0.0, _BackOff()
        self._metrics.tokens["input"] += reply.input_tokens
        self._metrics.tokens["output"] += reply.output_tokens
        if (answers := read_answers(asked, reply.content)) is None:
            outcome = "unusable"
            if self._unusable_warning.due(now):
                log.warning(
                    "the LLM declined a message, or did not keep to the classes, so it is left to"
                    " a person. If this is common, choose a server that follows a JSON schema"
                )
        else:
            outcome = "none_of_these" if None in answers.values() else "answered"
        self._metrics.calls[outcome] += 1
        self.answered[item] = answers or dict.fromkeys(asked)

    def _take_failure(
        self, item: Item, asked: ChoicesByOutput, failure: Failure, now: float
    ) -> None:
        self._metrics.calls[failure.reason] += 1
        self._needs_check |= failure.needs_check
        if not self._is_failing:
            log.warning("a call to the LLM failed (%s); it will be tried again", failure.cause)
        (self._retries if item.failures and failure.reason == "failed" else self._all).lengthen(now)
        self._all.until = max(self._all.until, now + failure.retry_after)
        if failure.reason == "failed":
            self._waiting.put_last(item)
            item.failures += self._replies > item.replies_then
            item.replies_then = self._replies
            if item.failures >= _FAILURES_OF_A_MESSAGE:
                log.warning("a message keeps failing (%s), and is left to a person", failure.cause)
                self.answered[item] = dict.fromkeys(asked)
