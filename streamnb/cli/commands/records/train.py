"""`streamnb train`: teach a name from a labelled file."""

import signal
from collections.abc import Callable, Iterator

import click

from streamnb.admin.training import Trained, TrainingRow, target_of, train
from streamnb.cli.files.order import NumberedRow, Runs, in_training_order
from streamnb.cli.files.row import Row
from streamnb.cli.files.source import Source, with_source
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import UTF8_TEXT, count, progress, say, warn
from streamnb.engine.records import values
from streamnb.engine.records.labels import trimmed
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings

_WITHOUT = ("messages_topic", "feedback_topic", "predictions_topic", "partitions", "message_format")
# By a dead letter's reason: what happened to some rows, and the remedy.
_REFUSALS = {
    "too_many_classes": "the model had no room for the class of {}; check --label-field, or run"
    " `streamnb rebuild --max-classes N` and train again",
    "unknown_class": "the class of {} is retired, or is not one of the service's --classes; see"
    " `streamnb tail --dead-letters`",
    "unknown_output": "the labels of {} are for an output that the service lacks; name its own"
    " outputs with --label-field and --tags-field",
    "invalid_label": "the labels of {} are tags where the service has classes, or the reverse;"
    " check --label-field and --tags-field",
    "other_tenant": "the id of {} is another tenant's; check --tenant-field, or give other ids",
    "too_many_tenants": "the model had no room for the tenant of {}; check --tenant-field",
}


@click.command()
@click.argument("file")
@click.option("--label", type=UTF8_TEXT, metavar="CLASS", help="Give every row this label.")
@click.option(
    "--source",
    type=UTF8_TEXT,
    help="Who gave the labels, for `streamnb retract`.  [default: a row's own, or train]",
)
@click.option("--keep-order", is_flag=True, help="Teach the rows in the file's order.")
@click.option("--shuffle", is_flag=True, help="Mix the rows even if their times show a history.")
@with_settings("name", "kafka", "topics", "fields", without=_WITHOUT)
@with_source
def command(
    settings: Settings,
    file: Source,
    label: str | None,
    source: str | None,
    keep_order: bool,
    shuffle: bool,
) -> None:
    """Teach a name from a labelled file.

    FILE is any that `streamnb evaluate` reads, or - for standard input. Its rows are mixed, or
    taken oldest first if they have times. Training twice on one file teaches once. With no worker
    running, the rows wait in Kafka, and a new name learns them before it predicts.
    """
    if keep_order and shuffle:
        raise click.UsageError("Give --keep-order or --shuffle, not both.")
    if label is not None and not trimmed(label):
        raise click.UsageError("--label is empty; name a class.")
    values.as_label(label)
    values.as_source(source)
    rows, total = file.labelled(label).checked_rows(need_labels=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    reading = _Reading(source)
    try:
        with connected(settings) as transport, progress("Training") as show:
            target = target_of(settings, transport)
            if target.spec:
                file.check_vectors(target.spec)
            labelled = reading.labelled(rows)
            if not keep_order:
                labelled = in_training_order(labelled, always_mix=shuffle)
            # Sending is the first half of the bar, and learning the second.
            sending = reading.sending(labelled, lambda done: show(done, total and 2 * total))
            trained = train(settings, transport, target, sending, lambda share: show(1 + share, 2))
    except (StreamnbError, KeyboardInterrupt) as error:
        cause = "interrupted" if isinstance(error, KeyboardInterrupt) else error
        outcome = f"Rows up to line {reading.line} may have been sent; training again is safe"
        raise StreamnbError(f"{cause}. {outcome if reading.line else 'Nothing was sent'}") from None
    _warn(reading, trained, keep_order)
    sent = count(trained.rows - trained.refused, "row")
    taught = f"Trained {settings.name} on {sent}"
    if trained.is_waiting:
        taught = (
            f"No worker of {settings.name} is running, so the {sent} will wait in"
            f" {settings.topics.seen} for `streamnb run --name {settings.name}`"
        )
    if reading.fault:
        outcome = f"{taught}, up to line {reading.line}" if trained.rows else "Nothing was sent"
        raise StreamnbError(f"{reading.fault}. {outcome}")
    for reason, problem in _REFUSALS.items():
        if refused := trained.refusals[reason]:
            raise StreamnbError(f"{problem.format(count(refused, 'row'))}. {taught}")
    say(f"{taught}.")
    if trained.outcomes.total() in (trained.rows - trained.refused, trained.labels):
        say(_tally(trained))


class _Reading:
    """What a file's rows were like. A fault in a pipe ends them quietly, so the rest are taught."""

    def __init__(self, source: str | None) -> None:
        self.line = 0  # the furthest that was sent
        self.unlabelled = 0
        self.runs = Runs()
        self.fault: StreamnbError | None = None
        self._source = source

    def labelled(self, rows: Iterator[Row]) -> Iterator[NumberedRow]:
        try:
            for number, row in enumerate(rows, 1):
                if not row.answers:
                    self.unlabelled += 1
                else:
                    yield number, row._replace(source=self._source or row.source)
        except StreamnbError as error:
            self.fault = error

    def sending(
        self, rows: Iterator[NumberedRow], show: Callable[[int], None]
    ) -> Iterator[TrainingRow]:
        for sent, (number, row) in enumerate(rows, 1):
            show(sent + self.unlabelled)
            self.line = max(self.line, row.line)
            self.runs.see(row.main_label)
            yield TrainingRow(number, row.as_spelt().example, row.ts, row.column)


def _warn(reading: _Reading, trained: Trained, keep_order: bool) -> None:
    if reading.unlabelled:
        warn(f"skipped {count(reading.unlabelled, 'row')} with no label")
    if erased := trained.refusals["erased"]:
        warn(f"skipped {count(erased, 'row')} whose id was erased")
    if blocked := trained.outcomes["retracted"]:
        warn(f"{count(blocked, 'row')} from a blocked source taught nothing")
    if reading.runs.are_sorted:
        remedy = "leave out --keep-order" if keep_order else "give --shuffle"
        warn(f"the rows were learnt sorted by label, which teaches worse; next time {remedy}")


def _tally(trained: Trained) -> str:
    outcomes = trained.outcomes
    return (
        f"{outcomes['learned']:,} new, {outcomes['corrected']:,} changed,"
        f" {outcomes['repeated']:,} the same, {outcomes['stale']:,} outranked."
    )
