"""From the examples that Python callers give to the text, attributes and vector of a message."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from streamnb.errors import StreamnbError
from streamnb.model.vectors import quantise

Example = str | Mapping[Any, Any]

# The attribute that lists the names in a bag of words. No word starts with a space.
_BAG = " word"
_LISTS = (list, tuple, set, frozenset, np.ndarray)


class Parts(NamedTuple):
    text: str
    attributes: dict[str, str | list[str]] | None = None
    vector: bytes | None = None


def split(x: Mapping[Any, Any], *, bags: bool) -> Parts:
    """Values are spelt as the service spells those of a record. None and NaN are missing."""
    given = {str(name): value for name, value in x.items() if not _is_missing(value)}
    vector = None
    if isinstance(given.get("vector"), (bytes, list, tuple, np.ndarray)):
        vector = _vector(given.pop("vector"))
    is_bag = bags and all(_is_positive_number(value) for value in given.values())
    text = "" if is_bag else given.pop("text", "")
    attributes: dict[str, str | list[str]] = {}
    for name, value in given.items():
        if isinstance(value, _LISTS):
            attributes[name] = [_spell(item) for item in value if not _is_missing(item)]
        else:
            attributes[name] = _spell(value)
    # In a bag of words, such as river's BagOfWords and TFIDF make, the evidence is which names are
    # there. A table's row can look the same, but every row has the same names, so they say nothing.
    if is_bag and given:
        attributes[_BAG] = list(given)
    return Parts(
        "\n".join(map(str, text)) if isinstance(text, list) else str(text), attributes, vector
    )


def _is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def _is_positive_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not value <= 0


def _spell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value)


def _vector(value: Any) -> bytes:
    try:
        return value if isinstance(value, bytes) else quantise(value)
    except ValueError as error:
        raise StreamnbError(f'cannot use x["vector"] as an embedding: {error}') from None
