"""An e-mail's subject, what its sender wrote, and its sender's domain.

Python's `email` package parses it, under its older policy: the newer one takes quadratic time on
long headers, and raises on some broken ones.
"""

import base64
import re
from email.errors import MessageError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from functools import partial
from typing import Any, NamedTuple

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.text.charsets import decoded
from streamnb.engine.records.text.limits import MAX_HEADER_CHARACTERS, MAX_NESTED_PARTS, Budget
from streamnb.engine.records.text.markup import visible_text
from streamnb.engine.records.text.quotes import own_text

_USUAL_HEADERS = ("from", "to", "subject", "date", "received", "message-id", "content-type")
_ATTACHED_MAIL = ("message/rfc822", "message/global")
_MAIL_FILE = re.compile(r'\.eml"?(?:;|$)', re.IGNORECASE)
# A display name or a comment may hold another address, as a disguise. `email.utils.parseaddr`
# gives up on such a header in some versions of Python, and takes the disguise in others.
_NOT_THE_ADDRESS = re.compile(r'"(?:\\.|[^"\\])*+"|\([^()]*+\)')
_DOMAIN = re.compile(r"@([\w.-]++)(>?)")


class Mail(NamedTuple):
    text: str  # the subject and the body
    sender_domain: str


def read_mail(mail: str | bytes, budget: Budget) -> Mail:
    """A text with none of the usual headers is taken as a body. Raises `UnusableError`."""
    data = mail.encode() if isinstance(mail, str) else mail
    budget.spend(1, "e-mail parts")
    budget.spend(data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n"), "lines")
    reader = _Reader(budget, is_decoded=isinstance(mail, str))
    try:
        parser = BytesParser(partial(_Part, budget), policy=_ShortHeaders())
        message = parser.parsebytes(data.lstrip())
        if not any(name in message for name in (*_USUAL_HEADERS, "content-transfer-encoding")):
            budget.spend(len(text := decoded(data, None)), "characters")
            return Mail(own_text(text, "", budget), "")
        return Mail(reader.text(message), _domain(message.get("from", "")))
    except (ValueError, TypeError, LookupError) as error:
        raise UnusableError("invalid_text", "not a readable e-mail; see --text-format") from error


class _ShortHeaders(Compat32):
    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        data = value.replace("\r", "").replace("\n", "").encode(errors="surrogateescape")
        return name, data.decode(errors="surrogateescape")[:MAX_HEADER_CHARACTERS].strip()

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


class _Part(Message):
    """The parser makes one for each part that it meets, so the limits stop it at once."""

    def __init__(self, budget: Budget, policy: Any) -> None:
        super().__init__(policy)
        self.depth, self._budget, self._content_type = 0, budget, ""

    def set_raw(self, name: str, value: str) -> None:
        if name.lower() in ("subject", "content-type"):  # which take quadratic time to parse
            self._budget.spend(len(value), "characters of Subject and Content-Type")
        super().set_raw(name, value)

    def attach(self, payload: Any) -> None:
        if self.depth >= MAX_NESTED_PARTS:
            detail = f"the e-mail's parts are nested more than {MAX_NESTED_PARTS} deep"
            raise UnusableError("too_deep", detail)
        self._budget.spend(1, "e-mail parts")
        payload.depth = self.depth + 1
        super().attach(payload)

    def get_content_type(self) -> str:
        # The parser asks a part for its type once for each part inside it, and each time that
        # searches all its headers.
        self._content_type = self._content_type or super().get_content_type()
        return self._content_type


class _Reader(NamedTuple):
    budget: Budget
    is_decoded: bool  # the e-mail came as text, so its character sets were applied

    def text(self, message: Any) -> str:
        subject = _subject(message.get("subject", ""))
        return "\n".join(filter(None, (subject, self._body(message, subject))))

    def _body(self, part: Any, subject: str) -> str:
        kind = part.get_content_type()
        is_mail_file = _MAIL_FILE.search(part.get("content-disposition", ""))
        if _transfer_encoding(part) == "base64" and (kind in _ATTACHED_MAIL or is_mail_file):
            # Of an attached mail, the parser has taken the base64 for the body.
            content = (part.get_payload(0) if part.is_multipart() else part).get_payload()
            return read_mail(base64.b64decode(content), self.budget).text
        if kind in _ATTACHED_MAIL:
            return self.text(part.get_payload(0))
        if part.depth and part.get_content_disposition() == "attachment":
            return ""
        if part.is_multipart():
            if kind == "multipart/alternative":  # a mail program shows the last that it can
                bodies = (self._body(inner, subject) for inner in reversed(part.get_payload()))
                return next(filter(None, bodies), "")
            bodies = (self._body(inner, subject) for inner in part.get_payload())
            return "\n".join(filter(None, bodies))
        if kind == "text/html":
            shown = visible_text(self._content(part), self.budget, marks_quotes=True)
            return own_text(shown, subject, self.budget)
        # A multipart whose boundary never comes is shown as plain text.
        if kind == "text/plain" or kind.startswith("multipart/"):
            return own_text(self._plain_text(part), subject, self.budget)
        return ""

    def _plain_text(self, part: Any) -> str:
        text = self._content(part).replace("\r\n", "\n")
        self.budget.spend(len(text), "characters")
        options = {name: str(value).lower() for name, value in part.get_params([])}
        if options.get("format") == "flowed":
            self.budget.spend(text.count("\n"), "lines")
            text = _unflowed(text, deletes_space=options.get("delsp") == "yes")
        return text.strip()

    def _content(self, part: Any) -> str:
        encoding = _transfer_encoding(part)
        as_it_stands = self.is_decoded and encoding not in ("base64", "quoted-printable")
        data = part.get_payload(decode=True) or b""
        # A 7-bit set, such as ISO-2022-JP, passes through text unchanged and is yet to be applied.
        charset = None if as_it_stands and not data.isascii() else part.get_content_charset()
        return decoded(data, charset)


def _transfer_encoding(part: Message) -> str:
    return part.get("content-transfer-encoding", "").lower()


def _unflowed(text: str, deletes_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    pieces, open_marks = [], None
    for line in text.split("\n"):
        content = line.lstrip(">")
        marks, content = line[: len(line) - len(content)], content.removeprefix(" ")
        if marks != open_marks:
            pieces.append(f"\n{marks} " if marks else "\n")
        goes_on = content.endswith(" ") and content != "-- "
        pieces.append(content[:-1] if goes_on and deletes_space else content)
        open_marks = marks if goes_on else None
    return "".join(pieces)


def _subject(header: str) -> str:
    # Passed as its bytes, so that words that are not encoded come back as those.
    data = header.encode(errors="surrogateescape")
    try:
        words = decode_header(data.decode("latin-1"))
    except (MessageError, ValueError):
        return decoded(data, None)
    if isinstance(words[0][0], str):
        return decoded(data, None)
    return "".join(decoded(word, charset) for word, charset in words)


def _domain(sender: str) -> str:
    found = _DOMAIN.findall(_NOT_THE_ADDRESS.sub("", sender))
    in_brackets = [domain for domain, bracket in found if bracket]
    return str(in_brackets[0] if in_brackets else found[0][0] if found else "").lower()
