"""Plain texts of the largest size in awkward scripts, HTML, and e-mails."""

import base64
import random
import string
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.json import encode

from benchmarks.costly_records import VALUES, Case
from streamnb.engine.records.format import RecordFormat

_LARGE, _LONG = "record_too_large", "text_too_large"
_MOST_EVIDENCE = 50  # that --explain takes


def _span(first: int, last: int) -> list[str]:
    return list(map(chr, range(first, last + 1)))


# A text is drawn at random from one of these, so that few of its features repeat.
_SCRIPTS: dict[str, Sequence[str]] = {
    "short words": string.ascii_lowercase + " " * 8,
    "one word": string.ascii_lowercase,
    "digits": string.digits + " .,",
    "punctuation": string.punctuation,
    "spelt out": [f"{letter}." for letter in string.ascii_lowercase] + [" "] * 5,
    "spelt out, look-alikes": [f"{letter}." for letter in "aeopcаеорсοα"] + [" "] * 3,
    "Latin and Cyrillic mixed": "aeopcxаеорсхοα" + " " * 7,
    "Han": _span(0x4E00, 0x9FFF),
    "Hangul": _span(0xAC00, 0xD7A3),
    "Hangul letters": _span(0x1100, 0x11FF),
    "Thai": _span(0x0E01, 0x0E3A),
    "Devanagari": _span(0x0900, 0x097F),
    "Tibetan marks": _span(0x0F71, 0x0F84),
    "Arabic ligatures": "ﷺﷻ",
    "ligatures and look-alikes": [*"ﷺ" * 20, "aо", " f.r.e.е ", "\u0301\u0301", "\u0378"],
    "squared words": _span(0x3300, 0x33FF),
    "emoji": [*_span(0x1F600, 0x1F64F), "\u200d", "\ufe0f"],
    "mathematical letters": [*_span(0x1D400, 0x1D454), *" " * 20],
    "stacked marks": [*_span(0x0300, 0x036F), "a"],
    "invisible characters": "ab\u200b\u00ad\u2060\u202e",
    "unassigned characters": "\u0378\u0379é\u0301ａ",
    "all of the first plane": _span(0x80, 0xD7FF) + _span(0xE000, 0xFFFF),
}


def _longest_text(units: Sequence[str]) -> bytes:
    size = RecordFormat().max_text_bytes
    drawn = "".join(random.Random(0).choices(units, k=size))
    return encode({"text": drawn.encode()[:size].decode(errors="ignore")})


def _html(name: str, text: Callable[[], object], refusal: str | None = None) -> Case:
    return Case(name, lambda: encode({"text": text()}), refusal, RecordFormat(text_format="html"))


def _mail(name: str, text: Callable[[], object], refusal: str | None = None) -> Case:
    return _html(name, text, refusal)._replace(form=RecordFormat(text_format="email"))


def _nested(depth: int, body: str) -> str:
    starts = (f"Content-Type: multipart/mixed; boundary=n{n}\n\n--n{n}\n" for n in range(depth))
    return "".join(starts) + body


def _parts(*parts: str) -> str:
    body = "".join(f"--b\n{part}\n" for part in parts)
    return f"Content-Type: multipart/mixed; boundary=b\n\n{body}--b--\n"


def _base64(text: str) -> str:
    return "Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(text.encode()).decode()


def _everything() -> str:
    page = "<p>x" * 19_000 + "<i>x</i>" * 15_000 + "ﷺ" * 60_000 + " " * 1_500_000
    html = f"Content-Type: text/html; charset=utf-8\n\n{page}"
    return _nested(18, _parts(html, "Content-Type: a/b\n\n" + "--x\n" * 129_000))


TEXTS = [Case(name, partial(_longest_text, units)) for name, units in _SCRIPTS.items()]
EXPLAINED = [case._replace(explain=_MOST_EVIDENCE) for case in TEXTS]
EXPLAINED += [
    case._replace(name="Han, in 40 classes", times=40) for case in EXPLAINED if case.name == "Han"
]

HTML = [
    _html("stray end tags", lambda: "<b>" * 990 + "</p>" * 49_000),
    _html("styled paragraphs", lambda: "<b>" * 900 + '<p a=1 style="x">x' * 49_000),
    _html("repeated bodies", lambda: "<b>" * 990 + "<body>" * 49_000),
    _html("attributes", lambda: f"<a {' '.join(f'{n:x}' for n in range(350_000))}>"),
    _html("a long style", lambda: f'<p style="{"; " * 1_000_000}">x'),
    _html("an open comment", lambda: "<!--" + "-" * 2_000_000),
    _html("a picture", lambda: f'<img src="data:image/png;base64,{"A" * 8_000_000}">hi'),
    _html("empty texts", lambda: [""] * 1_000),
    _html("too many words", lambda: "я " * 1_040_000, _LONG),
    _html("too many entities", lambda: "&lt" * 690_000, _LONG),
    _html("too many NULs", lambda: "\0я" * 1_000_000, _LONG),
    _html("too deep", lambda: "<div>" * 49_000, "too_deep"),
    _html("too many tags", lambda: "<br>" * 2_000_000, _LARGE),
    _html("too many texts", lambda: [""] * VALUES, _LARGE),
]

_STATUS = "Content-Type: message/delivery-status\n\n"
MAIL = [
    _mail("deep parts", lambda: _nested(20, "Content-Type: a/b\n\n" + f"--{'x' * 50}\n" * 129_000)),
    _mail("headers", lambda: "Subject: x\n" + "a: b\n" * 129_000 + "\nhi"),
    _mail("one folded header", lambda: "Subject: x\n" + f" {'a' * 50}\n" * 129_000 + "\nhi"),
    _mail("parameters", lambda: _parts(*[f"Content-Type: text/plain{';a' * 990}\n\nx"] * 12)),
    _mail("an open quote", lambda: _parts(*[f'Content-Type: text/plain; a="{";" * 1990}\n'] * 12)),
    _mail("encoded words", lambda: [f"Subject: {'=?a?q?x?= =?b?q?x?= ' * 100}\n\nx"] * 12),
    _mail(
        "too much, uuencoded",
        lambda: "Content-Transfer-Encoding: uue\n\nbegin 644 x\n" + "M\n" * 129_000,
        _LARGE,
    ),
    _mail("an attachment", lambda: _parts("Content-Type: a/b\n\n" + f"{'A' * 76}\n" * 107_000)),
    _mail("lines like a reply's", lambda: _base64("a 2024 b:\n" * 19_000)),
    _mail("lines like a forward's", lambda: _base64("From: x\n" * 19_000)),
    _mail("every limit at once", _everything),
    _mail("too many blank lines", lambda: _STATUS + "\n" * 950_000, _LARGE),
    _mail("too many parts", lambda: _parts(*["\nx"] * 40_000), _LARGE),
    _mail("too many e-mails", lambda: [""] * VALUES, _LARGE),
    _mail("too long a line", lambda: "Subject: x\n\n" + "a" * 8_000_000, _LARGE),
]
