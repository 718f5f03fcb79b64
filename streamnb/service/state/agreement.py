"""A worker's own settings, beside those that the lessons log has fixed."""

import logging

import msgspec

from streamnb.engine.log.spec import ModelSpec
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


def report_model(state: ModelState, context: WorkerContext) -> None:
    spec, settings = state.spec, context.settings
    logged = msgspec.structs.asdict(spec.settings)
    log.info(
        "the %s model is at version %d, with %d examples of %d classes",
        logged["model"],
        state.version,
        state.examples,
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
