"""Replies, forwards and character sets, as mail programs write them."""

import base64
import json
from email.message import EmailMessage
from pathlib import Path

import pytest

from streamnb.engine.records.dead_letters import UnusableError
from tests.support.mail import read_mail

OWN, OLD = "Now the app crashes", "We have sent the refund"
ANN = "Ann Lee <ann@example.com>"
HEADERS = f"From: {ANN}\nSent: Friday, March 1, 2024 10:00 AM\nTo: Bo\nSubject: Refund"
PLAIN_REPLIES = {
    "gmail": f"{OWN}\n\nOn Fri, Mar 1, 2024 at 10:00 AM {ANN} wrote:\n\n> {OLD}\n>",
    "gmail, wrapped": f"{OWN}\n\nOn Fri, Mar 1, 2024 at 10:00 AM Customer Support Team <\n"
    f"support@example.com> wrote:\n\n> {OLD}",
    "gmail, japanese": f"{OWN}\n\n2024年3月1日(金) 10:00 {ANN}:\n\n> {OLD}",
    "gmail, german": f"{OWN}\n\nAm Fr., 1. März 2024 um 10:00 Uhr schrieb {ANN}:\n> {OLD}",
    "apple": f"{OWN}\n\n> On 1 Mar 2024, at 10:00, {ANN} wrote:\n> \n> {OLD}",
    "thunderbird, below": f"Le 01/03/2024 à 10:00, Ann a écrit :\n> {OLD}\n\n{OWN}",
    "between the lines": f"Ann wrote:\n> {OLD}\n{OWN}\n>> {OLD}",
    "yahoo": f"{OWN}\n   On Friday, March 1, 2024, 10:00:00 AM GMT, {ANN} wrote:  \n \n {OLD}",
    "outlook": f"{OWN}\n\n{HEADERS}\n\n{OLD}",
    "outlook, web": f"{OWN}\n{'_' * 32}\n{HEADERS}\n\n{OLD}",
    "outlook, old": f"{OWN}\n\n-----Original Message-----\n{HEADERS}\n\n{OLD}",
    "outlook, french": f"{OWN}\n\nDe\xa0: Ann\nEnvoyé\xa0: lundi\nObjet\xa0: Refund\n\n{OLD}",
    "outlook, chinese": f"{OWN}\n\n发件人: Ann\n发送时间: 2024年3月1日\n主题: Refund\n\n{OLD}",
}
HTML_REPLIES = {
    "gmail": f'<div>{OWN}</div><br><div class="gmail_quote"><div class="gmail_attr">On Fri, Ann'
    f' wrote:<br></div><blockquote class="gmail_quote">{OLD}</blockquote></div>',
    "apple": f'{OWN}<div><blockquote type="cite">On 1 Mar, Ann wrote:<p>{OLD}</blockquote></div>',
    "thunderbird, below": '<div class="moz-cite-prefix">On 3/1/24 10:00, Ann wrote:<br></div>'
    f'<blockquote type="cite">{OLD}</blockquote><p>{OWN}</p>',
    "yahoo": f'<div>{OWN}</div><div class="ydp1yahoo_quoted"><div>{OLD}</div></div>',
    "outlook": f'<p>{OWN}</p><hr><div id="divRplyFwdMsg"><b>From:</b> Ann<br><b>Sent:</b> Friday'
    f"<br><b>Subject:</b> Refund</div><div>{OLD}</div>",
    "a bare blockquote": f"{OWN}<p>On 1 March 2024, Ann wrote:</p><blockquote>{OLD}</blockquote>",
}


def mail(body, subtype="plain", subject=""):
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body, subtype)
    return message


def text_of(message):
    return read_mail(message.as_bytes()).text


@pytest.mark.parametrize(
    ("subtype", "body"),
    [
        pytest.param(subtype, body, id=f"{subtype}, {name}")
        for subtype, replies in (("plain", PLAIN_REPLIES), ("html", HTML_REPLIES))
        for name, body in replies.items()
    ],
)
def test_a_reply_is_what_its_sender_wrote_and_the_quote_only_if_that_is_little(subtype, body):
    assert text_of(mail(body, subtype)) == OWN
    assert OLD in text_of(mail(body.replace(OWN, "Any news?"), subtype))


def test_a_short_chinese_reply_is_enough_and_a_signature_is_not():
    assert text_of(mail(f"应用闪退了\n\n> {OLD}")) == "应用闪退了"
    assert OLD in text_of(mail(f"FYI\n\nSent from my iPhone\n\n> {OLD}"))


@pytest.mark.parametrize(
    "body",
    [
        "Please change my ticket.\n\nFrom: London\nTo: Paris\nDate: 1 March 2024",
        "My order is late.\nThis is what the courier wrote:\nno such street",
        "My order is late.\n>From the start it went wrong.",
    ],
)
def test_the_senders_own_words_are_not_taken_for_a_quote(body):
    assert text_of(mail(body)) == body


def test_text_that_is_only_indented_is_the_senders_own():
    assert text_of(mail(f"{OWN}<blockquote>error 7</blockquote>", "html")) == f"{OWN}\nerror 7"


@pytest.mark.parametrize(
    ("subject", "forward"),
    [
        ("", f"---------- Forwarded message ---------\n{HEADERS}\n\n{OLD}"),
        ("", f"> Begin forwarded message:\n> \n> From: Ann\n> {OLD}"),
        ("FW: Refund", f"{HEADERS}\n\n{OLD}"),
    ],
    ids=["gmail", "apple", "outlook"],
)
def test_a_forwarded_mail_is_read_with_its_note(subject, forward):
    text = text_of(mail(f"Is this message genuine?\n\n{forward}", subject=subject))
    assert "genuine" in text and OLD in text


@pytest.mark.parametrize("kind", ["as it is", "message/rfc822", "application/octet-stream"])
def test_an_attached_mail_is_read_and_other_attachments_are_not(kind):
    report = mail("Is this message genuine?", subject="Report")
    spam = mail("You have won", subject="Prize")
    if kind == "as it is":
        report.add_attachment(spam)
    else:  # in base64
        report.add_attachment(spam.as_bytes(), *kind.split("/"), filename="Prize.eml")
    report.add_attachment("a log", filename="log.txt")
    assert text_of(report) == "Report\nIs this message genuine?\nPrize\nYou have won"


@pytest.mark.parametrize(
    ("options", "body", "text"),
    [
        ("format=flowed", "where is my \r\nparcel\r\n now", "where is my parcel\nnow"),
        (
            'Format="Flowed"; DelSp=Yes',
            "where is my par \ncel,  \nplease",
            "where is my parcel, please",
        ),
        ("format=flowed", f"> {OLD} \n{OWN}", OWN),
        ("format=fixed", "a \nb", "a \nb"),
    ],
)
def test_flowed_lines_are_joined(options, body, text):
    assert read_mail(f"Content-Type: text/plain; {options}\n\n{body}").text == text


def encoded(label, data):
    content = base64.b64encode(data).decode()
    return (
        f"Subject: =?{label}?b?{content}?=\nContent-Type: text/plain; charset={label}\n"
        f"Content-Transfer-Encoding: base64\n\n{content}"
    )


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("ISO-8859-8-I", "iso8859_8", "החזר"),
        ("Windows-31J", "cp932", "返金①"),
        ("x-sjis", "cp932", "返金"),
        ("cp932", "cp932", "返金"),
        ("iso-2022-jp", "iso2022_jp_ext", "返金ｶｰﾄﾞ"),
        ("x-gbk", "gb18030", "退款😀"),
        ("euc-kr", "cp949", "똠방"),
        ("iso-2022-kr", "iso2022_kr", "환불"),
        ("big5", "big5hkscs", "退款嘅"),
        ("iso-8859-1", "cp1252", "5 €"),
        ("ibm850", "cp850", "Größe"),
        ("us-ascii", "utf_8", "Größe"),
        ("utf-16", "utf_16", "Größe"),
        ("unknown-8bit", "ascii", "refund"),
    ],
)
def test_a_character_set_is_applied_under_the_name_that_mail_gives_it(label, codec, text):
    assert read_mail(encoded(label, text.encode(codec))).text == f"{text}\n{text}"


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (encoded("utf-8", b"caf\xe9"), "cannot be read as 'utf-8'"),
        (encoded("x-private", b"\xe0\xf0"), "cannot be read as 'x-private'"),
        (encoded("utf-7", b"+2D0-"), "cannot be read as 'utf-7'"),
        (b"Subject: hi\n\ncaf\xe9", "names none"),
        (b"Subject: caf\xe9\n\nhi", "names none"),
    ],
)
def test_a_mail_that_cannot_be_decoded_is_refused_with_the_reason(message, cause):
    with pytest.raises(UnusableError) as refusal:
        read_mail(message)
    assert (refusal.value.reason, cause in refusal.value.detail) == ("invalid_text", True)


def answers(new_world, case):
    world = new_world(text_format="email")
    for line in (Path(__file__).parents[1] / "cases" / case).read_text().splitlines():
        world.send(world.topics.messages, json.loads(line))
    world.run()
    return world, {each["id"]: each for each in world.predictions()}


def test_a_quoted_thread_does_not_outvote_the_reply(new_world):
    _, found = answers(new_world, "quoted-reply.jsonl")
    assert found["reply"]["label"] == "bug"
    assert found["reply"]["probabilities"] == found["alone"]["probabilities"]


def test_a_mail_gets_the_same_answer_in_any_character_set(new_world):
    world, found = answers(new_world, "mail-charsets.jsonl")
    others = "gb-gb2312 ko-ks_c_5601-1987 th-windows-874 he-iso-8859-8-i jp-iso-2022-jp"
    for name in (*others.split(), "w31j-Windows-31J"):
        assert found[name]["probabilities"] == found[f"{name.split('-')[0]}-utf8"]["probabilities"]
    assert ("jpnone-None" in found, world.reasons()) == (False, ["invalid_text"])


def test_a_mail_that_is_reported_as_an_attachment_is_classified(new_world):
    _, found = answers(new_world, "forwarded.jsonl")
    assert found["fwd-attachment"]["label"] == found["direct"]["label"] == "billing"
    assert found["fwd-attachment"]["probabilities"] == found["fwd-inline"]["probabilities"]
