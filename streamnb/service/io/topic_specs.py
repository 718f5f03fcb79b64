"""What each topic should be like, and what is wrong with one that is not."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from streamnb.engine.output import SizeLimits
from streamnb.service.settings import Settings
from streamnb.transport.base import TopicInfo

SNAPSHOT_CHUNK_BYTES = 1024 * 1024
SAFE_REPLICAS = 3

_HOUR_MS = 3_600_000
_KEEP_ALL = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# This is Kafka's default. Some clusters refuse to have it set, so it is only requested.
_LOSE_NOTHING = {"unclean.leader.election.enable": "false"}
_KEEP_LATEST = {"cleanup.policy": "compact"}
# Kafka deletes and compacts only whole, closed segments, which by default grow to 1 GiB or for a
# week. Small ones let trimmed text leave the broker's disk soon.
_SMALL_SEGMENTS = {"segment.bytes": str(50 * 1024 * 1024)}
# Beside its text, an entry has an id, attributes and probabilities, and may hold a dead letter.
_ROOM_FOR_AN_ENTRY = 131_072


class TopicSpec(NamedTuple):
    name: str
    partitions: int = 1
    required: Mapping[str, str] = {}
    optional: Mapping[str, str] = {}  # left out if the cluster refuses them
    # Settings with which any other value would lose data. Only internal topics have any.
    safe: Mapping[str, str] = {}
    record_bytes: int = 0  # the least max.message.bytes that will do


def required_topics(settings: Settings) -> dict[str, TopicSpec]:
    """By name. One topic may be both inputs."""
    topics = settings.topics
    record_bytes = 2 * (settings.max_text_bytes + _ROOM_FOR_AN_ENTRY)
    limit = max(SizeLimits().internal, record_bytes)
    is_shared = topics.feedback == topics.messages
    specs = [
        # The lessons log is kept for good, so shorter segments would pile up in their thousands.
        _kept_until_trimmed(topics.lessons, record_bytes, limit, segment_hours=24),
        _kept_until_trimmed(topics.seen, record_bytes, limit, segment_hours=4),
        TopicSpec(topics.positions, 1, _KEEP_LATEST, _SMALL_SEGMENTS, safe=_KEEP_LATEST),
        TopicSpec(topics.messages, settings.partitions),
        TopicSpec(topics.feedback, settings.partitions if is_shared else 1),
        TopicSpec(topics.predictions, settings.partitions),
        TopicSpec(topics.dead_letters),
        # One partition, so that a message's decisions stay in order even if it has no key.
        *map(TopicSpec, settings.decision_topics),
    ]
    return {spec.name: spec for spec in specs}


def snapshots_topic(settings: Settings) -> TopicSpec:
    chunk = SNAPSHOT_CHUNK_BYTES
    return _kept_until_trimmed(
        settings.topics.snapshots, chunk + _ROOM_FOR_AN_ENTRY, 2 * chunk, segment_hours=4
    )


def dangers(spec: TopicSpec, info: TopicInfo) -> Iterator[str]:
    """Each reason not to use an existing topic, with its remedy."""
    if spec.safe and info.partitions != 1:
        yield (
            f"internal topic {spec.name} has {info.partitions} partitions, and its order needs "
            "exactly one; delete it if it is empty, or else `export` and train a new --name"
        )
    if wrong := [key for key, value in spec.safe.items() if info.config.get(key, value) != value]:
        has = ", ".join(f"{key}={info.config[key]}" for key in wrong)
        needs = ", ".join(f"{key}={spec.safe[key]}" for key in wrong)
        yield f"internal topic {spec.name} has {has}, which would lose data; set {needs}"
    if size_limit(info) < spec.record_bytes:
        yield (
            f"topic {spec.name} takes records of up to {size_limit(info)} bytes, too few for its "
            f"largest; set its max.message.bytes to {spec.record_bytes}"
            + ("" if spec.name.endswith(".snapshots") else ", or lower --max-text-bytes")
        )


def weaknesses(settings: Settings, spec: TopicSpec, info: TopicInfo, brokers: int) -> Iterator[str]:
    """Each way in which an internal topic is less durable than it could be, with its remedy."""
    if not spec.safe:
        return
    chosen, possible = settings.replication_factor, min(SAFE_REPLICAS, brokers)
    if info.replicas < possible:
        yield (
            f"topic {spec.name} has a replication factor of {info.replicas} on {brokers} brokers, "
            f"so a broker's failure can stop the service or lose what it has learnt; raise it to "
            f"{max(possible, chosen or 0)} with kafka-reassign-partitions.sh"
        )
    elif chosen and chosen != info.replicas:
        yield (
            f"topic {spec.name} has a replication factor of {info.replicas}, and "
            "--replication-factor does not change a topic that exists; "
            "use kafka-reassign-partitions.sh, or remove the setting"
        )
    if info.replicas >= SAFE_REPLICAS and info.config.get("min.insync.replicas") == "1":
        yield (
            f"topic {spec.name} has min.insync.replicas=1, so a commit may reach only one broker "
            "and be lost with it; set min.insync.replicas=2"
        )


def size_limit(info: TopicInfo) -> int:
    # A service that does not report its limit is taken to have Kafka's default.
    return int(info.config.get("max.message.bytes", 1_048_588))


def _kept_until_trimmed(name: str, record_bytes: int, limit: int, segment_hours: int) -> TopicSpec:
    return TopicSpec(
        name,
        required=_KEEP_ALL | {"max.message.bytes": str(limit)},
        optional=_LOSE_NOTHING | _SMALL_SEGMENTS | {"segment.ms": str(segment_hours * _HOUR_MS)},
        safe=_KEEP_ALL | _LOSE_NOTHING,
        record_bytes=record_bytes,
    )
