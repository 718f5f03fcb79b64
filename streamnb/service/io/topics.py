"""Creates missing topics, and refuses internal ones that are set to lose data."""

import logging
from collections.abc import Iterable
from contextlib import closing

from streamnb.engine.output import SizeLimits
from streamnb.errors import StreamnbError, TransientError
from streamnb.service.io.topic_specs import (
    SAFE_REPLICAS,
    TopicSpec,
    dangers,
    required_topics,
    size_limit,
    snapshots_topic,
    weaknesses,
)
from streamnb.service.settings import Settings
from streamnb.transport.base import RefusedError, TopicInfo, Transport

log = logging.getLogger(__name__)


def prepare_topics(settings: Settings, transport: Transport) -> SizeLimits:
    """Create and check every topic that a worker needs, and warn of weak ones."""
    return _limits(settings, _prepare(settings, transport, required_topics(settings).values()))


def prepare_log(settings: Settings, transport: Transport) -> int:
    """Create and check only the lessons topic. Returns its largest record, in bytes."""
    spec = required_topics(settings)[settings.topics.lessons]
    return size_limit(_prepare(settings, transport, [spec])[spec.name])


def prepare_input(settings: Settings, transport: Transport, topic: str) -> None:
    """Create the messages, feedback or seen topic as a worker would, unless it exists."""
    _prepare(settings, transport, [required_topics(settings)[topic]])


def prepare_snapshots(settings: Settings, transport: Transport) -> bool:
    """Create the optional snapshots topic. False, with a warning, if it cannot be used."""
    try:
        _prepare(settings, transport, [snapshots_topic(settings)])
    except TransientError:
        raise
    except StreamnbError as error:
        log.warning("%s. Without that topic, a worker with an empty disk replays the log", error)
        return False
    return True


def check_topics(settings: Settings, transport: Transport) -> SizeLimits:
    """Check again the topics that a worker writes to, whose settings may change while it runs."""
    inputs = (settings.topics.messages, settings.topics.feedback)
    specs = [spec for spec in required_topics(settings).values() if spec.name not in inputs]
    return _limits(settings, {s.name: _checked(s, transport.describe(s.name)) for s in specs})


def _prepare(
    settings: Settings, transport: Transport, specs: Iterable[TopicSpec]
) -> dict[str, TopicInfo]:
    brokers = transport.broker_count()
    found = {}
    for spec in specs:
        if (info := transport.describe(spec.name)) is None:
            _create(settings, transport, spec, brokers)
            log.info("created topic %s", spec.name)
            info = transport.describe(spec.name)
        found[spec.name] = info = _checked(spec, info)
        for weakness in weaknesses(settings, spec, info, brokers):
            log.warning("%s", weakness)
    return found


def _create(settings: Settings, transport: Transport, spec: TopicSpec, brokers: int) -> None:
    defaults = _defaults(transport, spec.name) if brokers > 1 else None
    default_replicas = defaults.replicas if defaults else 0
    replicas = settings.replication_factor
    if replicas is None and default_replicas < min(SAFE_REPLICAS, brokers) and brokers > 1:
        replicas = min(SAFE_REPLICAS, brokers)
    optional = dict(spec.optional)
    has_weak_default = defaults and defaults.config.get("min.insync.replicas") == "1"
    if has_weak_default and (replicas or default_replicas) >= SAFE_REPLICAS:
        optional["min.insync.replicas"] = "2"
    all_optional = optional
    while True:
        try:
            return transport.create(
                spec.name, spec.partitions, {**spec.required, **optional}, replicas
            )
        except RefusedError as refusal:
            # Give up as little as we can: first the settings that the broker names, then all the
            # optional ones, and last a replication factor that the user did not ask for.
            if refused := [key for key in optional if key in str(refusal)] or list(optional):
                optional = {key: value for key, value in optional.items() if key not in refused}
            elif replicas and not settings.replication_factor:
                replicas, optional = None, all_optional
            else:
                raise
            log.info("%s; trying without %s", refusal, ", ".join(refused) or "a replication factor")


def _defaults(transport: Transport, topic: str) -> TopicInfo | None:
    """None if the cluster will not say. If it will not create the topic either, that shows next."""
    try:
        with closing(transport.survey()) as survey:
            return survey.topic_defaults(topic)
    except StreamnbError as error:
        log.info("cannot read the brokers' defaults for a topic: %s", error)
        return None


def _checked(spec: TopicSpec, info: TopicInfo | None) -> TopicInfo:
    if info is None:
        raise TransientError(f"topic {spec.name} is missing; restart the worker if it was deleted")
    if danger := next(dangers(spec, info), None):
        raise StreamnbError(danger)
    return info


def _limits(settings: Settings, found: dict[str, TopicInfo]) -> SizeLimits:
    topics = settings.topics
    return SizeLimits(
        prediction=size_limit(found[topics.predictions]),
        dead_letter=size_limit(found[topics.dead_letters]),
        internal=min(size_limit(found[topics.lessons]), size_limit(found[topics.seen])),
    )
