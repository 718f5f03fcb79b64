"""One call to an OpenAI-compatible server, and what each way of failing means.

A refusal may quote the message, or be caused by it. So it is never shown, and changes nothing,
until the server has also refused a harmless text.
"""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple

import msgspec
import openai

from streamnb.errors import StreamnbError

TIMEOUT_SECONDS = 120.0
HARMLESS = '{"text":"Hello"}'
_LONGEST_PAUSE = 86_400.0
# The same answer each time, and a bound on its cost. Some models refuse one or the other.
_OPTIONAL = {"temperature": 0, "max_completion_tokens": 4_000}
# OpenAI's, Azure's and llama.cpp's codes for a message that they will never take.
_ABOUT_THE_MESSAGE = {
    "content_filter",
    "content_policy_violation",
    "context_length_exceeded",
    "exceed_context_size_error",
    "invalid_prompt",
}
_SERVER_IS_AWAY = (408, 502, 503, 529)

Reason = Literal["rate_limited", "unavailable", "failed"]


class Reply(NamedTuple):
    content: str  # empty if the server or the model declined
    input_tokens: int = 0
    output_tokens: int = 0


class Failure(NamedTuple):
    """Worth another try. Only with the reason "failed" may the message be the cause."""

    reason: Reason
    cause: str  # never the server's own words, which may quote the message
    retry_after: float = 0.0
    needs_check: bool = False  # a setting may be the cause, so the next call should send HARMLESS


class _Turn(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Turn


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    """The client does not check a response's shape, so this does."""

    choices: list[_Choice]
    usage: _Usage | None = None


class Llm:
    """Safe to share between threads."""

    def __init__(self, url: str, model: str, key: str | None) -> None:
        # Until the model has answered once, a request that is refused shows a wrong setting.
        self.has_answered = False
        self._url, self._model, self._key = url, model, key
        self._optional = _OPTIONAL
        self._headers = {} if key else {"Authorization": openai.Omit()}
        self._client = openai.OpenAI(
            base_url=url,
            # With none, the client would send OPENAI_API_KEY to whichever server this is.
            api_key=key or "none",
            timeout=openai.Timeout(TIMEOUT_SECONDS, connect=10.0),
            max_retries=0,  # the caller retries, so that every call comes out of the budget
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def ask(self, request: Mapping[str, Any]) -> Reply | Failure:
        """Raises `StreamnbError` for what only another setting can mend."""
        optional, is_check = self._optional, request["messages"][-1]["content"] == HARMLESS
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model, extra_headers=self._headers, extra_body=optional, **request
            )
            completion = msgspec.json.decode(response.content, type=_Completion)
        except openai.APITimeoutError:
            return Failure("failed", "no answer in time")
        except openai.APIConnectionError as error:
            return Failure("unavailable", self._safe(f"no connection: {error.__cause__}"))
        except openai.APIStatusError as error:
            return self._refused(error, optional, is_check)
        except (msgspec.DecodeError, ValueError):
            cause = "an answer that is not a chat completion"
            if self.has_answered or not is_check:
                return Failure("failed", cause, needs_check=not self.has_answered)
            raise StreamnbError(f"{self._url} gave {cause}; check --llm-url") from None
        self.has_answered, usage = True, completion.usage or _Usage()
        content = completion.choices[0].message.content if completion.choices else None
        tokens = (max(0, count or 0) for count in (usage.prompt_tokens, usage.completion_tokens))
        return Reply(content or "", *tokens)

    def _refused(
        self, error: openai.APIStatusError, sent: Mapping[str, int], is_check: bool
    ) -> Reply | Failure:
        status, cause = error.status_code, f"HTTP {error.status_code}"
        codes = {str(error.code), str(error.type)}
        said = str(
            error.body.get("message", error.body) if type(error.body) is dict else error.body
        )
        if status == 429 or status in _SERVER_IS_AWAY or (status == 404 and self.has_answered):
            reason: Reason = "rate_limited" if status == 429 else "unavailable"
            cause += ", out of credit" * ("insufficient_quota" in codes)
            return Failure(reason, cause, _retry_after(error.response.headers))
        if codes & _ABOUT_THE_MESSAGE:
            return Reply("")
        if status in (400, 422) and (named := [name for name in sent if name in said]):
            if not is_check:
                return Failure("failed", cause, needs_check=True)
            self._optional = {name: sent[name] for name in sent if name not in named}
            return Failure("unavailable", f"{cause}, so {named[0]} is left out from now on")
        if status == 404 or "model_not_found" in codes:
            remedy = "check --llm-model, and --llm-url, which usually ends in /v1"
        elif status == 401 or (status == 403 and not self.has_answered):
            remedy = "check --llm-api-key"
        elif status < 400:
            remedy = "redirects are not followed, so give the new address as --llm-url"
        elif status < 500 and not self.has_answered:
            remedy = "check --llm-model, and that the server takes a JSON schema as response_format"
        else:
            return Failure("failed", cause, _retry_after(error.response.headers))
        if not is_check:
            return Failure("failed", cause, needs_check=True)
        raise StreamnbError(
            f"{self._url} answered {cause} ({self._safe(said)}); {remedy}"
        ) from None

    def _safe(self, text: str) -> str:
        """A server may quote the key that it refuses."""
        return " ".join((text.replace(self._key, "***") if self._key else text).split())[:300]


def _retry_after(headers: Mapping[str, str]) -> float:
    """In seconds. The header holds either a number of them or a date."""
    given, seconds = headers.get("retry-after", ""), 0.0
    try:
        seconds = float(given)
    except ValueError:
        with suppress(ValueError, OverflowError):
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
    return 0.0 if math.isnan(seconds) else min(seconds, _LONGEST_PAUSE)
