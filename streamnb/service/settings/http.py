"""Where `streamnb serve` listens, and whom it answers."""

import re
from dataclasses import dataclass

from streamnb.errors import StreamnbError
from streamnb.service.settings.base import SettingsGroup, setting

# The workers' settings for records and labels that hold for a request too.
READ_AS_WORKERS_DO = (
    "text_format",
    "max_text_bytes",
    "author_field",
    "vector_field",
    "fold_label_case",
    "classes",
    "label_field",
    "tags_field",
    "tenant_field",
    "copy_field",
    "feedback_window",
)


@dataclass(frozen=True, kw_only=True)
class HttpSettings(SettingsGroup):
    http_host: str = setting(
        "http", "127.0.0.1", "The address of the page and the API. Beyond loopback, give a token."
    )
    http_port: int = setting(
        "http", 8464, "The port of the page and the API; 0 takes a free one.", min=0, max=65_535
    )
    http_token: str | None = setting(
        "http", None, "The bearer token that every request to the API must carry.", secret=True
    )
    http_allowed_host: tuple[str, ...] = setting(
        "http", (), "The HOST or HOST:PORT by which browsers reach a proxy in front. Repeatable."
    )
    http_labeller_header: str | None = setting(
        "http", None, "The header in which a proxy names the labeller, who is each label's source."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.http_token is not None and not re.fullmatch(r"[!-~]+", self.http_token):
            raise StreamnbError(
                "--http-token is empty, or has a space, a line break or a character outside "
                "ASCII; make one with `openssl rand -hex 24`"
            )
        for host in self.http_allowed_host:
            if not re.fullmatch(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]+)?", host):
                raise StreamnbError(
                    f"--http-allowed-host is {host!r}; write HOST or HOST:PORT, with no scheme"
                )
        header = self.http_labeller_header
        if header is not None and not re.fullmatch(r"[A-Za-z0-9_-]+", header):
            raise StreamnbError(
                f"--http-labeller-header is {header!r}; give a name, such as X-Forwarded-User"
            )
