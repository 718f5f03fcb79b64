"""How users' records and files are read."""

from dataclasses import dataclass
from typing import Literal

from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import KEY, Filter
from streamnb.errors import StreamnbError
from streamnb.service.settings.base import SettingsGroup, flag_of, setting

MAX_OUTPUTS = 32
_REGISTRY_OPTIONS = ("username", "password", "ca_file", "cert_file", "key_file", "key_password")
# Settings that do nothing without another.
_NEEDS = [
    *((f"schema_registry_{option}", "schema_registry_url") for option in _REGISTRY_OPTIONS),
    ("schema_registry_password", "schema_registry_username"),
    ("schema_registry_key_file", "schema_registry_cert_file"),
    ("schema_registry_key_password", "schema_registry_cert_file"),
    ("protobuf_message", "protobuf_descriptor"),
    ("protobuf_feedback_message", "protobuf_descriptor"),
]


@dataclass(frozen=True, kw_only=True)
class RecordSettings(SettingsGroup):
    id_field: str = setting("fields", "id", f"The id's column or path, or {KEY} for the Kafka key.")
    text_field: tuple[str, ...] = setting(
        "fields", ("text",), "The text's column or path. Repeat it to join several."
    )
    label_field: tuple[str, ...] = setting(
        "fields",
        (),
        "The label's column or path. Repeat it to ask several questions about a message.",
        shown="label",
    )
    tags_field: tuple[str, ...] = setting(
        "fields", (), "The column or path of a list of tags. Repeatable."
    )
    tenant_field: str | None = setting(
        "fields", None, "The column or path that says whose message it is."
    )
    feature_field: tuple[str, ...] = setting(
        "fields", (), "An attribute's column or path. Repeatable.", shown="features.*"
    )
    source_field: str | None = setting(
        "fields", None, "The column or path that says who gave the label.", shown="source"
    )
    author_field: str | None = setting(
        "fields", None, "The column or path that says who wrote the message, for erase and export."
    )
    vector_field: str | None = setting(
        "fields",
        None,
        "The column or path of the message's own embedding, a list of numbers.",
    )
    message_format: Literal["json", "text"] = setting(
        "fields", "json", "With text, a message's whole value is its text. Feedback stays JSON."
    )
    text_format: Literal["plain", "html", "email"] = setting(
        "fields", "plain", "Classify what a person would read of HTML or of an e-mail."
    )
    message_filter: str | None = setting(
        "fields", None, "A JMESPath expression. Messages that fail it are skipped."
    )
    fold_label_case: bool = setting("fields", True, "Take Spam and spam for one class.", shown="on")
    max_text_bytes: int = setting(
        "fields",
        RecordFormat.max_text_bytes,
        "The longest text, in UTF-8 bytes.",
        min=1,
        max=2_097_152,
    )

    envelope: Literal["none", "debezium"] = setting(
        "wire", "none", "With debezium, a new row is a message and a changed label is feedback."
    )
    feedback_filter: str | None = setting(
        "wire", None, "A JMESPath expression. Feedback that fails it is skipped."
    )
    copy_field: tuple[str, ...] = setting(
        "wire", (), "A path whose value is copied to predictions and decisions. Repeatable."
    )
    key_format: Literal["string", "json", "long"] = setting("wire", "string", f"How {KEY} is read.")
    prediction_format: Literal["json", "avro"] = setting(
        "wire", "json", "With avro, the schema is registered in the Schema Registry."
    )
    schema_registry_url: str | None = setting(
        "wire",
        None,
        "Read Avro, Protobuf and JSON Schema records. Needs the registry extra.",
        local=True,
    )
    schema_registry_username: str | None = setting(
        "wire", None, "The registry's user or API key.", local=True
    )
    schema_registry_password: str | None = setting(
        "wire", None, "The registry's password or API secret.", secret=True
    )
    schema_registry_ca_file: str | None = setting(
        "wire",
        None,
        "PEM file of the authority that signed the registry's certificate.",
        local=True,
    )
    schema_registry_cert_file: str | None = setting(
        "wire", None, "PEM client certificate for the registry.", local=True
    )
    schema_registry_key_file: str | None = setting(
        "wire", None, "PEM client key for the registry.", local=True
    )
    schema_registry_key_password: str | None = setting(
        "wire", None, "The password of that key.", secret=True
    )
    protobuf_descriptor: str | None = setting(
        "wire",
        None,
        "Read Protobuf with no registry, by this file from protoc's --descriptor_set_out.",
        local=True,
    )
    protobuf_message: str | None = setting("wire", None, "The messages' type in that file.")
    protobuf_feedback_message: str | None = setting(
        "wire", None, "The type of feedback that is not JSON.", shown="the messages' type"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        form = self.record_format
        if not all(path for _, path in form.paths):
            raise StreamnbError("a field setting is empty; give a column's name or a path")
        self._check_outputs()
        for name in ("message_filter", "feedback_filter"):
            if expression := getattr(self, name):
                Filter(expression, flag_of(name))
        for name, needed in _NEEDS:
            if getattr(self, name) and not getattr(self, needed):
                raise StreamnbError(
                    f"{flag_of(name)} does nothing without {flag_of(needed)}; give both"
                )
        if self.protobuf_descriptor and not (
            self.protobuf_message or self.protobuf_feedback_message
        ):
            raise StreamnbError(
                "--protobuf-descriptor needs a type; name it with --protobuf-message"
            )
        if self.prediction_format == "avro" and not self.schema_registry_url:
            raise StreamnbError("--prediction-format avro needs --schema-registry-url; give both")
        if self.message_format == "text" and (self.envelope != "none" or self.protobuf_message):
            raise StreamnbError(
                "with --message-format text a message has no fields, so --envelope and"
                " --protobuf-message cannot apply; leave one of them out"
            )
        if self.schema_registry_url:
            self._check_registry_url(self.schema_registry_url)

    def _check_outputs(self) -> None:
        paths = self.label_field + self.tags_field
        if len(paths) > MAX_OUTPUTS:
            raise StreamnbError(
                f"there are {len(paths)} outputs, and the most is {MAX_OUTPUTS}; make tags of those"
                " that are yes or no, or give some another --name"
            )
        if twice := [path for path in paths if paths.count(path) > 1]:
            raise StreamnbError(f"the output {twice[0]} is named twice; give each output once")
        if "label" in paths[1:] and self.label_field:
            raise StreamnbError("`label` always means the first output; give that field first")

    def _check_registry_url(self, urls: str) -> None:
        for url in map(str.strip, urls.split(",")):
            if not url.startswith(("http://", "https://")):
                raise StreamnbError("--schema-registry-url must start with http:// or https://")
            if "@" in url:
                raise StreamnbError(
                    "--schema-registry-url is logged, so it may hold no login; give"
                    " --schema-registry-username and --schema-registry-password"
                )
            has_tls_files = self.schema_registry_ca_file or self.schema_registry_cert_file
            if has_tls_files and url.startswith("http://"):
                raise StreamnbError(
                    "the registry's certificate settings do nothing over http://; give"
                    " --schema-registry-url with https://"
                )

    @property
    def may_share_topic(self) -> bool:
        """Whether messages can be told from feedback, so that one topic may be both inputs."""
        return self.record_format.selects and self.message_format != "text"

    @property
    def record_format(self) -> RecordFormat:
        return self.fill(
            RecordFormat,
            text_fields=self.text_field,
            label_field=next(iter(self.label_field), "label"),
            others=(
                *((path, False) for path in self.label_field[1:]),
                *((path, True) for path in self.tags_field),
            ),
            has_first=bool(self.label_field or not self.tags_field),
            copy_fields=self.copy_field,
            feature_fields=self.feature_field,
        )
