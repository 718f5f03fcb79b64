import base64
import json
from email.message import EmailMessage
from html import escape

import pytest

from streamnb import AdaptiveNB
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.text import read_texts
from streamnb.engine.records.text.limits import LIMITS, Budget
from streamnb.engine.records.text.markup import visible_text
from streamnb.wire import Record
from tests.support.mail import read_mail


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>one</p><p>two<br>three</p>", "one\ntwo\nthree"),
        ("fr<b>e</b><!-- x -->e\n prize", "free prize"),
        ("<title>t</title><style>p {}</style><script>if (a<b) x()</script>hi", "hi"),
        ("Tom &amp; Jerry&nbsp;&#x1F600; AT&T", "Tom & Jerry \U0001f600 AT&T"),
        ("1 < 2 <3", "1 < 2 <3"),
        ('<a title="a > b" href=x>link</a>', "link"),
        ('<div style="color:red; DISPLAY: none"><div>salt</div>salt</div>seen', "seen"),
        ("<p hidden>salt<p>seen<img hidden> too", "seen too"),
        ("<div><span hidden>salt</div>seen", "seen"),
        ("<![if !supportLists]>1.<![endif]> item<![x", "1. item"),
        ("", ""),
        ("one</p>two</body></html> three", "one\ntwo\nthree"),
        ('<meta charset="koi8-r">très', "très"),
        (f'<img src="data:image/png;base64,{"A" * 3_000_000}">seen', "seen"),
        ("<td>a</td><td>b</td>", "a\nb"),
        (f"&#{'0' * 5000}65; &#{'9' * 5000};", "A \ufffd"),
    ],
    ids=lambda value: value[:20],
)
def test_html_gives_what_a_browser_shows(html, text):
    assert visible_text(html, Budget()) == text


@pytest.mark.parametrize("encoding", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1"])
def test_an_email_gives_its_subject_body_and_senders_domain(encoding, charset):
    mail = EmailMessage()
    mail["From"] = '"help@bank.example" <a@Shop.Example>'
    mail["Subject"] = "Re: Größe 尺寸"
    mail.set_content("not shown")
    mail.add_alternative("<p>très <b>bien</b></p>", "html", charset=charset, cte=encoding)
    mail.add_attachment("an attachment", filename="a.txt")
    expected = ("Re: Größe 尺寸\ntrès bien", "shop.example")
    assert read_mail(mail.as_bytes()) == expected
    assert read_mail(mail.as_bytes().decode(charset)) == expected


@pytest.mark.parametrize(
    ("mail", "text"),
    [
        ("Note: no headers here\nat all", "Note: no headers here\nat all"),
        ("Subject: 你好 =?utf-8?q?caf=C3=A9?=\r\n\r\na\r\nb", "你好 café\na\nb"),
        ("Subject: =?utf-8?b?x?=\n\nbody", "=?utf-8?b?x?=\nbody"),
        ("Content-Type: text/plain; charset=punycode\n\nbody-", "body-"),
        ("Content-Type: text/plain; charset=base64\n\nbody", "body"),
        ("Content-Type: text/plain; charset=unicode-1-1-utf-7\n\ncaf+AOk-", "café"),
        ("Subject: " + "é" * 3000 + "\n\nbody", "é" * 2000 + "\nbody"),
        ("Content-Type: text/plain; charset=iso-2022-jp\n\n\x1b$BF|K\\\x1b(B", "日本"),
        ("Content-Type: multipart/mixed; boundary=b\n\nno parts", "no parts"),
        ("Content-Transfer-Encoding: BASE64 \n\n" + base64.b64encode(b"hi").decode(), "hi"),
    ],
    ids=lambda value: value[:50],
)
def test_untidy_email_is_read(mail, text):
    assert read_mail(mail).text == text


def multipart(count, part="\nx"):
    return "Content-Type: multipart/mixed; boundary=b\n\n" + f"--b\n{part}\n" * count + "--b--\n"


STATUS = "Content-Type: message/delivery-status\n\n"
PAST_A_LIMIT = {
    "nested more than 20": ("email", ["Content-Type: message/rfc822\n\n" * 5000]),
    "nested more than 1000": ("html", ["<div>" * 2000]),
    "130000 lines": ("email", [STATUS + "\r" * 950_000]),
    "250 e-mail parts": ("email", [STATUS + "\n" * 20_000]),
    "e-mail parts": ("email", [multipart(20_000)]),
    "parts": ("email", [""] * 300_000),
    "Content-Type": ("email", [multipart(200, "Content-Type: text/plain" + ";a" * 900)]),
    "lines of text": ("email", ["Subject: a\n\n" + "a\n" * 30_000]),
    "texts": ("html", [""] * 300_000),
    "tags": ("html", ["<br>" * 30_000] * 2),
    "characters": ("html", ["a " * 2_000_000]),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_record_past_a_limit_is_refused_and_the_limit_is_named(limit):
    text_format, texts = PAST_A_LIMIT[limit]
    with pytest.raises(UnusableError) as refusal:
        read_texts(texts, None, text_format)
    assert limit in refusal.value.detail
    assert refusal.value.reason == ("too_deep" if "nested" in limit else "record_too_large")


def test_a_mail_with_the_most_parts_or_the_largest_attachment_is_read():
    parts = LIMITS["e-mail parts"] - 1
    assert read_mail(multipart(parts)).text.split() == ["x"] * parts
    picture = "Content-Type: image/png\n\n" + ("A" * 76 + "\r\n") * 107_000
    assert read_mail(f"Subject: photo\n{multipart(1, picture)}").text == "photo"


def as_html(text):
    return (
        "<!DOCTYPE html><html><head><title>Newsletter</title><style>p {color: red}</style></head>"
        f'<body><p class="free prize">{escape(text)}</p><script>win("cash")</script></body></html>'
    )


def as_email(text):
    return (
        "From: Ann <ann@example.com>\nSubject: Message\nContent-Type: text/plain; charset=utf-8\n"
        f"Content-Transfer-Encoding: base64\n\n{base64.encodebytes(text.encode()).decode()}"
    )


def test_a_model_of_plain_sms_scores_the_same_on_html_and_email(data_dir):
    rows = [json.loads(line) for line in (data_dir / "sms_spam.jsonl").read_bytes().splitlines()]
    cut, model = len(rows) * 3 // 4, AdaptiveNB()
    for row in rows[:cut]:
        model.learn_one(row["text"], row["label"])

    def accuracy(wrap, text_format):
        decoder, right = Decoder(RecordFormat(text_format=text_format)), 0
        for row in rows[cut:]:
            value = json.dumps({"text": wrap(row["text"])}).encode()
            read = decoder.message(Record("t", 0, 0, 0, None, value), 0)
            right += (
                model.predict_one({"text": read.text} | (read.attributes or {})) == row["label"]
            )
        return 100 * right / len(rows[cut:])

    plain = accuracy(str, "plain")
    for wrap, text_format in ((as_html, "html"), (as_email, "email")):
        assert accuracy(wrap, text_format) == pytest.approx(plain, abs=0.5)
        assert accuracy(wrap, "plain") < plain - 0.5
