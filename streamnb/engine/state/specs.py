"""The spec that follows from a request, such as `retract` or `rebuild`."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import FORMAT, ModelSpec
from streamnb.errors import StreamnbError
from streamnb.model.settings import ModelSettings


def new_spec(log_id: str, settings: ModelSettings, **fields: Any) -> ModelSpec:
    return ModelSpec(format=FORMAT, log_id=log_id, settings=settings, **fields)


def next_specs(
    spec: ModelSpec, sequence: int, version: int, requests: Iterable[Request], now: int
) -> list[ModelSpec]:
    """One spec for each request, after the log's last `sequence` and the model's `version`."""
    specs = []
    for step, request in enumerate(requests, 1):
        spec = replace(spec, time=now, sequence=sequence + step, version=version + step)
        spec = _changed(replace(spec, request_id=request.id, format=FORMAT), request)
        specs.append(spec)
    return specs


def _changed(spec: ModelSpec, request: Request) -> ModelSpec:
    retractions, renames = spec.retractions, spec.renames
    if request.undoes_retraction:
        retractions = retractions[:-1]
    if request.retraction:
        retractions += (replace(request.retraction, before_sequence=spec.sequence),)
    reverses = request.rename and request.rename.reverses
    if request.rename and not (reverses and any(each.reverses == reverses for each in renames)):
        renames += (replace(request.rename, sequence=spec.sequence, version=spec.version),)
    if request.undoes_merge:
        renames = tuple(each for each in renames if each.sequence != request.undoes_merge)
    if request.reinstates:
        renames = tuple(
            r for r in renames if replace(r, sequence=0, version=0) != request.reinstates
        )
    settings = _chosen(spec.settings, request.model_choices)
    return replace(spec, settings=settings, retractions=retractions, renames=renames)


def _chosen(settings: ModelSettings, choices: dict[str, Any]) -> ModelSettings:
    """Choices that this release cannot follow change nothing: an error would stop every learner."""
    try:
        return msgspec.convert(asdict(settings) | choices, ModelSettings)
    except (msgspec.ValidationError, StreamnbError):
        return settings
