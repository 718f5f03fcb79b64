"""The records of the lessons and seen topics, and of backups, in today's format.

Formats 1 and 2 have today's envelope, and their entries lack fields that have defaults. So an
entry only loses the fields that have gone. Its text, label and spelling stay as they were joined.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import zstandard

from streamnb.engine.log import batches
from streamnb.engine.log.spec import FORMAT
from streamnb.wire import Record

_GONE_FROM_ENTRIES = ("replaces", "upgrade_members")
_SEEN_KEYS = (batches.FROM_LEARNER, batches.TO_LEARNER)


def readable(records: Iterable[Record]) -> Iterator[Record]:
    """Leaves out any that are not ours. An old batch may become several, with one offset."""
    for record in records:
        if (format := batches.format_of(record)) == FORMAT:
            yield record
        elif format is not None:
            try:
                yield from _migrated(record)
            except (zstandard.ZstdError, msgspec.DecodeError) as error:
                raise batches.unreadable(record, error) from error


def migrate_spec(fields: dict[str, Any]) -> dict[str, Any]:
    """An older spec names its learning rule. Today's rule learns every log."""
    return {"format": 1} | {name: value for name, value in fields.items() if name != "rule"}


def _migrated(record: Record) -> Iterator[Record]:
    key = None if record.key in _SEEN_KEYS else batches.log_key(record)
    for json in _pieces(record, b'{"id":"' if key else b'{"type":"'):
        entries, its_key = msgspec.json.decode(json), record.key
        if key is None or key.kind == "lessons":
            for entry in entries:
                _migrate_entry(entry)
            if key:
                its_key = key._replace(last_sequence=entries[-1]["sequence"]).encode()
        elif key.kind == "plan":
            entries = list(map(migrate_spec, entries))
        value = batches.compress(msgspec.json.encode(entries))
        yield msgspec.structs.replace(record, key=its_key, value=value)


def _migrate_entry(entry: dict[str, Any]) -> None:
    for name in _GONE_FROM_ENTRIES:
        entry.pop(name, None)
    if "reinstates" in entry:
        entry["reinstates"] = {"old": entry["reinstates"], "new": None}
    if "erasure" in entry:
        entry["erasure"]["inside_words"] = True


def _pieces(record: Record, entry_start: bytes) -> Iterator[bytes]:
    """Format 1 put no bound on a batch's JSON, so a long list is cut into several.

    A quote inside a JSON string is escaped, and no entry holds a list of objects. So `},` followed
    by the start of an entry can only be the border between two.
    """
    compressed, held = batches.compressed_json(record), b""
    if batches.unpacked_size(record) <= batches.JSON_BYTES:
        yield zstandard.decompress(compressed)
        return
    with zstandard.ZstdDecompressor().stream_reader(compressed) as reader:
        while more := reader.read(batches.JSON_BYTES):
            held += more
            if (border := held.rfind(b"}," + entry_start)) >= 0:
                yield held[: border + 1] + b"]"
                held = b"[" + held[border + 2 :]
    yield held
