"""A worker's two consumer groups: one shares out the messages, the other picks the learner."""

import logging
from contextlib import ExitStack, closing

from streamnb.service.context import WorkerContext
from streamnb.service.timers import Every
from streamnb.transport.base import Assignment

log = logging.getLogger(__name__)


class Group:
    def __init__(
        self, context: WorkerContext, name: str, topic: str, resources: ExitStack, sticky: bool
    ) -> None:
        self.assignment: Assignment | None = None
        self._transport, self._name, self._topic = context.transport, name, topic
        membership = context.transport.join(name, topic, context.directory.worker_id, sticky=sticky)
        self._membership = resources.enter_context(closing(membership))
        self._poll_timer, self._watch_timer = Every(0.25), Every(5.0)
        self._unowned: set[int] = set()

    def poll(self, now: float) -> None:
        if self.assignment is None or self._poll_timer.due(now):
            self.assignment = self._membership.poll()
        if self.assignment and self._watch_timer.due(now):
            self._watch()

    def _watch(self) -> None:
        """A restart in mid-rebalance can leave a stable group with a partition nobody holds."""
        unowned = self._transport.unowned(self._name, self._topic)
        if stuck := unowned & self._unowned:
            log.warning("nobody holds partitions %s of %s; rebalancing", sorted(stuck), self._topic)
            self._membership.rejoin()
            self.assignment, unowned = None, set()
        self._unowned = unowned


class Groups:
    def __init__(self, context: WorkerContext) -> None:
        settings, topics = context.settings, context.settings.topics
        with ExitStack() as resources:
            self.messages = Group(context, settings.name, topics.messages, resources, sticky=False)
            self.learner = Group(
                context, settings.learner_group, topics.seen, resources, sticky=True
            )
            self.close = resources.pop_all().close

    def poll(self, now: float) -> None:
        self.messages.poll(now)
        self.learner.poll(now)

    def forget(self) -> None:
        """Ask again at the next poll: a refused commit may mean that the assignments are stale."""
        self.messages.assignment = self.learner.assignment = None
