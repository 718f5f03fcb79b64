"""A worker's copy of the model: restored from a checkpoint, then following the lessons log.

With no usable checkpoint, or on a new plan, the log is first scanned for the latest plan and then
learnt from its start. Meanwhile the last complete model, if there is one, goes on serving.
"""

import logging
from contextlib import ExitStack, closing

import msgspec

from streamnb.engine import batches
from streamnb.engine.knowledge import Knowledge
from streamnb.engine.ledger import Ledger
from streamnb.engine.lessons import Plan
from streamnb.errors import StreamnbError
from streamnb.service.checkpoint_files import Header, read_checkpoints
from streamnb.service.feeds import Feed
from streamnb.service.settings import Settings
from streamnb.service.site import Site
from streamnb.service.timing import Every
from streamnb.wire import Record

# More than the learner writes in a step, so that a busy worker does not fall behind it.
_BYTES_A_STEP = 2 * 1024 * 1024

log = logging.getLogger(__name__)


class Replica:
    def __init__(self, site: Site, resources: ExitStack) -> None:
        self.plan: Plan | None = None  # the latest read
        self.knowledge: Knowledge | None = None  # None while scanning
        self.serving: Knowledge | None = None
        self.last_offset: int | None = None  # of the last record read into `knowledge`
        self.replay_began = site.clock()
        self._site, self._settings = site, site.settings
        self._topic = site.settings.topics.lessons
        span = site.transport.spans(self._topic)[0]
        if span.start > 0:
            raise StreamnbError(
                f"the first {span.start} offsets of {self._topic} were deleted, by retention or by "
                "hand, so the model cannot be replayed; `export` the rest and train a new --name"
            )
        self._goal = span.end
        self._last_sequence_read = -1
        self._save_timer, self._saved_sequence = Every(1.0), -1
        self._ledger = resources.enter_context(closing(Ledger(site.directory.ledger)))
        self._feed = resources.enter_context(closing(Feed(site.transport.reader(self._topic))))
        self._restore()
        self._restored_sequence = self.knowledge.sequence if self.knowledge else -1
        self._feed.assign({0: self.last_offset or 0})

    @property
    def is_replaying(self) -> bool:
        return self.knowledge is None or self.serving is not self.knowledge

    def lag(self) -> int:
        return self._feed.lag()

    def has_read(self, offset: int) -> bool:
        return self._feed.positions()[0] >= offset

    def follow(self) -> bool:
        """Read on a little, without waiting. True if there was anything to read."""
        now = self._site.clock()
        self._feed.fill(0, now)
        records = self._feed.take_bytes(_BYTES_A_STEP)
        for record in filter(batches.is_ours, records):
            self._read(record)
        if self.is_replaying or self._last_sequence_read < self._restored_sequence:
            self._check_progress()
        knowledge = self.knowledge
        # Often, so that a checkpoint finds little left to write.
        if knowledge and knowledge.sequence != self._saved_sequence and self._save_timer.due(now):
            self._ledger.save(knowledge.plan, knowledge.sequence)
            self._saved_sequence = knowledge.sequence
        return bool(records)

    def _restore(self) -> None:
        for header, arrays in read_checkpoints(self._site.directory.path):
            self._refuse_foreign(header)
            state = header.state
            if self._ledger.rewind(state.plan, state.sequence):
                window = self._settings.quality_window
                self.knowledge = Knowledge.restore(state, arrays, self._ledger, window)
                self.plan, self.last_offset = state.plan, header.lessons_offset
                log.info("restored model version %d from a checkpoint", state.version)
                return

    def _refuse_foreign(self, header: Header) -> None:
        if header.cluster_id != self._site.cluster_id:
            raise self._foreign(f"is from another Kafka cluster ({header.cluster_id})")
        if header.name != self._settings.name:
            raise self._foreign(f"is of the model named {header.name}")
        if header.lessons_offset >= self._goal:
            raise self._ahead_of_log()

    def _ahead_of_log(self) -> StreamnbError:
        return self._foreign(
            f"holds lessons that {self._topic} does not: the topic was deleted or cut"
        )

    def _foreign(self, cause: str) -> StreamnbError:
        return StreamnbError(
            f"the checkpoint in {self._site.directory.path} {cause}; check --bootstrap-servers "
            "and --name, or use an empty --state-dir"
        )

    def _read(self, record: Record) -> None:
        key = batches.log_key(record)
        if self.plan and key.log_id != self.plan.log_id:
            raise self._ahead_of_log()
        self._last_sequence_read = max(self._last_sequence_read, key.last_sequence)
        if key.is_plan and (self.plan is None or key.last_sequence > self.plan.sequence):
            self.plan, self.knowledge = batches.unpack_plan(record), None
            self._goal = max(self._goal, record.offset + 1)
        if self.knowledge is None:
            return
        self.last_offset = record.offset
        if key.last_sequence <= self.knowledge.sequence:
            return
        lessons = [] if key.is_plan else batches.unpack_lessons(record)
        if (
            first := lessons[0].sequence if lessons else key.last_sequence
        ) > self.knowledge.sequence + 1:
            raise StreamnbError(
                f"lessons {self.knowledge.sequence + 1} to {first - 1} are missing from "
                f"{self._topic}, so it was compacted or cut; `export` it and train a new --name"
            )
        if key.is_plan:
            self.knowledge.pass_plan(key.last_sequence)
        else:
            self.knowledge.follow(lessons)

    def _check_progress(self) -> None:
        at_goal = self.has_read(self._goal)
        if at_goal and self._last_sequence_read < self._restored_sequence:
            raise self._ahead_of_log()
        # A dead worker's open transaction may keep the goal out of reach for a while.
        if self.plan is None or not self.is_replaying or (self._feed.lag() and not at_goal):
            return
        if self.knowledge is None:
            self._start_over(self.plan)
        elif self.knowledge.sequence >= self.plan.sequence:
            self.serving = self.knowledge
            _announce(self.knowledge, self._settings)

    def _start_over(self, plan: Plan) -> None:
        if self._last_sequence_read:
            log.info("learning %d lessons from %s", self._last_sequence_read, self._topic)
        self._ledger.clear()
        self.knowledge = Knowledge(plan, self._ledger, self._settings.quality_window)
        self.last_offset, self.replay_began = None, self._site.clock()
        self._feed.assign({0: 0})


def _announce(knowledge: Knowledge, settings: Settings) -> None:
    logged = msgspec.structs.asdict(knowledge.plan.settings)
    log.info(
        "the %s model is at version %d, with %d examples of %d classes",
        logged["model"],
        knowledge.version,
        knowledge.examples,
        len(knowledge.model.examples),
    )
    logged["alpha"] = knowledge.model.alpha
    for name, value in settings.model_choices.items():
        if value != logged[name]:
            log.warning(
                "--%s %s is ignored: the lessons log has %s. To change it, run `streamnb rebuild`",
                name.replace("_", "-"),
                value,
                logged[name],
            )
