"""JSON values as texts, labels, ids and attributes, for records and files alike.

The stated limits are here. Every function raises `UnusableError` for a value that it cannot take.
"""

import math
import re
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from streamnb.engine.records.dead_letters import Reason, UnusableError
from streamnb.engine.records.rich_text import tree_text

MAX_VALUE_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 100
MAX_JSON_VALUES = 200_000
# Of Debezium's event, and of each MongoDB document in it. An event is read once for each input,
# and its decimals and wrapped values are converted in Python.
MAX_EVENT_VALUES = 40_000
MAX_LONE_SURROGATES = 100_000
MAX_ID_CHARACTERS = 512  # an author's too
MAX_LABEL_CHARACTERS = 256  # a source's and a tenant's too
MAX_FEATURE_CHARACTERS = 16_384  # names and values together
MAX_TAGS = 100  # on one message, in one output
MAX_COPIED_BYTES = 16_384  # the copied fields as JSON; also a key that is kept

_HIGH, _LOW = "[89abAB][0-9a-fA-F]{2}", "[c-fC-F][0-9a-fA-F]{2}"  # what follows \ud in each half
_LONE_SURROGATE = re.compile(rf"\\u[dD](?:{_HIGH}(?!\\u[dD]{_LOW})|(?<!\\u[dD]{_HIGH}...){_LOW})")


def _finite_float(text: str) -> float:
    if math.isinf(number := float(text)):
        raise msgspec.ValidationError("Number out of range")
    return number


# msgspec reads most floats faster than Python does, but takes ten times as long over one such as
# 1e308. So JSON that could hold very many is given to Python's parser of floats.
SHORT_JSON_BYTES = 131_072
_decode_short = msgspec.json.Decoder().decode
_decode_long = msgspec.json.Decoder(float_hook=_finite_float).decode


def decode_json(data: bytes) -> Any:
    """As `msgspec.json.decode`, with its errors, but for what `mend_json` mends."""
    decode = _decode_short if len(data) <= SHORT_JSON_BYTES else _decode_long
    try:
        return decode(data)
    except msgspec.DecodeError:
        if (mended := mend_json(data)) == data:
            raise
    return decode(mended)


def mend_json(data: bytes) -> bytes:
    """Replace two things that are not JSON, and that programs really write.

    JavaScript and Java leave half of a surrogate pair when they cut a text in the middle of an
    emoji, which becomes U+FFFD. Python writes NaN for a missing value, which becomes null.
    """
    # As text, because joining bytes takes 80 bytes of memory for each piece. Escaped backslashes
    # and quotes are set aside as characters that Latin-1 lacks, so that they start and end nothing.
    text = data.decode("latin-1").replace("\\\\", "\u0100").replace('\\"', "\u0101")
    if "\\ud" in text or "\\uD" in text:
        text, found = _LONE_SURROGATE.subn("\u0102", text, MAX_LONE_SURROGATES + 1)
        if found > MAX_LONE_SURROGATES:
            raise msgspec.DecodeError(f"over {MAX_LONE_SURROGATES:,} halves of surrogate pairs")
    if "NaN" in text or "Infinity" in text:
        pieces = text.split('"')
        outside = '"'.join(pieces[::2]).replace("-Infinity", "NaN").replace("Infinity", "NaN")
        pieces[::2] = outside.replace("NaN", "null").split('"')
        text = '"'.join(pieces)
    text = text.replace("\u0100", "\\\\").replace("\u0101", '\\"').replace("\u0102", "\\ufffd")
    return text.encode("latin-1")


def check_count(data: bytes, limit: int) -> None:
    """Before it is parsed: as Python objects, a record of tiny values would take 200 MB."""
    if len(data) <= 2 * limit:  # each takes a character and a comma
        return
    plain = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value has two strings at most, with its name. The commas inside those part no values.
    if plain.count(b'"') <= 4 * limit:
        between_strings = b"".join(plain.split(b'"')[::2])
        if sum(map(between_strings.count, (b",", b"[", b"{"))) <= limit:
            return
    detail = f"it has over {limit:,} values; send only the fields that are needed"
    raise UnusableError("record_too_large", detail)


def check_depth(value: Any) -> None:
    nesting = (dict, list)
    level: list[Any] = [value] if isinstance(value, nesting) else []
    for _ in range(MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [inner for group in members for inner in group if isinstance(inner, nesting)]
        if not level:
            return
    raise too_deep()


def too_deep() -> UnusableError:
    return UnusableError("too_deep", f"the value is nested more than {MAX_DEPTH} deep")


def spell(value: object) -> str | None:
    """A JSON scalar as text, such that 7, 7.0 and "7" are the same. None for anything else."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, int | float) else None


def as_texts(value: object, path: str) -> list[str]:
    """The strings of a text field, which holds one, a rich-text tree, a list of those, or none."""
    given: list[Any] = value if type(value) is list else [value]
    if dict in map(type, given):
        check_depth(value)
    parts = []
    for part in given:
        if part is None:
            continue
        text = tree_text(part) if type(part) is dict else part
        if type(text) is not str:
            raise UnusableError(
                "invalid_text",
                f"{path[:100]} is not a string, rich text or a list of those; see --text-field",
            )
        parts.append(text)
    return parts


def within_limit(text: str, max_bytes: int) -> str:
    if len(text) * 4 > max_bytes and len(text.encode()) > max_bytes:
        raise UnusableError("text_too_large", f"over {max_bytes} bytes; see --max-text-bytes")
    return text


def as_name(value: object, field: str, reason: Reason, limit: int) -> str | None:
    if value is None:
        return None
    name = value if type(value) is str else spell(value)
    if name is None or len(name) > limit:
        if isinstance(value, dict):
            raise UnusableError(reason, f"the {field} is an object; see --{field}-field")
        raise UnusableError(reason, f"the {field} must be a string of at most {limit} characters")
    return name


def as_id(value: object) -> str | None:
    if type(value) is str and len(value) <= MAX_ID_CHARACTERS:
        return value
    return as_name(value, "id", "invalid_id", MAX_ID_CHARACTERS)


def as_source(value: object) -> str | None:
    return as_name(value, "source", "invalid_source", MAX_LABEL_CHARACTERS)


def as_author(value: object) -> str | None:
    return as_name(value, "author", "invalid_author", MAX_ID_CHARACTERS) or None


def as_tenant(value: object) -> str | None:
    return as_name(value, "tenant", "invalid_tenant", MAX_LABEL_CHARACTERS) or None


def as_tags(value: object, path: str) -> tuple[str, ...]:
    """From a list, an object with 1 or 0 for each tag, or a table's cell."""
    if type(value) is str:
        value = _listed_in(value)
    if type(value) is dict:
        value = _flags_that_are_set(value, path[:100], "--tags-field")
    given = value if type(value) is list else [value]
    if len(given) > MAX_TAGS:
        detail = f"{path[:100]} has {len(given):,} tags, and the most on one message is {MAX_TAGS}"
        raise UnusableError("too_many_tags", detail)
    if dict in map(type, given):
        detail = f"the tags are objects; name their field, as in --tags-field {path[:100]}[].name"
        raise UnusableError("invalid_label", detail)
    names = (as_name(tag, "tag", "invalid_label", MAX_LABEL_CHARACTERS) for tag in given)
    return tuple(sorted({name for name in names if name and name.strip()}))


def _listed_in(cell: str) -> object:
    """As JSON, as Python and PostgreSQL print a list, or parted by , ; | # or a line break."""
    cell = cell.strip()[: 2 * MAX_TAGS * MAX_LABEL_CHARACTERS]
    if is_bracketed := cell[:1] + cell[-1:] in ("[]", "{}"):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
        cell = cell[1:-1]
    # A # parts tags only where nothing else does, and not at the end, so that C# stays whole.
    parts = re.split("[,;|\n]" if re.search("[,;|\n]", cell) else "#(?!$)", cell)
    return [tag for part in parts if (tag := part.strip().strip("'\"" if is_bracketed else ""))]


def as_label(value: object, path: str = "label") -> str | None:
    """The label as it is spelt. It is empty for an empty list, and where no class is set."""
    if type(value) is str and len(value) <= MAX_LABEL_CHARACTERS:
        return value
    if type(value) is list:
        if len(value) > 1:
            raise UnusableError(
                "invalid_label",
                f"{path[:100]} is a list of {len(value)} labels, and a message has one class; to"
                " take them all, use --tags-field, or for the first add .0 to --label-field",
            )
        value, path = (value[0] if value else ""), f"{path}.0"
    if type(value) is dict:
        value = _class_that_is_set(value, path[:100])
    return as_name(value, "label", "invalid_label", MAX_LABEL_CHARACTERS)


def _class_that_is_set(flags: dict[str, Any], path: str) -> str:
    chosen = _flags_that_are_set(flags, path, "--label-field")
    if len(chosen) > 1:
        detail = f"{path} sets {len(chosen)} classes, and a message has one; see --tags-field"
        raise UnusableError("invalid_label", detail)
    return chosen[0] if chosen else ""


def _flags_that_are_set(flags: dict[str, Any], path: str, setting: str) -> list[str]:
    """From an object such as spaCy's {"billing": 1.0, "bug": 0.0}."""
    # {"id": 1} refers to a class, and does not set one named "id".
    if "id" in flags or any(flag not in (0, 1, None) for flag in flags.values()):
        inner = next((name for name in flags if type(flags[name]) is str), "NAME")
        inner = "name" if "name" in flags else inner[:100]
        raise UnusableError(
            "invalid_label",
            f"{path} is an object, and not one with 1 or 0 for each class; name the field inside"
            f" it, as in {setting} {path}.{inner}",
        )
    return [name for name, flag in flags.items() if flag]


def as_attributes(given: object) -> dict[str, str | list[str]] | None:
    """Null and empty lists are left out, and a list of one is its value."""
    if given is None:
        return None
    if not isinstance(given, dict):
        raise UnusableError("invalid_features", "features is not an object")
    attributes: dict[str, str | list[str]] = {}
    size = 0
    for name, value in given.items():
        if type(value) is list:
            present = (each for each in value if each is not None)
            values = list(map(_attribute, islice(present, MAX_FEATURE_CHARACTERS + 1)))
            if values:
                attributes[name] = values if len(values) > 1 else values[0]
                # Each value is a feature with the name in it, so the name counts every time.
                size += max(len(name), 1) * len(values) + sum(map(len, values))
        elif value is not None:
            attributes[name] = spelt = value if type(value) is str else _attribute(value)
            size += len(name) + len(spelt)
        if size > MAX_FEATURE_CHARACTERS:
            detail = f"over {MAX_FEATURE_CHARACTERS} characters in all"
            raise UnusableError("invalid_features", detail)
    return attributes or None


def as_vector(value: object) -> bytes | None:
    """A list of numbers, or the JSON text of one, as pgvector and CSV files write it."""
    if value is None or value == "":
        return None
    from streamnb.model.vectors import MAX_DIMENSIONS, quantise

    try:
        # Counted first, as millions of numbers would take long to convert.
        length = value.count(",") + 1 if isinstance(value, str) else 0
        length = len(value) if isinstance(value, list) else length
        if length > MAX_DIMENSIONS:
            raise ValueError(f"{length:,} dimensions, and the most is {MAX_DIMENSIONS:,}")
        if isinstance(value, str):
            return quantise(msgspec.json.decode(value, type=list[float]))
        return quantise(msgspec.convert(value, list[float]))
    except (ValueError, msgspec.DecodeError) as error:
        raise UnusableError("invalid_vector", f"{str(error)[:150]}; see --vector-field") from None


def _attribute(value: object) -> str:
    if (spelt := spell(value)) is None:
        raise UnusableError(
            "invalid_features", "a feature's value is not a string, a number or a list of those"
        )
    return spelt
