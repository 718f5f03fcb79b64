"""What the learner makes of a `retract` or a `rebuild`."""

from typing import Any

import msgspec

from streamnb.engine.knowledge import Knowledge
from streamnb.engine.lessons import Plan
from streamnb.engine.seen import Request
from streamnb.errors import StreamnbError
from streamnb.model.settings import RULE_VERSION, ModelSettings


def next_plans(knowledge: Knowledge, requests: list[Request], now: int) -> list[Plan]:
    """One plan for each request, each building on the one before."""
    plans, plan = [], knowledge.plan
    for step, request in enumerate(requests, 1):
        sequence, retractions = knowledge.sequence + step, plan.retractions
        if request.retraction:
            retractions += (msgspec.structs.replace(request.retraction, before_sequence=sequence),)
        plan = msgspec.structs.replace(
            plan,
            rule=plan.rule if request.retraction else RULE_VERSION,
            settings=_chosen(plan.settings, request.model_choices),
            time=now,
            sequence=sequence,
            version=knowledge.version + step,
            retractions=retractions,
            request_id=request.id,
        )
        plans.append(plan)
    return plans


def _chosen(settings: ModelSettings, choices: dict[str, Any]) -> ModelSettings:
    """Choices that this release cannot follow change nothing. To raise would stop every learner."""
    try:
        return msgspec.convert(msgspec.structs.asdict(settings) | choices, ModelSettings)
    except (msgspec.ValidationError, StreamnbError):
        return settings
