"""JSON records, plain and in Debezium's envelope."""

from functools import partial

from msgspec.json import encode

from benchmarks.costly_records import BYTES, VALUES, Case, filled, listed
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.rich_text import MAX_CHARACTERS
from streamnb.engine.records.values import (
    MAX_DEPTH,
    MAX_EVENT_VALUES,
    MAX_FEATURE_CHARACTERS,
    MAX_LONE_SURROGATES,
    MAX_VALUE_BYTES,
    SHORT_JSON_BYTES,
)
from streamnb.model.vectors import MAX_DIMENSIONS

_LARGE, _FEATURES = "record_too_large", "invalid_features"
_EVENT = MAX_EVENT_VALUES - 100
_EMOJI = "😀".encode()  # with one of these, Python stores four bytes for each character
_DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "150"}}
_LONG_DECIMAL = b'"%b"' % (b"Bwcx" * 9)

_vector = partial(Case, form=RecordFormat(vector_field="vector"))
_change = partial(Case, form=RecordFormat(envelope="debezium"))


def field(name: str, value: bytes) -> bytes:
    return b'{"text":"my card","%b":%b}' % (name.encode(), value)


def text(value: bytes) -> bytes:
    return b'{"text":%b}' % value


def named(value: bytes, count: int) -> bytes:
    return b"{%b}" % b",".join(b'"%x":%b' % (number, value) for number in range(count))


def tree(leaf: bytes, count: int, depth: int = 1) -> bytes:
    return text(b'{"content":[' * depth + b",".join([leaf] * count) + b"]}" * depth)


def unused(value: bytes) -> bytes:
    return field("other", value)


def mended(unit: bytes) -> bytes:
    """A long string, in a record that is not JSON until it has been mended."""
    return unused(b'["%b%b\\ud83d",NaN]' % (_EMOJI, filled(unit)))


def update(row: bytes) -> bytes:
    return b'{"op":"u","before":%b,"after":%b}' % (row.replace(b"ham", b"spam", 1), row)


def labelled(columns: bytes) -> bytes:
    return b'{"id":"m","label":"ham","text":"my card",' + columns[1:]


def created(columns: bytes) -> bytes:
    return b'{"op":"c","after":%b}' % labelled(columns)


def document(value: bytes, others: int = 0) -> bytes:
    """MongoDB's connector sends a row as the text of its JSON."""
    row = encode(labelled(b'{"other":%b}' % value).decode())
    return update(row)[:-1] + b',"other":%b}' % listed(b"{}", others)


def with_schema(fields: list[object], row: bytes) -> bytes:
    schema = encode({"fields": [{"field": "after", "fields": fields}]})
    return b'{"schema":%b,"payload":{"op":"c","after":%b}}' % (schema, row)


def decimals(count: int) -> bytes:
    fields = [{"field": "other", "items": _DECIMAL}]
    return with_schema(fields, unused(listed(_LONG_DECIMAL, count)))


JSON = [
    Case("tiny numbers", lambda: unused(listed(b"0.5", VALUES))),
    Case("tiny objects", lambda: unused(named(b"{}", VALUES // 2))),
    Case("deep lists", lambda: unused(listed(b"[" * 95 + b"]" * 95, VALUES // 96))),
    Case("long whole numbers", lambda: unused(listed(b"7" * 4_000, BYTES // 4_001))),
    Case("huge floats", lambda: unused(listed(b"1e308", VALUES))),
    Case("tiny floats", lambda: unused(listed(b"4.9e-324", VALUES))),
    Case("long floats", lambda: unused(listed(b"4.%be-324" % (b"9" * 32), VALUES))),
    Case("floats in a short record", lambda: unused(listed(b"5e-324", SHORT_JSON_BYTES // 7 - 5))),
    Case("empty strings as the text", lambda: text(listed(b'""', VALUES))),
    Case("NaN", lambda: unused(named(b"NaN", VALUES))),
    Case("NaN with no commas", lambda: unused(filled(b"NaN ")), "invalid_json"),
    Case("lone surrogates", lambda: mended(b"\\ud83d".ljust(BYTES // MAX_LONE_SURROGATES + 1))),
    Case("too many lone surrogates", lambda: mended(b"\\ud83dab"), "invalid_json"),
    Case("whole pairs and a lone surrogate", lambda: mended(b"\\ud83d\\ude00")),
    Case("backslashes and a lone surrogate", lambda: mended(b"\\\\")),
    Case("quotes and a lone surrogate", lambda: mended(b'\\"')),
    Case("too many values", lambda: unused(listed(b"{}", BYTES // 3)), _LARGE),
    Case("too many empty strings", lambda: text(listed(b'""', BYTES // 3)), _LARGE),
    Case("too deep", lambda: unused(b"[" * VALUES), "too_deep"),
    Case("too many bytes", lambda: unused(b'"%b"' % filled(b"a", MAX_VALUE_BYTES)), _LARGE),
    Case("too long a text", lambda: text(b'"%b"' % (_EMOJI + filled(b"a"))), "text_too_large"),
    Case("rich text, wide", lambda: tree(b'{"type":"br"}', VALUES // 2)),
    Case("rich text, deep", lambda: tree(b'{"ops":[]}', VALUES // 3, MAX_DEPTH // 2 - 2)),
    Case("rich text, many trees", lambda: text(listed(b'{"ops":[]}', VALUES // 3))),
    Case(
        "rich text, blank",
        lambda: tree(encode({"text": "\u2003\n" * (MAX_CHARACTERS // 2 - 2)}), 1),
    ),
    Case(
        "rich text, too many lines",
        lambda: tree(b'{"text":"%b"}' % (_EMOJI + filled("я\\n".encode())), 1),
        "text_too_large",
    ),
    Case("label object", lambda: field("label", named(b"0", VALUES)[:-1] + b',"set":1}')),
    Case("label object, all set", lambda: field("label", named(b"1", VALUES)), "invalid_label"),
    Case("attributes, numbers", lambda: field("features", encode({"n": list(range(3_400))}))),
    Case("attributes, null", lambda: field("features", named(b"null", VALUES))),
    Case(
        "attributes, ligatures",
        lambda: field("features", encode({"n": "ﷺ" * (MAX_FEATURE_CHARACTERS - 1)})),
    ),
    Case("too many attributes", lambda: field("features", named(b"1e308", VALUES)), _FEATURES),
    # Often enough that one of them has the covariance factored again.
    _vector("vector", lambda: field("vector", listed(b"0.5", MAX_DIMENSIONS)), times=70),
    _vector(
        "vector as text",
        lambda: field("vector", b'"%b"' % listed(b"4.%be-324" % (b"9" * 800), MAX_DIMENSIONS)),
    ),
    _vector("too long a vector", lambda: field("vector", listed(b"1", VALUES)), "invalid_vector"),
    _vector(
        "too long a vector, as text",
        lambda: field("vector", b'"%b"' % listed(b"1", BYTES // 2)),
        "invalid_vector",
    ),
]

_SCALED = b'{"scale":150,"value":%b}' % _LONG_DECIMAL
_WRAPPED = b'{"$numberDouble":"1.5"}'
DEBEZIUM = [
    _change("columns", lambda: created(named(b"1e308", _EVENT))),
    _change("columns, before and after", lambda: update(labelled(named(b"{}", _EVENT // 4)))),
    _change("decimals", lambda: decimals(_EVENT)),
    _change("decimals with a scale each", lambda: created(named(_SCALED, _EVENT // 3))),
    _change("backslashes and a lone surrogate", lambda: created(mended(b"\\\\"))),
    _change("a long schema", lambda: with_schema([{}] * (_EVENT // 2), unused(b"1"))),
    _change("MongoDB, tiny objects", lambda: document(listed(b"{}", _EVENT // 2), _EVENT // 2)),
    _change("MongoDB, wrapped", lambda: document(listed(_WRAPPED, _EVENT // 2))),
    _change("too many decimals", lambda: decimals(VALUES), _LARGE),
    _change("too many with a scale each", lambda: created(named(_SCALED, VALUES // 3)), _LARGE),
    _change("MongoDB, too many values", lambda: document(listed(_WRAPPED, VALUES // 2)), _LARGE),
]
