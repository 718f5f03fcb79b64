"""JSON Lines, and JSON whose objects span lines or sit in an array.

An array is split here, because ijson refuses NaN and long integers, and has no limit on an item.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import count

import msgspec

from streamnb.cli.files.formats.lines import MAX_LINE, Line
from streamnb.cli.files.layout import FileError, Item, excerpt
from streamnb.engine.records.values import decode_json

_SPACE = re.compile(r"\s*")
_LEAST_READ = 64 * 1024  # characters
# This only finds where a value ends, so numbers need not be converted.
_scan = json.JSONDecoder(parse_float=len, parse_int=len).raw_decode


def json_lines(lines: Iterable[Line]) -> Iterator[Item]:
    for number, line in lines:
        if line and not line.isspace():
            yield _item(line, number, "JSON Lines has one whole object a line")


def json_items(pieces: Iterator[Line]) -> Iterator[Item]:
    """The objects of one or more arrays, or indented objects one after another, as jq writes."""
    window, numbers = _Window(pieces), count(1)
    in_array = False
    while mark := window.peek():
        if mark == ("]" if in_array else "["):
            in_array = not in_array
            window.skip()
            continue
        number = next(numbers)
        yield _item(window.take_value(number), number, "each row must be a JSON object")
        if in_array and window.peek() == ",":
            window.skip()
        elif in_array and window.peek() not in ("]", ""):
            raise FileError("is followed by neither a comma nor the array's end", number)
    if in_array:
        raise FileError("ends inside its JSON array; check that the file was written in full")


class _Window:
    """The unread text, of which only about one value is held."""

    def __init__(self, pieces: Iterator[Line]) -> None:
        self._pieces = pieces
        self._text, self._at = "", 0

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def skip(self) -> None:
        self._at += 1

    def take_value(self, number: int) -> str:
        while True:
            try:
                start, self._at = self._at, _scan(self._text, self._at)[1]
                return self._text[start : self._at]
            except RecursionError:
                raise FileError("is nested too deeply", number) from None
            except json.JSONDecodeError as error:
                too_long = len(self._text) - self._at > MAX_LINE
                if too_long or not self._read_more():
                    limit = f", or is longer than {MAX_LINE:,} characters" if too_long else ""
                    raise FileError(f"is not valid JSON ({error.msg}){limit}", number) from None

    def _read_more(self) -> bool:
        """Doubles what is held, so that scanning a long value again and again stays linear."""
        parts = [self._text[self._at :]]
        wanted = max(len(parts[0]), _LEAST_READ)
        while wanted > 0 and (piece := next(self._pieces, None)):
            parts.append(piece[1])
            wanted -= len(piece[1])
        self._text, self._at = "".join(parts), 0
        return len(parts) > 1


def _item(text: str, number: int, rule: str) -> Item:
    try:
        value = decode_json(text.encode())
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise FileError(f"{error} in {excerpt(text.strip())}; {rule}", number) from None
    if not isinstance(value, dict):
        raise FileError(f"is not a JSON object; {rule}", number)
    return Item(number, value)
