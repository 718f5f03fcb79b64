"""`streamnb export`: what was learnt, as a labelled file."""

from typing import TYPE_CHECKING, Any, cast

import click
import msgspec

from streamnb.admin.history import History
from streamnb.cli.files.layout import STANDARD, STANDARD_FIELDS
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import UTF8_TEXT, say_json, warn
from streamnb.cli.times import format_time
from streamnb.engine.log.lessons import FIRST, Served
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.records.examples import Example, example_fields
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.state.renames import renamed_served
from streamnb.service.settings import Settings

if TYPE_CHECKING:
    from streamnb.engine.state.ledger import LabelState

_WITHOUT = ("message_format", "fold_label_case", "max_text_bytes")


@click.command()
@click.option("--tenant", type=UTF8_TEXT, help="Only this tenant's messages.")
@with_settings("name", "kafka", "fields", without=_WITHOUT)
def command(settings: Settings, tenant: str | None) -> None:
    """Print each learnt message with its label and its prediction, as JSON Lines.

    It reads the lessons log, so no worker need be running. `evaluate` and `train` read its output.
    """
    form, exported = settings.record_format, False
    with connected(settings) as transport:
        history = History(settings, transport)
        for message_id, outputs in history.standing_labels():
            if tenant is None or any(held.tenant == tenant for held in outputs.values()):
                say_json(msgspec.json.encode(_row(message_id, outputs, history.spec, form)))
                exported = True
    if not exported:
        warn(f"{settings.name} has no labels to export" + (f" for {tenant}" if tenant else ""))


def _row(
    id: str, outputs: dict[str, "LabelState"], spec: ModelSpec, form: RecordFormat
) -> dict[str, Any]:
    held = outputs.get(FIRST) or next(iter(outputs.values()))
    labels = {name: each.label for name, each in outputs.items()}
    label = cast(str | None, labels.pop(FIRST, None))
    vector = None if spec.encoder else held.vector  # an encoder makes its own again
    example = Example(id, held.text, held.attributes, label, held.source, held.author, vector)
    example.tenant = next(filter(None, (each.tenant for each in outputs.values())), None)
    example.outputs = labels or None
    if _would_misread(form, example):
        fields = example_fields(example, STANDARD) | {STANDARD_FIELDS: True}
    else:
        fields = example_fields(example, form)
    fields.setdefault("ts", format_time(held.time))
    if held.served and label:
        fields.setdefault("prediction", _prediction(renamed_served(held.served, spec.renames)))
    return fields


def _would_misread(form: RecordFormat, example: Example) -> bool:
    """Whether these settings would skip the row, take its text for markup, or miss a value."""
    return bool(
        form.message_filter
        or form.text_format != "plain"
        or (example.author and not form.author_field)
        or (example.tenant and not form.tenant_field)
        or (example.label and not form.has_first)
        or any(name not in form.outputs for name in example.outputs or ())
        or (example.vector and not form.vector_field)
    )


def _prediction(served: Served) -> dict[str, Any]:
    fields = {
        "label": served.label,
        "confidence": served.probabilities.get(served.label or "", 0.0),
        "uncertain": served.uncertain,
    }
    return fields | {"audit": True} if served.audit else fields
