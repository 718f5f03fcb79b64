"""The routes of the review queue: the next messages, and the page's answers to them."""

import asyncio
import time
from typing import Annotated, Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from streamnb.engine.log.lessons import FIRST, Label
from streamnb.engine.log.seen import Seen
from streamnb.engine.state.model_state import ModelState
from streamnb.web.api.bodies import MAX_ITEMS, Accepted, as_json, read_as, whole_number
from streamnb.web.api.records import RecordRoutes
from streamnb.web.errors import ApiError
from streamnb.web.live.backend import Backend
from streamnb.web.review.known import Given
from streamnb.web.review.showing import Presenter

MAX_SKIPPED = 5_000
# After an answer the page waits this long for the model to learn it, and no longer.
_SECONDS_TO_LEARN = 0.6
_CLAIMS_A_REQUEST = 3

PageName = Annotated[str, msgspec.Meta(max_length=64)]


class _Wanted(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[int, msgspec.Meta(ge=1)] = 20
    tenant: str | None = None
    holder: PageName | None = None  # the page, for which the first message is held
    skip: list[str] = []
    first: str | None = None
    after_version: int | None = None


class _Answer(msgspec.Struct, forbid_unknown_fields=True):
    page: PageName
    id: str
    time: int  # the message's
    label: str | list[str] | None  # None undoes the labeller's own answer
    output: str = FIRST
    source: str | None = None
    tenant: str | None = None  # so that the learner refuses it if the id is another tenant's


class ReviewRoutes:
    def __init__(self, backend: Backend, records: RecordRoutes) -> None:
        self._backend, self._model, self._records = backend, backend.model, records
        self._queue, self._holds = backend.queue, backend.holds
        self._presenter = Presenter(backend.engine, backend.model.encode)

    async def review(self, request: Request) -> Response:
        if request.method == "POST":
            wanted = await read_as(request, _Wanted)
        else:
            wanted = _Wanted(whole_number(request, "limit", 20), request.query_params.get("tenant"))
        if wanted.limit > MAX_ITEMS or len(wanted.skip) > MAX_SKIPPED:
            detail = f"limit may be up to {MAX_ITEMS}, and skip may hold {MAX_SKIPPED} ids"
            raise ApiError(413, "list_too_long", detail)
        if wanted.tenant is not None and not self._backend.settings.tenant_field:
            detail = "this name has no tenants; give `serve` the workers' --tenant-field"
            raise ApiError(400, "invalid_query", detail)
        give_up = time.monotonic() + _SECONDS_TO_LEARN
        while self._model.require().state.version == wanted.after_version:
            if time.monotonic() > give_up:
                break
            await asyncio.sleep(0.02)
        return as_json(await run_in_threadpool(self._review, wanted))

    async def answer(self, request: Request) -> Response:
        """As feedback, except that it spares others' labels, and any edit that was not seen."""
        answer = await read_as(request, _Answer)
        output = self._backend.output_named(answer.output)
        fields = {"id": answer.id, "source": answer.source, "tenant": answer.tenant}
        forwarded = await self._records.label(request, output, answer.label, **fields)
        if answer.label is None:
            # The message will be shown again. And the answer may have gone through another process.
            self._holds.claim(answer.page, answer.id)
            await run_in_threadpool(self._holds.await_claim, answer.page)
        labels = await run_in_threadpool(self._queue.labels_of, answer.id)
        label, given = forwarded.label, labels.get(output)
        if given and given.settles and given.source != label.source:
            detail = f"{given.source or 'somebody else'} has labelled this message; see Labels"
            raise ApiError(409, "answered_elsewhere", f"meanwhile, {detail}")
        if answer.label is None:
            _aim_at(label, given)
        elif await run_in_threadpool(self._queue.time_of, answer.id) > answer.time:
            raise ApiError(409, "edited", "meanwhile, the message was edited; read it again")
        elif not labels and label.time - answer.time > self._backend.engine.feedback_window_ms:
            detail = "the message is older than --feedback-window, so no label can join it"
            raise ApiError(410, "feedback_expired", detail)
        await self._records.store([forwarded])
        return as_json(Accepted(1), 202)

    def news(self, page: str, ids: list[str], state: ModelState) -> list[dict[str, Any]]:
        """What has become of the messages that a page shows or lists."""
        return [
            {
                "id": id,
                "erased": state.is_erased(id),
                "time": self._queue.time_of(id),
                "is_held": self._holds.has(page, id),
                "labels": [
                    {"output": output, "label": given.label, "source": given.source}
                    for output, given in self._queue.labels_of(id).items()
                    if given.settles
                ],
            }
            for id in ids
        ]

    def _review(self, wanted: _Wanted) -> list[dict[str, Any]]:
        state, shown = self._backend.latest_state(), []
        for message in self._choose(wanted, state):
            if questions := self._queue.open_questions(message):
                labels = self._queue.labels_of(message.id)
                with self._model.lock:
                    shown.append(self._presenter.for_review(message, state, questions, labels))
        return shown

    def _choose(self, wanted: _Wanted, state: ModelState) -> list[Seen]:
        """Another process may have claimed the same message just before, or had it answered."""
        holds, page = self._holds, wanted.holder
        for _ in range(_CLAIMS_A_REQUEST):
            with self._model.lock:
                messages = self._queue.choose(
                    state,
                    wanted.limit,
                    selective=self._backend.is_selective(state),
                    holder=page,
                    is_taken=holds.taken_from(page),
                    skipped=set(wanted.skip),
                    first=wanted.first,
                    tenant=wanted.tenant,
                )
                if page is not None:
                    holds.claim(page, messages[0].id if messages else None)
            if page is None or not messages:
                return messages
            holds.await_claim(page)
            if holds.has(page, messages[0].id) and self._queue.open_questions(messages[0]):
                return messages
        return []


def _aim_at(undo: Label, given: Given | None) -> None:
    """Rank an undo just above its answer, so that any later label outranks it.

    That holds also for one that is still on its way, of which no `serve` process can know.
    """
    if given is None or given.source != undo.source:
        detail = "this answer no longer stands, or is too old to undo here; see Labels"
        raise ApiError(409, "answered_elsewhere", detail)
    _, undo.time, undo.partition, offset = given.rank
    undo.offset = offset + 1
