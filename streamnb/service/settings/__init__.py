"""Every setting, once. Flags, variables, TOML keys and the settings page all follow this class."""

import re
import zlib
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from streamnb.durations import milliseconds
from streamnb.engine.log.lessons import FIRST
from streamnb.engine.records.labels import class_key
from streamnb.engine.settings import CLASS_IN_TOPIC, EngineSettings
from streamnb.errors import StreamnbError
from streamnb.service.settings.base import setting
from streamnb.service.settings.http import HttpSettings
from streamnb.service.settings.kafka import KafkaSettings
from streamnb.service.settings.labels import LabelSettings
from streamnb.service.settings.model import ModelChoices
from streamnb.service.settings.predictions import PredictionSettings
from streamnb.service.settings.teacher import TeacherSettings

_ENGINE = EngineSettings()
_SHARED_GROUPS = ("fields", "wire", "predictions", "labels")
_KAFKA_NAME = re.compile(r"(?!\.+$)[A-Za-z0-9._-]{1,249}")


class Topics(NamedTuple):
    messages: str
    feedback: str
    predictions: str
    dead_letters: str
    lessons: str
    seen: str
    positions: str
    snapshots: str


@dataclass(frozen=True, kw_only=True)
class Settings(
    TeacherSettings, HttpSettings, LabelSettings, ModelChoices, PredictionSettings, KafkaSettings
):
    name: str = setting(
        "name", "streamnb", "The model's name: its consumer group and the prefix of its topics."
    )
    state_dir: Path | None = setting(
        "state", None, "This worker's checkpoints and indexes.", shown=".streamnb/NAME"
    )

    messages_topic: str | None = setting(
        "topics", None, "Messages to classify.", shown="NAME.messages"
    )
    feedback_topic: str | None = setting("topics", None, "Labels.", shown="NAME.feedback")
    predictions_topic: str | None = setting(
        "topics", None, "One prediction for each message.", shown="NAME.predictions"
    )
    dead_letters_topic: str | None = setting(
        "topics", None, "Records that could not be used.", shown="NAME.dead-letters"
    )
    decisions_topic: str | None = setting(
        "topics",
        None,
        f"What other systems act on. With {CLASS_IN_TOPIC} in it, each of --classes has a topic.",
        shown="none",
    )
    partitions: int = setting(
        "topics", 1, "Partitions of the messages and predictions topics, if created.", min=1
    )

    quality_window: int = setting(
        "service",
        _ENGINE.quality_window,
        "Scored labels behind the quality metrics.",
        min=10,
        max=100_000,
    )
    start_from: Literal["earliest", "latest"] = setting(
        "service", "earliest", "Where a new name starts reading its input."
    )
    skip_lost_input: bool = setting(
        "service", False, "Go on if retention deleted input that was never read."
    )
    checkpoint_interval: timedelta = setting(
        "service", timedelta(seconds=30), "The longest that a change waits for a checkpoint."
    )
    metrics_host: str = setting("service", "127.0.0.1", "The address of metrics and health.")
    metrics_port: int = setting(
        "service",
        9464,
        "The port of metrics and health; 0 takes a free one. The teacher takes the next, unless"
        " it is given a flag or a variable.",
        min=0,
        max=65_535,
    )
    log_level: Literal["debug", "info", "warning", "error"] = setting(
        "service", "info", "The least severe messages logged."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_descriptions()
        self._check_class_topics()
        for name in (self.name, *self.topics, *self.decision_topics):
            if not _KAFKA_NAME.fullmatch(name):
                raise StreamnbError(
                    f"{name!r} cannot name a Kafka topic; in --name and the topic settings use at "
                    "most 249 letters, digits, dots, hyphens and underscores"
                )
        roles = [*self.topics, *self.decision_topics]
        if self.topics.messages == self.topics.feedback:
            if not self.may_share_topic:
                raise StreamnbError(
                    f"topic {roles[0]} is given two roles; use one topic for each, or tell its "
                    "records apart with --envelope, or --message-filter and --feedback-filter"
                )
            roles.remove(self.topics.feedback)
        for topic in roles:
            if roles.count(topic) > 1:
                raise StreamnbError(f"topic {topic} is given two roles; use one topic for each")

    def _check_descriptions(self) -> None:
        form, listed = self.record_format, self.classes_by_output
        key = partial(class_key, fold_case=form.fold_label_case)
        for given in self.descriptions:
            named, name = form.split_output(given)
            outputs = form.outputs if name == given else [named]
            if named in listed and all(
                key(name) not in map(key, listed.get(x, ())) for x in outputs
            ):
                raise StreamnbError(
                    f"--describe names {given}, which is not one of --classes; add it there, or for"
                    " another output write OUTPUT:CLASS=TEXT, where OUTPUT is"
                    f" {' or '.join(form.label_paths)}"
                )

    @property
    def topics(self) -> Topics:
        return Topics(
            self.messages_topic or f"{self.name}.messages",
            self.feedback_topic or f"{self.name}.feedback",
            self.predictions_topic or f"{self.name}.predictions",
            self.dead_letters_topic or f"{self.name}.dead-letters",
            f"{self.name}.lessons",
            f"{self.name}.seen",
            f"{self.name}.positions",
            f"{self.name}.snapshots",
        )

    @property
    def decision_topics(self) -> list[str]:
        if CLASS_IN_TOPIC not in (topic := self.decisions_topic or ""):
            return [topic] if topic else []
        return [topic.replace(CLASS_IN_TOPIC, name) for name in dict.fromkeys(self.class_names)]

    def _check_class_topics(self) -> None:
        if CLASS_IN_TOPIC not in (self.decisions_topic or ""):
            return
        if not self.class_names:
            raise StreamnbError(
                f"--decisions-topic has {CLASS_IN_TOPIC}, so the topics are those of the first"
                " output's classes; list them with --classes"
            )
        # Kafka takes a dot and an underscore for the same letter, where it names metrics.
        spellings = [name.replace(".", "_").lower() for name in dict.fromkeys(self.class_names)]
        for name, spelling in zip(dict.fromkeys(self.class_names), spellings, strict=True):
            if not _KAFKA_NAME.fullmatch(f"a{name}") or spellings.count(spelling) > 1:
                raise StreamnbError(
                    f"the class {name!r} cannot be part of a topic's name, which has only letters,"
                    " digits, dots, hyphens and underscores, and must differ from the others by"
                    f" more than case and dots; rename it, or take {CLASS_IN_TOPIC} out of"
                    " --decisions-topic"
                )

    @property
    def learner_group(self) -> str:
        return f"{self.name}.learner"

    @property
    def directory(self) -> Path:
        return self.state_dir or Path(".streamnb", self.name)

    @property
    def shared_digests(self) -> dict[str, str]:
        """A digest of each setting on which the workers of a name must agree."""
        return (
            {
                each.name: f"{zlib.crc32(repr(getattr(self, each.name)).encode()):08x}"
                for each in fields(self)
                if each.metadata["group"] in _SHARED_GROUPS
                and not (each.metadata.get("secret") or each.metadata.get("local"))
            }
            | {
                f"{role}_topic": topic
                for role, topic in zip(Topics._fields, self.topics[:4], strict=False)
            }
            | {"decisions_topic": self.decisions_topic or ""}
        )

    @property
    def engine(self) -> EngineSettings:
        assume = self.assume_right_after
        return EngineSettings(
            name=self.name,
            records=self.record_format,
            top_classes=self.top_classes,
            min_confidence=self.min_confidence,
            targets=self.targets_of(FIRST),
            other_targets={name: self.targets_of(name) for name, _ in self.record_format.others},
            warm_up=self.warm_up,
            explain=self.explain,
            descriptions=self.descriptions,
            feedback_window_ms=milliseconds(self.feedback_window),
            assume_right_after_ms=milliseconds(assume) if assume else None,
            quality_window=self.quality_window,
            trusted_sources=frozenset(self.trusted_source),
            classes=self.class_names,
            other_classes=self.classes_by_output,
            decisions_topic=self.decisions_topic,
        )


SETTINGS = {each.name: each for each in fields(Settings)}
