"""`streamnb predict`: one message, against the latest checkpoint."""

import dataclasses
from contextlib import closing

import click
import msgspec

from streamnb.cli.options import with_settings
from streamnb.cli.terminal import UTF8_TEXT, say, say_json, say_table
from streamnb.engine.examples import Example, check_example
from streamnb.service.settings import Settings

_USUAL_EVIDENCE = 5


@click.command()
@click.argument("text", required=False, type=UTF8_TEXT)
@click.option(
    "--feature",
    "features",
    multiple=True,
    type=UTF8_TEXT,
    metavar="NAME=VALUE",
    help="A categorical attribute. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the prediction record.")
@with_settings("name", "state", "predictions")
def command(settings: Settings, text: str | None, features: tuple[str, ...], as_json: bool) -> None:
    """Classify a text with the latest checkpoint, and say why."""
    from streamnb.engine.predictor import Prediction

    if text is None and not features:
        raise click.UsageError("Give a TEXT, a --feature, or both.")
    if not all("=" in feature[1:] for feature in features):
        raise click.UsageError("Write each --feature as NAME=VALUE.")
    record = _predict(settings, text or "", dict(each.split("=", 1) for each in features))
    prediction = msgspec.json.decode(record, type=Prediction)
    if as_json:
        say_json(record)
        return
    if prediction.label is None:
        say("No answer: the checkpoint has learnt nothing yet.")
        return
    doubt = ", uncertain" if prediction.uncertain else ""
    version = prediction.model_version
    say(f"{prediction.label} ({prediction.confidence:.1%}{doubt}; model version {version})")
    say()
    shares = prediction.probabilities.items()
    say_table(("class", ">probability"), ((label, f"{share:.4f}") for label, share in shares))
    say()
    if prediction.explanation:
        evidence = ((each.feature, f"{each.weight:+.2f}") for each in prediction.explanation)
        say_table(("for it, over the runner-up", ">log-odds"), evidence)
    else:
        say("No known word or attribute favours it over another class.")


def _predict(settings: Settings, text: str, features: dict[str, str]) -> bytes:
    from streamnb.engine.decoding import Message
    from streamnb.engine.knowledge import Knowledge
    from streamnb.engine.ledger import Ledger
    from streamnb.engine.output import Output, SizeLimits
    from streamnb.engine.predictor import Predictor
    from streamnb.service.checkpoint_files import latest_checkpoint
    from streamnb.wire import Record

    check_example(Example("predict", text, features), settings.max_text_bytes)
    header, arrays = latest_checkpoint(settings.directory)
    explaining = dataclasses.replace(settings.engine, explain=settings.explain or _USUAL_EVIDENCE)
    message = Message(Record("", 0, 0, 0, None, None), "predict", 0, text, features or None, None)
    output = Output()
    with closing(Ledger(None)) as ledger:
        knowledge = Knowledge.restore(header.state, arrays, ledger, settings.quality_window)
        Predictor(explaining, SizeLimits().prediction).serve(message, knowledge, output)
    return output.predictions[0][1]
