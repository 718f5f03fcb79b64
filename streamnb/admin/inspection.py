"""What a model has learnt, for `inspect` and for `GET /v1/model`."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from streamnb.engine.state.model_state import ModelState


def describe_model(name: str, state: ModelState, time: float, words: int) -> dict[str, Any]:
    """`time` is that of the state, in seconds since the epoch."""
    model, moment = state.model, datetime.fromtimestamp(round(time), UTC)
    return {
        "name": name,
        "model_version": state.version,
        "checkpoint_time": moment.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "settings": msgspec.structs.asdict(model.settings) | {"alpha": model.alpha},
        "examples": model.examples,
        "priors": model.priors,
        "vocabulary": model.feature_count,
        "evictions": model.evictions,
        "drift_events": state.first.scoring.drift_events,
        "telling_words": {
            label: [{"word": word, "probability": probability} for word, probability in pairs]
            for label, pairs in model.telling_words(words).items()
        },
    }
