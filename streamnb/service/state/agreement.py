"""A worker's own settings, beside those that the lessons log has fixed."""

import logging

import msgspec

from streamnb.engine.log.lessons import FIRST
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.state.model_state import ModelState
from streamnb.errors import StreamnbError
from streamnb.service.context import WorkerContext

log = logging.getLogger(__name__)


def check_settings(spec: ModelSpec, context: WorkerContext) -> None:
    """Raise `StreamnbError` if the worker could not do what its settings ask."""
    if spec.encoder and context.settings.vector_field:
        raise StreamnbError(
            f"the model takes its vectors from the encoder {spec.encoder.name}; "
            "leave out --vector-field"
        )


def check_outputs(state: ModelState, form: RecordFormat) -> None:
    """Raise `StreamnbError` if the settings would teach one output's labels to another."""
    learnt = {name: output.is_tags for name, output in state.outputs.items() if output.examples}
    first = state.spec.label_field
    if FIRST in learnt and (not form.has_first or first in form.outputs):
        raise StreamnbError(
            f"{first} is this name's first output; give --label-field {first} before any other"
        )
    if form.has_first and form.label_field in learnt:
        raise StreamnbError(
            f"{form.label_field} is not this name's first output; give --label-field {first} first"
        )
    for name, is_tags in form.others:
        if learnt.get(name, is_tags) != is_tags:
            flag = "--label-field" if is_tags else "--tags-field"
            raise StreamnbError(f"{name} was learnt under {flag}; keep to that, or use a new path")


def report_model(state: ModelState, context: WorkerContext) -> None:
    spec, settings = state.spec, context.settings
    logged = msgspec.structs.asdict(spec.settings)
    log.info(
        "the %s model is at version %d, with %d examples of %d classes",
        logged["model"],
        state.version,
        state.first.examples,
        len(state.model.examples),
    )
    logged |= {"alpha": state.model.alpha, "encoder": "none"}
    unused_encoder = {"encoder": settings.encoder} if settings.encoder and not spec.encoder else {}
    for name, value in (settings.model_choices | unused_encoder).items():
        if value != logged[name]:
            log.warning(
                "--%s %s is ignored: the lessons log has %s. To change it, run `streamnb rebuild`",
                name.replace("_", "-"),
                value,
                logged[name],
            )
