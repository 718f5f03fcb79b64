"""The routes that only read: the review queue, the model, its quality and what changed."""

import asyncio
import threading
import time
from typing import Annotated, Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from streamnb.admin.diagnosis import diagnose
from streamnb.admin.inspection import describe_model
from streamnb.durations import milliseconds, parse_duration
from streamnb.engine.quality.certainty import targets
from streamnb.engine.quality.diagnosis import Diagnosis
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.renames import former_names
from streamnb.web.api.bodies import MAX_ITEMS, as_json, json_errors, read_body
from streamnb.web.errors import ApiError
from streamnb.web.live.backend import Backend
from streamnb.web.overview import overview
from streamnb.web.review.showing import Presenter

MAX_SKIPPED = 5_000
# After an answer the page waits this long for the model to learn it, and no longer.
_SECONDS_TO_LEARN = 0.6
# A diagnosis reads two periods of Kafka. A slow one is reused, ten seconds for each second extra.
_QUICK_DIAGNOSIS_SECONDS, _DIAGNOSIS_REUSE = 3.0, 10


class ReviewRequest(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[int, msgspec.Meta(ge=1)] = 20
    holder: Annotated[str, msgspec.Meta(max_length=256)] | None = None
    skip: list[str] = []
    first: str | None = None
    after_version: int | None = None


class ViewRoutes:
    """Starlette runs the routes that are not coroutines on a thread, so they may wait for locks."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._model, self._settings = backend, backend.model, backend.settings
        self._engine = backend.settings.engine
        self._presenter = Presenter(self._engine)
        self._diagnosing = threading.Lock()
        self._diagnosis: tuple[tuple[int, int], float, Diagnosis] | None = None

    async def review(self, request: Request) -> Response:
        if request.method == "POST":
            with json_errors():
                wanted = msgspec.json.decode(await read_body(request), type=ReviewRequest)
        else:
            wanted = ReviewRequest(_whole_number(request, "limit", 20))
        if wanted.limit > MAX_ITEMS or len(wanted.skip) > MAX_SKIPPED:
            detail = f"limit may be up to {MAX_ITEMS}, and skip may hold {MAX_SKIPPED} ids"
            raise ApiError(413, "list_too_long", detail)
        give_up = time.monotonic() + _SECONDS_TO_LEARN
        while self._model.require().state.version == wanted.after_version:
            if time.monotonic() > give_up:
                break
            await asyncio.sleep(0.02)
        return as_json(await run_in_threadpool(self._review, wanted))

    def model(self, request: Request) -> Response:
        backend, words = self._backend, _whole_number(request, "words", 8)
        if words > MAX_ITEMS:
            raise ApiError(413, "list_too_long", f"words may be up to {MAX_ITEMS}")
        state = backend.latest_state() if backend.is_kafka_up else self._model.require().state
        with self._model.lock:
            return as_json(describe_model(self._settings.name, state, backend.clock(), words))

    def overview(self, request: Request) -> Response:
        state = self._model.require().state
        traffic, thresholds = self._backend.tail.traffic.copy(), state.thresholds.get("")
        with self._model.lock:
            report = state.first.scoreboard.report(traffic, thresholds or self._engine.wanted)
        drift = {
            "drift_events": state.first.scoring.drift_events,
            "last_drift_time": state.first.scoring.last_drift_time,
        }
        return as_json(overview(report) | drift)

    def diagnosis(self, request: Request) -> Response:
        try:
            period = milliseconds(parse_duration(request.query_params.get("since", "1h")[:40]))
        except ValueError as error:
            raise ApiError(400, "invalid_query", f"since: {error}") from None
        with self._diagnosing:
            key = period, self._backend.latest_state().spec.sequence
            held, began = self._diagnosis, time.monotonic()
            if held is None or held[0] != key or began > held[1]:
                now = round(self._backend.clock() * 1000)
                found = diagnose(self._settings, self._backend.transport, period, now)
                too_long = time.monotonic() - began - _QUICK_DIAGNOSIS_SECONDS
                held = self._diagnosis = key, began + _DIAGNOSIS_REUSE * too_long, found
            return as_json(held[2])

    def status(self) -> dict[str, Any]:
        """What the page polls for."""
        backend, serving = self._backend, self._model.serving
        status = {"name": self._settings.name, "kafka_up": backend.is_kafka_up, "ready": False}
        if serving is None or not backend.is_ready:
            return status
        state = serving.state
        with self._model.lock:
            classes = state.model.examples
        former = former_names(state.spec.renames)
        allowed = filter(None, (former.get(name, name) for name in self._engine.classes))
        return status | {
            "ready": True,
            "model_version": state.version,
            "erasures": state.spec.erasures,
            "classes": [
                {"label": label, "examples": examples}
                for label, examples in (dict.fromkeys(allowed, 0) | classes).items()
            ],
            "takes_new_classes": not self._engine.classes,
            "waiting": self.waiting(),
        }

    def waiting(self) -> int:
        serving = self._model.serving
        return self._backend.queue.size(self._is_selective(serving.state)) if serving else 0

    def _review(self, wanted: ReviewRequest) -> list[dict[str, Any]]:
        state = self._backend.latest_state()
        with self._model.lock:
            messages = self._backend.queue.choose(
                state,
                wanted.limit,
                selective=self._is_selective(state),
                holder=wanted.holder,
                skipped=set(wanted.skip),
                first=wanted.first,
            )
        shown = []
        for message in messages:
            with self._model.lock:
                shown.append(self._presenter.for_review(message, state))
        return shown

    def _is_selective(self, state: ModelState) -> bool:
        """Whether the user has said which predictions need a person."""
        thresholds = state.thresholds.get("") or self._engine.wanted
        return bool(targets(thresholds) or self._engine.min_confidence)


def _whole_number(request: Request, name: str, default: int) -> int:
    given = request.query_params.get(name, str(default))
    if not (given.isascii() and given.isdigit() and len(given) < 20 and int(given) > 0):
        raise ApiError(400, "invalid_query", f"{name} must be a whole number above zero")
    return int(given)
