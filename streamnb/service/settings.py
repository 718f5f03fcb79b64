"""Every setting, once. Flags, variables, TOML keys and the settings page all follow this class."""

import re
from dataclasses import dataclass, field, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from streamnb.durations import milliseconds
from streamnb.engine.settings import KAFKA_KEY, EngineSettings, RecordFormat
from streamnb.errors import StreamnbError
from streamnb.model.settings import ModelSettings
from streamnb.transport.base import Connection

T = TypeVar("T")

_ENGINE, _MODEL = EngineSettings(), ModelSettings()
_KAFKA_NAME = re.compile(r"(?!\.+$)[A-Za-z0-9._-]{1,249}")


class Topics(NamedTuple):
    messages: str
    feedback: str
    predictions: str
    dead_letters: str
    lessons: str
    seen: str
    positions: str


def _setting(group: str, default: T, help: str, **rules: Any) -> T:
    """`rules` may hold min, max, secret, and `shown`: what None stands for."""
    metadata = {"group": group, "help": help, **rules}
    return field(default=default, repr=not rules.get("secret"), metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Settings:
    name: str = _setting(
        "name", "streamnb", "The model's name: its consumer group and the prefix of its topics."
    )
    state_dir: Path | None = _setting(
        "state", None, "This worker's checkpoints and indexes.", shown=".streamnb/NAME"
    )

    bootstrap_servers: str = _setting(
        "kafka", "localhost:9092", "Kafka brokers, as HOST:PORT, separated by commas."
    )
    client: Literal["kafka-python", "confluent"] = _setting(
        "kafka", "kafka-python", "The Kafka client. confluent is faster and needs the fast extra."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = _setting(
        "kafka", "PLAINTEXT", "How the brokers are reached."
    )
    ssl_ca_file: str | None = _setting(
        "kafka", None, "PEM file of the authority that signed the brokers' certificates."
    )
    ssl_cert_file: str | None = _setting("kafka", None, "PEM client certificate, for mutual TLS.")
    ssl_key_file: str | None = _setting("kafka", None, "PEM client key, for mutual TLS.")
    ssl_key_password: str | None = _setting(
        "kafka", None, "The client key's password.", secret=True
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = _setting(
        "kafka", "PLAIN", "The SASL mechanism."
    )
    sasl_username: str | None = _setting("kafka", None, "The SASL user.")
    sasl_password: str | None = _setting("kafka", None, "The SASL password.", secret=True)
    client_option: tuple[str, ...] = _setting(
        "kafka", (), "KEY=VALUE for the Kafka client, under its own name. Repeatable.", secret=True
    )

    messages_topic: str | None = _setting(
        "topics", None, "Messages to classify.", shown="NAME.messages"
    )
    feedback_topic: str | None = _setting("topics", None, "Labels.", shown="NAME.feedback")
    predictions_topic: str | None = _setting(
        "topics", None, "One prediction for each message.", shown="NAME.predictions"
    )
    dead_letters_topic: str | None = _setting(
        "topics", None, "Records that could not be used.", shown="NAME.dead-letters"
    )
    partitions: int = _setting(
        "topics", 1, "Partitions of the messages and predictions topics, if created.", min=1
    )

    id_field: str = _setting(
        "fields", "id", f"The id's column or dotted path, or {KAFKA_KEY} for the Kafka key."
    )
    text_field: tuple[str, ...] = _setting(
        "fields", ("text",), "The text's column or dotted path. Repeat it to join several."
    )
    label_field: str = _setting("fields", "label", "The label's column or dotted path.")
    feature_field: tuple[str, ...] = _setting(
        "fields", (), "A categorical attribute's column or path. Repeatable.", shown="features.*"
    )
    message_format: Literal["json", "text"] = _setting(
        "fields", "json", "With text, a message's whole value is its text. Feedback stays JSON."
    )
    max_text_bytes: int = _setting(
        "fields",
        _ENGINE.records.max_text_bytes,
        "The longest text, in UTF-8 bytes.",
        min=1,
        max=2_097_152,
    )

    top_classes: int = _setting(
        "predictions", _ENGINE.top_classes, "Classes listed in probabilities.", min=1, max=1_000
    )
    min_confidence: float = _setting(
        "predictions",
        _ENGINE.min_confidence,
        "A prediction with less confidence is marked uncertain.",
        min=0.0,
        max=1.0,
    )
    warm_up: int = _setting(
        "predictions",
        _ENGINE.warm_up,
        "Predictions are marked uncertain until this many messages are learnt.",
        min=0,
    )
    explain: int = _setting(
        "predictions",
        _ENGINE.explain,
        "Add this many words or attributes that favour the answer to each prediction.",
        min=0,
        max=50,
    )

    model: Literal["adaptive", "textbook"] | None = _setting(
        "model", None, "The learning rule.", shown=_MODEL.model
    )
    alpha: float | None = _setting(
        "model", None, "Smoothing added to every count.", min=0.0, max=1e6, shown="the model's own"
    )
    max_features: int | None = _setting(
        "model",
        None,
        "Past this many features the least useful are evicted.",
        min=100,
        max=50_000_000,
        shown=_MODEL.max_features,
    )
    max_classes: int | None = _setting(
        "model",
        None,
        "Past this many classes a new label is dead-lettered.",
        min=2,
        max=10_000,
        shown=_MODEL.max_classes,
    )
    half_life: int | None = _setting(
        "model",
        None,
        "Labels after which a count is worth half; 0 is off.",
        min=0,
        max=1_000_000_000,
        shown=0,
    )
    fade_on_drift: bool | None = _setting(
        "model", None, "Fade the adaptive model's old counts when errors jump.", shown="on"
    )

    feedback_window: timedelta = _setting(
        "service",
        timedelta(milliseconds=_ENGINE.feedback_window_ms),
        "How far apart a message and its label may be.",
    )
    assume_right_after: timedelta | None = _setting(
        "service", None, "Learn a prediction as right if nobody corrects it in this time."
    )
    quality_window: int = _setting(
        "service",
        _ENGINE.quality_window,
        "Scored labels behind the quality metrics.",
        min=10,
        max=100_000,
    )
    start_from: Literal["earliest", "latest"] = _setting(
        "service", "earliest", "Where a new name starts reading its input."
    )
    skip_lost_input: bool = _setting(
        "service", False, "Go on if retention deleted input that was never read."
    )
    session_timeout: timedelta = _setting(
        "service", timedelta(seconds=10), "How long a silent worker keeps its work."
    )
    checkpoint_interval: timedelta = _setting(
        "service", timedelta(seconds=30), "The longest that a change waits for a checkpoint."
    )
    metrics_host: str = _setting("service", "127.0.0.1", "The address of metrics and health.")
    metrics_port: int = _setting(
        "service", 9464, "The port of metrics and health; 0 takes a free one.", min=0, max=65_535
    )
    log_level: Literal["debug", "info", "warning", "error"] = _setting(
        "service", "info", "The least severe messages logged."
    )

    def __post_init__(self) -> None:
        for name in (self.name, *self.topics):
            if not _KAFKA_NAME.fullmatch(name):
                raise StreamnbError(
                    f"{name!r} cannot name a Kafka topic; in --name and the topic settings use at "
                    "most 249 letters, digits, dots, hyphens and underscores"
                )
        for topic in self.topics:
            if self.topics.count(topic) > 1:
                raise StreamnbError(f"topic {topic} is given two roles; use one topic for each")
        if not all((self.id_field, self.label_field, *self.text_field, *self.feature_field)):
            raise StreamnbError("a field setting is empty; give a column's name or a dotted path")
        if self.assume_right_after and self.assume_right_after >= self.feedback_window:
            raise StreamnbError(
                "--assume-right-after must be shorter than --feedback-window; change one of them"
            )
        if not all("=" in option for option in self.client_option):
            raise StreamnbError("a --client-option has no value; write it as KEY=VALUE")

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
        )

    @property
    def learner_group(self) -> str:
        return f"{self.name}.learner"

    @property
    def directory(self) -> Path:
        return self.state_dir or Path(".streamnb", self.name)

    @property
    def model_choices(self) -> dict[str, Any]:
        """The model settings that were given. The rest are the lessons log's, or the defaults."""
        given = {
            setting.name: getattr(self, setting.name)
            for setting in fields(self)
            if setting.metadata["group"] == "model" and getattr(self, setting.name) is not None
        }
        return given | {"half_life": None} if self.half_life == 0 else given

    @property
    def connection(self) -> Connection:
        return Connection(
            bootstrap_servers=self.bootstrap_servers,
            client=self.client,
            security_protocol=self.security_protocol,
            ssl_ca_file=self.ssl_ca_file,
            ssl_cert_file=self.ssl_cert_file,
            ssl_key_file=self.ssl_key_file,
            ssl_key_password=self.ssl_key_password,
            sasl_mechanism=self.sasl_mechanism,
            sasl_username=self.sasl_username,
            sasl_password=self.sasl_password,
            session_timeout=self.session_timeout.total_seconds(),
            client_options=dict(option.split("=", 1) for option in self.client_option),
        )

    @property
    def engine(self) -> EngineSettings:
        assume = self.assume_right_after
        return EngineSettings(
            records=RecordFormat(
                self.id_field,
                self.text_field,
                self.label_field,
                self.feature_field,
                self.message_format,
                self.max_text_bytes,
            ),
            top_classes=self.top_classes,
            min_confidence=self.min_confidence,
            warm_up=self.warm_up,
            explain=self.explain,
            feedback_window_ms=milliseconds(self.feedback_window),
            assume_right_after_ms=milliseconds(assume) if assume else None,
            quality_window=self.quality_window,
        )
