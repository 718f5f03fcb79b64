"""The LLM that `streamnb teach` asks."""

import re
from dataclasses import dataclass

from streamnb.engine.log.lessons import TEACHER_PREFIX
from streamnb.engine.records.values import MAX_LABEL_CHARACTERS
from streamnb.errors import StreamnbError
from streamnb.service.settings.base import SettingsGroup, setting

_URL = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[\w./~%:@-]*)?", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class TeacherSettings(SettingsGroup):
    llm_url: str | None = setting(
        "teacher", None, "An OpenAI-compatible server, to which uncertain messages are sent."
    )
    llm_model: str | None = setting("teacher", None, "The model to ask there.")
    llm_api_key: str | None = setting("teacher", None, "The server's key.", secret=True)
    llm_calls_per_hour: int = setting(
        "teacher", 1_000, "The most calls in any hour, with those that fail.", min=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.llm_url is not None and not _URL.fullmatch(self.llm_url):
            raise StreamnbError(
                "write --llm-url like http://localhost:11434/v1. It is logged, so it may hold no"
                " login or query; give a key as STREAMNB_LLM_API_KEY"
            )
        if self.llm_api_key and not re.fullmatch(r"[!-~]+", self.llm_api_key):
            raise StreamnbError(
                "--llm-api-key has a space, a line break or a character outside ASCII; mend it"
            )
        source = self.teacher_source
        if len(source) > MAX_LABEL_CHARACTERS or not source.isprintable():
            raise StreamnbError("--llm-model is too long, or is not one line; give a model's name")

    @property
    def teacher_source(self) -> str:
        return f"{TEACHER_PREFIX}{self.llm_model}"
