"""The visible text of HTML, from libxml2's parser.

No tree is built. A parser that follows the standard's tree construction, such as selectolax,
copies unclosed formatting tags into every later paragraph, so that 30 KB can take 1.4 GB.
"""

import re
from collections.abc import Mapping
from typing import Any

from lxml import etree
from lxml.html import defs

from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.text.limits import MAX_NESTED_TAGS, Budget

_NEVER_SHOWN = {"script", "style", "template", "title"}
# These start a new line. Any other tag may stand in the middle of a word. lxml lists HTML 4's.
_BLOCKS = defs.block_tags - {"del", "ins"} | {"body", "br", "button", "option", "textarea"}
_BLOCKS |= {"article", "aside", "details", "figcaption", "figure", "footer", "header", "main"}
_BLOCKS |= {"nav", "section", "summary"}
_HIDING_STYLE = re.compile(r"(?:^|;)\s*+display\s*+:\s*+none\b", re.IGNORECASE)
_QUOTE_CLASS = re.compile(r"(?:gmail_quote|yahoo_quoted|protonmail_quote)\b")
# A picture that is written into the HTML may be megabytes long, and is no work to skip.
_INLINE_DATA = re.compile(r";base64,[A-Za-z0-9+/=]{200,}+")
# A browser starts a new line at these even if nothing is open, where libxml2 drops them.
_END_OF_LINE = re.compile(r"</(?=(?:p|br)>)", re.IGNORECASE)


def visible_text(html: str, budget: Budget, *, marks_quotes: bool = False) -> str:
    """With `marks_quotes`, each line of a quoted e-mail starts with "> ", as in plain text."""
    html = _INLINE_DATA.sub("", html)
    budget.spend(len(html), "characters")
    budget.spend(html.count("<"), "tags")
    reader: Any = _Reader(marks_quotes)  # lxml's types ask for methods that it does not need
    parser = etree.HTMLParser(target=reader, huge_tree=True)
    # The parser would make a call for each of these characters.
    html = html.replace("\r", "\n").replace("\0", "")
    parser.feed(_END_OF_LINE.sub("<br></", html))
    return str(parser.close())


class _Reader:
    """lxml calls these methods as it parses. It ends every element that it starts."""

    def __init__(self, marks_quotes: bool) -> None:
        self._marks_quotes = marks_quotes
        self._lines: list[str] = []
        self._pieces: list[str] = []  # of the line that is being read
        self._open = [(False, False)]  # whether each open element is hidden, and is quoted

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        # An end tag that matches nothing costs a search of all the open elements.
        if len(self._open) > MAX_NESTED_TAGS:
            raise UnusableError("too_deep", f"its HTML is nested more than {MAX_NESTED_TAGS} deep")
        is_hidden, is_quoted = self._open[-1]
        is_hidden = is_hidden or tag in _NEVER_SHOWN or _is_hidden(attributes)
        if tag in _BLOCKS and not is_hidden:
            self._end_line()
            is_quoted = is_quoted or (self._marks_quotes and _is_quote(attributes))
        self._open.append((is_hidden, is_quoted))

    def end(self, tag: str) -> None:
        is_hidden, _ = self._open[-1]
        if tag in _BLOCKS and not is_hidden:
            self._end_line()
        self._open.pop()

    def data(self, text: str) -> None:
        is_hidden, _ = self._open[-1]
        if not is_hidden:
            self._pieces.append(text)

    def close(self) -> str:
        self._end_line()
        return "\n".join(self._lines)

    def _end_line(self) -> None:
        if words := "".join(self._pieces).split():
            _, is_quoted = self._open[-1]
            self._lines.append(("> " if is_quoted else "") + " ".join(words))
        self._pieces.clear()


def _is_hidden(attributes: Mapping[str, str]) -> bool:
    return "hidden" in attributes or bool(_HIDING_STYLE.search(attributes.get("style", "")))


def _is_quote(attributes: Mapping[str, str]) -> bool:
    """A bare `blockquote` is not one, because editors also indent the sender's own text with it."""
    return attributes.get("type") == "cite" or bool(
        _QUOTE_CLASS.search(attributes.get("class", ""))
    )
