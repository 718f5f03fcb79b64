"""The routes that take records: predict, explain and feedback."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from streamnb.engine.log.seen import Entry, ForwardedLabel
from streamnb.engine.records.values import MAX_LABEL_CHARACTERS
from streamnb.web.api.bodies import SMALL_BODY_BYTES, Accepted, Items, as_json, items_of, read_body
from streamnb.web.errors import ApiError
from streamnb.web.intake import Intake, Predicted
from streamnb.web.live.backend import Backend
from streamnb.web.live.model import Serving
from streamnb.web.review.showing import Presenter
from streamnb.wire import Record

# The model's lock is given up after this many records, so that a long list holds up nobody.
_RECORDS_A_TURN = 16


class RecordRoutes:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._model = backend, backend.model
        self._intake = Intake(backend.settings)
        self._presenter = Presenter(backend.engine, backend.model.encode)

    async def predict(self, request: Request) -> Response:
        body = await read_body(request)
        items, serving, lock = await _items(body), self._model.require(), self._model.lock
        records, labeller = self._intake.records(items.values), self.labeller(request)
        with _naming_the_item(items, records):
            # Handing over to a thread costs more than a few predictions do.
            if len(body) <= SMALL_BODY_BYTES and not serving.encode and lock.acquire(False):
                try:
                    predicted = self._intake.predict(records, serving, labeller)
                finally:
                    lock.release()
            else:
                predicted = await run_in_threadpool(self._predict, records, serving, labeller)
            if predicted.entries and await self._backend.await_erasures(serving.state):
                serving = self._model.require()
                predicted = await run_in_threadpool(self._predict, records, serving, labeller)
        if predicted.entries:
            if ForwardedLabel in map(type, predicted.entries):
                self._require_labeller(labeller)
            await self._backend.store(predicted.entries)
        content = b",".join(predicted.predictions)
        return Response(
            b"[%b]" % content if items.is_list else content, 200, None, "application/json"
        )

    async def explain(self, request: Request) -> Response:
        [record] = self._intake.records([await read_body(request)])
        serving = self._model.require()

        def explained() -> list[dict[str, Any]]:
            with self._model.lock:
                message = self._intake.message(record)
                return self._presenter.explained(message, serving.state)

        with _naming_the_item(Items([], False), [record]):
            return as_json(await run_in_threadpool(explained))

    async def feedback(self, request: Request) -> Response:
        if labels := await self._labels(request, await _items(await read_body(request))):
            await self.store(labels)
        return as_json(Accepted(len(labels)), 202)

    async def label(
        self, request: Request, output: str, answer: object, **fields: str | None
    ) -> ForwardedLabel:
        """One from the page: checked, and not yet stored."""
        record = msgspec.json.encode(fields | {"outputs": {output or "label": answer}})
        [label] = await self._labels(request, Items([record], False))
        return label

    async def _labels(self, request: Request, items: Items) -> list[ForwardedLabel]:
        labeller = self._require_labeller(self.labeller(request))
        await self._backend.await_erasures(self._model.require().state)
        records, state = self._intake.records(items.values), self._model.require().state

        def decode() -> list[ForwardedLabel]:
            labels = []
            for some in _in_turns(records):
                with self._model.lock:
                    labels += self._intake.feedback(some, state, labeller)
            return labels

        with _naming_the_item(items, records):
            return await run_in_threadpool(decode)

    async def store(self, labels: list[ForwardedLabel]) -> None:
        await self._backend.store(list[Entry](labels))
        await run_in_threadpool(self._backend.queue.note_answers, [x.label for x in labels])

    def labeller(self, request: Request) -> str | None:
        """As the proxy names them, if --http-labeller-header is set."""
        header = self._backend.settings.http_labeller_header
        # A proxy that appends its header leaves the client's own in front of it.
        if not header or not (given := request.headers.getlist(header)):
            return None
        return given[-1].encode("latin-1").decode(errors="replace").strip() or None

    def _require_labeller(self, labeller: str | None) -> str | None:
        header = self._backend.settings.http_labeller_header
        if header and (labeller is None or len(labeller) > MAX_LABEL_CHARACTERS):
            detail = (
                f"a label needs the header {header}, of at most {MAX_LABEL_CHARACTERS} characters"
            )
            raise ApiError(403, "missing_labeller", f"{detail}; send it through the proxy")
        return labeller

    def _predict(self, records: list[Record], serving: Serving, labeller: str | None) -> Predicted:
        predicted = Predicted([], [])
        for some in _in_turns(records):
            with self._model.lock:
                predictions, entries = self._intake.predict(some, serving, labeller)
            predicted.predictions.extend(predictions)
            predicted.entries.extend(entries)
        return predicted


async def _items(body: bytes) -> Items:
    return (
        items_of(body) if len(body) <= SMALL_BODY_BYTES else await run_in_threadpool(items_of, body)
    )


def _in_turns(records: list[Record]) -> Iterator[list[Record]]:
    return (records[at : at + _RECORDS_A_TURN] for at in range(0, len(records), _RECORDS_A_TURN))


@contextmanager
def _naming_the_item(items: Items, records: list[Record]) -> Iterator[None]:
    """Turns the offset that `Intake` blames into a place in the request's list."""
    try:
        yield
    except ApiError as error:
        is_in_list = items.is_list and error.index is not None
        error.index = (error.index or 0) - records[0].offset if is_in_list else None
        raise
