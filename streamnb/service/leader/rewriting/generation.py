"""A new generation of the log: to erase, to trim, to add an encoder, or to put a backup in place.

It reads the history twice: once to choose what goes, and once to copy the rest. Then a new spec
names the copies, and only that makes them count. So an attempt that is cut short leaves nothing but
records that every reader ignores, and the next learner starts again.
"""

import logging
import uuid
from collections.abc import Generator, Iterator, Sequence

from msgspec.structs import replace

from streamnb.engine.join.content import as_message
from streamnb.engine.join.learner import Encode
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Label, Lesson
from streamnb.engine.log.seen import Replacement, Request, Seen
from streamnb.engine.log.spec import EncoderSpec, Generation, ModelSpec, id_hash
from streamnb.engine.state.matching import Matcher
from streamnb.engine.state.restoring import prepare_copy, renumbered, with_history_of
from streamnb.engine.state.retention import States, Trim, Trimmer
from streamnb.engine.state.specs import next_specs
from streamnb.errors import StreamnbError
from streamnb.service.io.positions import progress_record
from streamnb.service.leader.rewriting.base import Rewrite, Steps
from streamnb.service.timers import Every
from streamnb.wire import Record

_ENCODINGS_A_STEP = 32

log = logging.getLogger(__name__)


class LogRewrite(Rewrite):
    def _work(self) -> Steps:
        self._state, self._spec = self._learner.state, self._learner.state.spec
        self._requests = list(self._learner.index.requests.values())
        self._end = self._context.transport.offset_ranges(self._topics.lessons)[0].end
        self._id, self._now = uuid.uuid4().hex[:12], round(self._context.clock() * 1000)
        self._erased: set[int] = set()  # by this generation
        self._backup: Replacement | None = None
        self._copied, self._last_sequence = 0, self._state.sequence
        timer = Every(1.0)
        for _ in self._rewrite():
            if self._requests and timer.due(self._context.clock()):
                note = progress_record(self._state.sequence + 1, 0)
                self._outbox.queued[self._topics.positions].append(note)
            yield

    def _rewrite(self) -> Steps:
        yield from self._find_backup()
        trim = yield from self._choose()
        if not (trim.dropped or trim.shortened or self._requests):
            return
        encoder = yield from self._encoder_to_apply()
        log.info(
            "writing %s again, less %d erased ids and %d past --max-lessons or --keep-labels-for",
            *(self._topics.lessons, len(self._erased), len(trim.dropped)),
        )
        gone = self._erased | self._state.erased
        for lessons in self._history():
            if trim.dropped or trim.shortened:
                self._keep_decisions([x for x in lessons if id_hash(x.id) in trim.dropped], gone)
                lessons = trim.apply(lessons, self._states(lessons if trim.shortened else []))
            kept = [each for each in lessons if id_hash(each.id) not in gone] if gone else lessons
            yield from self._copy(kept, self._context.encoders.encode(encoder))
        if self._backup:
            yield from self._keep_labelled_messages(gone)
        erased = batches.pack_erased(self._spec, sorted(gone), self._id)
        self._outbox.queued[self._topics.lessons] += erased
        self._finish(trim, encoder)

    def _find_backup(self) -> Steps:
        """Take the last that was asked for, if all of it is there. Its command reports if not."""
        asked = [each.replacement for each in self._requests if each.replacement]
        if not (asked := [each for each in asked if each.replaces == self._spec.sequence]):
            return
        backup = asked[-1]
        count, erased = 0, set[int]()

        def unpack(record: Record) -> list[Lesson]:
            key = batches.log_key(record)
            if key.generation == backup.id and key.kind == "erased":
                erased.update(batches.unpack_erased(record))
            return batches.unpack_lessons(record) if key.generation == backup.id else []

        for lessons in self._read(self._topics.lessons, backup.first_offset, self._end, unpack):
            count += len(lessons)
            yield
        if count == backup.lessons:
            self._backup, self._erased = backup, erased - self._state.erased

    def _choose(self) -> Generator[None, None, Trim]:
        matcher = Matcher([request.erasure for request in self._requests if request.erasure])
        self._erased.update(map(id_hash, matcher.ids))
        if matcher.reads_content:
            seen = self._topics.seen
            held = self._context.transport.offset_ranges(seen)[0]
            for entries in self._read(seen, held.start, held.end, batches.unpack_seen):
                self._erased.update(map(id_hash, self._own_ids(list(matcher.among(entries)))))
                yield
        retention = self._context.settings.retention
        trimmer = Trimmer(retention, self._spec)
        # The ledger cannot say which of a backup's labels stand, so those are trimmed next time.
        trims = any(retention) and not self._backup
        for lessons in self._history() if trims or matcher.reads_content else ():
            if matcher.reads_content:
                self._erased.update(id_hash(each.id) for each in filter(matcher.matches, lessons))
            if trims:
                trimmer.note(lessons, self._states(lessons))
            yield
        return trimmer.choose(self._now, self._erased)

    def _own_ids(self, entries: list[Label | Seen]) -> list[str]:
        """One that was refused for using another tenant's id must not take that message with it.

        A version with no tenant was not refused if it came before the one that named the tenant.
        """
        labelled = self._states(entries)
        with self._learner.index.batch([each.id for each in entries], self._now) as messages:
            return [
                entry.id
                for entry in entries
                if not messages.is_intruder(entry, labelled[entry.id])
                or any(each.tenant == entry.tenant for each in messages.versions(entry.id))
            ]

    def _keep_decisions(self, lessons: list[Lesson], erased: set[int]) -> None:
        """These lessons go. If their message still waits, it must know what consumers were told."""
        ids = {x.id for x in lessons if x.decided and id_hash(x.id) not in erased}
        labelled = self._states([each for each in lessons if each.id in ids])
        with self._learner.index.batch(ids, self._now) as messages:
            for id in sorted(ids):
                if (versions := messages.versions(id)) and (held := labelled[id]) and held.decided:
                    self._output.seen.append(versions[-1].copy_with(held.decided))

    def _history(self) -> Iterator[list[Lesson]]:
        """The lessons that the new generation is made from."""
        topic, spec, backup = self._topics.lessons, self._spec, self._backup

        def own(record: Record) -> list[Lesson]:
            key = batches.log_key(record)
            is_wanted = backup is None or key.last_sequence > backup.keeps_after
            return batches.unpack_lessons(record) if is_wanted and key.is_part_of(spec) else []

        def restored(record: Record) -> list[Lesson]:
            is_wanted = backup and batches.log_key(record).generation == backup.id
            return batches.unpack_lessons(record) if is_wanted else []

        if backup is None:
            yield from self._read(topic, spec.first_offset, self._end, own)
            return
        for lessons in self._read(topic, backup.first_offset, self._end, restored):
            for lesson in lessons:
                prepare_copy(lesson, backup.spec, self._version + 1)
            yield lessons
        shift = backup.sequence + 1 - backup.keeps_after
        self._last_sequence = max(self._state.sequence, self._state.sequence + shift)
        for lessons in self._read(topic, spec.first_offset, self._end, own):
            later = [x for x in lessons if x.sequence > backup.keeps_after and not spec.retracts(x)]
            states = self._states(later)
            for lesson in later:
                if message := states[lesson.id]:
                    lesson.envelope, lesson.decided = message.envelope, message.decided
                    if lesson.same_content:
                        lesson.take_content(message.outputs[lesson.output].last_content)
                        lesson.same_content = False
            yield [renumbered(lesson, backup.spec, lesson.sequence + shift) for lesson in later]

    def _keep_labelled_messages(self, erased: set[int]) -> Steps:
        """A message that carried its label is only in the log, and may yet get another label."""
        since, restored = self._now - self._learner.settings.feedback_window_ms, set[str]()

        def recent(record: Record) -> list[Lesson]:
            is_own = batches.log_key(record).is_part_of(self._spec)
            return [x for x in batches.unpack_lessons(record) if x.time >= since] if is_own else []

        for lessons in self._history():
            restored.update(each.id for each in lessons if each.time >= since)
            yield
        for lessons in self._read(self._topics.lessons, self._spec.first_offset, self._end, recent):
            self._keep_decisions(lessons, erased)
            self._output.seen += [
                as_message(each)
                for each in lessons
                if each.origin == "message"
                and each.text is not None
                and each.id not in restored
                and id_hash(each.id) not in erased
            ]
            yield

    @property
    def _version(self) -> int:
        """The model's version never falls, and a backup's renames must lie before it."""
        return max(self._state.version, self._backup.version if self._backup else 0)

    def _states(self, lessons: Sequence[Lesson | Label | Seen]) -> States:
        assert self._state.ledger is not None
        return self._state.ledger.look_up({lesson.id for lesson in lessons})

    def _encoder_to_apply(self) -> Generator[None, None, EncoderSpec | None]:
        """The one whose vectors the copies still need, if there is one."""
        if self._spec.encoder:
            return self._spec.encoder if self._backup and not self._backup.spec.encoder else None
        wanted = next((request.encoder for request in self._requests if request.encoder), None)
        if wanted and self._context.settings.vector_field:  # every such worker would stop
            log.error("the encoder is not added: the workers take vectors from --vector-field")
            return None
        try:
            while not self._context.encoders.is_ready(wanted):
                yield
        except StreamnbError as error:  # to stop would stop every later learner too
            log.error("the encoder is not added: %s", error)
            return None
        return wanted

    def _copy(self, lessons: list[Lesson], encode: Encode | None) -> Steps:
        for number, lesson in enumerate(lessons, 1):
            lesson.effect = None  # it held for another spec, and may quote a text that was replaced
            if encode and not lesson.same_content:
                lesson.vector = encode(lesson.text or "")
                if number % _ENCODINGS_A_STEP == 0:
                    yield
        copies = batches.pack_log(self._spec, lessons, self._outbox.packed_bytes, self._id)
        self._outbox.queued[self._topics.lessons] += copies
        self._copied += len(lessons)
        yield

    def _finish(self, trim: Trim, encoder: EncoderSpec | None) -> None:
        requests, backup, spec = self._requests, self._backup, self._next_spec()
        has_erased = bool(self._erased) or any(each.erasure for each in requests)
        generation = Generation(
            id=self._id,
            first_offset=self._end,
            sequence=spec.sequence,
            lessons=self._copied,
            time=self._now,
            erasures=spec.erasures + (has_erased or bool(trim.dropped or trim.shortened)),
            trimmed_until=self._now if backup else max(trim.until, spec.trimmed_until),
            requests_before=self._seen_position,
            request_ids=tuple(each.id for each in requests),
            replacement=backup.id if backup else None,
        )
        output = self._output
        output.specs.append(replace(spec, generation=generation, encoder=encoder or spec.encoder))
        logged = backup.thresholds if backup else self._state.thresholds.values()
        for sequence, thresholds in enumerate(logged, spec.sequence + 1):
            output.thresholds.append(replace(thresholds, sequence=sequence))
        # In the same transaction, so that the seen topic's turn comes whatever crashes.
        if has_erased or any(each.rewrites_seen for each in requests):
            output.seen.append(Request(rewrites_seen=True))

    def _next_spec(self) -> ModelSpec:
        asked = [each for each in self._requests if each.needs_generation]
        choices = {name: value for each in asked for name, value in each.model_choices.items()}
        request = Request(asked[-1].id if asked else "", model_choices=choices)
        [spec] = next_specs(self._spec, self._last_sequence, self._version, [request], self._now)
        return with_history_of(self._backup.spec, spec) if self._backup else spec
