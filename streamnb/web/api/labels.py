"""The Labels view's routes: a search of the labels that stand, or of the suspects, and a change."""

import threading
import time
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from streamnb.admin.suspects import find_suspects
from streamnb.engine.log.lessons import FIRST, Label
from streamnb.engine.log.spec import ModelSpec
from streamnb.web.api.bodies import Accepted, as_json, read_as
from streamnb.web.api.records import RecordRoutes
from streamnb.web.errors import ApiError
from streamnb.web.labels import Search
from streamnb.web.live.backend import Backend

# Judging these takes a few seconds. `streamnb suspects` judges all.
JUDGED_LABELS = 10_000
# While labels keep coming, a judgement is reused for this many times as long as it took.
_REUSE = 5


class _Request(Search):
    suspects: bool = False


class _Change(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    sequence: int | None  # of the row that the page shows, or None if that has no label
    label: str | list[str] | None
    output: str = FIRST
    source: str | None = None


class _Judgement(NamedTuple):
    scope: tuple[int, str, str | None]  # the spec's sequence number, the output and the tenant
    sequence: int
    fresh_until: float
    judged: int
    suspects: dict[str, tuple[str, str]]  # by id, likeliest first: the label and the suggestion


class LabelRoutes:
    def __init__(self, backend: Backend, records: RecordRoutes) -> None:
        self._backend, self._table, self._records = backend, backend.labels, records
        self._judging = threading.Lock()
        self._judgement: _Judgement | None = None

    async def search(self, request: Request) -> Response:
        return as_json(await run_in_threadpool(self._search, await read_as(request, _Request)))

    async def relabel(self, request: Request) -> Response:
        """As feedback, except that it replaces only the label that the page shows."""
        change = await read_as(request, _Change)
        output = self._backend.output_named(change.output)
        forwarded = await self._records.label(
            request, output, change.label, id=change.id, source=change.source
        )
        if await run_in_threadpool(self._is_stale, change, forwarded.label, output):
            raise ApiError(409, "answered_elsewhere", "meanwhile, this label has been changed")
        await self._records.store([forwarded])
        return as_json(Accepted(1), 202)

    def _is_stale(self, change: _Change, label: Label, output: str) -> bool:
        found = self._search(_Request(change.output, id=label.id))
        if found["progress"] < 1:
            raise ApiError(503, "not_ready", "the labels are being read from Kafka; try again")
        row = (found["rows"] or [{"sequence": None, "source": None, "time": 0}])[0]
        # The queue also knows of the labels that are on their way to the learner.
        given = self._backend.queue.labels_of(label.id).get(output)
        if (
            given
            and given.settles
            and given.rank[1] > row["time"]
            and given.source not in (label.source, row["source"])
        ):
            return True
        return bool(row["sequence"] != change.sequence)

    def _search(self, search: _Request) -> dict[str, Any]:
        """`next` is the `before` of the next page."""
        search.output = self._backend.output_named(search.output)
        is_tags = self._backend.engine.records.outputs[search.output]
        spec = self._backend.latest_state().spec
        if (progress := self._table.progress(spec)) < 1:
            return {"progress": progress, "rows": []}
        if search.suspects and not is_tags:
            return {"progress": 1} | self._suspects(search, spec)
        rows = self._table.rows(replace(search, limit=search.limit + 1))
        last = rows[search.limit - 1]["sequence"] if len(rows) > search.limit else None
        return {"progress": 1, "rows": rows[: search.limit], "next": last}

    def _suspects(self, search: Search, spec: ModelSpec) -> dict[str, Any]:
        judgement, start = self._judge(search, spec), search.before or 0
        among = replace(search, before=None, limit=JUDGED_LABELS)
        found = {row["id"]: row for row in self._table.rows(among, list(judgement.suspects))}
        listed = [
            (place, found[id] | {"suggested": suggested})
            for place, (id, (label, suggested)) in enumerate(judgement.suspects.items())
            if place >= start and id in found and found[id]["label"] == label
        ]
        return {
            "rows": [row for _, row in listed[: search.limit]],
            "next": listed[search.limit][0] if len(listed) > search.limit else None,
            "judged": judgement.judged,
        }

    def _judge(self, search: Search, spec: ModelSpec) -> _Judgement:
        scope = spec.sequence, search.output, search.tenant
        with self._judging:
            held, sequence, began = self._judgement, self._table.sequence, time.monotonic()
            is_fresh = held and (held.sequence == sequence or began < held.fresh_until)
            if held and held.scope == scope and (is_fresh or search.before):
                return held
            latest = Search(search.output, tenant=search.tenant, limit=JUDGED_LABELS)
            examples = self._table.examples(latest)
            found = find_suspects(examples, spec.settings)
            suspects = {each.id: (each.label, each.suggested) for each in found}
            fresh_until = began + _REUSE * (time.monotonic() - began)
            self._judgement = _Judgement(scope, sequence, fresh_until, len(examples), suspects)
            return self._judgement
