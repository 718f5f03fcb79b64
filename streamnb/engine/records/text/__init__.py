"""What a person would read of a text that is HTML or an e-mail."""

from collections.abc import Sequence
from typing import Literal

from streamnb.engine.records.text.limits import Budget
from streamnb.engine.records.values import as_attributes

TextFormat = Literal["plain", "html", "email"]
_Attributes = dict[str, str | list[str]] | None

# An attribute and not a word of the text, where its "com" would count as a link's does.
SENDER_DOMAIN = "sender_domain"


def read_texts(
    parts: Sequence[str], attributes: _Attributes, text_format: TextFormat
) -> tuple[str, _Attributes]:
    """A message's texts as one, and its attributes with any that the format adds.

    Raises `UnusableError` for an unreadable e-mail, and for anything past the limits.
    """
    if text_format == "html":
        from streamnb.engine.records.text.markup import visible_text

        budget = Budget()
        budget.spend(len(parts), "texts")
        return "\n".join(visible_text(part, budget) for part in parts), attributes
    if text_format == "email":
        return read_emails(parts, attributes)
    return "\n".join(parts), attributes


def read_emails(parts: Sequence[str | bytes], attributes: _Attributes) -> tuple[str, _Attributes]:
    from streamnb.engine.records.text.mail import read_mail

    budget = Budget()
    mails = [read_mail(part, budget) for part in parts]
    if domain := next((mail.sender_domain for mail in mails if mail.sender_domain), None):
        attributes = as_attributes({SENDER_DOMAIN: domain} | (attributes or {}))
    return "\n".join(mail.text for mail in mails), attributes
