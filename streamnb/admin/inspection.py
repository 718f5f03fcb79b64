"""What a model has learnt, for `inspect` and for `GET /v1/model`."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from streamnb.engine.log.lessons import FIRST
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.outputs import OutputState
from streamnb.errors import StreamnbError
from streamnb.model.naive_bayes import Weighted
from streamnb.model.tags import TagModel


def output_named(state: ModelState, name: str | None) -> OutputState:
    """With no name, it is the first that has labels."""
    taught = {output: each for output, each in state.outputs.items() if each.examples}
    if name is None:
        return next(iter(taught.values()), state.first)
    if name and name in state.outputs:
        return state.outputs[name]
    if name in ("label", state.spec.label_field):
        return state.first
    known = ", ".join(output or state.spec.label_field for output in taught or [FIRST])
    raise StreamnbError(f"no output named {name} has a label; give one of {known}")


def describe_model(
    name: str, state: ModelState, time: float, words: int, output: str | None = None
) -> dict[str, Any]:
    """`time` is that of the state, in seconds since the epoch."""
    chosen, moment = output_named(state, output), datetime.fromtimestamp(round(time), UTC)
    model = chosen.model
    if isinstance(model, TagModel):
        priors = {tag: count / chosen.examples for tag, count in model.examples.items()}
        alpha, telling, tenants = {}, dict.fromkeys(priors, Weighted()), 0
    else:
        priors, alpha = model.priors, {"alpha": model.alpha}
        telling, tenants = model.telling_words(words), model.tenant_count
    report: dict[str, Any] = {
        "name": name,
        "model_version": state.version,
        "checkpoint_time": moment.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "settings": msgspec.structs.asdict(model.settings) | alpha,
        "examples": model.examples,
        "priors": priors,
        "vocabulary": model.feature_count,
        "evictions": model.evictions,
        "drift_events": chosen.scoring.drift_events,
        "telling_words": {
            label: [{"word": word, "probability": probability} for word, probability in pairs]
            for label, pairs in telling.items()
        },
    }
    if len(state.outputs) > 1:
        names = {key or state.spec.label_field: each for key, each in state.outputs.items()}
        report["output"] = next(key for key, each in names.items() if each is chosen)
        report["outputs"] = {key: each.examples for key, each in names.items() if each.examples}
    return report | ({"tenants": tenants} if tenants else {})
