"""`streamnb evaluate`: test-then-train on a file, with no broker."""

import os
import random
import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import IO

import click
import msgspec

from streamnb.cli.files.row import Row
from streamnb.cli.files.source import Source, with_source
from streamnb.cli.options import with_settings
from streamnb.cli.report.new_texts import NewTexts
from streamnb.cli.report.order import RowOrder
from streamnb.cli.report.report import figures, print_report
from streamnb.cli.report.scoring import Scorecards
from streamnb.cli.report.teaching import Teaching
from streamnb.cli.terminal import count, progress, say, say_json, warn
from streamnb.engine.quality.scorecard import Scorecard
from streamnb.errors import StreamnbError
from streamnb.model.settings import ModelSettings
from streamnb.service.settings import Settings

_OUTPUT = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)
_PICTURES = (".png", ".svg", ".pdf")
# An encoder gains most where the typical class has fewer labels than this.
_FEW_LABELS, _ROWS_FOR_ADVICE, _GOOD_ACCURACY = 100, 100, 0.9
_SUGGESTED_ENCODER = "Xenova/all-MiniLM-L6-v2"


@click.command()
@click.argument("file")
@click.option(
    "--delay",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Hand each label over N messages later.",
)
@click.option(
    "--review",
    is_flag=True,
    help="Give the model only the labels of uncertain and audited rows. All are still scored.",
)
@click.option(
    "--teacher-field",
    metavar="PATH",
    help="An LLM's recorded answers. A row that has one teaches only that, and only if uncertain.",
)
@click.option("--shuffle", is_flag=True, help="Take the rows in a fixed random order.")
@click.option("--json", "json_report", is_flag=True, help="Print the report as one JSON object.")
@click.option("--predictions", type=_OUTPUT, metavar="OUT", help="Write each row's prediction.")
@click.option("--plot", type=_OUTPUT, metavar="PNG", help="Draw the results (also .svg or .pdf).")
@with_settings("fields", "predictions", "model", "meaning", without=("message_format",))
@with_source
def command(
    settings: Settings,
    file: Source,
    delay: int,
    review: bool,
    teacher_field: str | None,
    shuffle: bool,
    json_report: bool,
    predictions: Path | None,
    plot: Path | None,
) -> None:
    """Predict each row of a labelled file, then learn it.

    FILE is JSON, CSV, TSV, fastText, Parquet, Excel or mail, or - for standard input. This is the
    service's own engine, with no broker. It stores nothing.
    """
    if plot and plot.suffix.lower() not in _PICTURES:
        raise click.UsageError(f"--plot needs a name that ends in {' or '.join(_PICTURES)}.")
    if not settings.record_format.has_first and (plot or teacher_field):
        flag = "--plot" if plot else "--teacher-field"
        raise click.UsageError(f"{flag} is for classes, and not for tags; give a --label-field.")
    for output in filter(None, (predictions, plot)):
        _check_output(output, file)
    if settings.encoder and settings.vector_field:
        raise click.UsageError("Give --encoder or --vector-field, not both.")
    if settings.describe and not settings.encoder:
        warn("--describe changes no prediction without --encoder")
    if review and settings.min_confidence == 0 and not settings.target_precision:
        warn(
            "with --min-confidence 0 and no --target-precision, few rows after the warm-up are"
            " uncertain, so --review gives the model few labels"
        )
    file = replace(file, layout=replace(file.layout, teacher_field=teacher_field))
    rows, total = file.checked_rows(need_labels=True)
    if shuffle:
        held = list(rows)
        random.Random(0).shuffle(held)
        rows = iter(held)
    order, new_texts, teaching = RowOrder(), NewTexts(), Teaching()
    with (
        closing(new_texts),
        _writing(predictions),
        predictions.open("wb") if predictions else nullcontext() as records,
    ):
        cards = Scorecards(settings.record_format, new_texts)
        _score(settings, rows, total, delay, review, records, order, cards, teaching)
    card = cards.leading
    if doubt := None if shuffle else order.doubt(card):
        warn(doubt)
    cards.check()
    if plot:
        from streamnb.cli.report.plot import draw

        with _writing(plot):
            draw(card, plot, doubt, settings.engine.targets.target)
    _suggest_encoder(settings, card)
    least, tags = settings.min_confidence or 0.0, settings.tags_field
    if json_report:
        report = figures(card, least, are_tags=not settings.record_format.has_first)
        report |= {"new_texts": new_texts.scored, "new_text_accuracy": new_texts.accuracy}
        if named := cards.named.items():
            report["outputs"] = {x: figures(each, least, are_tags=x in tags) for x, each in named}
        say_json(msgspec.json.encode(report | (teaching.figures if teacher_field else {})))
        return
    for name, each in (cards.named or {"": card}).items():
        if each is not card:
            say()
        if name:
            say(f"Output {name}")
            say()
        print_report(each, new_texts if each is card else None, least, are_tags=name in tags)
    teaching.print()


def _score(
    settings: Settings,
    rows: Iterator[Row],
    total: int | None,
    delay: int,
    review: bool,
    records: IO[bytes] | None,
    order: RowOrder,
    cards: Scorecards,
    teaching: Teaching,
) -> None:
    refused = reviewed = 0
    encode = _open_encoder(settings.encoder) if settings.encoder else None
    with progress("Evaluating") as show, ExitStack() as resources:
        from streamnb.engine.offline import OfflineService, trials

        model = ModelSettings(**settings.model_choices)
        service = resources.enter_context(closing(OfflineService(settings.engine, model, encode)))
        rows, ahead, recorded = tee(rows, 3)
        examples, teacher = (row.example for row in ahead), (row.teacher for row in recorded)
        tried = trials(service, examples, delay, review=review, teacher=teacher)
        for number, (trial, row) in enumerate(zip(tried, rows, strict=True), 1):
            cards.see(number, row, trial)
            if records:
                records.write(trial.record + b"\n")
            refused += trial.refused
            reviewed += trial.is_labelled
            teaching.see(row, trial.leading.predicted, trial.is_asked)
            order.see(row)
            show(number, total)
    if review:
        warn(f"--review asked for the labels of {reviewed:,} of {count(cards.leading.rows, 'row')}")
    for output, finder in service.learner.finders.items():
        classes = service.learner.state.outputs[output].model.class_names
        for shortfall in finder.shortfalls:
            warn(f"at the end{output and f' of {output}'}, {shortfall.explained(classes)}")
    if refused:
        warn(
            f"the model had no room for the class of {count(refused, 'row')}; check --label-field,"
            " or raise --max-classes"
        )


def _open_encoder(name: str) -> Callable[[str], bytes | None]:
    from streamnb.model.encoder import Encoder

    encoder = Encoder.open(name, warn)
    return encoder.encode_one


def _suggest_encoder(settings: Settings, card: Scorecard) -> None:
    has_meaning = settings.encoder or settings.vector_field
    if has_meaning or settings.model == "textbook" or card.scored < _ROWS_FOR_ADVICE:
        return
    typical = statistics.median_low([each.support for each in card.classes()] or [_FEW_LABELS])
    if typical < _FEW_LABELS and card.accuracy < _GOOD_ACCURACY:
        warn(
            f"the typical class has only {count(int(typical), 'label')}, so a sentence encoder"
            f" should help; for English, try --encoder {_SUGGESTED_ENCODER}"
        )


def _check_output(path: Path, file: Source) -> None:
    """Now, rather than after a long run."""
    if not path.exists() and not os.access(path.parent, os.W_OK):
        raise StreamnbError(f"cannot write {path}; choose a folder that exists and is writable")
    if path.is_file() and file.is_at(path):
        raise StreamnbError(f"{path} is the file being evaluated; write to another")


@contextmanager
def _writing(path: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if path is None or isinstance(error, BrokenPipeError):
            raise
        raise StreamnbError(f"cannot write {path} ({error.strerror}); choose another") from None
