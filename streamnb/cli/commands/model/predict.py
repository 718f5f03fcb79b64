"""`streamnb predict`: one message or a whole file, against a checkpoint or a backup."""

import dataclasses
import sys
from contextlib import nullcontext
from pathlib import Path

import click
import msgspec
import webencodings
from click.core import ParameterSource

from streamnb.cli.files.layout import OPTIONS, STANDARD_INPUT
from streamnb.cli.files.source import Source, with_source
from streamnb.cli.options import with_settings
from streamnb.cli.terminal import UTF8_TEXT, progress, say, say_json, say_table, warn
from streamnb.engine.log.lessons import FIRST
from streamnb.engine.log.seen import Seen
from streamnb.engine.output import SizeLimits
from streamnb.engine.predicting.prediction import OutputPrediction, Prediction
from streamnb.engine.records.examples import Example
from streamnb.engine.records.fields import FieldReader
from streamnb.engine.records.values import MAX_VALUE_BYTES, as_attributes, as_tenant
from streamnb.errors import StreamnbError
from streamnb.service.settings import SETTINGS, Settings
from streamnb.service.settings.base import flag_of

_USUAL_EVIDENCE = 5
_WITHOUT = ("source_field", "author_field", "message_format", "fold_label_case")
# Those that only say where a file keeps a value.
_FIELDS = [name for name in SETTINGS if name.endswith("_field") and name not in _WITHOUT]
_FOR_FILES = (*_FIELDS, "message_filter", *OPTIONS)


@click.command()
@click.argument("text", required=False, type=UTF8_TEXT)
@click.option(
    "--feature",
    "features",
    multiple=True,
    type=UTF8_TEXT,
    metavar="NAME=VALUE",
    help="An attribute. Repeatable.",
)
@click.option("--tenant", type=UTF8_TEXT, help="Whose message the text is.")
@click.option("--file", metavar="FILE", help="Print a prediction record for each row of this file.")
@click.option(
    "--from",
    "saved",
    type=click.Path(readable=False, path_type=Path),
    help="A backup or a checkpoint to answer from.  [default: the latest in --state-dir]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the prediction record.")
@with_settings("name", "state", "predictions", "fields", "meaning", without=_WITHOUT)
@with_source
def command(
    settings: Settings,
    text: str | None,
    features: tuple[str, ...],
    tenant: str | None,
    file: Source | None,
    saved: Path | None,
    as_json: bool,
) -> None:
    """Classify a text with the latest checkpoint, and say why.

    TEXT may be - for standard input. Nothing is learnt, and Kafka is not needed.
    """
    if file:
        if text is not None or features or tenant:
            raise click.UsageError("--file takes the place of TEXT, --feature and --tenant.")
        _predict_file(settings, file, saved)
        return
    if text is None and not features:
        raise click.UsageError("Give a TEXT, a --feature, or both; or else a --file.")
    if not all("=" in feature[1:] for feature in features):
        raise click.UsageError("Write each --feature as NAME=VALUE.")
    for name in _FOR_FILES:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            warn(f"{flag_of(name)} does nothing without a file")
    example = _example(
        settings, _piped() if text == STANDARD_INPUT else text or "", features, tenant
    )
    explaining = dataclasses.replace(settings, explain=settings.explain or _USUAL_EVIDENCE)
    (say_json if as_json else _explain)(_SavedModel(explaining, saved).predict(example))


class _SavedModel:
    """Gives the record that a worker with this model and these settings would."""

    def __init__(self, settings: Settings, path: Path | None) -> None:
        from streamnb.admin.backups.loading import encoder_of, from_checkpoint, load_state
        from streamnb.engine.predicting.predictor import Predictor
        from streamnb.service.state.checkpoint_files import latest_checkpoint

        name, self._state = (
            load_state(path) if path else from_checkpoint(latest_checkpoint(settings.directory))
        )
        self.spec = self._state.spec
        if settings.encoder and not self.spec.encoder:
            warn("--encoder is ignored: the model learnt without one")
        self._encoder = encoder_of(self.spec, settings.encoder) if self.spec.encoder else None
        # Every output that has learnt something answers, whether the settings name it or not.
        learnt = {path: each.is_tags for path, each in self._state.outputs.items() if each.examples}
        form, has_first = settings.record_format, learnt.pop(FIRST, None) is not None
        others = tuple((dict(form.others) | learnt).items())
        has_first = has_first or not others or bool(settings.label_field)
        form = dataclasses.replace(form, others=others, has_first=has_first)
        engine = dataclasses.replace(settings.engine, name=name, records=form)
        self._predictor = Predictor(engine, SizeLimits().prediction, msgspec.json.encode)

    def predict(self, example: Example) -> bytes:
        text, attributes = example.text or "", dict(example.attributes or {}) or None
        encode = self._encoder.encode_one if self._encoder else None
        vector = None if encode else example.vector
        seen = Seen(example.id, 0, text, None, attributes, vector, tenant=example.tenant)
        return msgspec.json.encode(self._predictor.answer(seen, self._state, encode))


def _predict_file(settings: Settings, file: Source, saved: Path | None) -> None:
    rows, total = file.labelled("").checked_rows(need_labels=False)
    model = _SavedModel(settings, saved)
    file.check_vectors(model.spec)
    # On one terminal, the bar would be drawn over the records.
    with nullcontext(None) if sys.stdout.isatty() else progress("Predicting") as show:
        for number, row in enumerate(rows, 1):
            say_json(model.predict(row.example))
            if show:
                show(number, total)


def _piped() -> str:
    data = sys.stdin.buffer.read(MAX_VALUE_BYTES + 1)
    if len(data) > MAX_VALUE_BYTES:
        raise StreamnbError("standard input is too long for one text; for many, give --file -")
    try:
        return str(webencodings.decode(data, "utf-8", "strict")[0]).rstrip("\r\n")
    except UnicodeError:
        raise StreamnbError("standard input is not UTF-8; convert it with iconv") from None


def _example(
    settings: Settings, text: str, features: tuple[str, ...], tenant: str | None
) -> Example:
    given: dict[str, list[str]] = {}
    for name, value in (feature.split("=", 1) for feature in features):
        given.setdefault(name, []).append(value)
    found = FieldReader(settings.record_format).read({}, [text], as_attributes(given))
    return Example("predict", found.text, found.attributes, tenant=as_tenant(tenant))


def _explain(record: bytes) -> None:
    prediction = msgspec.json.decode(record, type=Prediction)
    version, outputs = f"model version {prediction.model_version}", prediction.outputs or {}
    if prediction.label is not None:
        _say_class(prediction, "", f"; {version}")
    elif not outputs:
        say("No answer: the checkpoint has learnt nothing yet.")
    for place, (name, answer) in enumerate(outputs.items()):
        if place or prediction.label is not None:
            say()
        if not answer.probabilities:
            say(f"{name}: no answer, as it has learnt nothing yet.")
        elif isinstance(answer.labels, list):
            say(
                f"{name}: {', '.join(answer.labels) or 'no tag'}{' (uncertain)' * answer.uncertain}"
            )
            _say_probabilities("tag", answer.probabilities)
        else:
            _say_class(answer, f"{name}: ", "")


def _say_class(answer: Prediction | OutputPrediction, name: str, version: str) -> None:
    doubt = ", uncertain" * answer.uncertain + " as the text is unfamiliar" * answer.unfamiliar
    say(f"{name}{answer.label} ({answer.confidence:.1%}{doubt}{version})")
    _say_probabilities("class", answer.probabilities)
    say()
    if answer.explanation:
        evidence = ((each.feature, f"{each.weight:+.2f}") for each in answer.explanation)
        say_table(("for it, over the runner-up", ">log-odds"), evidence)
    else:
        say("No known word or attribute favours it over another class.")


def _say_probabilities(kind: str, shares: dict[str, float]) -> None:
    say()
    say_table((kind, ">probability"), ((name, f"{share:.4f}") for name, share in shares.items()))
