"""From the records of the lessons log to a model's state. Every reader of the log goes this way."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamnb.engine.log import batches
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.state.ledger import Ledger
from streamnb.engine.state.model_state import ModelState, Preview
from streamnb.errors import StreamnbError
from streamnb.wire import Record


@contextmanager
def replayed(
    spec: ModelSpec,
    records: Iterable[Record],
    *,
    quality_window: int = 1,
    ledger_path: Path | None = None,
    allow_gaps: bool = False,
    preview: Preview | None = None,
) -> Iterator[ModelState]:
    """The state after a whole log. It has a temporary ledger until the context ends."""
    with closing(Ledger(ledger_path)) as ledger:
        state = ModelState(spec, ledger, quality_window)
        for record in records:
            apply_record(state, record, allow_gaps=allow_gaps, preview=preview)
        yield state
        state.ledger = None


def apply_record(
    state: ModelState, record: Record, *, allow_gaps: bool = False, preview: Preview | None = None
) -> None:
    """Apply the log's next record, unless the state has it already or has no use for it."""
    key, generation = batches.log_key(record), state.spec.generation
    if not key.is_part_of(state.spec):
        return
    if key.kind == "erased":
        state.erased.update(batches.unpack_erased(record))
        return
    if key.last_sequence <= state.sequence:
        return
    lessons = batches.unpack_lessons(record)
    first = lessons[0].sequence if lessons else key.last_sequence
    # Copies keep their numbers, so they have gaps where lessons were erased or trimmed.
    if allow_gaps or key.generation:
        pass
    elif generation and first == generation.sequence:
        if state.lessons != generation.lessons:
            raise _missing(f"{generation.lessons - state.lessons} lessons", record)
    elif first > state.sequence + 1:
        raise _missing(f"lessons {state.sequence + 1} to {first - 1}", record)
    if lessons:
        state.follow(lessons, preview)
    elif key.kind == "thresholds":
        state.follow_thresholds(batches.unpack_thresholds(record))
    else:
        state.follow_spec(key.last_sequence)


def _missing(what: str, record: Record) -> StreamnbError:
    return StreamnbError(
        f"{what} are missing from {record.topic}, so it was compacted or cut; "
        "`export` it and train a new --name"
    )
