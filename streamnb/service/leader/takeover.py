"""Becoming the learner: wait out the last one's transaction, then read all that it wrote."""

import uuid
from contextlib import ExitStack, closing

from streamnb.engine.join.seen_index import SeenIndex
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.state.specs import new_spec, next_specs
from streamnb.errors import StreamnbError
from streamnb.model.settings import ModelSettings
from streamnb.service.context import WorkerContext
from streamnb.service.io.feeds import Feed
from streamnb.service.io.offsets import Offsets, inputs_of
from streamnb.service.io.positions import progress_record
from streamnb.service.leader.index_filler import IndexFiller
from streamnb.service.state.follower import Follower
from streamnb.service.timers import Every
from streamnb.wire import Outgoing


class Takeover:
    """Moves a little with each `advance`, so that the worker goes on predicting."""

    def __init__(
        self, context: WorkerContext, follower: Follower, offsets: Offsets, resources: ExitStack
    ) -> None:
        # The first offset of the seen topic on which no learner has acted; None until known.
        self.resume_at: int | None = None
        self.index: SeenIndex | None = None
        self._context, self._follower, self._offsets = context, follower, offsets
        self._topics, self._resources = context.settings.topics, resources
        self.seen = resources.enter_context(
            closing(Feed(context.transport.reader(self._topics.seen)))
        )
        self._lessons_end = 0
        self._filler: IndexFiller | None = None
        self._progress_timer = Every(0.5)

    def advance(self) -> bool:
        """True once the model and the index hold all that earlier learners did."""
        if self.resume_at is None:
            found = self._offsets.resume(inputs_of(self._context.settings).seen, [0], None)
            if found is None:
                return False
            # The log's end is taken only now, when no earlier learner can commit any more.
            self.resume_at = found[0]
            self._lessons_end = self._context.transport.offset_ranges(self._topics.lessons)[0].end
        state = self._follower.state
        # The index comes second, because the log says which ids to leave out of it.
        if state is None or self._follower.is_replaying or not self._has_all_lessons():
            return False
        if state.spec.is_of_older_release:
            return False
        if self._filler is None:
            path = self._context.directory.seen_index
            self.index = self._resources.enter_context(closing(SeenIndex(path)))
            self._filler = IndexFiller(self._context, self.seen, self.index, state, self.resume_at)
        return self._filler.advance()

    def progress(self) -> list[Outgoing]:
        """Records that tell a waiting command how far the replay has got."""
        spec, state = self._follower.spec, self._follower.state
        if not spec or not spec.request_id or not self._progress_timer.due(self._context.clock()):
            return []
        return [
            progress_record(spec.sequence, min(state.sequence if state else 0, spec.sequence - 1))
        ]

    def opening_spec(self) -> list[ModelSpec]:
        """The spec that must be logged before anything is learnt, if one must."""
        follower, state = self._follower, self._follower.state
        if not self._has_all_lessons():
            return []
        if follower.spec is None:
            return self._first_spec()
        if state and not follower.is_replaying and state.spec.is_of_older_release:
            # It stops the older workers that are left, and tells commands that they may write.
            now = round(self._context.clock() * 1000)
            return next_specs(state.spec, state.sequence, state.version, [Request()], now)
        return []

    def _first_spec(self) -> list[ModelSpec]:
        """For a name that has no log. Empty while that is in doubt."""
        context, topics = self._context, self._topics
        settings = context.settings
        if self._follower.has_entries:
            raise StreamnbError(
                f"{topics.lessons} holds a `restore` that has not finished; wait for it, or run "
                "it again, and then start the workers"
            )
        if (has_run := self._offsets.has_any()) is None:
            return []
        if has_run:
            raise StreamnbError(
                f"{topics.lessons} is empty although {settings.name} has run before, so it "
                f"was deleted; to start again with no model, also delete {topics.seen}, "
                f"{topics.positions} and the state directories, or choose another --name"
            )
        skipped = (topics.messages, topics.feedback) if settings.start_from == "latest" else ()
        spec = new_spec(
            uuid.uuid4().hex,
            ModelSettings(**settings.model_choices),
            time=round(context.clock() * 1000),
            start_offsets={topic: self._ends(topic) for topic in skipped},
            encoder=context.encoders.chosen,
            label_field=settings.record_format.label_field,
            first_rows_end=self._ends(topics.seen)[0],
        )
        return [spec]

    def _ends(self, topic: str) -> dict[int, int]:
        return {p: held.end for p, held in self._context.transport.offset_ranges(topic).items()}

    def _has_all_lessons(self) -> bool:
        return self.resume_at is not None and self._follower.has_read(self._lessons_end)
