"""The metrics of `teach`. How well the model agrees with the teacher is the learner's to say."""

import time
from collections.abc import Iterator

from prometheus_client import Metric

from streamnb.service.observe.metrics import Table, as_metrics
from streamnb.service.observe.quality import Value

METRICS: Table = {
    "teacher_calls": ("counter", "outcome", "Calls to the LLM that have ended."),
    "teacher_tokens": ("counter", "kind", "Tokens that the LLM's server has counted."),
    "teacher_calls_left": ("gauge", None, "Calls that the budget allows now."),
    "teacher_waiting_messages": ("gauge", None, "Uncertain messages that have yet to be asked."),
    "teacher_unasked_ratio": ("gauge", None, "Share of recent messages that needed no call."),
}
OUTCOMES = ("answered", "none_of_these", "unusable", "rate_limited", "unavailable", "failed")
_SILENT_SECONDS = 10


class TeacherMetrics:
    def __init__(self, name: str) -> None:
        self.calls = dict.fromkeys(OUTCOMES, 0)
        self.tokens = {"input": 0, "output": 0}
        self.gauges: dict[str, Value] = {}
        self.last_turn: float | None = None
        self.is_following = False
        self._name = name

    def note_turn(self, *, is_following: bool) -> None:
        self.last_turn, self.is_following = time.time(), is_following

    def is_ready(self, now: float) -> bool:
        return self.is_following and now - (self.last_turn or 0) < _SILENT_SECONDS

    def collect(self) -> Iterator[Metric]:
        counters: dict[str, Value] = {"teacher_calls": self.calls, "teacher_tokens": self.tokens}
        return as_metrics(METRICS, counters | self.gauges, self._name)
