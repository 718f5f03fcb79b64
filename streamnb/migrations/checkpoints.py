"""A checkpoint of format 1 or 2. It holds no texts, so its counts go into today's rule."""

from typing import Any

import msgspec

from streamnb.engine.log.lessons import FIRST
from streamnb.engine.log.spec import ModelSpec, Thresholds
from streamnb.engine.state.model_state import Arrays, ModelState, SavedState
from streamnb.engine.state.outputs import OutputState
from streamnb.migrations.models import carry_over
from streamnb.migrations.records import migrate_spec


def migrate_state(stored: dict[str, Any], arrays: Arrays) -> tuple[SavedState, Arrays]:
    """For `load`, `predict` and `inspect`. Its scores are left behind, as those show none."""
    spec = msgspec.convert(migrate_spec(stored["plan"]), ModelSpec, str_keys=True)
    model = carry_over(stored["plan"]["rule"], spec.settings, stored["model"], arrays)
    state = ModelState(spec, None, 1, OutputState(spec, model, 1))
    state.sequence, state.version = stored["sequence"], stored["version"]
    if thresholds := stored.get("thresholds"):
        state.thresholds[FIRST] = msgspec.convert(thresholds, Thresholds)
    state.first.scoring.drift_events = stored["drift_events"]
    return state.snapshot()
