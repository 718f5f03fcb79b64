"""A worker's replica. It has a ledger and checkpoints on disk, and so can become the learner.

While it replays the log a stand-in serves: the last whole model, or else a second replica that has
no ledger and starts from a snapshot.
"""

import logging
import math
from contextlib import ExitStack, closing

from streamnb.engine.log import batches
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.state.ledger import Ledger
from streamnb.engine.state.model_state import ModelState
from streamnb.errors import StreamnbError, TransientError
from streamnb.service.context import WorkerContext
from streamnb.service.state.agreement import check_outputs, check_settings, report_model
from streamnb.service.state.checkpoint_files import (
    Checkpoint,
    Header,
    read_checkpoints,
    read_replay_checkpoint,
)
from streamnb.service.state.replica import Phase, Replica
from streamnb.service.timers import Every
from streamnb.wire import Record

# More than the learner writes in a step, so that a busy worker does not fall behind it.
_BYTES_A_STEP = 16 * 1024 * 1024
# Less while a stand-in is serving, because predictions wait for each step.
_BYTES_BETWEEN_PREDICTIONS = 2 * 1024 * 1024
_WAIT_FOR_STAND_IN = 0.02

log = logging.getLogger(__name__)


class Follower(Replica):
    _ledger: Ledger

    def __init__(
        self, context: WorkerContext, resources: ExitStack, serving: ModelState | None
    ) -> None:
        """`serving` is the last session's model, if all that it held was committed."""
        ledger = resources.enter_context(closing(Ledger(context.directory.ledger)))
        super().__init__(context.settings, context.transport, context.clock, ledger)
        self.serving, self._context = serving, context
        self._stand_in: Replica | None = None
        self._is_learner = False
        self._save_timer, self._saved_sequence = Every(1.0), -1
        resources.callback(self.close)
        unmatched = self._restore()
        self._restored_sequence = self.state.sequence if self.state else -1
        if self._goal and not serving and not self._is_fit_to_serve():
            self._stand_in = Replica(context.settings, context.transport, context.clock)
            if unmatched:
                state = unmatched.restore(None, context.settings.quality_window)
                self._stand_in.resume(state, unmatched.header.lessons_offset)

    @property
    def is_replaying(self) -> bool:
        return self.phase is not Phase.FOLLOWING

    @property
    def has_entries(self) -> bool:
        return self._last_sequence_read >= 0

    def step(self, *, is_learner: bool) -> bool:
        """Read on a little. True if there is more to read. A learner has written it all itself."""
        self._is_learner = is_learner
        if self._is_awaiting_stand_in():
            return True
        was_replaying = self.is_replaying
        has_more = self.follow()
        if self._last_sequence_read < self._restored_sequence and self.has_read(self._goal):
            self._meet_another_log()
        if was_replaying and self.state and not self.is_replaying:
            self._drop_stand_in()
            check_outputs(self.state, self._context.settings.record_format)
            report_model(self.state, self._context)
        return has_more and not is_learner

    def save_if_due(self) -> None:
        """Call only between transactions, when all that the model holds is committed."""
        state, checkpointer = self.state, self._context.checkpointer
        if state is None or self._last_offset is None:
            return
        # The ledger is saved often, so that a checkpoint finds little left to write.
        if state.sequence != self._saved_sequence and self._save_timer.due(self._clock()):
            self._ledger.save(state.spec, state.sequence)
            self._saved_sequence = state.sequence
        if checkpointer.is_due(self._catching_up_since if self.is_replaying else None):
            self.save()

    def save(self) -> None:
        if self.state and self._last_offset is not None:
            is_whole = self.serving is self.state
            self._context.checkpointer.save(self.state, self._last_offset, is_whole=is_whole)

    def close(self) -> None:
        self._drop_stand_in()
        super().close()

    def _is_awaiting_stand_in(self) -> bool:
        if (stand_in := self._stand_in) is None:
            return False
        has_more = stand_in.follow(0 if stand_in.serving else _WAIT_FOR_STAND_IN)
        self.serving = stand_in.serving or self.serving
        if stand_in.serving:
            return False
        if not has_more and stand_in.phase is Phase.AWAITING_SNAPSHOT:  # there is none
            self._drop_stand_in()
        return self._stand_in is not None

    def _drop_stand_in(self) -> None:
        stand_in, self._stand_in = self._stand_in, None
        if stand_in:
            stand_in.close()

    def _restore(self) -> Checkpoint | None:
        """If no checkpoint matches the ledger, returns one that a stand-in can start from."""
        path, unmatched = self._context.directory.path, None
        partial = read_replay_checkpoint(path)
        is_mid_replay = partial is not None and self._resume_from(partial)
        for checkpoint in read_checkpoints(path):
            header, saved = checkpoint.header, checkpoint.header.state
            self._refuse_foreign(header)
            if not is_mid_replay and self._resume_from(checkpoint):
                log.info("restored model version %d from a checkpoint", saved.version)
                return None
            if saved.sequence >= saved.spec.sequence and not saved.spec.is_of_older_release:
                unmatched = unmatched or checkpoint
            if is_mid_replay and unmatched:
                break
        return unmatched

    def _resume_from(self, checkpoint: Checkpoint) -> bool:
        header, saved = checkpoint.header, checkpoint.header.state
        self._refuse_foreign(header)
        if header.is_migrated or header.lessons_offset < self._first_offset:
            return False
        if matches := self._ledger.rewind(saved.spec, saved.sequence):
            state = checkpoint.restore(self._ledger, self._settings.quality_window)
            self.resume(state, header.lessons_offset)
        return matches

    def _refuse_foreign(self, header: Header) -> None:
        if header.cluster_id != self._context.cluster_id:
            raise self._foreign(f"is from another Kafka cluster ({header.cluster_id})")
        if header.name != self._settings.name:
            raise self._foreign(f"is of the model named {header.name}")
        if header.lessons_offset >= self._goal:
            self._meet_another_log()

    def _meet_another_log(self) -> None:
        raise self._foreign(
            f"holds lessons that {self._topic} does not: the topic was deleted or cut"
        )

    def _foreign(self, cause: str) -> StreamnbError:
        return StreamnbError(
            f"the checkpoint in {self._context.directory.path} {cause}; check --bootstrap-servers "
            "and --name, or use an empty --state-dir"
        )

    def _bytes_a_step(self) -> float:
        if self.phase is Phase.SCANNING:
            return math.inf
        return _BYTES_BETWEEN_PREDICTIONS if self.serving and self.is_replaying else _BYTES_A_STEP

    def _read(self, record: Record) -> None:
        if self._is_learner and self.state:
            key = batches.log_key(record)
            if key.generation is None and key.last_sequence > self.state.sequence:
                raise TransientError("another worker has become the learner")
        super()._read(record)

    def _change_spec(self, spec: ModelSpec) -> None:
        directory = self._context.directory
        if spec.erasures > directory.erasures:
            self._context.checkpointer.forget()
            self._ledger.clear()
            directory.purge(spec.erasures)
        elif self._is_fit_to_serve():
            self.serving = self.state
            self.save()  # so that a restart in the middle of the replay has a model to serve
        super()._change_spec(spec)

    def _prepare_for(self, spec: ModelSpec) -> bool:
        check_settings(spec, self._context)
        return self._context.encoders.is_ready(spec.encoder)
