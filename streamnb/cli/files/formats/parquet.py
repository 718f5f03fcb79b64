"""Parquet, a few rows at a time, and only the columns that are used."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

from streamnb.cli.files.columns import Columns
from streamnb.cli.files.layout import (
    STANDARD,
    STANDARD_FIELDS,
    FileError,
    Item,
    Layout,
    Notes,
    missing_extra,
)
from streamnb.engine.records.paths import FieldPath

_ROWS_A_BATCH = 256
_READ_BYTES = 1024 * 1024
_EXPORTED = {path for _, path in STANDARD.paths} | {"features", "source", "outputs"}
# JMESPath's `*` and `@` may stand for the whole row.
_ANY_COLUMN = re.compile(r"(?<![\[.])\*|@(?!key|header)")


def parquet_items(stream: IO[bytes], layout: Layout, notes: Notes) -> Iterator[Item]:
    try:
        import pyarrow  # type: ignore[import-untyped, unused-ignore]
        import pyarrow.parquet  # type: ignore[import-untyped, unused-ignore]
    except ImportError:
        raise missing_extra("Parquet") from None

    number = 0
    try:
        # By default the library reads each group of rows whole, and a file may be one group.
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=_READ_BYTES, pre_buffer=False)
        columns = Columns(file.schema_arrow.names, None, layout, notes)
        wanted = _wanted(columns, [leaf.path for leaf in file.schema], layout)
        for batch in file.iter_batches(_ROWS_A_BATCH, columns=wanted, use_threads=False):
            schema = pyarrow.schema(map(_in_microseconds, batch.schema))
            for row in batch.cast(schema, safe=False).to_pylist(maps_as_pydicts="strict"):
                number += 1
                fields = dict.fromkeys(columns.names) | _as_json(row)
                yield Item(number, fields, columns.values([fields[x] for x in columns.names]))
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        cause = " ".join(str(error).split())[:200]
        raise FileError(f"cannot be read as Parquet ({cause}); copy or write it again") from None


def _wanted(columns: Columns, leaves: list[str], layout: Layout) -> list[str]:
    """The columns that the settings may reach. Of a struct, a dotted path needs only its leaf."""
    paths = {path for _, path in layout.paths} - columns.named.keys()
    exact = sorted(path for path in paths if path in leaves and not FieldPath(path).is_expression)
    others = " ".join([*paths.difference(exact), layout.message_filter or ""])
    unasked = {STANDARD_FIELDS, *_EXPORTED} if STANDARD_FIELDS in columns.names else {"features"}
    whole = [
        name
        for at, name in enumerate(columns.names)
        if at in columns.used
        or name in unasked
        or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", others)
        or _ANY_COLUMN.search(others)
    ]
    return whole + [path for path in exact if path.split(".")[0] not in whole]


def _in_microseconds(field: Any) -> Any:
    """pandas writes times and durations in nanoseconds, which Python's own cannot hold."""
    import pyarrow

    if pyarrow.types.is_timestamp(field.type):
        return field.with_type(pyarrow.timestamp("us", field.type.tz and "UTC"))
    if pyarrow.types.is_duration(field.type):
        return field.with_type(pyarrow.duration("us"))
    return field


def _as_json(value: Any) -> Any:
    """The value that the same row would hold in a JSON file."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case dict():
            return {str(_as_json(key)): _as_json(inner) for key, inner in value.items()}
        case list():
            return [_as_json(inner) for inner in value]
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case bytes():
            # Hive and Impala store strings as plain bytes, and others store ids so.
            try:
                return value.decode()
            except UnicodeDecodeError:
                return value.hex()
    return str(value)
