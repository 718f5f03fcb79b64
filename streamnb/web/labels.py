"""Every label that stands, in a table that the Labels view can search.

The table is filled from the lessons log when the view is first opened, and then follows it. It is
SQLite's temporary database, whose file has no name and goes when it is closed. Each new spec, and
so each erasure, closes it.
"""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Annotated, Any

import msgspec

from streamnb.engine.log import batches
from streamnb.engine.log.lessons import FIRST, TRUSTED_TIER, Attributes, Lesson
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.records.examples import Example
from streamnb.engine.state.matching import folded
from streamnb.engine.state.renames import renamed
from streamnb.migrations.records import readable
from streamnb.storage.database import json_list
from streamnb.transport.base import OffsetGoneError, Transport
from streamnb.web.errors import ApiError

_POLL_SECONDS, _RECORDS_A_POLL = 0.1, 500
_SHOWN_CHARACTERS = 5_000
_NO_RANK = 0, 0, 0, 0

# `label` is JSON. `folded` is null for a text in ASCII, whose case LIKE ignores by itself.
_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA cache_size = -64000;
CREATE TABLE labels (
    sequence INTEGER PRIMARY KEY, id TEXT, output TEXT, label TEXT, source TEXT, given_at,
    tier, time, partition, offset, tenant TEXT, folded TEXT, text TEXT, extra BLOB,
    UNIQUE (id, output)
)"""
# A lesson with no text repeats the content before it.
_ADD = """
INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (id, output) DO UPDATE SET
    (sequence, label, source, given_at, tier, time, partition, offset) =
        (?1, ?4, ?5, ?6, ?7, ?8, ?9, ?10),
    tenant = coalesce(?11, tenant),
    folded = iif(?13 IS NULL, folded, ?12),
    text = coalesce(?13, text),
    extra = iif(?13 IS NULL, extra, ?14)
WHERE (?7, ?8, ?9, ?10) >= (tier, time, partition, offset)"""
_CONDITIONS = {
    "id": "id = :id",
    "ids": "id IN (SELECT value FROM json_each(:ids))",
    "before": "sequence < :before",
    "tenant": "tenant = :tenant",
    "source": r"source LIKE :source_pattern ESCAPE '\'",
    "label": "instr(label, :label_json) AND :label IN (SELECT value FROM json_each(label))",
    "query": r"(instr(id, :query) OR coalesce(folded, text) LIKE :query_pattern ESCAPE '\')",
}

_Short = Annotated[str, msgspec.Meta(max_length=512)]
_decode_extra = msgspec.msgpack.Decoder(tuple[Attributes, bytes | None]).decode


class Search(msgspec.Struct, forbid_unknown_fields=True):
    """A label must meet every condition that is given."""

    output: str = FIRST
    query: _Short | None = None  # a part of its text or of its id
    id: str | None = None
    label: str | None = None
    source: _Short | None = None  # the start of the labeller's name
    tenant: str | None = None
    before: Annotated[int, msgspec.Meta(ge=0, le=2**62)] | None = None  # a row's `sequence`
    limit: Annotated[int, msgspec.Meta(ge=1, le=1_000)] = 50


class LabelTable:
    """One thread calls `step`, and any may read."""

    def __init__(
        self, topic: str, transport: Transport, latest_spec: Callable[[], ModelSpec | None]
    ) -> None:
        self.sequence = 0  # of the last lesson in the table
        self._topic, self._transport, self._latest_spec = topic, transport, latest_spec
        self._lock, self._resources = threading.Lock(), ExitStack()
        self._is_wanted = False
        self._spec: ModelSpec | None = None
        self._progress = 0.0
        self._fault: str | None = None

    def progress(self, spec: ModelSpec) -> float:
        """The share of the log that it has read under this spec. Asking starts it."""
        fault, self._fault = self._fault, None
        if fault:
            detail = f"the labels do not fit in a temporary file ({fault}); set TMPDIR for `serve`"
            raise ApiError(503, "no_room", detail)
        self._is_wanted = True
        with self._lock:
            return self._progress if self._spec == spec else 0.0

    def rows(self, search: Search, ids: list[str] | None = None) -> list[dict[str, Any]]:
        """Newest first."""
        columns = (
            "sequence, id, label, source, tenant, given_at AS time,"
            f" tier = {TRUSTED_TIER} AS trusted, substr(text, 1, {_SHOWN_CHARACTERS}) AS text"
        )
        with self._select(columns, search, ids) as rows:
            return [dict(row) | {"label": msgspec.json.decode(row["label"])} for row in rows]

    def examples(self, search: Search) -> list[Example]:
        examples = []
        with self._select("id, text, label, tenant, extra", search, None) as rows:
            for id, text, label, tenant, extra in rows:
                attributes, vector = _decode_extra(extra) if extra else (None, None)
                label = msgspec.json.decode(label)
                examples.append(Example(id, text, attributes, label, vector=vector, tenant=tenant))
        return examples

    def step(self) -> bool:
        spec = self._latest_spec() if self._is_wanted else None
        if spec != self._spec:
            self.close()
        if spec is None:
            return True
        try:
            if self._spec is None:
                self._open(spec)
            self._read(spec)
        except OffsetGoneError:  # a generation has replaced this part of the log
            self.close()
            return True
        except sqlite3.OperationalError as error:
            self._fault, self._is_wanted = str(error), False
            self.close()
        return False

    def close(self) -> None:
        with self._lock:
            self._spec, self._progress, self.sequence = None, 0.0, 0
            self._resources.close()

    def _open(self, spec: ModelSpec) -> None:
        self.close()
        enter, held = self._resources.enter_context, self._transport.offset_ranges(self._topic)[0]
        self._start, self._end = max(held.start, spec.first_offset), held.end
        self._reader = enter(closing(self._transport.reader(self._topic)))
        self._reader.assign({0: self._start})
        self._database = enter(closing(sqlite3.connect("", check_same_thread=False)))
        self._database.row_factory = sqlite3.Row
        self._database.executescript(_SCHEMA)
        self._spec = spec

    def _read(self, spec: ModelSpec) -> None:
        for record in readable(self._reader.poll(_POLL_SECONDS, _RECORDS_A_POLL)):
            key = batches.log_key(record)
            if key.is_part_of(spec) and key.last_sequence > self.sequence:
                rows = [_row(lesson, spec) for lesson in batches.unpack_lessons(record)]
                with self._lock:
                    self._database.executemany(_ADD, rows)
                    self.sequence = key.last_sequence
        done = (self._reader.positions()[0] - self._start) / max(1, self._end - self._start)
        is_whole = self._progress == 1 or not self._reader.backlog()[0]
        self._progress = 1.0 if is_whole else min(1.0, done)

    @contextmanager
    def _select(
        self, columns: str, search: Search, ids: list[str] | None
    ) -> Iterator[Iterator[sqlite3.Row]]:
        given = msgspec.structs.asdict(search) | {
            "ids": None if ids is None else json_list(ids),
            "label_json": msgspec.json.encode(search.label).decode(),
            "source_pattern": f"{_escaped(search.source or '')}%",
            "query_pattern": f"%{_escaped(folded(search.query or ''))}%",
        }
        conditions = [condition for name, condition in _CONDITIONS.items() if given[name]]
        where = " AND ".join(["output = :output", "label IS NOT NULL", *conditions])
        query = f"SELECT {columns} FROM labels WHERE {where} ORDER BY sequence DESC LIMIT :limit"
        with self._lock:
            yield self._database.execute(query, given) if self._spec else iter(())


def _row(lesson: Lesson, spec: ModelSpec) -> tuple[object, ...]:
    """A lesson that counts for nothing still gets one, as later lessons may rely on its text."""
    is_refused = lesson.effect is not None and lesson.effect.outcome == "refused"
    counts = not is_refused and not (spec.retractions and spec.retracts(lesson))
    label = renamed(lesson, spec.renames).label if counts else None
    text = None if lesson.same_content else lesson.text or ""
    extra = lesson.attributes, lesson.vector
    return (
        lesson.sequence,
        lesson.id,
        lesson.output,
        None if label is None else msgspec.json.encode(label).decode(),
        lesson.source,
        lesson.given_time,
        *(lesson.rank if counts else _NO_RANK),
        lesson.tenant,
        None if text is None or text.isascii() else folded(text),
        text,
        msgspec.msgpack.encode(extra) if any(extra) else None,
    )


def _escaped(text: str) -> str:
    return re.sub(r"[\\%_]", r"\\\g<0>", text)
