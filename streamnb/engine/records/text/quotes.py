"""What the sender of a reply wrote, without the earlier mails that it quotes.

The libraries for this fall short: quotequail misses Outlook's bare block of headers, and
mail-parser-reply takes quadratic time on some texts.
"""

import re

from streamnb.engine.records.text.limits import Budget

# With fewer letters and digits than this, as in "FYI" or "Any news?", the quote is the message.
# They are counted in UTF-8 bytes, since a Chinese or Japanese character says more than a letter.
_FEWEST_OWN_BYTES = 12
# A line that a mail program writes is no longer than this.
_LONGEST_MARKER = 300

_FROM = "from|von|de|da|van|från|fra|od|от|от кого|kimden|发件人|寄件者|差出人|보낸 ?사람"
_SUBJECT = (
    "subject|betreff|objet|asunto|assunto|oggetto|onderwerp|ämne|emne|temat|тема|konu"
    "|主题|主旨|件名|제목"
)
_WROTE = (
    "wrote|writes|schrieb|a écrit|escribió|escreveu|ha scritto|schreef|geschreven|skrev|napisał"
    "|pisze|писал|пишет|yazdı|写道|寫道|書きました|のメール|작성"
)
_FORWARDED = (
    "forwarded message|weitergeleitete|message transféré|message réexpédié|mensaje reenviado"
    "|mensagem encaminhada|messaggio inoltrato|doorgestuurd bericht|пересылаемое|转发|転送"
)

_FROM_HEADER = re.compile(rf"\*?(?:{_FROM})\s?[:：]", re.IGNORECASE)
_SUBJECT_HEADER = re.compile(rf"\*?(?:{_SUBJECT})\s?[:：]", re.IGNORECASE)
_RULE = re.compile(r"[-_]{2,}+(?:[^-_]++[-_]{2,}+)?")  # with or without a title in it
_SAYS_WROTE = re.compile(_WROTE)
_YEAR_OR_TIME = re.compile(r"[0-9](?:[0-9]{3}|:[0-9]{2}|[/.][0-9]{1,2}[/.][0-9])")
_FORWARD_MARKER = re.compile(_FORWARDED, re.IGNORECASE)
_FORWARD_SUBJECT = re.compile(r"(?:fwd?|wg|tr|rv|enc|转发|轉寄|転送)\s?[:：]", re.IGNORECASE)
_SIGNATURE = re.compile(r"^(?:-- ?$|Sent from |Get Outlook for )", re.MULTILINE)
_NOT_LETTERS = re.compile(r"\W+")


def own_text(body: str, subject: str, budget: Budget) -> str:
    """The whole body if it forwards a mail, or if the sender wrote little else."""
    budget.spend(body.count("\n"), "lines of text")
    lines = body.split("\n")
    own, first_quoted = _without_quotes(lines)
    if first_quoted is None:
        return body
    opening = lines[max(0, first_quoted - 2) : first_quoted + 2]
    is_forward = _FORWARD_SUBJECT.match(subject) or any(map(_announces_forward, opening))
    text = "\n".join(own).strip()
    letters = _NOT_LETTERS.sub("", _SIGNATURE.split(text[:1_000], maxsplit=1)[0])
    if is_forward or len(letters.encode()) < _FEWEST_OWN_BYTES:
        return "\n".join(line.lstrip("> ") for line in lines)
    return text


def _without_quotes(lines: list[str]) -> tuple[list[str], int | None]:
    """The sender's own lines, and the place of the first line that is quoted."""
    own: list[str] = []
    first_quoted = None
    filled = [at for at, line in enumerate(lines) if line.strip()]
    for at, following in zip(filled, [*filled[1:], None], strict=False):
        line = lines[at].strip()
        is_above_marks = following is not None and _is_marked(lines[following])
        if _is_marked(lines[at]):
            first_quoted = at if first_quoted is None else first_quoted
            continue
        if length := _attribution_length(lines, at, is_above_marks):
            del own[len(own) - length + 1 :]
            if is_above_marks:
                continue
        elif not _starts_headers(lines, at):
            own.append(line)
            continue
        # No marks say where this quote ends, so it runs to the end.
        if own and _RULE.fullmatch(own[-1]):
            own.pop()
        return own, at if first_quoted is None else first_quoted
    return own, first_quoted


def _is_marked(line: str) -> bool:
    # A mailbox file puts the mark before any line that starts with "From ".
    return line.startswith(">") and not line.startswith(">From ")


def _attribution_length(lines: list[str], at: int, is_above_marks: bool) -> int:
    """How many lines, ending at this one, say "On 1 March, Ann wrote:". Zero if none do."""
    line = lines[at].strip()
    if not line.endswith((":", "：")) or len(line) > _LONGEST_MARKER:
        return 0
    # Gmail wraps a long one, and the date is then on the line above.
    above = lines[at - 1].strip() if at and not _is_marked(lines[at - 1]) else ""
    is_wrapped = (
        len(above) <= _LONGEST_MARKER
        and len(above) + len(line) > 70
        and not _YEAR_OR_TIME.search(line)
        and _YEAR_OR_TIME.search(above)
    )
    whole = f"{above} {line}" if is_wrapped else line
    has_date, has_address = _YEAR_OR_TIME.search(whole), "@" in whole
    if _SAYS_WROTE.search(whole.lower()):
        is_attribution = is_above_marks or has_address or (has_date and "," in whole)
    else:  # in any other language
        is_attribution = is_above_marks and has_date and has_address
    return (2 if is_wrapped else 1) if is_attribution else 0


def _starts_headers(lines: list[str], at: int) -> bool:
    """Outlook repeats a mail's headers above it, in the sender's language."""
    return bool(_FROM_HEADER.match(lines[at].lstrip())) and any(
        _SUBJECT_HEADER.match(line) for line in lines[at + 1 : at + 10]
    )


def _announces_forward(line: str) -> bool:
    line = line[:_LONGEST_MARKER].strip("> ")
    return line.endswith(("-", ":", "：")) and bool(_FORWARD_MARKER.search(line))
