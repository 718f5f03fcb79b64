"""Becoming the learner: wait out the last one's transaction, then read all that it wrote."""

import uuid

from streamnb.engine import batches
from streamnb.engine.lessons import Plan
from streamnb.engine.seen import Seen, Settled, Waiting
from streamnb.engine.seen_index import SeenIndex
from streamnb.errors import StreamnbError
from streamnb.model.settings import RULE_VERSION, ModelSettings
from streamnb.service.feeds import Feed
from streamnb.service.replica import Replica
from streamnb.service.resume import resume_offsets, stored_positions
from streamnb.service.site import Site
from streamnb.service.timing import Every
from streamnb.wire import Record

_BYTES_A_STEP = 1024 * 1024


class Takeover:
    """Moves a little with each `advance`, so that the worker goes on predicting."""

    def __init__(self, site: Site, replica: Replica, index: SeenIndex, seen: Feed) -> None:
        # The first offset of the seen topic on which no learner has acted; None until known.
        self.resume_at: int | None = None
        self._site, self._replica, self._index, self._seen = site, replica, index, seen
        self._lessons_end = 0
        self._seen_end: int | None = None
        self._save_timer = Every(2.0)

    @property
    def finds_no_log(self) -> bool:
        return self._replica.plan is None and self._has_all_lessons()

    def advance(self) -> bool:
        """True once the model and the index hold all that earlier learners did."""
        settings, transport = self._site.settings, self._site.transport
        topics = settings.topics
        if self.resume_at is None:
            found = resume_offsets(
                settings, transport, settings.learner_group, topics.seen, [0], None
            )
            if found is None:
                return False
            # Taken only now, when no earlier learner can commit any more.
            self.resume_at, self._lessons_end = found[0], transport.spans(topics.lessons)[0].end
        if self._replica.plan is None:
            return False
        indexed = self._index_more(self._replica.plan.log_id, self.resume_at)
        return indexed and not self._replica.is_replaying and self._has_all_lessons()

    def first_plan(self) -> list[Plan]:
        """For a name that has no log. Empty while that is in doubt."""
        settings, transport = self._site.settings, self._site.transport
        topics = settings.topics
        if (stored := stored_positions(settings, transport)) is None:
            return []
        if stored:
            raise StreamnbError(
                f"{topics.lessons} is empty although {settings.name} has run before, so it "
                f"was deleted; to start again with no model, also delete {topics.seen}, "
                f"{topics.positions} and the state directories, or choose another --name"
            )
        skipped = (topics.messages, topics.feedback) if settings.start_from == "latest" else ()
        starts = {t: {p: span.end for p, span in transport.spans(t).items()} for t in skipped}
        plan = Plan(
            log_id=uuid.uuid4().hex,
            rule=RULE_VERSION,
            settings=ModelSettings(**settings.model_choices),
            time=round(self._site.clock() * 1000),
            start_offsets=starts,
        )
        return [plan]

    def _has_all_lessons(self) -> bool:
        return self.resume_at is not None and self._replica.has_read(self._lessons_end)

    def _index_more(self, log_id: str, resume_at: int) -> bool:
        if self._seen_end is None:
            span = self._site.transport.spans(self._site.settings.topics.seen)[0]
            start = self._index.next_offset(log_id)
            if start is None or not span.start <= start <= resume_at:
                self._index.clear()
                start = span.start
            self._seen.assign({0: start})
            self._seen_end = span.end
        if self._seen.positions()[0] >= self._seen_end:
            return True
        now = self._site.clock()
        self._seen.fill(0, now)
        for record in filter(batches.is_ours, self._seen.take_bytes(_BYTES_A_STEP)):
            self._index_record(record, resume_at)
        if self._save_timer.due(now):
            self._index.save(log_id, min(self._seen.positions()[0], resume_at))
        return False

    def _index_record(self, record: Record, resume_at: int) -> None:
        if record.offset < resume_at:
            self._index.mark(record.timestamp, record.offset + 1)
        elif record.key != batches.FROM_LEARNER:
            return  # still to be acted on
        for entry in batches.unpack_seen(record):
            if type(entry) is Seen:
                self._index.add(entry)
            elif type(entry) is Waiting:
                self._index.wait(entry, record.timestamp)
            elif type(entry) is Settled:
                self._index.settle(entry)
        self._index.flush(record.timestamp)
