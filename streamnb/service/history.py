"""Questions that the lessons log answers with no worker running."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress

from msgspec.structs import replace

from streamnb.engine import batches
from streamnb.engine.knowledge import Knowledge
from streamnb.engine.ledger import Ledger, Standing
from streamnb.engine.lessons import Lesson, Plan, Retraction
from streamnb.errors import StreamnbError
from streamnb.model.settings import RULE_VERSION, ModelSettings
from streamnb.service.reading import HeldBackError, read_to_end
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport
from streamnb.wire import Record

_FEW_FEATURES = 200_000


def latest_plan(settings: Settings, transport: Transport) -> Plan:
    # A log whose start was deleted may have no plan left, and must still be exported.
    plan = Plan(log_id="", rule=RULE_VERSION, settings=ModelSettings())
    for record in _records(settings, transport):
        if batches.log_key(record).is_plan:
            plan = batches.unpack_plan(record)
    return plan


def standing_labels(settings: Settings, transport: Transport) -> Iterator[tuple[str, Standing]]:
    """Each id that now has a label, in the order in which they got them."""
    with closing(Ledger(None)) as ledger:
        # Features decide no standing, and a model too large for this machine must be exported too.
        plan = latest_plan(settings, transport)
        plan = replace(plan, settings=replace(plan.settings, max_features=_FEW_FEATURES))
        knowledge = Knowledge(plan, ledger, settings.quality_window)
        for lessons in _lessons(settings, transport):
            knowledge.follow(lessons)
        yield from ledger.labelled()


def retractable(
    settings: Settings, transport: Transport, retraction: Retraction
) -> Counter[str | None]:
    """The labels that this would take back, and that no earlier retraction has, by class."""
    plan = latest_plan(settings, transport)
    return Counter(
        lesson.label
        for lessons in _lessons(settings, transport)
        for lesson in lessons
        if retraction.covers(lesson) and not plan.retracts(lesson)
    )


def _lessons(settings: Settings, transport: Transport) -> Iterator[list[Lesson]]:
    for record in _records(settings, transport):
        if not batches.log_key(record).is_plan:
            yield batches.unpack_lessons(record)


def _records(settings: Settings, transport: Transport) -> Iterator[Record]:
    topic = settings.topics.lessons
    if transport.describe(topic) is None:
        raise StreamnbError(f"there is no topic {topic}; check --name and --bootstrap-servers")
    # What an open transaction hides has not been learnt yet.
    with suppress(HeldBackError):
        yield from filter(batches.is_ours, read_to_end(transport, topic))
