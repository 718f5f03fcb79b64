"""Paths and filters: how a value is found in a record or in a file's row.

A path is tried as a field's whole name, then as dotted steps, and last as a JMESPath expression,
so a name such as `price (USD)` needs no quoting. A record's key and headers are found as if they
were its fields `@key` and `@header`; the decoder puts them there when a path asks for them.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from streamnb.errors import StreamnbError

KEY, HEADER = "@key", "@header"

_ABSENT: Any = object()
# A path with none of these can only be a name or dotted steps.
_OPERATORS = re.compile(r"""[\[*|&({"]""")
_INDEX = re.compile(r"-?[0-9]{1,9}")
# JMESPath would need these two names in quotes. The other branches pass over what is quoted.
_BARE_METADATA = re.compile(r"""(['"`])(?:\\.|(?!\1).)*+\1|(@key|@header)\b""", re.DOTALL)
# What JMESPath raises on a value of an unexpected type. Its own errors are ValueErrors.
_WRONG_TYPE = (ValueError, TypeError, ArithmeticError)

Search = Callable[[Any], Any]


class FieldPath:
    """Any text is a path. `syntax_error` says why one that looks like JMESPath is only a name."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.syntax_error: str | None = None
        # A header's name may hold dots.
        names = text.split(".", 1 if text.startswith(f"{HEADER}.") else -1)
        self._steps = [(name, int(name) if _INDEX.fullmatch(name) else None) for name in names]
        self._search: Search | None = None
        if _OPERATORS.search(text):
            try:
                self._search = _compile(text)
            except ValueError as error:
                self.syntax_error = str(error)
        self.is_name = len(names) == 1 and self._search is None

    @property
    def is_expression(self) -> bool:
        return self._search is not None

    @property
    def steps(self) -> list[str]:
        return [self.text] if self.is_expression else [name for name, _ in self._steps]

    def find(self, fields: Mapping[str, Any], default: Any = None) -> Any:
        """The value, which may be None, or `default` if there is no such field."""
        if self.is_name or self.text in fields:
            return fields.get(self.text, default)
        found: Any = fields
        for name, index in self._steps:
            if isinstance(found, dict):
                found = found.get(name, _ABSENT)
            elif (
                index is not None and isinstance(found, list) and -len(found) <= index < len(found)
            ):
                found = found[index]
            else:
                found = _ABSENT
                break
        if found is not _ABSENT:
            return found
        if self._search is None:
            return default
        try:
            found = self._search(fields)
        except _WRONG_TYPE:
            return default
        return default if found is None else found


class Filter:
    """Raises `StreamnbError`, naming the flag, if the expression is not JMESPath."""

    def __init__(self, expression: str, flag: str) -> None:
        self.text = expression
        try:
            self._search = _compile(expression)
        except ValueError as error:
            raise StreamnbError(
                f"{flag} is not a JMESPath expression ({error}); write text in single quotes and"
                " numbers in backticks, as in type == 'ticket' && priority > `2`"
            ) from None

    def passes(self, fields: Mapping[str, Any]) -> bool:
        """False also where the expression does not apply, such as a function given null."""
        try:
            result = self._search(fields)
        except _WRONG_TYPE:
            return False
        # In JMESPath every number is true, even zero.
        return bool(result) or type(result) in (int, float)


def column_key(name: str) -> str:
    """A column's name, without its letter case, spaces, hyphens and underscores."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return "".join(name.replace("_", " ").replace("-", " ").split())


def _compile(expression: str) -> Search:
    """Raises `ValueError` with one line."""
    import jmespath
    from jmespath.functions import Functions
    from jmespath.visitor import TreeInterpreter

    quoted = _BARE_METADATA.sub(lambda match: f'"{match[2]}"' if match[2] else match[0], expression)
    try:
        tree: Any = jmespath.compile(quoted).parsed
    except (ValueError, RecursionError) as error:
        raise ValueError(
            str(error).splitlines()[0].split(", for expression")[0].rstrip(":")
        ) from None
    # The library finds these faults only when it meets a record, where they would look like
    # a value of the wrong type.
    for name, given in _calls(tree):
        if name not in Functions.FUNCTION_TABLE:
            raise ValueError(f"there is no function {name}()")
        wanted: Any = Functions.FUNCTION_TABLE[name]["signature"]
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"{name}() takes {len(wanted)} arguments")
    # One interpreter for all records: `search` would build one for each.
    visit = TreeInterpreter().visit
    return lambda fields: visit(tree, fields)


def _calls(node: Any) -> Iterator[tuple[str, int]]:
    if isinstance(node, dict):
        if node["type"] == "function_expression":
            yield node["value"], len(node["children"])
        for child in node["children"]:
            yield from _calls(child)
